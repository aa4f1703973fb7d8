"""What in a workspace can be made again, and how much room removing it frees."""

import contextlib
import fcntl
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from recqual.builders.cache import RECEIPT
from recqual.core.config.workspace import RUN_POINTER, SCRATCH_MARK, Workspace, shown
from recqual.core.errors import InputError
from recqual.core.results.record import RECORD_FILE, Record
from recqual.core.results.resuming import is_finished

# Each is named after a digest of what it holds.
_BUILD = re.compile(r"(.+-)?[0-9a-f]{12}")
_PARTIAL = re.compile(r"\.(.+-)?[0-9a-f]{12}\.partial-[0-9a-f]{8}")
_FETCHED = re.compile(r"(model|dataset)-[0-9a-f]{12}")


@contextlib.contextmanager
def alone_in(workspace: Workspace) -> Iterator[None]:
    """Refuse while recqual works here, wherever its run's folder is. One that starts now waits."""
    with contextlib.ExitStack() as held:
        if (mark := workspace.tmp / SCRATCH_MARK).is_file():
            try:
                fcntl.flock(held.enter_context(mark.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                place = shown(workspace.root.absolute())
                raise InputError(f"recqual is still running in {place}. Wait for it.") from None
        yield


def run_folders(workspace: Workspace) -> list[Path]:
    return sorted(each.parent for each in workspace.runs.glob(f"*/{RECORD_FILE}"))


def builds(workspace: Workspace) -> list[Path]:
    fetched = workspace.modelzoo.glob("*/result/fetched/*")
    return sorted(each for each in fetched if _FETCHED.fullmatch(each.name)) + [
        each
        for each in sorted(workspace.modelzoo.glob("*/result/*"))
        if _PARTIAL.fullmatch(each.name)
        or (_BUILD.fullmatch(each.name) and (each / RECEIPT).is_file())
    ]


def scratch(workspace: Workspace) -> list[Path]:
    if not (mark := workspace.tmp / SCRATCH_MARK).is_file():
        return []
    others = {SCRATCH_MARK, workspace.kept.name, *mark.read_text().splitlines()}
    return [each for each in sorted(workspace.tmp.iterdir()) if each.name not in others]


def kept_by_runs(workspace: Workspace) -> dict[Path, Path | None]:
    """Each folder of inputs and raw logs, with the run that still needs it, if one does."""
    found: dict[Path, Path | None] = {}
    for pointer in sorted(workspace.kept.glob(f"*/{RUN_POINTER}")):
        found[pointer.parent] = None
        with contextlib.suppress(InputError):
            record = Record.read(Path(pointer.read_text()))
            if record.started.run_id == pointer.parent.name and not is_finished(record):
                found[pointer.parent] = record.folder
    return found


def freed_bytes(groups: Iterable[Iterable[Path]]) -> list[int]:
    """For each group. A linked file counts in the first, and only if all its links go."""
    found = [[file.lstat() for path in paths for file in _files(path)] for paths in groups]
    links = Counter((each.st_dev, each.st_ino) for files in found for each in files)
    return [
        sum(f.st_size for f in files if links.pop((f.st_dev, f.st_ino), 0) >= f.st_nlink)
        for files in found
    ]


def _files(path: Path) -> Iterator[Path]:
    for parent, _, names in () if path.is_symlink() else os.walk(path):
        yield from (Path(parent, name) for name in names)


def remove(path: Path) -> None:
    """What a link points to is left alone."""
    if path.is_symlink() or not path.is_dir():
        path.unlink()
    else:
        shutil.rmtree(path)
