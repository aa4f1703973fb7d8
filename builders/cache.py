"""Artifacts that are made once, however many runs want them at the same time."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recqual.core.files import write_text
from recqual.core.workspace import shown
from recqual.hosts.host import progress

FORMAT = 1
RECEIPT = "receipt.json"

Receipt = dict[str, Any]


def version_of(recipe: object) -> str:
    """A short digest of all that decides an artifact's bytes."""
    return hashlib.sha256(json.dumps(recipe, default=str).encode()).hexdigest()[:12]


def made_once(folder: Path, make: Callable[[Path], Receipt]) -> Receipt:
    """The receipt of `folder`, which `make` fills first unless it is already there, whole.

    It is filled under another name and then renamed, so a killed build never looks finished.
    """
    if receipt := _intact_receipt(folder):
        return receipt
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        progress.info("waiting for another process to finish %s", shown(folder))
        lock.acquire()
    try:
        return _intact_receipt(folder) or _make(folder, make)
    finally:
        lock.release()


def _make(folder: Path, make: Callable[[Path], Receipt]) -> Receipt:
    for left_by_a_kill in folder.parent.glob(f".{folder.name}.partial-*"):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    if folder.exists():
        progress.info("%s no longer matches its receipt, and is made again", shown(folder))
    partial = folder.with_name(f".{folder.name}.partial-{uuid.uuid4().hex[:8]}")
    partial.mkdir()
    try:
        receipt = {"format": FORMAT, **make(partial), "files": _sizes(partial)}
        write_text(partial / RECEIPT, json.dumps(receipt, indent=1) + "\n")
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return receipt


def _sizes(folder: Path) -> dict[str, int]:
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.stat().st_size for path in files}


def _intact_receipt(folder: Path) -> Receipt | None:
    try:
        receipt: Receipt = json.loads((folder / RECEIPT).read_text())
        sizes = {name: (folder / name).stat().st_size for name in receipt["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return receipt if sizes == receipt["files"] else None
