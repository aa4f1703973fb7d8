"""The files that a run's results depend on: how they are recorded, and whether they changed."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from recqual.core.config.workspace import shown
from recqual.core.results.entries import InputFile


def files_of(path: Path) -> list[Path]:
    return [each for each in sorted(path.rglob("*")) if each.is_file()] if path.is_dir() else [path]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def changes(inputs: Iterable[InputFile], kept: Path) -> list[str]:
    """A remark for each file that is not as it was recorded. The run's own copies are in `kept`."""
    remarks = []
    for recorded in inputs:
        path = kept / recorded.path
        if not path.is_file():
            remarks.append(f"{shown(path)} is gone")
        elif (now := path.stat()).st_size != recorded.bytes:
            remarks.append(f"{shown(path)} has {now.st_size:,} bytes, not {recorded.bytes:,}")
        elif (
            now.st_mtime_ns != recorded.modified_ns
            and (recorded.sha256 is None or sha256(path) != recorded.sha256)
        ) or (recorded.digest and sha256(path) != recorded.digest):
            remarks.append(f"{shown(path)} was modified")
    return remarks
