"""Records with labels: a TSV with `model_input`, and `label` or a column for each output."""

import codecs
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import numpy as np

from recqual.analysis.errors import InputError
from recqual.analysis.tsv_text import MAX_LINE_BYTES, cell_spans, check_is_text, open_as_utf8

LABEL, _INPUT = "label", "model_input"
_HEADER_WANTED = "start it with the header model_input<TAB>label"
_WORDS = {b"true": b"1", b"false": b"0"}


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
            whole = re.fullmatch(rb"\+?(\d{1,9})(?:[.,]0*)?", _WORDS.get(cell.lower(), cell))
            if whole is None or (classes and int(whole[1]) >= classes):
                found = f"`{cell[:40].decode(errors='replace')}`" if cell else "empty"
                wanted = {None: "0, 1 or a class's number", 2: "0 or 1"}.get(
                    classes, f"a class from 0 to {(classes or 0) - 1}"
                )
                raise InputError(f"{self.place(row)}: `{column}` is {found}: write {wanted}")
            labels[row] = int(whole[1])
        return labels


def read_labelled(path: Path, outputs: Collection[str] = ()) -> Labelled:
    """The columns `label` and `outputs` are checked at once, and any other when it is used."""
    if not path.is_file():
        raise InputError(f"{path} is no file: give a TSV with the columns model_input and label")
    with open_as_utf8(path)[0] as file:
        rows = _rows(file, path)
        names = _header(rows, path)
        lines, table = [], []
        for number, cells in rows:
            if any(cells[len(names) :]):
                raise InputError(
                    f"{path}:{number}: {len(cells)} columns under a header of {len(names)}: "
                    "remove the extra tab"
                )
            cells += [b""] * (len(names) - len(cells))
            if not cells[names.index(_INPUT)]:
                raise InputError(f"{path}:{number}: `{_INPUT}` is empty: fill it or drop the line")
            lines.append(number)
            table.append(cells)
    if not table:
        raise InputError(f"{path} has a header and no records: add a line for each")
    columns = {name: [cells[at] for cells in table] for at, name in enumerate(names) if name}
    labelled = Labelled(path, columns.pop(_INPUT), lines, columns)
    for name in sorted({LABEL, *map(str.lower, outputs)} & set(columns)):
        labelled.labels(name)
    return labelled


def has_label_column(path: Path) -> bool:
    with open_as_utf8(path)[0] as file:
        _, cells = next(_rows(file, path), (0, []))
    return LABEL.encode() in (cell.lower() for cell in cells)


def _rows(file: IO[bytes], path: Path) -> Iterator[tuple[int, list[bytes]]]:
    file.seek(0)
    file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        check_is_text(line, f"{path}:{number}")
        if any(cells := [_cell(line, *span) for span in cell_spans(line)]):
            yield number, cells


def _cell(line: bytes, start: int, end: int) -> bytes:
    is_quoted = line[:start].rstrip(b" ").endswith(b'"')
    return line[start:end].replace(b'""', b'"') if is_quoted else line[start:end]


def _header(rows: Iterator[tuple[int, list[bytes]]], path: Path) -> list[str]:
    """Titles may stand above it."""
    for number, cells in rows:
        names = [cell.decode(errors="replace").lower() for cell in cells]
        if _INPUT in names:
            for name in (name for name in names if name and names.count(name) > 1):
                raise InputError(f"{path}:{number}: two columns are named `{name}`: keep one")
            return names
        if len(names) == 1 and re.search(rf'[,; ]"?{_INPUT}|{_INPUT}"?[,; ]', names[0]):
            raise InputError(f"{path}:{number}: no tabs separate the columns: save it as a TSV")
        if any("=" in name for name in names):
            raise InputError(f"{path}:{number}: a record before any header: {_HEADER_WANTED}")
    raise InputError(f"{path} has no column `{_INPUT}`: {_HEADER_WANTED}")


@dataclass(frozen=True)
class HeldOut:
    """The records on which a model is validated."""

    data: Labelled
    no_labels: str | None = None  # why there are none
    is_synthetic: bool = False
    is_trained: bool = True  # whether the model should do better than chance
