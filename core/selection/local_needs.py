"""What settings ask of this machine, as far as it shows before any process starts."""

import os
import shutil
from collections.abc import Sequence

from recqual.core.errors import InputError
from recqual.core.modes import Mode
from recqual.core.placing import place_instances
from recqual.core.settings import Configuration
from recqual.core.values import cpu_list, cpu_set


def require_local_needs(configuration: Configuration, modes: Sequence[Mode]) -> None:
    """What lies in a container, or can be built, is looked for when it is needed."""
    settings, place = configuration.settings, configuration.place
    if not settings.build_container:
        _check_interpreter(settings.build_python, place("build_python"))
    if not settings.legacy_container:
        _check_interpreter(settings.legacy_python, place("legacy_python"))
    local = [mode for mode in modes if not mode.container]
    for mode in local:
        table = f"{place('modes')}.{mode.name}"
        _check_interpreter(mode.python, f"{table}.python")
        _check_cpus(mode.cpus, f"{table}.cpus")
        if not settings.endpoint:
            place_instances(configuration, mode, os.sched_getaffinity(0))
        if not settings.binaries:
            _check_program(mode.server, f"{table}.server")
    _check_cpus(settings.client_cpus, place("client_cpus"))
    if local and not settings.binaries:
        _check_program(settings.client, place("client"))


def _check_interpreter(python: str | None, place: str) -> None:
    if python and not shutil.which(python):
        raise InputError(f"{place}: cannot run {python}. Name a Python that has TensorFlow.")


def _check_program(command: list[str] | None, place: str) -> None:
    if command and not shutil.which(command[0]):
        raise InputError(f"{place}: cannot run {command[0]}. Check the path.")


def _check_cpus(cpus: str | None, place: str) -> None:
    usable = os.sched_getaffinity(0)
    if cpus and not cpu_set(cpus) <= usable:
        raise InputError(
            f"{place}: {cpus} is not among the usable CPUs. Choose from {cpu_list(usable)}."
        )
