"""What differs in how two runs were set up. That is what a comparison is about, so it is listed."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from recqual.core.config.modes import THREAD_VARIABLES
from recqual.core.config.secrets import differ_by_key
from recqual.core.config.tables import short_id
from recqual.core.results.entries import (
    ContainerUsed,
    InputFile,
    Interpreter,
    Machine,
    Measurement,
    ModelUsed,
    ModeUsed,
    RemoteHost,
    SetUp,
)
from recqual.core.results.record import Record

_PACKAGE = "package "
_OF_THE_COMPUTATION = (
    "$",
    "file ",
    "export",
    "server",
    "flags",
    "TensorFlow",
    "ONNX Runtime",
    "image",
    "container's image",
)


@dataclass(frozen=True)
class Difference:
    mode: str | None  # None: it holds for the whole run
    name: str
    before: str | None  # None: not set, or not recorded
    after: str | None

    @property
    def is_package(self) -> bool:
        return self.name.startswith(_PACKAGE)

    @property
    def may_change_scores(self) -> bool:
        return self.name.startswith(_OF_THE_COMPUTATION)


def set_up_of(record: Record, host: str) -> SetUp:
    modes = [each for each in record.all(ModeUsed) if each.host == host]
    inherited = next((each.environment for each in record.all(Machine) if each.host == host), None)
    return SetUp(
        machine=_stated(_run_facts(record, host)),
        modes={each.mode: _stated(_mode_facts(record, each)) for each in modes},
        surroundings=None
        if inherited is None
        else {each.mode: _surroundings(record, each, inherited) for each in modes},
    )


def differences(before: SetUp, after: SetUp, modes: Iterable[tuple[str, str]]) -> list[Difference]:
    """Of the machine, then of each pair of modes. One that all pairs share is said once."""

    def facts_of(set_up: SetUp, mode: str) -> dict[str, str]:
        # What only one of the runs recorded is not known to differ.
        more = before.surroundings and after.surroundings and set_up.surroundings
        return set_up.modes[mode] | (more or {}).get(mode, {})

    by_mode = {
        " → ".join(dict.fromkeys(pair)): _differing(
            facts_of(before, pair[0]), facts_of(after, pair[1])
        )
        for pair in modes
        if pair[0] in before.modes and pair[1] in after.modes
    }
    lists = list(by_mode.values())
    shared = [fact for each in lists[:1] for fact in each if all(fact in other for other in lists)]
    found = [Difference(None, *f) for f in _differing(before.machine, after.machine) + shared]
    for mode, facts in by_mode.items():
        found += [Difference(mode, *fact) for fact in facts if fact not in shared]
    return found


def _differing(
    before: Mapping[str, str], after: Mapping[str, str]
) -> list[tuple[str, str | None, str | None]]:
    facts = ((name, before.get(name), after.get(name)) for name in {**before, **after})
    return [
        (
            name,
            old,
            f"{new} (may be the same: hashed with another key)" if differ_by_key(old, new) else new,
        )
        for name, old, new in facts
        if old != new
    ]


def _stated(facts: Iterable[tuple[str, object]]) -> dict[str, str]:
    return {
        name: f"{value:g}" if type(value) is float else str(value)
        for name, value in facts
        if value is not None
    }


def _run_facts(record: Record, host: str) -> Iterator[tuple[str, object]]:
    yield "host", host
    for machine in record.all(Machine):
        if machine.host == host:
            yield "system", machine.system
            yield "architecture", machine.architecture
            yield "CPU", machine.cpu_model
            yield "CPUs", machine.cpus
            yield "quota cores", machine.quota_cores
            yield "CFS quota cores", machine.cfs_quota_cores
            yield "cpuset", machine.cpuset
            yield "NUMA nodes", "; ".join(machine.numa_nodes) or None
            yield "governor", machine.governor
            yield "memory", f"{machine.memory_bytes / 2**30:.1f} GiB"
    yield "recqual", record.started.recqual_version
    builders = {each.built_with for each in record.all(ModelUsed) if each.host == host}
    yield "models built with", ", ".join(sorted(filter(None, builders))) or None
    own = next((each.settings for each in record.all(RemoteHost) if each.host == host), {})
    for name in ("client_cpus", "timeout_ms", "max_inflight", "retries", "endpoint"):
        if setting := record.started.settings.get(name):
            yield f"--{name.replace('_', '-')}", own.get(name, setting.value)


def architecture_of(record: Record, mode: ModeUsed) -> str | None:
    """What its TensorFlow says, or else that of the machine on which recqual started it."""
    if mode.runtime and mode.runtime.architecture:
        return mode.runtime.architecture
    own = (each.architecture for each in record.all(Machine) if each.host == mode.host)
    return None if mode.server == "endpoint" else next(own, None)


def _mode_facts(record: Record, mode: ModeUsed) -> Iterator[tuple[str, object]]:
    windows = [w for w in record.all(Measurement) if (w.host, w.mode) == (mode.host, mode.mode)]
    yield "server", mode.server
    there = (each.modes for each in record.all(RemoteHost) if each.host == mode.host)
    if program := next(there, record.started.asked.modes).get(mode.mode, {}).get("server"):
        yield "server command", shlex.join(program)
        for file in record.all(InputFile):
            is_it = file.path == program[0] or file.path.endswith(f"/{program[0]}")
            if (file.host, file.role) == (mode.host, "server") and is_it:
                yield "server's size", f"{file.bytes:,} bytes"
                yield "server's SHA-256", file.sha256
    machines = {each.architecture for each in record.all(Machine) if each.host == mode.host}
    if (architecture := architecture_of(record, mode)) not in machines:
        yield "server's architecture", architecture
    yield "flags", shlex.join(mode.flags) or None
    yield "pinned to CPUs", mode.cpus
    for container in record.all(ContainerUsed):
        if (container.host, container.name) == (mode.host, mode.container):
            yield "container's image", f"{container.image} ({short_id(container.image_id or '')})"
            yield "container's CPUs", container.cpus
            yield "container's quota cores", container.quota_cores
    yield "threads", ", ".join(sorted({w.threads or "default" for w in windows})) or None
    yield "instances", max((len(w.instances) for w in windows), default=0) or None
    yield "container", mode.container
    yield "image", mode.image
    yield "client command", shlex.join(mode.client) if mode.client else None
    closed = {str(w.max_inflight) for w in windows if not w.target_qps and w.max_inflight}
    yield "requests open in a closed loop", ", ".join(sorted(closed)) or None
    yield from ((f"${name}", value) for name, value in mode.env.items())
    if mode.runtime:
        yield "TensorFlow", mode.runtime.tensorflow
        yield "ONNX Runtime", mode.runtime.onnxruntime
        yield "ONNX Runtime's providers", ", ".join(mode.runtime.providers) or None
        yield from ((f"ONNX Runtime's {key}", each) for key, each in mode.onnx_options.items())
        yield "Python", mode.runtime.python_version
        for python in record.all(Interpreter):
            is_there = (python.host, python.container) == (mode.host, mode.container)
            if is_there and (python.python, python.runtime) == (
                mode.runtime.python,
                mode.runtime.name,
            ):
                yield f"{mode.runtime.name}'s build", python.tensorflow_build
                yield from ((_PACKAGE + name, v) for name, v in sorted(python.packages.items()))


def differences_between(record: Record, host: str, first: str, other: str) -> list[Difference]:
    """Of two modes of one run."""
    set_up = set_up_of(record, host)
    return differences(set_up, set_up, [(first, other)])


def _is_part_of_export(path: str) -> bool:
    return bool(
        re.search(
            r"/(saved_model\.pb\w*|fingerprint\.pb|(variables|assets[.\w]*)/.+)$|\.onnx", path
        )
    )


def _surroundings(record: Record, mode: ModeUsed, inherited: Mapping[str, str]) -> dict[str, str]:
    """The inherited variables that reach its server, and the files that its commands name."""
    facts = {}
    if not mode.container and mode.server != "endpoint":
        windows = [w for w in record.all(Measurement) if (w.host, w.mode) == (mode.host, mode.mode)]
        has_threads = windows and all(w.threads for w in windows)
        own = {*mode.env, *(THREAD_VARIABLES if has_threads else ())}
        facts = {f"${name}": value for name, value in inherited.items() if name not in own}
    files: dict[str, list[str]] = {}
    named = [f for f in record.all(InputFile) if f.host == mode.host and mode.mode in f.modes]
    if mode.saved_model:
        export = [file for file in named if _is_part_of_export(file.path)]
        summed = hashlib.sha256("".join(file.digest or "" for file in export).encode()).hexdigest()
        folder = mode.saved_model.removeprefix(f"{record.started.workspace}/")
        facts["export"] = folder + f", SHA-256 {summed[:12]}" * bool(export)
    for file in named:
        if not (mode.saved_model and _is_part_of_export(file.path)):
            digest = f", SHA-256 {file.digest[:12]}" if file.digest else ""
            # By name alone: another checkout or host has the same file in another folder.
            name = f"file {PurePath(file.path).name}"
            files.setdefault(name, []).append(f"{file.bytes:,} bytes{digest}")
    return facts | {name: "; ".join(each) for name, each in files.items()}
