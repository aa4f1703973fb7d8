"""What a store is, the plainest one (a folder), and the bytes of a transfer to or from one."""

import contextlib
import hashlib
import io
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol

from recqual.core.errors import ProcessError
from recqual.core.files import replacing
from recqual.core.results.input_files import sha256
from recqual.hosts.host import progress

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
        raise StoreError(f"{nearest} is not a folder, and one is needed there. Move it away.")


def is_plain(path: str) -> bool:
    """Whether a path stays below whatever folder it is joined to."""
    parts = path.split("/")
    return (
        path.isprintable()
        and "\\" not in path
        and all(part not in ("", ".", "..") and len(part.encode()) < 256 for part in parts)
    )


class FolderStore:
    """For sites without internet."""

    def __init__(self, root: Path) -> None:
        # Never made here: a share that is not mounted must not look like an empty store.
        if not root.is_dir():
            raise StoreError(
                f"the store {root} is not a folder. Mount it, make it, or fix --store."
            )
        self._root = root.resolve()
        self.name = str(self._root)

    def sizes(self, folder: str = "") -> dict[str, int]:
        found = {}
        # A model whose `variables` is a link would otherwise arrive without them.
        for parent, folders, names in os.walk(
            self._root / folder, onerror=_unless_missing, followlinks=True
        ):
            folders[:] = [n for n in folders if not n.startswith(".") and not _loops(parent, n)]
            for path in (Path(parent, name) for name in names if not name.startswith(".")):
                if path.is_file():
                    found[str(path.relative_to(self._root))] = path.stat().st_size
        return found

    def unfinished(self, folder: str) -> list[str]:
        found = (self._root / folder).rglob(f".*.{'[0-9a-f]' * 8}.partial")
        return sorted(str(path.relative_to(self._root)) for path in found)

    def checksum(self, path: str) -> Checksum:
        return Checksum("sha256", sha256(self._root / path))

    def read(self, path: str, skip: int, into: BinaryIO) -> None:
        with (self._root / path).open("rb") as file:
            file.seek(skip)
            shutil.copyfileobj(file, into, 1 << 20)

    def write(self, files: Sequence[Outgoing], remove: Sequence[str], title: str) -> None:
        try:
            # All are copied under hidden names first. The stack renames them, in the given order.
            with contextlib.ExitStack() as copies:
                for each in reversed(files):
                    with each.open() as source:
                        copy = copies.enter_context(replacing(self._inside(each.path)))
                        shutil.copyfileobj(source, copy, 1 << 20)
        except OSError as error:
            error.filename = error.filename or self.name  # a full disk names no file
            raise
        for path in remove:
            self._inside(path).unlink()

    def _inside(self, path: str) -> Path:
        target = self._root / path
        if not target.parent.resolve().is_relative_to(self._root):
            raise StoreError(f"{target.parent} points outside the store. Remove that link.")
        require_folder(target.parent)
        return target


def _loops(parent: str, name: str) -> bool:
    path = Path(parent, name)
    return path.is_symlink() and any(map(path.samefile, path.parents))


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise error


def checksum_of(file: Any, size: int, algorithm: str = "sha256") -> str:
    head = b"blob %d\0" % size if algorithm.startswith("git-") else b""
    summed = hashlib.new(algorithm.removeprefix("git-"), head)
    return hashlib.file_digest(file, lambda: summed).hexdigest()


def open_part(path: Path, start: int, size: int) -> BinaryIO:
    return io.BufferedReader(_Part(path, start, size), 1 << 20)


class _Part(io.RawIOBase):
    """So that a large file is split without a copy of it."""

    def __init__(self, path: Path, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = path.open("rb", buffering=0), start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._at, os.SEEK_END: self._size}[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        wanted = memoryview(buffer)[: max(0, self._size - self._at)]
        count = os.preadv(self._file.fileno(), [wanted], self._start + self._at)
        self._at += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


_EVERY_S = 2.0


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else f"{count:,} bytes"


@contextlib.contextmanager
def meter(what: str, total: int, done: Callable[[], int]) -> Iterator[None]:
    """A line now, and another whenever the block has come a twentieth further."""
    ended = threading.Event()

    def watch() -> None:
        shown = 0
        while not ended.wait(_EVERY_S):
            if (now := min(done(), total)) - shown > total / 20:
                progress.info("    %.0f%% of %s", 100 * (shown := now) / total, megabytes(total))

    progress.info("  %s (%s)", what, megabytes(total))
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
