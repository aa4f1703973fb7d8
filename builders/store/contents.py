"""The bytes of local files: their checksums, and parts of them as files of their own."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any, BinaryIO

from recqual.builders.store.base import Checksum


def has_checksum(path: Path, size: int, wanted: Checksum) -> bool:
    if not path.is_file() or path.stat().st_size != size:
        return False
    with path.open("rb") as file:
        return checksum_of(file, size, wanted.algorithm) == wanted.value


def checksum_of(file: BinaryIO, size: int, algorithm: str = "sha256") -> str:
    summed = hashlib.new(algorithm.removeprefix("git-"))
    if algorithm.startswith("git-"):
        summed.update(b"blob %d\0" % size)
    while block := file.read(1 << 20):
        summed.update(block)
    return summed.hexdigest()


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
