"""Artifacts that are made once, however many runs want them at the same time."""

import contextlib
import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recqual.core.config.workspace import shown
from recqual.core.files import write_text
from recqual.core.results.input_files import sha256
from recqual.hosts.host import progress

FORMAT = 1
RECEIPT = "receipt.json"

Receipt = dict[str, Any]


def version_of(recipe: object) -> str:
    """A short digest of all that decides an artifact's bytes."""
    return hashlib.sha256(json.dumps(recipe, default=str).encode()).hexdigest()[:12]


def made_once(folder: Path, make: Callable[[Path], Receipt]) -> Receipt:
    """The receipt of `folder`, which `make` fills first unless it is already there, whole."""
    return made_together({"": folder}, lambda outs: {"": make(outs[""])})[""]


def made_together(
    folders: Mapping[str, Path], make: Callable[[Mapping[str, Path]], Mapping[str, Receipt]]
) -> dict[str, Receipt]:
    """As `made_once`, with one call for all that are missing. One without a receipt is not kept.

    Each is filled under another name and then renamed, so a killed build never looks finished.
    """
    receipts = {key: found for key in folders if (found := intact_receipt(folders[key]))}
    with contextlib.ExitStack() as stack:
        partials = {}
        for key in sorted(folders.keys() - receipts.keys()):  # all take the locks in one order
            folder = folders[key]
            waiting = f"waiting for another process to finish {shown(folder)}"
            stack.enter_context(locked(folder.with_name(f".{folder.name}.lock"), waiting))
            if found := intact_receipt(folder):
                receipts[key] = found
            else:
                partials[key] = stack.enter_context(_partial(folder))
        for key, made in (make(partials) if partials else {}).items():
            out = partials[key]
            files = {str(p.relative_to(out)): p for p in sorted(out.rglob("*")) if p.is_file()}
            sizes = {name: path.stat().st_size for name, path in files.items()}
            sums = {name: sha256(path) for name, path in files.items()}
            receipts[key] = {"format": FORMAT, **made, "files": sizes, "sha256": sums}
            write_text(out / RECEIPT, json.dumps(receipts[key], indent=1) + "\n")
            shutil.rmtree(folders[key], ignore_errors=True)
            out.rename(folders[key])
    return receipts


def locked(lock_file: Path, waiting: str) -> contextlib.AbstractContextManager[object]:
    """Take the lock. If another process has it, say `waiting` first."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        progress.info("%s", waiting)
        return lock.acquire()


@contextlib.contextmanager
def _partial(folder: Path) -> Iterator[Path]:
    for left_by_a_kill in folder.parent.glob(f".{folder.name}.partial-*"):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    if folder.exists():
        progress.info("%s has changed in the cache, and is made again", shown(folder))
    partial = folder.with_name(f".{folder.name}.partial-{uuid.uuid4().hex[:8]}")
    partial.mkdir()
    try:
        yield partial
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def intact_receipt(folder: Path, read_all: bool = True) -> Receipt | None:
    """The receipt, if the files have its sizes and, with `read_all`, any checksums it lists."""
    try:
        receipt: Receipt = json.loads((folder / RECEIPT).read_text())
        sizes = {name: (folder / name).stat().st_size for name in receipt["files"]}
        sums = receipt.get("sha256", {}) if read_all else {}
        is_same = all(sha256(folder / name) == summed for name, summed in sums.items())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return receipt if is_same and sizes == receipt["files"] else None
