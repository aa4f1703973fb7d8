"""A TSV as people save it: its compression, encoding, header and columns."""

import codecs
import gzip
import io
import re
import tempfile
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from recqual.analysis.errors import InputError

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 1 << 16
HEAD_LINES = 50
_ARCHIVES = {
    b"PK\3\4": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}
_NUMBER = re.compile(rb"\d++(?:[.,]\d*+)?(?:[eE]\+?\d++)?")
_INPUT_NAME = re.compile(rb"model[ _-]?input", re.IGNORECASE)
# A header, or a numbered record, with another separator than the tab.
_UNTABBED = re.compile(
    rb'(?:^|[,;|] ?|^"?id"? +)"?model_input"?(?:[,;|]| +"?(?:id|label)"?$)'
    rb'|(?:[,;|] ?|^"?(?:id|label)"? +)"?model_input"?$|^"?\d++"?[,; ]++"?\w++=',
    re.IGNORECASE,
)
_CELL = re.compile(rb' *"((?:[^"]|"")*+)" *(?=\t|\Z)|[^\t]*')


@dataclass(frozen=True)
class Layout:
    """Where the records are: from this offset and line on, in this column (from 0)."""

    offset: int
    line: int
    column: int
    named_columns: int
    width: int  # the columns of the header or the first record, whichever has more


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
            for kind in (kind for magic, kind in _ARCHIVES.items() if head.startswith(magic)):
                raise InputError(f"{path} is {kind}: save it as tab-separated text, or gzip")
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
                _copy_lines(source, target)
            return copy, True
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged gzip file ({error}): copy it again") from None
    except UnicodeError:
        raise InputError(f"{path} is binary or damaged UTF-16: save it as UTF-8 text") from None


def _copy_lines(source: IO[str], target: IO[str]) -> None:
    """Stop at what the reader will refuse, so that a wrong archive does not fill the disk."""
    unended = 0
    while unended <= MAX_LINE_BYTES and (text := source.read(1 << 20)):
        target.write(text)
        if "\0" in text:
            return
        unended = 0 if "\n" in text else unended + len(text)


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
    has_quotes = b'"' in line
    while start <= limit:
        if quoted := has_quotes and _CELL.match(line, start, limit):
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


def cell_text(line: bytes, start: int, end: int) -> bytes:
    """Within quotes, a doubled quote stands for one."""
    text = line[start:end]
    is_escaped = b'""' in text and line[:start].rstrip(b" ").endswith(b'"')
    return text.replace(b'""', b'"') if is_escaped else text


def names_input(cell: bytes) -> bool:
    return bool(_INPUT_NAME.fullmatch(cell))


def check_has_tabs(cells: list[bytes], place: str) -> None:
    if len(cells) == 1 and _UNTABBED.search(cells[0][:4096]):
        raise InputError(f"{place}: the columns are not separated by tabs: save it as a TSV")


def check_is_whole(record: bytes, place: str) -> None:
    if names_input(record):
        raise InputError(f"{place}: a header among the records, as in joined files: remove it")
    if record.startswith(b'"') and b"=" in record and record.count(b'"') % 2:
        raise InputError(f"{place}: a quote is not closed: write each record on one line")


def record_column(rows: list[list[bytes]]) -> int | None:
    """Where no header names it: the column that most often holds a `=`."""
    found = Counter(i for cells in rows for i, cell in enumerate(cells) if b"=" in cell)
    return max(found, key=lambda i: (found[i], i == 1, -i), default=None)


def check_is_text(line: bytes, place: str) -> None:
    if b"\0" in line:
        raise InputError(f"{place}: binary data, not text: give an id<TAB>model_input TSV")
    if len(line) > MAX_LINE_BYTES:
        raise InputError(
            f"{place}: the line is over {MAX_LINE_BYTES >> 20} MB long: write one record a line"
        )
    if b"\r" in line and b"\r" in line.strip():
        raise InputError(f"{place}: a carriage return within the line: save it with one line end")
    if line.count(b"\t") >= MAX_COLUMNS:
        raise InputError(f"{place}: over {MAX_COLUMNS:,} columns: write one record a line")


def find_layout(file: IO[bytes], path: Path, has_header: bool | None) -> Layout:
    """Read the first lines to tell titles and the header from the records."""
    file.seek(0)
    file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
    head: list[tuple[int, int, list[bytes]]] = []
    number, offset = 1, file.tell()
    while len(head) < HEAD_LINES and (line := file.readline(MAX_LINE_BYTES + 1)):
        check_is_text(line, f"{path}:{number}")
        cells = [line[start:end] for start, end in cell_spans(line)]
        if any(cells):
            head.append((offset, number, cells))
        number, offset = number + 1, offset + len(line)
    if not head:
        raise InputError(f"{path} is empty: write one id<TAB>model_input line for each record")

    rows = [cells for _, _, cells in head]
    skip, column = _find_header(rows, [f"{path}:{number}" for _, number, _ in head], has_header)
    if column is None:
        column = record_column(rows[skip:])
    if skip < len(head):
        offset, number, _ = head[skip]
    named_columns = len(rows[skip - 1]) if skip else 0
    width = max(map(len, rows[max(skip - 1, 0) : skip + 1]))
    return Layout(offset, number, 1 if column is None else column, named_columns, width)


def _find_header(
    rows: list[list[bytes]], places: list[str], has_header: bool | None
) -> tuple[int, int | None]:
    """How many rows come before the records, and the column that the header names."""
    if has_header is False:
        return 0, None
    for index, cells in enumerate(rows):
        named = [column for column, cell in enumerate(cells) if names_input(cell)]
        if len(named) > 1:
            raise InputError(f"{places[index]}: two columns are named `model_input`: keep one")
        if named:
            return index + 1, named[0]
        if len(cells) > 1 and cells[0].isdigit():
            break
    for cells, place in zip(rows[: index + 1], places, strict=False):
        check_has_tabs(cells, place)
    if has_header:
        return 1, None
    if _is_record(rows[0]):
        return 0, None
    if len(rows) > 1 and _is_record(rows[1]):
        return 1, None
    raise InputError(
        f"{places[0]}: this is neither the header id<TAB>model_input nor a record: "
        "add the header, or give another file"
    )


def _is_record(cells: list[bytes]) -> bool:
    return bool(_NUMBER.fullmatch(cells[0])) or any(b"=" in cell for cell in cells)
