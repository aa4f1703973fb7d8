"""A file of requests as a TSV of records, which all of recqual reads. Each value is checked."""

import base64
import functools
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.records import check_records
from recqual.analysis.tsv import Records
from recqual.builders.cache import Receipt, made_once, version_of
from recqual.builders.traffic import formats
from recqual.builders.traffic.formats import Cell, Chunk, places_of
from recqual.core.config.workspace import Workspace, shown, use_scratch
from recqual.core.errors import InputError
from recqual.core.family import Converted
from recqual.hosts import staging
from recqual.worker.brpc.tensors import STRING
from recqual.worker.features import Feature
from recqual.worker.named_inputs import EMPTY_WORD, INPUT_KEY, Column, Input, NamedInputs

MOST_BYTES, MOST_LABELLED = 1 << 30, 50_000
RECORDS_FILE, LABELLED_FILE = "records.tsv", "labelled.tsv"
# Of a model that takes whole records, which then go as they are.
WHOLE_RECORDS = NamedInputs([Column(INPUT_KEY, INPUT_KEY, STRING, spelling="plain")])

_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"}  # in a column of numbers
_TRUTH = {"true": "1", "false": "0"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DECIMAL_COMMA, _THOUSANDS = re.compile(r"-?\d+,\d+"), re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+")
_SPECIAL = re.compile(r"[%,;\x00-\x1f\x7f\udc80-\udcff\ufeff]")
# Most columns are right as they stand, which one search over all their cells shows.
_PLAIN = {
    STRING: re.compile(r"(?:[^%,;\x00-\x20\x7f-\U0010ffff]*+\n)*+"),
    "float32": re.compile(r"(?:(?:-?\d{1,12}+(?:\.\d{1,17}+)?)?\n)*+", re.ASCII),
    "int32": re.compile(r"(?:(?:-?\d{1,9}+)?\n)*+", re.ASCII),
    "int64": re.compile(r"(?:(?:-?\d{1,18}+)?\n)*+", re.ASCII),
}
_ITEM = re.compile(r"""b?'([^']*)'|b?"([^"]*)"|([^\s,;\[\]()]+)""")  # of a list in brackets


def convert(
    workspace: Workspace, source: Path, inputs: NamedInputs, features: Sequence[Feature] = ()
) -> Converted:
    """Raises InputError at the first row that does not fit the inputs, or any `features`."""
    status = source.stat()
    code = staging.digest({file: Path(file).read_bytes() for file in (__file__, formats.__file__)})
    stamp = source, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    name = f"requests-{version_of([*stamp, inputs.to_json(), features, code])}"

    def make(out: Path) -> Receipt:
        receipt = _write(source, inputs, out)
        records = ConvertedRecords(out / RECORDS_FILE, source, receipt["unit"])
        for problem in check_records(records, features).problems[:1] if features else ():
            raise InputError(f"{problem}. Correct it, or the feature in model.toml.")
        return receipt

    receipt = made_once(folder := use_scratch(workspace.tmp) / name, make)
    found = {key: receipt[key] for key in ("unit", "is_cut", "no_labels")}
    settled = NamedInputs.from_json(receipt["inputs"])
    return Converted(source, folder / RECORDS_FILE, folder / LABELLED_FILE, settled, **found)


class ConvertedRecords(Records):
    """They are named by their place in the user's file, which stands in the first column."""

    def __init__(self, path: Path, source: Path, unit: str) -> None:
        super().__init__(path, has_header=True)
        self._source, self.unit = source, unit

    def line_number(self, row: int) -> int:
        start = max(0, self._starts[row] - 24)
        return int(self._read(start, self._starts[row] - start).split()[-1])

    def place(self, row: int) -> str:
        return _place(self._source, self.unit, self.line_number(row))


def records_of(converted: Converted) -> Records:
    return ConvertedRecords(converted.records, converted.source, converted.unit)


def _place(source: Path, unit: str, number: int) -> str:
    return f"{shown(source)}:{number}" if unit == "line" else f"{shown(source)}, row {number}"


def _write(source: Path, inputs: NamedInputs, out: Path) -> Receipt:
    scalars = {each.column for each in inputs.inputs if each.part == "scalar"}
    cells = {column.key: _Cells(column, column.key in scalars) for column in inputs.columns}
    rows, labelled, unit, is_cut, no_labels = 0, 0, "row", False, None
    with (out / RECORDS_FILE).open("wb") as file, (out / LABELLED_FILE).open("wb") as with_labels:
        file.write(b"id\tmodel_input\n")
        with_labels.write(b"id\tmodel_input\tlabel\n")
        for chunk in formats.read_chunks(source, inputs):
            if is_cut := file.tell() > MOST_BYTES:
                break
            unit = "line" if chunk.delimiter else "row"
            for key in chunk.cells.keys() - cells.keys():
                cells[key] = _Cells(Column(key, key, "int64", None, is_padded=False))
            try:
                records = list(_records(chunk, cells, inputs is WHOLE_RECORDS))
            except _BadCell as bad:
                number, row = chunk.numbers[bad.row], rows + bad.row + 1
                which = f" (row {row})" if unit == "line" else ""
                raise InputError(f"{_place(source, unit, number)}{which}: {bad}") from None
            lines = [f"{n}\t{record}" for n, record in zip(chunk.numbers, records, strict=True)]
            file.write("".join(f"{line}\n" for line in lines).encode())
            rows += len(lines)
            for line, cell in zip(lines, chunk.labels or (), strict=False):
                if labelled < MOST_LABELLED and (label := _label(cell)) is not None:
                    with_labels.write(f"{line}\t{label}\n".encode())
                    labelled += 1
                    if label not in ("0", "1"):
                        no_labels = f"the column `label` of {shown(source)} is not all 0 and 1"
    if not rows:
        raise InputError(f"{source} has no rows. Add some.")
    if not labelled:
        no_labels = f"{shown(source)} has no column `label`"
    found = {"unit": unit, "is_cut": is_cut, "no_labels": no_labels}
    return found | {"inputs": _settled(inputs, cells).to_json()}


def _records(chunk: Chunk, cells: dict[str, "_Cells"], are_whole: bool) -> Iterator[str]:
    if are_whole:
        return map(_whole, itertools.count(), chunk.cells[INPUT_KEY])
    if chunk.delimiter == ";":
        _refuse_thousands(chunk, {key: cells[key].column for key in chunk.cells})
    columns = []
    for key, own in chunk.cells.items():
        texts = cells[key].texts(own, chunk)
        columns.append(["" if text is None else f"{key}={text};" for text in texts])
    return ("".join(fields) or ";" for fields in zip(*columns, strict=True))


def _refuse_thousands(chunk: Chunk, columns: dict[str, Column]) -> None:
    """Where commas are decimal, a spreadsheet may write a thousand as 1.000."""
    floats = (chunk.cells[key] for key, each in columns.items() if "float" in each.dtype)
    has_commas = any(_DECIMAL_COMMA.fullmatch(str(cell)) for own in floats for cell in own)
    for key, column in columns.items():
        if "int" in column.dtype or ("float" in column.dtype and has_commas):
            for row, cell in enumerate(chunk.cells[key]):
                if _THOUSANDS.fullmatch(str(cell)):
                    remark = "whose point may mark thousands. Save it with no thousands separator."
                    raise _BadCell(row, f"the input `{column.name}` is {cell!r}, {remark}")


def _whole(row: int, cell: Cell) -> str:
    value = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
    if not isinstance(text, str) or not text.strip() or re.search(r"[\0\t\r\n\udc80-\udcff]", text):
        raise _BadCell(row, f"`{INPUT_KEY}` must be one line of text, with no tab. Correct it.")
    return text


def _label(cell: Cell) -> str | None:
    value = cell[0] if isinstance(cell, list) and cell else cell
    text = (
        (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip().lower()
    )
    return None if text in _MISSING else re.sub(r"[.,]0*$|\s", "", _TRUTH.get(text, text))


class _BadCell(Exception):
    def __init__(self, row: int, remark: str) -> None:
        super().__init__(remark)
        self.row = row


class _Cells:
    """One column's cells as the text of a record, and what they show of its lists."""

    def __init__(self, column: Column, is_scalar: bool = False) -> None:
        self.column, self._is_scalar = column, is_scalar
        self.longest, self.shape = 1, list[int]()
        self.is_in_order = True  # of places: they are the ones that are made without them
        self._separator, self._first = column.separator, dict[str | None, None]()

    def texts(self, cells: Sequence[Cell], chunk: Chunk) -> Sequence[str | None]:
        column = self.column
        stated = chunk.shapes.get(column.key, ())
        self.shape = [*map(max, itertools.zip_longest(self.shape, stated, fillvalue=0))]
        texts: Sequence[Any] = cells
        if not self._is_plain(cells, chunk):
            if chunk.delimiter and column.slots != 1 and self._separator is None:
                joined = "".join(str(cell).strip() for cell in cells)
                self._separator = next((each for each in "|,; " if each in joined), None)
            texts = []
            for row, cell in enumerate(cells):
                try:
                    texts.append(None if cell is None else self._text(cell, chunk.delimiter))
                except ValueError as error:
                    raise _BadCell(row, f"the input `{column.name}` {error}") from None
        for row, text in enumerate(texts if self._is_scalar else ()):
            self._first[text] = None
            if len(self._first) > 1:
                remark = "is one value for a whole request, so it must be the same in every row"
                raise _BadCell(row, f"the input `{column.name}` {remark}.")
        return texts

    def _is_plain(self, cells: Sequence[Any], chunk: Chunk) -> bool:
        column, pattern = self.column, _PLAIN.get(self.column.dtype)
        if not (chunk.delimiter and pattern and column.slots == 1 and column.spelling != "base64"):
            return False
        joined = "\n".join(cells) + "\n"
        return joined.count("\n") == len(cells) and pattern.fullmatch(joined) is not None

    def _text(self, cell: str | list[Any], delimiter: str | None) -> str:
        column = self.column
        values = self._split(cell, delimiter) if isinstance(cell, str) else cell
        if column.separator and len(values) == 1 and isinstance(values[0], bytes):
            values = values[0].split(column.separator.encode())
        spell = self._word if column.dtype == STRING else self._number
        texts = [spell(value) for value in values] if delimiter is None else self._of_csv(values)
        while texts and not texts[-1]:
            texts.pop()
        if column.slots and len(texts) > column.slots:
            raise ValueError(
                f"has {len(texts)} values, and the model takes {column.slots}. Shorten it."
            )
        self.longest = max(self.longest, len(texts))
        if column.key.endswith(places_of("")):
            self.is_in_order &= values == list(range(len(values)))
        blank = EMPTY_WORD.decode() if column.dtype == STRING else "0"
        return ",".join(text or blank for text in texts)

    def _split(self, cell: str, delimiter: str | None) -> list[str]:
        column, cell = self.column, cell.strip()
        if "float" in column.dtype and delimiter == ";" and not cell.startswith("["):
            cell = cell.replace(",", ".")  # where semicolons part the cells, commas are decimal
        is_list = column.slots != 1 or column.dtype != STRING
        if is_list and cell[:1] + cell[-1:] in ("[]", "()"):
            return ["".join(groups) for groups in _ITEM.findall(cell)]
        if column.slots == 1 or not cell:
            return [cell]
        if column.dtype != STRING:
            return re.split(r"\s*[|,;]\s*|\s+", cell)
        return [word.strip() for word in cell.split(self._separator)] if self._separator else [cell]

    def _of_csv(self, values: list[str]) -> list[str]:
        if self.column.dtype != STRING:
            return [self._number(self._read(text)) for text in values]
        if re.search("[\udc80-\udcff]", "".join(values)):
            raise ValueError("is not in UTF-8. Save the file as UTF-8.")
        return list(map(self._word, values))

    def _read(self, text: str) -> float:
        text = _TRUTH.get(text.lower(), text)
        if text.lower() in _MISSING:
            return math.nan
        if not _NUMBER.fullmatch(text):
            hint = "Write a decimal point." if _DECIMAL_COMMA.fullmatch(text) else "Correct it."
            raise ValueError(f"is {text[:40]!r}, but the model takes {self.column.dtype}. {hint}")
        if "float" not in self.column.dtype and "e" in text.lower():
            raise ValueError(
                f"is {text[:40]!r}, which a spreadsheet may have rounded. Write all its digits."
            )
        return int(text) if text.lstrip("+-").isdigit() else float(text)

    def _number(self, value: object) -> str:
        dtype = self.column.dtype
        if value != value:  # NaN, which is how pandas holds an empty cell
            return ""
        if isinstance(value, int | float):
            low, high = _limits(dtype)
            if "float" in dtype and low <= value <= high:
                return f"{value:.17g}" if dtype == "float64" else f"{value:.9g}"
            is_whole = isinstance(value, int) or (value.is_integer() and abs(value) < 2**53)
            if is_whole and low <= value <= high:
                return str(int(value))
        raise ValueError(f"is {value!r:.40}, but the model takes {dtype}. Correct it.")

    def _word(self, value: object) -> str:
        if not isinstance(value, str | bytes):
            raise ValueError(f"is {value!r:.40}, but the model takes strings. Save it as text.")
        if self.column.spelling == "base64":
            return base64.urlsafe_b64encode(
                value.encode() if isinstance(value, str) else value
            ).decode()
        text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
        return _SPECIAL.sub(self._escape, text)

    def _escape(self, found: re.Match[str]) -> str:
        if found[0] == "%" and self.column.spelling == "plain":
            return "%"
        return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogateescape"))


@functools.cache
def _limits(dtype: str) -> tuple[float, float]:
    if "float" in dtype:
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype == "bool" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def _settled(inputs: NamedInputs, cells: dict[str, _Cells]) -> NamedInputs:
    """An open size is the traffic's largest, so that no score depends on the rest of its batch."""
    settled, slots = [], {key: own.column.slots or own.longest for key, own in cells.items()}
    nested = {each.column for each in inputs.inputs if each.part == "value_splits"}
    for each in inputs.inputs:
        if (own := cells.get(each.column)) and each.part != "example":
            each = replace(each, shape=_sizes(each, own))
            if each.part == "dense":
                slots[each.column] = math.prod(each.shape or ())
            places = cells.get(places_of(each.column))
            if places and (each.column in nested or not places.is_in_order):
                each = replace(each, places=places.column.key)
        settled.append(each)
    used = {each.places for each in settled} | {column.key for column in inputs.columns}
    columns = [replace(own.column, slots=slots[key]) for key, own in cells.items() if key in used]
    return replace(inputs, columns=columns, inputs=settled)


def _sizes(each: Input, own: _Cells) -> list[int]:
    if each.shape is None:
        return own.shape or ([own.longest] if own.longest > 1 else [])
    stated = own.shape if len(own.shape) == len(each.shape) else [1] * len(each.shape)
    sizes = [
        max(1, given) if size < 0 else size for size, given in zip(each.shape, stated, strict=True)
    ]
    if -1 in each.shape and (each.part == "dense" or not own.shape):
        first = list(each.shape).index(-1)
        sizes[first] = max(sizes[first], math.ceil(own.longest * sizes[first] / math.prod(sizes)))
    return sizes
