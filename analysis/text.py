"""Bytes as text. Libraries tell the compression and the encoding, both from the content."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a BOM. Every line end becomes LF."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BinaryIO, bool]]:
    """The file's content, and whether it is compressed."""
    from xopen import xopen

    with (
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as raw,  # xopen would go by a file's name
        xopen(raw, "rb", threads=0) as file,
    ):
        yield file, file is not raw


@contextmanager
def open_text(path: Path) -> Iterator[tuple[io.TextIOWrapper, bool]]:
    """As `decode`, a piece at a time, and whether it is compressed. Stray bytes pass through."""
    with open_bytes(path) as (file, is_compressed):
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        yield io.TextIOWrapper(file, encoding, "surrogateescape"), is_compressed
