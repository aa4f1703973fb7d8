"""Settings that this machine, the client or TensorFlow cannot carry out, refused up front."""

import contextlib
import itertools
import math
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import message_factory, text_format

from recqual.analysis.graph import find_model
from recqual.analysis.protos import POOL
from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import THREAD_VARIABLES, Mode
from recqual.core.config.placing import place_instances
from recqual.core.config.settings import Settings
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.config.workspace import shown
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
        _check_program(mode.python, f"{table}.python", f"Name a Python that has {mode.runtime}")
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
            find_model(mode.saved_model)
        except InputError as error:
            return f"{'onnx' if mode.onnx else 'saved_model'}: {error}"
    named = [("session_config", mode.session_config)]
    for key, path in named + [("op_libraries", each) for each in mode.op_libraries]:
        if path and not path.is_file():
            return f"{key}: {path} is not a file. Make it, or correct the path."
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


def check_threads(modes: Sequence[Mode], place: str) -> None:
    """Refuse thread counts that a mode asks for and would not get.

    `modes` is one mode at each setting of its threads. What `-m tune` would try counts too.
    """
    first = modes[0]
    for variable in first.vary.keys() & THREAD_VARIABLES:
        if first.threads or "threads" in first.vary:
            raise InputError(f"{place}.vary: `threads` overrides {variable}. Vary `threads` alone.")
    tried = [*modes]
    for key, values in first.vary.items():
        tried += [first.model_copy(update=first.with_switches({key: value})) for value in values]
    for mode, variable in itertools.product(tried, THREAD_VARIABLES):
        if variable in mode.env and mode.env[variable] != mode.environment[variable]:
            raise InputError(
                f"{place}.env: threads {mode.threads} would override "
                f"{variable}={mode.env[variable]}. Remove that variable, and use `threads` alone."
            )
    for path in dict.fromkeys(path for mode in tried for path in _configs(mode)):
        with contextlib.suppress(OSError):  # it may lie on another machine
            text = path.read_text("utf-8-sig", errors="replace")
            check_session_config(text, shown(path), tried, place)


def _configs(mode: Mode) -> Iterator[Path]:
    """A path in a container's terms is checked when its server starts."""
    if mode.session_config:
        yield mode.session_config
    if mode.config_by_name and not mode.container:
        yield Path(mode.config_by_name)


def check_session_config(text: str, file: str, modes: Sequence[Mode], place: str) -> None:
    """TensorFlow reads its thread variables only where the ConfigProto leaves a count at 0."""
    kind = message_factory.GetMessageClass(POOL.FindMessageTypeByName("tensorflow.ConfigProto"))
    config: Any = kind()
    # The server says what is wrong with a config, and may know more fields and values.
    with contextlib.suppress(text_format.ParseError):
        text_format.Parse(
            re.sub(r":\s*[A-Z][A-Z_\d]*\b", ": 0", text), config, allow_unknown_field=True
        )
    intra, inter = THREAD_VARIABLES
    pools = config.session_inter_op_thread_pool
    counts = [
        ("intra_op_parallelism_threads", config.intra_op_parallelism_threads, intra),
        ("inter_op_parallelism_threads", config.inter_op_parallelism_threads, inter),
        *(("session_inter_op_thread_pool", pool.num_threads, inter) for pool in pools),
    ]
    for mode, (field, count, variable) in itertools.product(modes, counts):
        if count and (asked := mode.environment.get(variable, str(count))) != str(count):
            overruled = f"threads {mode.threads}" if mode.threads else f"{variable}={asked}"
            raise InputError(
                f"{place}: {file} sets {field} to {count}, which would override {overruled}. "
                "Remove that count from the session config, or set the threads there alone."
            )
