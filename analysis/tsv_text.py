"""A TSV as people save it: its compression, encoding, header and columns."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from recqual.analysis.errors import InputError

MAX_LINE_BYTES = 16 << 20
_HEAD_LINES = 50
_CELL = re.compile(rb' *"((?:[^"]|"")*+)" *(?=\t|\Z)|[^\t]*')


@dataclass(frozen=True)
class Layout:
    """Where the records are: from this offset and line on, in this column (from 0)."""

    offset: int
    line: int
    column: int
    named_columns: int


def open_as_utf8(path: Path) -> tuple[IO[bytes], bool]:
    """The file's text with LF or CRLF line ends, and whether that took a temporary copy."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}: give the path of an id<TAB>model_input TSV")
    with path.open("rb") as file:
        opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
    try:
        with opener(path, "rb") as file:
            head = file.read(1 << 16)
            encoding = _encoding(head)
            ends_lines_with_cr = b"\r" in head[:-1] and b"\n" not in head
            if opener is open and encoding is None and not ends_lines_with_cr:
                return path.open("rb"), False
            file.seek(0)
            # Latin-1 passes every byte through, so that only the line ends change.
            source = io.TextIOWrapper(file, encoding=encoding or "latin-1")
            copy = tempfile.TemporaryFile()  # noqa: SIM115 - the caller owns it
            with io.TextIOWrapper(
                open(copy.fileno(), "wb", closefd=False), "utf-8" if encoding else "latin-1"
            ) as target:
                shutil.copyfileobj(source, target, 1 << 20)
            return copy, True
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}): copy it again") from None
    except UnicodeError:
        raise InputError(f"{path} is binary or damaged UTF-16: save it as UTF-8 text") from None


def _encoding(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    for encoding, high, low in ("utf-16-le", 1, 0), ("utf-16-be", 0, 1):
        if len(head) >= 8 and not any(head[high:8:2]) and all(head[low:8:2]):
            return encoding
    return None


def cell_spans(line: bytes) -> list[tuple[int, int]]:
    """Where each cell of a line starts and ends, without its quotes and outer blanks."""
    spans = []
    start, limit = 0, len(line.rstrip(b"\r\n"))
    while start <= limit:
        if quoted := line.find(b'"', start, limit) >= 0 and _CELL.match(line, start, limit):
            stop = quoted.end()
            first, last = quoted.span(quoted.lastindex or 0)
        else:
            tab = line.find(b"\t", start, limit)
            first = start
            last = stop = limit if tab < 0 else tab
        text = line[first:last].lstrip()
        spans.append((last - len(text), last - len(text) + len(text.rstrip())))
        start = stop + 1
    return spans


def check_is_text(line: bytes, place: str) -> None:
    if b"\0" in line:
        raise InputError(f"{place}: binary data, not text: give an id<TAB>model_input TSV")
    if len(line) > MAX_LINE_BYTES:
        raise InputError(
            f"{place}: the line is over {MAX_LINE_BYTES >> 20} MB long: write one record a line"
        )


def find_layout(file: IO[bytes], path: Path, has_header: bool | None) -> Layout:
    """Read the first lines to tell titles and the header from the records."""
    file.seek(0)
    file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
    head: list[tuple[int, int, list[bytes]]] = []
    number, offset = 1, file.tell()
    while len(head) < _HEAD_LINES and (line := file.readline(MAX_LINE_BYTES + 1)):
        check_is_text(line, f"{path}:{number}")
        cells = [line[start:end] for start, end in cell_spans(line)]
        if any(cells):
            head.append((offset, number, cells))
        number, offset = number + 1, offset + len(line)
    if not head:
        raise InputError(f"{path} is empty: write one id<TAB>model_input line for each record")

    rows = [cells for _, _, cells in head]
    skip, column = _find_header(rows, path, has_header)
    if column is None:
        fields = (i for cells in rows[skip:] for i, cell in enumerate(cells) if b"=" in cell)
        column = next(fields, 1)
    if skip < len(head):
        offset, number, _ = head[skip]
    return Layout(offset, number, column, len(rows[skip - 1]) if skip else 0)


def _find_header(
    rows: list[list[bytes]], path: Path, has_header: bool | None
) -> tuple[int, int | None]:
    """How many rows come before the records, and the column that the header names."""
    if has_header is False:
        return 0, None
    for index, cells in enumerate(rows):
        names = [cell.lower() for cell in cells]
        if b"model_input" in names:
            return index + 1, names.index(b"model_input")
        if len(cells) == 1 and re.fullmatch(rb'id"?[,; ]+"?model_input"?', names[0].lstrip(b'"')):
            raise InputError(f"{path}: the columns are not separated by tabs: save it as a TSV")
        if len(cells) > 1 and cells[0].isdigit():
            break
    if has_header:
        return 1, None
    if _is_record(rows[0]):
        return 0, None
    if len(rows) > 1 and _is_record(rows[1]):
        return 1, None
    raise InputError(
        f"{path} starts with neither the header id<TAB>model_input nor a record: "
        "add the header, or give another file"
    )


def _is_record(cells: list[bytes]) -> bool:
    return cells[0].isdigit() or any(b"=" in cell for cell in cells)
