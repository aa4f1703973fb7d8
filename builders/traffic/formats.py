"""A file of requests as columns, some rows at a time: CSV, TFRecord, warm-up records or .npz."""

import contextlib
import csv
import io
import itertools
import re
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from recqual.analysis.labelled import LABEL
from recqual.analysis.text import open_bytes, open_text
from recqual.analysis.tsv import CHUNK_BYTES, CHUNK_ROWS, in_chunks
from recqual.analysis.wording import some
from recqual.core.errors import InputError
from recqual.worker.brpc.frames import masked_crc32c
from recqual.worker.named_inputs import INPUT_KEY, Column, NamedInputs, folded_name
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import message

_DELIMITERS, _TITLE_LINES = ",;\t|", 10
_FORMATS = "Give a CSV with a header, a TFRecord of tf.Example, warm-up records or .npz"

# The text of a CSV, or typed values. None: a tf.Example lacks that feature.
Cell = str | list[Any] | None


class Chunk(NamedTuple):
    numbers: Sequence[int]  # each row's line in a CSV, and else its number, from 1
    cells: dict[str, Sequence[Cell]]  # by the column's key
    labels: Sequence[Cell] | None = None
    shapes: Mapping[str, Sequence[int]] = {}  # of a row, where the file states one
    delimiter: str | None = None  # of a CSV


def places_of(key: str) -> str:
    """The column with the further coordinates, or the inner lengths, of this one's values."""
    return f"{key}/places"


def is_tsv_of_records(path: Path, inputs: NamedInputs) -> bool:
    """Or else it is read as requests, whose header names inputs."""
    with contextlib.suppress(Exception):  # the TSV's reader says what is wrong with it
        if _reader(path) is not _csv or ".csv" in map(str.lower, path.suffixes):
            return False
        with open_text(path) as (file, _):
            header = file.readline(CHUNK_BYTES)
        names = re.split(f'["{_DELIMITERS}]', header)
        is_named = any(_name_of(column.name, names) for column in inputs.columns[:50])
        return not is_named or "=" in header or INPUT_KEY in header
    return True


def read_chunks(path: Path, inputs: NamedInputs) -> Iterator[Chunk]:
    try:
        yield from _reader(path)(path, inputs)
    except InputError:
        raise
    except Exception as error:  # each decompressor and format has errors of its own
        if getattr(error, "errno", None):
            raise InputError(f"{path} cannot be read: {error}") from None
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from None


def _reader(path: Path) -> Callable[[Path, NamedInputs], Iterator[Chunk]]:
    with open_bytes(path) as (file, _):
        head = file.read(1 << 12)
    for start, what in (b"PAR1", "Parquet"), (b"\x93NUMPY", "one array"), (b"\xd0\xcf", "Excel"):
        if head.startswith(start):
            raise InputError(f"{path} is a file of {what}. {_FORMATS}.")
    if head.startswith(b"PK\3\4"):
        return _npz
    return _tfrecord if _is_framed(head) or _is_deflated(head) else _csv


def _matched(path: Path, names: Sequence[str], columns: Sequence[Column]) -> dict[str, str]:
    """The file's name for each column. Raises InputError for one that it lacks."""
    found = {column.key: _name_of(column.name, names) for column in columns}
    if lacking := [column.name for column in columns if found[column.key] is None]:
        spare = [name for name in names if name not in found.values()]
        numbers = re.findall(r"\d+", lacking[0])  # I13 is no slip for I1
        alike = [name for name in spare if re.findall(r"\d+", name) == numbers]
        near = get_close_matches(lacking[0], alike, n=1)
        raise InputError(
            f"{path} has no column for the model's input {some(f'`{each}`' for each in lacking)}. "
            + (f"Rename `{near[0]}`, or add one." if near else "Add it, by that name.")
        )
    return {key: str(name) for key, name in found.items()}


def _name_of(wanted: str, names: Collection[str]) -> str | None:
    folded = folded_name(wanted.strip())
    alike = [wanted] if wanted in names else [n for n in names if folded_name(n.strip()) == folded]
    return alike[0] if len(set(alike)) == 1 else None


def _csv(path: Path, inputs: NamedInputs) -> Iterator[Chunk]:
    with open_text(path) as (file, _):
        head = list(itertools.islice(iter(lambda: file.readline(CHUNK_BYTES), ""), _TITLE_LINES))
        if not "".join(head).strip() or "\0" in "".join(head):
            raise InputError(f"{path} is empty, or is not text. {_FORMATS}.")

        def names(number: int, delimiter: str) -> list[str]:
            cells = next(csv.reader([head[number]], delimiter=delimiter, skipinitialspace=True))
            return [cell.strip() for cell in cells]

        def matches(guess: tuple[int, str]) -> int:
            own = names(*guess)
            return sum(_name_of(column.name, own) is not None for column in inputs.columns[:50])

        # The header may follow a title. It is the line that names most inputs.
        skip, delimiter = max(itertools.product(range(len(head)), _DELIMITERS), key=matches)
        if not matches((skip, delimiter)):
            wanted = some(f"`{column.name}`" for column in inputs.columns)
            raise InputError(f"{path}:1: no header names an input. Add one, with {wanted}.")
        header = names(skip, delimiter)
        named = _matched(path, header, inputs.columns)
        for name in (name for name in named.values() if header.count(name) > 1):
            raise InputError(f"{path}:{skip + 1}: two columns are named `{name}`. Keep one.")
        label, lines = _name_of(LABEL, header), itertools.chain(head[skip + 1 :], file)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for numbers, rows in _csv_rows(path, reader, skip + 1, header):
            table = dict(zip(header, zip(*rows, strict=False), strict=False))
            cells: dict[str, Sequence[Cell]] = {key: table[name] for key, name in named.items()}
            yield Chunk(numbers, cells, table[label] if label else None, {}, delimiter)


def _csv_rows(
    path: Path, reader: Any, above: int, header: Sequence[str]
) -> Iterator[tuple[list[int], list[list[str]]]]:
    width = max(place for place, name in enumerate(header) if name) + 1
    numbers, rows, line, size = list[int](), list[list[str]](), above + 1, 0
    try:
        for row in reader:
            text = "".join(row)
            if len(row) >= width and not any(row[len(header) :]) and (row[1:] or text):
                numbers.append(line)
                rows.append(row)
            elif text.strip():
                raise InputError(
                    f"{path}:{line}: the row has {len(row)} cells, and the header {len(header)}. "
                    "Make them equal, and quote a cell that holds the separator."
                )
            line, size = above + reader.line_num + 1, size + len(text)
            if len(rows) == CHUNK_ROWS or (rows and size > CHUNK_BYTES):
                yield numbers, rows
                numbers, rows, size = [], [], 0
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}. Look for a stray quote.") from None
    while rows and not "".join(rows[-1]).strip():  # a spreadsheet writes rows that were cleared
        del numbers[-1], rows[-1]
    if rows:
        yield numbers, rows


def _npz(path: Path, inputs: NamedInputs) -> Iterator[Chunk]:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise InputError(f"{path} is a spreadsheet or a zip archive. {_FORMATS}.")
        files: dict[str, str] = {}

        def array(name: str) -> np.ndarray:
            """Mapped afresh for each chunk, so that what has been read leaves memory."""
            files[name] = files.get(name) or archive.extract(f"{name}.npy", folder)
            try:
                return np.asarray(np.load(files[name], mmap_mode="r"))
            except ValueError as error:
                if "Python objects" not in str(error):
                    raise
                raise InputError(
                    f"{path}: `{name}` is pickled, and unpickling can run code. "
                    "Save it as np.array(values, dtype=str), or as numbers."
                ) from None

        yield from _Arrays(path, names, array, inputs).chunks(1)


class _Arrays:
    """Arrays with a row a record, or the parts of a sparse or ragged input."""

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        array: Callable[[str], np.ndarray],
        inputs: NamedInputs,
    ) -> None:
        self._path, self._array, self._label = path, array, _name_of(LABEL, names)
        self._parts: dict[str, dict[str, str]] = {}
        for column in inputs.columns:
            own = [each for each in inputs.inputs if each.column == column.key]
            parts = {each.part: _name_of(each.key, names) for each in own}
            if len(parts) > 1 and "values" in parts and all(parts.values()):
                self._parts[column.key] = {part: str(name) for part, name in parts.items()}
        whole = [column for column in inputs.columns if column.key not in self._parts]
        self._names = _matched(path, names, whole)
        self._starts = {key: self._row_starts(parts) for key, parts in self._parts.items()}
        counts = {name: len(array(name)) for name in self._names.values() if array(name).ndim}
        counts |= {self._parts[key]["values"]: len(own) - 1 for key, own in self._starts.items()}
        self.count = max(counts.values(), default=1)
        for name in (name for name, count in counts.items() if count != self.count):
            raise InputError(
                f"{path}: `{name}` has {counts[name]:,} rows, and other inputs {self.count:,}. "
                "Give all the same number."
            )
        if self._label and array(self._label).shape[:1] != (self.count,):
            raise InputError(
                f"{path}: `{self._label}` must have {self.count:,} rows, as the inputs do. "
                "Correct or remove it."
            )

    def chunks(self, first_number: int) -> Iterator[Chunk]:
        row_bytes = sum(self._array(name).nbytes for name in self._names.values()) / max(
            self.count, 1
        )
        step = max(1, min(CHUNK_ROWS, int(CHUNK_BYTES / max(row_bytes, 1))))
        for start in range(0, self.count, step):
            rows = range(start, min(start + step, self.count))
            cells: dict[str, Sequence[Cell]] = {
                k: self._rows(n, rows) for k, n in self._names.items()
            }
            shapes = {key: self._array(name).shape[1:] for key, name in self._names.items()}
            for key, parts in self._parts.items():
                cells |= self._lists(key, rows)
                if "dense_shape" in parts:
                    shapes[key] = self._array(parts["dense_shape"])[1:].tolist()
            numbers = range(first_number + rows.start, first_number + rows.stop)
            yield Chunk(
                numbers, cells, self._rows(self._label, rows) if self._label else None, shapes
            )

    def _rows(self, name: str, rows: range) -> list[Cell]:
        if not (array := self._array(name)).ndim:
            return [[array.item()]] * len(rows)
        return list(array[rows.start : rows.stop].reshape(len(rows), -1).tolist())

    def _row_starts(self, parts: Mapping[str, str]) -> np.ndarray:
        if "row_splits" in parts:
            return self._array(parts["row_splits"])
        if "length" in parts:
            return np.append(0, np.cumsum(self._array(parts["length"])))
        rows = self._array(parts["indices"])[:, 0]
        if (rows[1:] < rows[:-1]).any():
            raise InputError(f"{self._path}: `{parts['indices']}` is not in order. Sort it by row.")
        return np.searchsorted(rows, np.arange(self._array(parts["dense_shape"])[0] + 1))

    def _lists(self, key: str, rows: range) -> dict[str, Sequence[Cell]]:
        arrays = {part: self._array(name) for part, name in self._parts[key].items()}
        spans = list(itertools.pairwise(self._starts[key][rows.start : rows.stop + 1].tolist()))
        cells: dict[str, Sequence[Cell]] = {}
        if "indices" in arrays:
            cells[places_of(key)] = [arrays["indices"][a:b, 1:].ravel().tolist() for a, b in spans]
        if (splits := arrays.get("value_splits")) is not None:
            cells[places_of(key)] = [np.diff(splits[a : b + 1]).tolist() for a, b in spans]
            spans = [(splits[a], splits[b]) for a, b in spans]
        return cells | {key: [arrays["values"][a:b].tolist() for a, b in spans]}


def _is_framed(head: bytes) -> bool:
    return len(head) >= 12 and head[8:12] == masked_crc32c(head[:8])[::-1]


def _is_deflated(head: bytes) -> bool:
    """TensorFlow's ZLIB compression, which has no mark that a library would know."""
    with contextlib.suppress(zlib.error):
        return _is_framed(zlib.decompressobj().decompress(head, 12))
    return False


def _frames(path: Path) -> Iterator[bytes]:
    """Each has its length, that length's checksum, its bytes and their checksum."""
    with open_bytes(path) as (source, _), tempfile.TemporaryFile() as inflated:
        file: IO[bytes] = inflated if _is_deflated(source.read(1 << 12)) else source
        source.seek(0)
        stream = zlib.decompressobj()
        while file is inflated and (packed := source.read(io.DEFAULT_BUFFER_SIZE)):
            inflated.write(stream.decompress(packed))
        inflated.seek(0)
        for number, head in enumerate(iter(lambda: file.read(12), b""), 1):
            data = file.read(struct.unpack_from("<Q", head)[0]) if _is_framed(head) else None
            if data is None or file.read(4) != masked_crc32c(data)[::-1]:
                raise InputError(
                    f"{path}: record {number:,} is damaged or cut short. Copy it again."
                )
            yield data


def _tfrecord(path: Path, inputs: NamedInputs) -> Iterator[Chunk]:
    frames = _frames(path)
    first = next(frames)
    if not _logged_request(first):
        yield from _examples(path, itertools.chain([first], frames), inputs)
        return
    requests = map(_logged_request, itertools.chain([first], frames))
    if _examples_in(_logged_request(first), inputs) is not None:
        examples = (each for request in requests for each in _examples_in(request, inputs) or ())
        yield from _examples(path, examples, inputs)
        return
    number = 1
    for request in requests:
        arrays = {k: tensors.from_proto(v) for k, v in getattr(request, "inputs", {}).items()}
        batch = _Arrays(path, list(arrays), arrays.__getitem__, inputs)
        yield from batch.chunks(number)
        number += batch.count


def _logged_request(frame: bytes) -> Any:
    """That of a PredictionLog, which warm-up records are. None for any other record."""
    with contextlib.suppress(DecodeError):
        log = message("PredictionLog").FromString(frame)
        request = getattr(log, log.WhichOneof("log_type") or "predict_log").request
        if getattr(request, "inputs", None) or getattr(request, "input", request).ByteSize():
            return request
    return None


def _examples_in(request: Any, inputs: NamedInputs) -> list[bytes] | None:
    """None if it has tensors that are no tf.Examples. Messages that are joined are merged."""
    if hasattr(request, "input"):
        shared = request.input.example_list_with_context
        listed = [*request.input.example_list.examples, *shared.examples]
        return [shared.context.SerializeToString() + each.SerializeToString() for each in listed]
    given = list(getattr(request, "inputs", {}).values())
    is_parsed = all(each.example or each.spelling == "base64" for each in inputs.columns)
    return list(given[0].string_val) if is_parsed and len(given) == 1 else None


def _examples(path: Path, records: Iterator[bytes], inputs: NamedInputs) -> Iterator[Chunk]:
    columns, seen, number = inputs.columns, set[str](), 1
    is_raw = [column.spelling for column in columns] == ["base64"]
    names = {column.key: column.name for column in columns}
    for some_records in in_chunks(records):
        rows = [_features(path, each, at, is_raw) for at, each in enumerate(some_records, number)]
        if not seen.issuperset(names.values()):
            seen.update(*rows)
            names = {column.key: _name_of(column.name, seen) or column.name for column in columns}
        cells: dict[str, Sequence[Cell]] = {k: _listed(rows, name) for k, name in names.items()}
        if is_raw and columns[0].name not in seen:
            cells = {columns[0].key: [[each] for each in some_records]}
        elif number == 1:  # a list may be rare, but one value that no row has is missing
            _matched(path, [*seen], [column for column in columns if column.is_padded])
        label = _name_of(LABEL, seen)
        yield Chunk(
            range(number, number + len(rows)), cells, _listed(rows, label) if label else None
        )
        number += len(rows)
    if not is_raw:
        _matched(path, [*seen], columns)


def _features(path: Path, record: bytes, number: int, may_be_other: bool) -> Mapping[str, Any]:
    try:
        features: Mapping[str, Any] = (
            message("Example", "tensorflow").FromString(record).features.feature
        )
    except DecodeError:
        if may_be_other:
            return {}
        raise InputError(f"{path}: record {number:,} is not a tf.Example. {_FORMATS}.") from None
    return features


def _listed(rows: Sequence[Mapping[str, Any]], name: str) -> list[Cell]:
    features = (row.get(name) for row in rows)
    kinds = ((each, each is not None and each.WhichOneof("kind")) for each in features)
    return [(list(getattr(each, kind).value) or None) if kind else None for each, kind in kinds]
