"""Settings that this machine or the chosen client cannot carry out, refused up front."""

import math
import os
import shutil
from collections.abc import Sequence

from recqual.analysis.graph import find_saved_model
from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import Mode
from recqual.core.config.placing import place_instances
from recqual.core.config.settings import Settings
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.errors import InputError

_NAME_A_PYTHON = "Name a Python that has TensorFlow"


def require_local_needs(configuration: Configuration, modes: Sequence[Mode]) -> None:
    """What lies in a container, or can be built, is looked for when it is needed."""
    settings, place = configuration.settings, configuration.place
    if not settings.build_container:
        _check_program(settings.build_python, place("build_python"), _NAME_A_PYTHON)
    if not settings.legacy_container:
        _check_program(settings.legacy_python, place("legacy_python"), _NAME_A_PYTHON)
    for mode in modes:
        if problem := missing_file(mode):
            raise InputError(f"{place('modes')}.{mode.name}.{problem}")
    local = [mode for mode in modes if not mode.container]
    for mode in local:
        table = f"{place('modes')}.{mode.name}"
        _check_program(mode.python, f"{table}.python", _NAME_A_PYTHON)
        _check_cpus(mode.cpus, f"{table}.cpus")
        if not settings.endpoint:
            place_instances(configuration, mode, os.sched_getaffinity(0))
        if mode.server and not settings.binaries:
            _check_program(mode.server[0], f"{table}.server")
    _check_cpus(settings.client_cpus, place("client_cpus"))
    if local and settings.client and not settings.binaries:
        _check_program(settings.client[0], place("client"))


def missing_file(mode: Mode) -> str | None:
    """The key that names it, and the remedy."""
    if mode.saved_model:
        try:
            find_saved_model(mode.saved_model)
        except InputError as error:
            return f"saved_model: {error}"
    named = [("session_config", mode.session_config)]
    for key, path in named + [("op_libraries", each) for each in mode.op_libraries]:
        if path and not path.is_file():
            return f"{key}: {path} is no file. Make it, or correct the path."
    return None


def _check_program(program: str | None, place: str, remedy: str = "Check the path") -> None:
    if program and not shutil.which(program):
        raise InputError(f"{place}: cannot run {program}. {remedy}.")


def _check_cpus(cpus: str | None, place: str) -> None:
    usable = os.sched_getaffinity(0)
    if cpus and not cpu_set(cpus) <= usable:
        raise InputError(
            f"{place}: {cpus} is not among the usable CPUs. Choose from {cpu_list(usable)}."
        )


def check_load(configuration: Configuration) -> None:
    settings, place = configuration.settings, configuration.place
    instances = settings.instances if isinstance(settings.instances, int) else 1
    for qps in settings.qps or []:
        if 0 < qps * settings.duration < instances:
            to_each = " to each instance" if instances > 1 else ""
            raise InputError(
                f"{place('qps')}: {qps:g} QPS sends no whole request{to_each} in "
                f"{settings.duration:g} s. Raise it, or --duration."
            )
    if settings.client and not settings.endpoint:
        _check_for_brpc_client(configuration)


def _check_for_brpc_client(configuration: Configuration) -> None:
    settings, place = configuration.settings, configuration.place
    for name in ("arrivals", "prewarm", "client_processes"):
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise InputError(
                f"{place(name)} works with recqual's client alone. Drop it, or {place('client')}."
            )
    if settings.batches.weights:
        raise InputError(
            f"{place('batch')}: brpc_client draws sizes evenly from a range. "
            f"Give a range such as 1-100, or drop {place('client')}."
        )
    for name in "duration", "warmup":
        if (value := getattr(settings, name)) % 1:
            raise InputError(
                f"{place(name)}: brpc_client takes whole seconds, not {value:g}. "
                f"Use {math.ceil(value)}, or drop {place('client')}."
            )
