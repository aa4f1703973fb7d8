"""The bytes of a transfer: their checksums, their parts as files of their own, and progress."""

import contextlib
import hashlib
import io
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from recqual.builders.store.base import Checksum
from recqual.hosts.host import progress


def has_checksum(path: Path, size: int, wanted: Checksum) -> bool:
    if not path.is_file() or path.stat().st_size != size:
        return False
    with path.open("rb") as file:
        return checksum_of(file, size, wanted.algorithm) == wanted.value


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
