"""A TSV as people save it: its compression, encoding, header and columns."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from recqual.analysis.errors import InputError
from recqual.analysis.text import open_text

MAX_LINE_BYTES = 16 << 20
MAX_COLUMNS = 1 << 16
HEAD_LINES = 50
_SPREADSHEETS = ("PK\3\4", "\udcd0\udccf\x11")  # how .xlsx and .xls begin
_NUMBER = re.compile(rb"\d++(?:[.,]\d*+)?(?:[eE]\+?\d++)?")
_INPUT_NAME = re.compile(rb"model[ _-]?input", re.IGNORECASE)
# A header, or a numbered record, with another separator than the tab.
_UNTABBED = re.compile(
    rb'(?:^|[,;|] ?|^"?id"? +)"?model_input"?(?:[,;|]| +"?(?:id|label)"?$)'
    rb'|(?:[,;|] ?|^"?(?:id|label)"? +)"?model_input"?$|^"?\d++"?[,; ]++"?\w++=',
    re.IGNORECASE,
)
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))  # a record may hold an image


class Row(NamedTuple):
    cells: list[bytes]
    line: int
    offset: int


@dataclass(frozen=True)
class Layout:
    """Where the records are: from this offset and line on, in this column (from 0)."""

    offset: int
    line: int
    column: int
    named_columns: int
    width: int  # the columns of the header or the first record, whichever has more


def open_as_utf8(path: Path) -> tuple[IO[bytes], bool]:
    """The file's text from its first character on, and whether that took a temporary copy."""
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}: give the path of an id<TAB>model_input TSV")
    with ExitStack() as unless_returned:
        file: IO[bytes] = unless_returned.enter_context(path.open("rb"))
        try:
            with open_text(path) as (source, is_compressed):
                head = source.read(1 << 16)
                is_copied = (
                    is_compressed or "utf-8" not in source.encoding or source.newlines == "\r"
                )
                if is_copied:
                    file.close()
                    file = unless_returned.enter_context(tempfile.TemporaryFile())
                    _copy_lines(head, source, file)
                file.seek(0 if is_copied else len("".encode(source.encoding)))  # past any BOM
        except UnicodeError:
            raise InputError(f"{path} is binary or damaged UTF-16: save it as UTF-8 text") from None
        except Exception as error:  # each decompressor has errors of its own
            if getattr(error, "errno", None):
                raise  # the disk is at fault, not the file
            raise InputError(
                f"{path} is a damaged gzip or other compressed file ({error}): copy it again"
            ) from None
        if head.startswith(_SPREADSHEETS):
            raise InputError(
                f"{path} is a spreadsheet or a zip archive: save it as tab-separated text, or gzip"
            )
        unless_returned.pop_all()
    return file, is_copied


def _copy_lines(text: str, rest: IO[str], target: IO[bytes]) -> None:
    """Stop at what the reader will refuse, so that a wrong archive does not fill the disk."""
    unended = 0
    while text and unended <= MAX_LINE_BYTES:
        target.write(text.encode(errors="surrogateescape"))
        unended = 0 if "\n" in text else unended + len(text)
        text = "" if "\0" in text else rest.read(1 << 20)


def cells_of(line: bytes) -> list[bytes]:
    """A line's cells, without their quotes and outer blanks. A stray quote is part of its cell."""
    cells = [cell.strip() for cell in line.split(b"\t")]
    if b'"' not in line:
        return cells
    text = b"\t".join(cells).decode("latin-1")  # which keeps every byte
    try:
        return [
            c.encode("latin-1").strip() for c in next(csv.reader([text], "excel-tab", strict=True))
        ]
    except csv.Error:
        return [cells_of(cell)[0] for cell in cells] if cells[1:] else cells


def read_rows(file: IO[bytes], path: Path) -> Iterator[Row]:
    """Each line that holds anything, from where the file stands."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        check_is_text(line, f"{path}:{number}")
        if any(cells := cells_of(line)):
            yield Row(cells, number, file.tell() - len(line))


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
    head = list(islice(read_rows(file, path), HEAD_LINES))
    if not head:
        raise InputError(f"{path} is empty: write one id<TAB>model_input line for each record")

    rows = [row.cells for row in head]
    skip, column = _find_header(rows, [f"{path}:{row.line}" for row in head], has_header)
    if column is None:
        column = record_column(rows[skip:])
    _, number, offset = head[skip] if head[skip:] else Row([], head[-1].line + 1, file.tell())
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
