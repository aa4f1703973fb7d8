"""The users' own server and client, built if they are missing, and all files that a mode names."""

import contextlib
import itertools
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from recqual.builders.run_inputs import describe_file, mode_files, model_files
from recqual.core.config.modes import Mode
from recqual.core.config.secrets import names_a_secret
from recqual.core.config.tables import BinariesBuild
from recqual.core.config.workspace import shown, use_scratch
from recqual.core.errors import EXPECTED_ERRORS, InputError, Unavailable
from recqual.core.results.input_files import sha256
from recqual.hosts.containers.container import outside
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch

_DIGESTED_UP_TO = 256 << 20  # a larger file is known by its size and time, or by --hash
# What a server writes changes in every run, and is no input.
_WRITTEN_FLAG = re.compile(r"(\b|_)(logs?|out|output|pid|results?|trace|dump)[_-]?(file|path)?$")
_WRITTEN_ENDINGS = (".log", ".pid", ".out")


def prepare_binaries(host: Host, modes: Sequence[Mode]) -> None:
    build = host.settings.binaries
    if build is None or not _missing(host, modes):
        return
    use_scratch(host.workspace.tmp)
    with FileLock(host.workspace.tmp / ".binaries.lock"):
        if missing := _missing(host, modes):  # unless another worker built them meanwhile
            _build(host, build, modes, missing)


def record_command_files(host: Host, modes: Sequence[Mode]) -> None:
    """Each mode's programs, the files among their arguments, and what it loads."""
    users: dict[Path, list[str]] = {}
    secret, loaded = set(), set()
    for mode in modes:
        # A mode that cannot be described cannot start either, and its checks then say why.
        with contextlib.suppress(*EXPECTED_ERRORS):
            for path in _loaded_files(host, mode):
                users.setdefault(path, []).append(mode.name)
                loaded.add(path)
            for flag, path in _command_files(host, mode):
                users.setdefault(path, []).append(mode.name)
                if names_a_secret(f"{flag} {path.stem if flag else ''}"):
                    secret.add(path)  # a short password can be guessed from its digest
    for path, names in users.items():
        with contextlib.suppress(OSError):
            file = describe_file(host, None, "server", path)
            file.modes, file.is_loaded = list(dict.fromkeys(names)), path in loaded
            if path in secret:
                file.sha256 = None
            elif file.is_loaded or file.bytes <= _DIGESTED_UP_TO or file.sha256:
                file.digest = file.sha256 or sha256(path)
            host.record(file)


def _loaded_files(host: Host, mode: Mode) -> Iterator[Path]:
    """They are the optimisation itself, so each is hashed, however large."""
    yield from mode_files(mode)
    if mode.export and mode.export != mode.saved_model:  # `flags` name it, as the server sees it
        mounts = host.container(mode.container).mounts if mode.container else None
        export = mode.export if mounts is None else outside(mounts, mode.export)
        yield from model_files(export) if export else ()
    env = mode.env if mode.container else dict(os.environ) | mode.env
    for name in re.findall(r"[^\s:]+", env.get("LD_PRELOAD", "")):
        place = name if "/" in name or mode.container else _as_the_loader_finds(name, env)
        if path := _argument_file(host, mode, place):
            yield path


def _as_the_loader_finds(name: str, env: Mapping[str, str]) -> str:
    asked = {**env, "LD_PRELOAD": name, "LD_TRACE_LOADED_OBJECTS": "1"}  # which runs no code
    listed = subprocess.run(["/bin/sh", "-c", ":"], env=asked, capture_output=True).stdout
    found = re.search(rf"^\s*{re.escape(name)} => (.+) \(0x", os.fsdecode(listed), re.MULTILINE)
    return found[1] if found else ""


def _command_files(host: Host, mode: Mode) -> Iterator[tuple[str, Path]]:
    """Each with the flag that names it, if one does."""
    if mode.address:
        return
    for program in _programs_of(host, mode):
        if path := _local_file(host, mode, program):
            yield "", path
    for words in [*mode.server[1:], *mode.flags], (host.settings.client or [])[1:]:
        for before, word in itertools.pairwise(["", *words]):
            flag, _, value = word.partition("=")
            if not value or os.path.isfile(word):
                flag, value = before if re.fullmatch("-[^=]+", before) else "", word
            is_written = _WRITTEN_FLAG.search(flag) or value.endswith(_WRITTEN_ENDINGS)
            if not is_written and (path := _argument_file(host, mode, value)):
                yield flag, path


def _argument_file(host: Host, mode: Mode, word: str) -> Path | None:
    """In a container, only a mounted file can be seen from here."""
    path = Path(word).absolute() if mode.container is None else None
    if mode.container and word.startswith("/"):
        path = outside(host.container(mode.container).mounts, Path(word))
    # /dev/stdout may lead to a file, and those in /proc and /sys have no lasting contents.
    is_lasting = path and not re.match("/(proc|sys|dev(?!/shm))/", str(path))
    return path if path and is_lasting and os.path.isfile(path) else None


def _local_file(host: Host, mode: Mode, program: str) -> Path | None:
    """The file that `program` stands for. None if it is missing, or part of an image."""
    found = host.find_program(mode.container, program)
    if found is None or mode.container is None:
        return Path(found) if found else None
    try:
        path = Path(program)
        is_mounted = Path(host.inside(mode.container, path.parent), path.name) == Path(found)
    except InputError:
        return None
    return path if is_mounted and path.is_file() else None


def _programs_of(host: Host, mode: Mode) -> list[str]:
    commands = () if mode.address else (mode.server, host.settings.client)
    return [command[0] for command in commands if command]


def _missing(host: Host, modes: Sequence[Mode]) -> list[str]:
    missing = []
    for mode in modes:
        with contextlib.suppress(Unavailable):  # its checks are skipped
            programs = _programs_of(host, mode)
            missing += [each for each in programs if not host.find_program(mode.container, each)]
    return list(dict.fromkeys(missing))


def _build(host: Host, build: BinariesBuild, modes: Sequence[Mode], missing: list[str]) -> None:
    table, folder = host.configuration.place("binaries"), build.folder or host.workspace.root
    if not folder.is_dir():
        raise InputError(f"{table}.folder: {folder} is not a folder. Name the one to build in.")
    log = host.new_folder("binaries") / "build.log"
    names = " and ".join(Path(p).name for p in missing)
    progress.info("building %s; log: %s", names, shown(log))
    launch = Launch(
        f"the build of {names}",
        build.command,
        log,
        build.env,
        container=build.container,
        cwd=folder,
    )
    with host.launcher.start(launch) as process:
        if process.wait(build.timeout_s):
            raise process.failure(process.ending())
        if still := _missing(host, modes):
            remedy = f"Make {table}.command and the program's path agree."
            raise process.failure(f"succeeded, but did not make {', '.join(still)}", remedy)
    host.note(f"This run built {names}. The log is {host.evidence(log)}.")
