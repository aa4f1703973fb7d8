"""The `key=values;key=values` grammar of a record, and the check of a whole TSV against it."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from recqual.analysis.errors import InputError
from recqual.analysis.quoting import quoted
from recqual.analysis.tsv import Records
from recqual.worker.features import Feature

_FLOAT = re.compile(rb"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?")
_BASE64 = re.compile(rb"(?:[\w-]{4})*+(?:[\w-]{2}(?:==)?|[\w-]{3}=?)?")
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the least number that rounds to infinity
_MAX_FLOAT_CHARACTERS = 31  # TensorFlow's StringToNumber refuses longer text
_MAX_ID_DIGITS = 18  # always fits int64
_PROBLEMS_SHOWN = 5


def as_bytes(records: Sequence[bytes | str]) -> list[bytes]:
    if isinstance(records, bytes | str):
        raise TypeError("predict takes a list of records, not one record")
    return [each.encode() if isinstance(each, str) else each for each in records]


class RecordError(InputError):
    """A record breaks the grammar or does not fit the declared features."""


@dataclass(frozen=True)
class DataSummary:
    rows: int
    # The least and the most values of each feature, over the good rows.
    counts: dict[str, tuple[int, int]]
    # The first few bad rows, each as `file:line: cause`.
    problems: list[str]
    bad_rows: int


# A contract and a measurement both ask, and a gigabyte takes ten seconds.
_checked: WeakKeyDictionary[Records, tuple[list[Feature], DataSummary]] = WeakKeyDictionary()


def parse_record(record: bytes | str, features: Sequence[Feature]) -> dict[str, list[Any]]:
    """The values of every declared feature: ints, floats, or bytes (base64 comes decoded)."""
    if isinstance(record, str):
        record = record.encode(errors="surrogateescape")
    if b"\n" in record:
        raise RecordError("the record holds a line break, which separates records")
    texts = _fields(record, {feature.key.encode() for feature in features})
    values = {f.key: _values(texts.get(f.key.encode(), b""), f) for f in features}
    _check_counts({key: [len(each)] for key, each in values.items()}, features)
    return values


def texts_by_key(batch: list[bytes], features: Sequence[Feature]) -> dict[str, list[bytes]]:
    """What follows each feature's `=`, in each record."""
    keys = {feature.key: feature.key.encode() for feature in features}
    known = set(keys.values())
    rows = [_fields(record, known) for record in batch]
    return {key: [row.get(written, b"") for row in rows] for key, written in keys.items()}


def fields_of(record: bytes) -> dict[bytes, bytes]:
    """Each whole `key=values`, by its key. It checks nothing."""
    return {field.partition(b"=")[0]: field for field in record.split(b";") if field}


def count_values(record: bytes) -> dict[str, int]:
    """How many values each key of a record has. It needs no declaration and checks nothing."""
    fields = (field.partition(b"=") for field in record.split(b";"))
    return {key.decode(errors="replace"): _count(text) for key, equals, text in fields if equals}


def counts_to_show(records: Records, row: int, features: Sequence[Feature]) -> dict[str, int]:
    """In JSON or base64, what stands before a `=` is data. A key is declared, or else it is a plain
    name that another record has too."""
    others = (each for each in records.batch(0, min(100, len(records))) if each != records[row])
    shared = {key for key in count_values(next(others, b"")) if re.fullmatch(r"[\w./-]+", key)}
    keys = shared | {feature.key for feature in features}
    return {key: count for key, count in count_values(records[row]).items() if key in keys}


def check_records(records: Records, features: Sequence[Feature]) -> DataSummary:
    """Check every row."""
    if records not in _checked or _checked[records][0] != list(features):
        _checked[records] = list(features), _check_rows(records, features)
    return _checked[records][1]


def _check_rows(records: Records, features: Sequence[Feature]) -> DataSummary:
    """Batches are checked at once; only a bad one is parsed row by row."""
    extremes: dict[str, set[int]] = {feature.key: set() for feature in features}
    problems: list[str] = []
    bad_rows = 0
    for first, batch in records.blocks():
        try:
            for key, counts in _check_batch(batch, features).items():
                extremes[key].update(counts)
        except RecordError:
            for row, record in enumerate(batch, first):
                try:
                    for key, values in parse_record(record, features).items():
                        extremes[key].add(len(values))
                except RecordError as error:
                    bad_rows += 1
                    if len(problems) < _PROBLEMS_SHOWN:
                        problems.append(f"{records.place(row)}: {error}")
    ranges = {key: (min(seen, default=0), max(seen, default=0)) for key, seen in extremes.items()}
    return DataSummary(len(records), ranges, problems, bad_rows)


def _check_batch(batch: list[bytes], features: Sequence[Feature]) -> dict[str, list[int]]:
    counts = {}
    for feature, texts in zip(features, texts_by_key(batch, features).values(), strict=True):
        counts[feature.key] = list(map(_count, texts))
        _check_slots(max(counts[feature.key]), b"", feature)
        joined = b",".join(filter(None, texts))
        if joined and not _surely_ids(joined, feature):
            _convert(joined, feature)
    _check_counts(counts, features)
    return counts


def _check_counts(counts: dict[str, list[int]], features: Sequence[Feature]) -> None:
    for each in features:
        own = counts[each.key]
        if each.least and min(own) < each.least:
            raise RecordError(f"{each.key} has {min(own)} values, but the model needs {each.least}")
        if each.length_of and own != (other := counts[each.length_of]):
            raise RecordError(
                f"{each.key} has {own[0]} values and {each.length_of} has {other[0]}, "
                "but the model needs as many of each"
            )


def _count(text: bytes) -> int:
    return text.count(b",") + 1 if text else 0


def _fields(record: bytes, keys: set[bytes]) -> dict[bytes, bytes]:
    fields = {}
    for field in filter(None, record.split(b";")):
        key, equals, text = field.partition(b"=")
        if not equals:
            raise RecordError(f"{_shown(field)} is not a key=values field")
        if key not in keys:
            known = ", ".join(sorted(name.decode() for name in keys))
            raise RecordError(f"unknown key {_shown(key)}; the model's keys are {known}")
        if key in fields:
            raise RecordError(f"the key {_shown(key)} appears twice")
        fields[key] = text
    return fields


def _values(text: bytes, feature: Feature) -> list[Any]:
    if not text:
        return []
    quick = len(text) > 100 and _surely_ids(text, feature)
    values = list(map(int, text.split(b","))) if quick else _convert(text, feature)
    _check_slots(len(values), text, feature)
    return values


def _check_slots(count: int, text: bytes, feature: Feature) -> None:
    if feature.slots is None or count <= feature.slots:
        return
    cause = f"{feature.key} has {count} values, but the model takes at most {feature.slots}"
    if feature.type == "float" and b"." not in text and 0 < _count(text) <= 2 * feature.slots:
        cause += f"; if {_shown(text)} has a decimal comma, write a point"
    raise RecordError(cause)


def _convert(text: bytes, feature: Feature) -> list[Any]:
    convert = _CONVERTERS[feature.type]
    values = []
    for position, value in enumerate(text.split(b","), 1):
        try:
            if not value:
                raise ValueError("is empty: remove the extra comma")
            values.append(convert(value, feature))
        except ValueError as error:
            shown = f", {_shown(value)}," if value else ""
            raise RecordError(f"value {position} of {feature.key}{shown} {error}") from None
    return values


def _surely_ids(text: bytes, feature: Feature) -> bool:
    """A quick test of many ids. After False, each must be looked at."""
    if feature.type != "id" or text.translate(None, b"0123456789,"):
        return False
    largest = b"%d" % (min(feature.buckets or 10**_MAX_ID_DIGITS, 10**_MAX_ID_DIGITS) - 1)
    padded = b"," + text + b"," + bytes(8)
    commas = np.flatnonzero(np.frombuffer(padded, np.uint8) == ord(","))
    widths = commas[1:] - commas[:-1] - 1
    if widths.min() < 1 or widths.max() > len(largest):
        return False
    if len(largest) > 8:
        return bool(np.fromstring(text, dtype=np.int64, sep=",").max() <= int(largest))
    # Numbers of one width sort as their text does, so compare eight bytes at a time, unparsed.
    words = np.ndarray((len(text),), ">u8", padded, offset=1, strides=(1,))
    highest = int(words[commas[:-1][widths == len(largest)]].max(initial=0))
    return highest.to_bytes(8)[: len(largest)] <= largest


def _id(value: bytes, feature: Feature) -> int:
    if not value.isdigit():
        if _FLOAT.fullmatch(value) and value[:1].isdigit():
            raise ValueError(
                "is not an id; a spreadsheet may have turned it into a number: "
                "format the column as text and export it again"
            )
        raise ValueError("is not an id: write decimal digits alone")
    if len(value) > _MAX_ID_DIGITS:
        raise ValueError(f"has over {_MAX_ID_DIGITS} digits")
    if feature.buckets is not None and int(value) >= feature.buckets:
        raise ValueError(f"is outside the buckets, 0 to {feature.buckets - 1}")
    return int(value)


def _float(value: bytes, _: Feature) -> float:
    if not _FLOAT.fullmatch(value):
        raise ValueError("is not a finite decimal number")
    if len(value) > _MAX_FLOAT_CHARACTERS:
        raise ValueError(f"has over {_MAX_FLOAT_CHARACTERS} characters: round it")
    if abs(number := float(value)) >= _FLOAT32_OVERFLOW:
        raise ValueError("is too large for float32")
    return number


def _bytes(value: bytes, _: Feature) -> bytes:
    if not _BASE64.fullmatch(value):
        raise ValueError("is not web-safe base64 (which has - and _ in place of + and /)")
    return base64.urlsafe_b64decode(value + b"=" * (-len(value) % 4))


_CONVERTERS: dict[str, Callable[[bytes, Feature], Any]] = {
    "id": _id,
    "float": _float,
    "string": lambda value, _: value,
    "bytes": _bytes,
}


def _shown(text: bytes) -> str:
    return repr(quoted(text[:40].decode(errors="replace")) + ("..." if len(text) > 40 else ""))
