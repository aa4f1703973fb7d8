"""Records with labels: a TSV with `model_input`, and `label` or a column for each output."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from recqual.analysis import tsv_text
from recqual.analysis.errors import InputError
from recqual.analysis.quoting import quoted
from recqual.analysis.tsv_text import Row

LABEL, _INPUT = "label", "model_input"
_HEADER_WANTED = "start it with the header model_input<TAB>label"
_WORDS = {b"true": 1, b"false": 0}
_NUMBER = re.compile(rb"\+?\d{1,9}(?:\.\d*+|,0{0,2})?(?:[eE][+-]?\d\d?)?")


@dataclass(frozen=True)
class Labelled:
    path: Path
    records: Sequence[bytes]
    lines: Sequence[int]  # each record's, from 1; empty where they are not known
    columns: Mapping[str, Sequence[bytes]] = field(default_factory=dict)  # by lower-case name

    def place(self, row: int) -> str:
        return f"{self.path}:{self.lines[row]}" if self.lines else f"{self.path}, record {row + 1}"

    def columns_for(self, outputs: Sequence[str]) -> dict[str, str]:
        """Each labelled output's column. `label` is that of `score`, or else of the first."""
        found = {key: key.lower() for key in outputs if key.lower() in self.columns}
        if LABEL in self.columns and outputs:
            found["score" if "score" in outputs else outputs[0]] = LABEL
        if not found:
            raise InputError(
                f"{self.path} has no labels: add a column `{LABEL}`, or one that is named after "
                f"an output ({', '.join(outputs)})"
            )
        return found

    def labels(self, column: str, classes: int | None = None) -> np.ndarray:
        labels = np.empty(len(self.records), np.int64)
        for row, cell in enumerate(self.columns[column]):
            whole = _whole_number(cell)
            if whole is None or (classes and whole >= classes):
                found = f"`{quoted(cell[:40].decode(errors='replace'))}`" if cell else "empty"
                wanted = {None: "0, 1 or a class's number", 2: "0 or 1"}.get(
                    classes, f"a class from 0 to {(classes or 0) - 1}"
                )
                raise InputError(f"{self.place(row)}: `{column}` is {found}: write {wanted}")
            labels[row] = whole
        return labels


def read_labelled(path: Path, outputs: Collection[str] = ()) -> Labelled:
    """The columns `label` and `outputs` are checked at once, and any other when it is used."""
    if not path.is_file():
        raise InputError(f"{path} is not a file: give a TSV with the columns model_input and label")
    with tsv_text.open_as_utf8(path)[0] as file:
        rows = list(tsv_text.read_rows(file, path))
    skip, names = _header(rows, path) or (0, _guessed_names(rows, path))
    lines, table = [row.line for row in rows[skip:]], [row.cells for row in rows[skip:]]
    for cells, number, _ in rows[skip:]:
        if any(cells[len(names) :]):
            raise InputError(
                f"{path}:{number}: {len(cells)} columns under a header of {len(names)}: "
                "remove the extra tab"
            )
        cells += [b""] * (len(names) - len(cells))
        if not (record := cells[names.index(_INPUT)]):
            raise InputError(f"{path}:{number}: `{_INPUT}` is empty: fill it or drop the line")
        tsv_text.check_is_whole(record, f"{path}:{number}")
    if not table:
        raise InputError(f"{path} has a header and no records: add a line for each")
    columns = {name: [cells[at] for cells in table] for at, name in enumerate(names) if name}
    labelled = Labelled(path, columns.pop(_INPUT), lines, columns)
    for name in sorted({LABEL, *map(str.lower, outputs)} & set(columns)):
        labelled.labels(name)
    return labelled


def has_label_column(path: Path) -> bool:
    with tsv_text.open_as_utf8(path)[0] as file:
        header = _header(list(islice(tsv_text.read_rows(file, path), tsv_text.HEAD_LINES)), path)
    return header is not None and LABEL in header[1]


def _whole_number(cell: bytes) -> int | None:
    if not _NUMBER.fullmatch(cell):
        return _WORDS.get(cell.lower())
    number = float(cell.replace(b",", b"."))
    return int(number) if number.is_integer() and number < 1e9 else None


def _header(rows: list[Row], path: Path) -> tuple[int, list[str]] | None:
    """How many rows come before the records, and the names. Titles may stand above it."""
    for index, (cells, number, _) in enumerate(rows[: tsv_text.HEAD_LINES]):
        if any(map(tsv_text.names_input, cells)):
            names = [
                _INPUT if tsv_text.names_input(c) else c.decode(errors="replace").lower()
                for c in cells
            ]
            for name in (name for name, count in Counter(names).items() if name and count > 1):
                raise InputError(f"{path}:{number}: two columns are named `{name}`: keep one")
            return index + 1, names
        has_record = any(b"=" in cell for cell in cells)
        if len(cells) > 1 and has_record and any(map(bytes.isdigit, cells)):
            break
    return None


def _guessed_names(rows: list[Row], path: Path) -> list[str]:
    """Without a header, the labels are the one column of zeros and ones."""
    for cells, number, _ in rows[: tsv_text.HEAD_LINES]:
        tsv_text.check_has_tabs(cells, f"{path}:{number}")
    table = [row.cells for row in rows]
    column = tsv_text.record_column(table[: tsv_text.HEAD_LINES])
    if column is None:
        raise InputError(f"{path} has no column `{_INPUT}`: {_HEADER_WANTED}")
    columns = ([_whole_number(cell) for cell in each] for each in zip(*table, strict=False))
    # In a file of one or two lines, ids that count from 0 look the same.
    binary = [
        at
        for at, values in enumerate(columns)
        if set(values) <= {0, 1} and (at > column or len(values) > 2)
    ]
    if len(binary) != 1:
        raise InputError(
            f"{path}:{rows[0].line}: with no header, just one column must hold only 0 and 1, "
            f"and {len(binary)} do: {_HEADER_WANTED}"
        )
    width = max(len(table[0]), column + 1)
    return [{column: _INPUT, binary[0]: LABEL}.get(at, "") for at in range(width)]


@dataclass(frozen=True)
class HeldOut:
    """The records on which a model is validated."""

    data: Labelled
    no_labels: str | None = None  # why there are none
    is_synthetic: bool = False
    is_trained: bool = True  # whether the model should do better than chance
