"""Where the records of many whole lines are, found at once. It is 20 times as fast as by line."""

import re
from typing import Any, NamedTuple

import numpy as np

from recqual.analysis.tsv_text import MAX_COLUMNS, MAX_LINE_BYTES

_LF, _CR, _BLANK, _QUOTE = b'\n\r "'
_MOST_BLANKS = 8
_HEADER = re.compile(rb"model[ _-]?input")

Numbers = np.ndarray[Any, Any]


class Spans(NamedTuple):
    starts: Numbers
    lengths: Numbers
    lines: Numbers  # each record's, from 0
    line_count: int
    is_canonical: bool


def find_spans(chunk: bytes, column: int, named_columns: int) -> Spans | None:
    """None if any line needs a closer look: it may be bad, or have a quote within a cell."""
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
    records, record_lines = filled[columns == column], lines[columns == column]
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
    return Spans(starts, lengths, record_lines, len(widths), is_canonical)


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
