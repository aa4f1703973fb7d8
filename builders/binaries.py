"""The users' own server and client, built with their command if they are missing."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from recqual.core.config.modes import Mode
from recqual.core.config.tables import BinariesBuild
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError, Unavailable
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch


def prepare_binaries(host: Host, modes: Sequence[Mode]) -> None:
    build = host.settings.binaries
    if build is None or not _missing(host, modes):
        return
    host.workspace.tmp.mkdir(parents=True, exist_ok=True)
    with FileLock(host.workspace.tmp / ".binaries.lock"):
        if missing := _missing(host, modes):  # unless another worker built them meanwhile
            _build(host, build, modes, missing)


def local_file(host: Host, mode: Mode, program: str) -> Path | None:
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


def programs_of(host: Host, mode: Mode) -> list[str]:
    commands = () if mode.address else (mode.server, host.settings.client)
    return [command[0] for command in commands if command]


def _missing(host: Host, modes: Sequence[Mode]) -> list[str]:
    missing = []
    for mode in modes:
        try:
            missing += [
                p for p in programs_of(host, mode) if not host.find_program(mode.container, p)
            ]
        except Unavailable:
            continue  # its checks are skipped
    return list(dict.fromkeys(missing))


def _build(host: Host, build: BinariesBuild, modes: Sequence[Mode], missing: list[str]) -> None:
    table, folder = host.configuration.place("binaries"), build.folder or host.workspace.root
    if not folder.is_dir():
        raise InputError(f"{table}.folder: {folder} is no folder. Name the one to build in.")
    log, names = (
        host.new_folder("binaries") / "build.log",
        " and ".join(Path(p).name for p in missing),
    )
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
            raise process.failure(f"ended well, but did not make {', '.join(still)}", remedy)
    host.note(f"This run built {names}. The log is {host.evidence(log)}.")
