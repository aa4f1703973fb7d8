"""What a store is, whichever way it is reached."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, Protocol

from recqual.core.errors import ProcessError

Kind = Literal["model", "dataset"]


class StoreError(ProcessError):
    """The store cannot be reached, refuses us, or holds something damaged."""


@dataclass(frozen=True)
class Checksum:
    algorithm: Literal["sha256", "git-sha1", "git-sha256"]
    value: str


@dataclass(frozen=True)
class Outgoing:
    """A file to put in a store."""

    path: str
    size: int
    open: Callable[[], BinaryIO]


class Store(Protocol):
    """Paths are relative to its top, with `/`."""

    name: str  # for people

    def sizes(self, folder: str = "") -> dict[str, int]:
        """Every file below `folder`, by its path."""

    def unfinished(self, folder: str) -> list[str]:
        """The hidden files that a killed upload left below `folder`."""

    def checksum(self, path: str) -> Checksum: ...

    def read(self, path: str, skip: int, into: BinaryIO) -> None:
        """Append the file to `into`, which already ends in its first `skip` bytes."""

    def write(self, files: Sequence[Outgoing], remove: Sequence[str], title: str) -> None:
        """No file appears before those ahead of it, and nothing is removed before all are there."""


def require_folder(path: Path) -> None:
    """That it is one, or that nothing stands in the way of making it."""
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise StoreError(f"{nearest} is no folder, and one is needed there. Move it away.")


def is_plain(path: str) -> bool:
    """Whether a path stays below whatever folder it is joined to."""
    parts = path.split("/")
    return (
        path.isprintable()
        and "\\" not in path
        and all(part not in ("", ".", "..") and len(part.encode()) < 256 for part in parts)
    )
