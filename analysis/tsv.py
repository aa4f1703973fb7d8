"""The records of an `id<TAB>model_input` TSV, read on demand through an index of offsets."""

import copy
import os
import re
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from recqual.analysis import tsv_text
from recqual.analysis.errors import InputError
from recqual.analysis.tsv_text import MAX_COLUMNS, MAX_LINE_BYTES

_READ_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 17
CHUNK_ROWS, CHUNK_BYTES = 4096, 4 << 20


class Records:
    """A TSV's records, at 12 bytes of memory each. Threads may share one.

    `has_header=None` detects the header. `is_canonical` says whether brpc_client, which drops
    line 1 (unless `has_header` is False) and takes all after the first tab, reads the same.
    """

    unit = "line"  # by which `line_number` counts

    def __init__(self, path: str | os.PathLike[str], has_header: bool | None = None) -> None:
        for _ in self._indexing(path, has_header):
            pass
        self._check_rows(len(self))

    @classmethod
    def in_parts(cls, path: Path) -> Iterator["Records"]:
        """One stretch of the file after another, in memory that does not grow with it."""
        whole, rows = cls.__new__(cls), 0
        for _ in whole._indexing(path, None):
            part = copy.copy(whole)
            part._original, rows = whole, rows + len(part)
            whole._forget_rows()
            if part:
                part._check_rows(rows)
                yield part
        whole._check_rows(rows)

    def _forget_rows(self) -> None:
        self._starts, self._lengths = array("q"), array("I")
        self._escaped = bytearray()  # 1 where the line does not hold its record byte for byte

    def _indexing(self, path: str | os.PathLike[str], has_header: bool | None) -> Iterator[None]:
        """It pauses after each chunk."""
        self.path = Path(path)
        self._forget_rows()
        self._original: Records | None = None
        try:
            self._file, copied = tsv_text.open_as_utf8(self.path)
            weakref.finalize(self, self._file.close)
            layout = tsv_text.find_layout(self._file, self.path, has_header)
            self._column, self._width = layout.column, layout.width
            self._named_columns = max(layout.named_columns, layout.column + 1)
            self.is_canonical = not copied and layout.line == (1 if has_header is False else 2)
            self._file.seek(layout.offset)
            yield from self._index(layout.offset, layout.line)
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}") from None

    def _check_rows(self, count: int) -> None:
        if not count:
            raise InputError(f"{self.path} has a header but no records: add one a line")
        if not np.frombuffer(self._lengths, np.uint32).all():
            raise InputError(
                f"{self.place(self._lengths.index(0))}: the `model_input` cell "
                "is empty or missing, and a server drops empty records: fill it, or remove the line"
            )

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, row: int) -> bytes:
        row = range(len(self))[row]
        return self._rows(row, row + 1)[0]

    def __iter__(self) -> Iterator[bytes]:
        for _, block in self.blocks():
            yield from block

    def blocks(self) -> Iterator[tuple[int, list[bytes]]]:
        """All records, a little at a time however long they are, with each block's first row."""
        first = 0
        while first < len(self):
            stop = bisect_right(self._starts, self._starts[first] + _BLOCK_BYTES)
            yield first, self._rows(first, stop)
            first = stop

    def batch(self, first_row: int, size: int) -> list[bytes]:
        """`size` records from `first_row` on, wrapping round at the end of the file."""
        row = first_row % len(self)
        records: list[bytes] = []
        while len(records) < size:
            records += self._rows(row, row + size - len(records))
            row = 0
        return records

    def reopened(self, path: Path) -> "Records":
        """The records of a copy. A link to the same file shares this one's index."""
        if not path.samefile(self.path):
            return Records(path)
        link = copy.copy(self)
        link.path, link._original = path, self  # which closes the file when it goes
        return link

    def rows_with(self, text: bytes) -> Iterator[int]:
        """The rows that hold `text`, at the speed of reading the file."""
        first = 0
        while first < len(self):
            base = self._starts[first]
            stop = bisect_right(self._starts, base + _READ_BYTES)
            block = self._read(base, self._starts[stop - 1] + self._lengths[stop - 1] - base)
            if text[:1] in block and text in block:  # one byte is found many times faster
                yield from (
                    row for row, r in enumerate(self._rows(first, stop), first) if text in r
                )
            first = stop

    def place(self, row: int) -> str:
        return f"{self.path}:{self.line_number(row)}"

    def line_number(self, row: int) -> int:
        """The line, from 1, on which an editor shows this row."""
        end = self._starts[row]  # only a message needs it, so it is counted and not stored
        chunks = (self._read(at, min(_READ_BYTES, end - at)) for at in range(0, end, _READ_BYTES))
        return 1 + sum(chunk.count(b"\n") for chunk in chunks)

    def _rows(self, first: int, stop: int) -> list[bytes]:
        starts, lengths = self._starts[first:stop], self._lengths[first:stop]
        base = starts[0]
        block = self._read(base, starts[-1] + lengths[-1] - base)
        rows = [block[s - base : s - base + n] for s, n in zip(starts, lengths, strict=True)]
        for at, is_escaped in enumerate(self._escaped[first:stop]):
            if is_escaped:
                rows[at] = tsv_text.cells_of(rows[at])[self._column]
        return rows

    def _read(self, offset: int, size: int) -> bytes:
        # Not mmap: a file that is rewritten under a map ends the process with SIGBUS.
        data = os.pread(self._file.fileno(), size, offset)
        if len(data) != size:
            raise InputError(f"{self.path} became shorter while it was in use: run again")
        return data

    def _index(self, offset: int, line: int) -> Iterator[None]:
        # Once it has freed a larger block, glibc reuses each chunk's memory. Until then it gives
        # the pages back and faults them in again, which takes longer than the indexing.
        bytes(8 * _READ_BYTES)
        while chunk := self._file.read(_READ_BYTES):
            if not chunk.endswith(b"\n"):
                chunk += self._file.readline(tsv_text.MAX_LINE_BYTES + 1)
            line += self._index_plain(chunk, offset) or self._index_any(chunk, offset, line)
            offset += len(chunk)
            yield

    def _index_plain(self, chunk: bytes, offset: int) -> int:
        """How many lines were indexed: all or none."""
        found = find_spans(chunk, self._column, self._named_columns)
        if found is None:
            return 0
        self.is_canonical &= found.is_canonical
        self._starts.frombytes((found.starts + offset).astype(np.int64).tobytes())
        self._lengths.frombytes(found.lengths.astype(np.uint32).tobytes())
        return found.line_count

    def _index_any(self, chunk: bytes, offset: int, first_line: int) -> int:
        lines = chunk.removesuffix(b"\n").split(b"\n")
        for number, line in enumerate(lines, first_line):
            place = f"{self.path}:{number}"
            record = self._record_in(line, place)
            self.is_canonical &= b"\t" in line and record == line.partition(b"\t")[2]
            if record is not None:
                if number > 1 or not tsv_text.names_input(record):  # as has_header=False asks
                    tsv_text.check_is_whole(record, place)
                start, length = line.find(record), len(record)
                if start < 0:  # it has doubled quotes, so its whole line is read again
                    start, length = 0, len(line)
                    self._escaped += bytes(len(self) - len(self._escaped)) + b"\1"
                self._starts.append(offset + start)
                self._lengths.append(length)
            offset += len(line) + 1
        return len(lines)

    def _record_in(self, line: bytes, place: str) -> bytes | None:
        tsv_text.check_is_text(line, place)
        if not any(cells := tsv_text.cells_of(line)):
            return None
        for column, cell in enumerate(cells[self._named_columns :], self._named_columns):
            if cell and (column >= self._width or b"=" in cell):
                raise InputError(
                    f"{place}: a tab splits the record in two: remove it, "
                    f"or name column {column + 1} in the header"
                )
        if self._column < len(cells):
            return cells[self._column]
        if len(cells) == self._column == 1 and line.strip().isdigit():
            return b""  # an empty record whose tab an editor trimmed
        raise InputError(
            f"{place}: the record should be in column {self._column + 1}, but the line has "
            f"{len(cells)}: separate the columns with a tab"
        )


_LF, _CR, _BLANK, _QUOTE = b'\n\r "'
_MOST_BLANKS = 8
_HEADER = re.compile(rb"model[ _-]?input")

Numbers = np.ndarray[Any, Any]


class Spans(NamedTuple):
    starts: Numbers
    lengths: Numbers
    line_count: int
    is_canonical: bool


def find_spans(chunk: bytes, column: int, named_columns: int) -> Spans | None:
    """Where the records of many whole lines are, found at once: 20 times as fast as by line.

    None if any line needs a closer look: it may be bad, or have a quote within a cell.
    """
    if not chunk.endswith(b"\n") or len(chunk) > MAX_LINE_BYTES:
        return None
    data = np.frombuffer(chunk, np.uint8)
    marks = np.flatnonzero(data <= _CR)
    kinds = data[marks]
    if kinds.tobytes().translate(None, b"\t\r\n") or (data[marks[kinds == _CR] + 1] != _LF).any():
        return None
    # Each mark ends a cell. So CRLF adds an empty one, which does no harm.
    last_cells = np.flatnonzero(kinds == _LF)
    widths = np.diff(last_cells, prepend=-1)
    cells = _bare_cells(data, marks, has_quotes=b'"' in chunk)
    if cells is None or widths.max() > MAX_COLUMNS:
        return None
    starts, ends = cells
    filled = np.flatnonzero(ends > starts)
    lines = np.repeat(np.arange(len(widths)), widths)[filled]
    columns = filled - (last_cells - widths + 1)[lines]
    records = filled[columns == column]
    filled_lines = np.count_nonzero(np.diff(lines, prepend=-1))
    if (columns >= named_columns).any() or len(records) != filled_lines:
        return None
    starts, lengths = starts[records], (ends - starts)[records]
    if ((lengths == 10) | (lengths == 11)).any() and _HEADER.search(chunk.lower()):
        return None
    is_canonical = (
        column == 1
        and kinds.tobytes() == b"\t\n" * len(records)
        and np.array_equal(lengths, marks[1::2] - marks[::2] - 1)
    )
    return Spans(starts, lengths, len(widths), is_canonical)


def _bare_cells(data: Numbers, marks: Numbers, has_quotes: bool) -> tuple[Numbers, Numbers] | None:
    """Each cell's start and end, without outer blanks and quotes."""
    starts, ends = np.concatenate(([0], marks[:-1] + 1)), marks.copy()
    for _ in range(_MOST_BLANKS):
        starts += (leading := (ends > starts) & (data[starts] == _BLANK))
        ends -= (trailing := (ends > starts) & (data[ends - 1] == _BLANK))
        if not (leading | trailing).any():
            break
    if has_quotes:
        quoted = (ends - starts > 1) & (data[starts] == _QUOTE) & (data[ends - 1] == _QUOTE)
        if np.count_nonzero(data == _QUOTE) != 2 * np.count_nonzero(quoted):
            return None
        starts, ends = starts + quoted, ends - quoted
    has_blanks = (ends > starts) & ((data[starts] == _BLANK) | (data[ends - 1] == _BLANK))
    return None if has_blanks.any() else (starts, ends)


def in_chunks(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Few enough at a time that memory does not grow with a file."""
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record)
        if len(chunk) == CHUNK_ROWS or size > CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
