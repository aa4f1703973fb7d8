"""From records to the tensors of a signature, so that a graph needs no parser. No TensorFlow here.

A record is `key=values` text, as everywhere. The client turns it into tensors before it is sent.
"""

from __future__ import annotations

import base64
import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Dict, Mapping, NamedTuple, Sequence
from urllib.parse import unquote_to_bytes

import numpy as np

from recqual.worker.brpc.tensors import END_OF_STRING, STRING, Tensor, array_of, tensor_of
from recqual.worker.tfserving.messages import message

Arrays = Dict[str, Any]
INPUT_KEY = "model_input"  # of a model that takes the records themselves
EMPTY_WORD = b"%-"  # an empty string in a list
SPARSE_PARTS = ("values", "indices", "dense_shape")
RAGGED_PARTS = ("values", "row_splits", "value_splits")
_LISTS = {STRING: "bytes_list", "int64": "int64_list", "float32": "float_list"}


class Unfit(ValueError):
    """These records cannot become the model's tensors."""


class TensorInfo(NamedTuple):
    name: str
    dtype: str  # NumPy's name, or "string"
    shape: list[int | None] | None  # None where it is not known


@dataclass(frozen=True)
class Column:
    """One field of a record."""

    key: str
    name: str  # in the user's traffic, and in a tf.Example
    dtype: str
    slots: int | None = 1  # the most values. None until the traffic has been read
    is_padded: bool = True  # up to its slots, with `blank`
    blank: str = ""
    spelling: str = "escaped"  # of a string: with %XX, "plain" or "base64"
    separator: str | None = None  # joins its values into one string
    example: str | None = None  # the input whose tf.Example holds it


@dataclass(frozen=True)
class Input:
    """One tensor that is fed."""

    key: str
    dtype: str
    # dense, scalar, example, constant or batch; of a list also values, indices, dense_shape,
    # row_splits, value_splits, mask or length.
    part: str = "dense"
    column: str = ""
    shape: Sequence[int] | None = ()  # of one record's share. -1 and None are still open
    step: int = 1  # the values that count as one, in a mask or a length
    places: str | None = None  # the column with its further coordinates, or inner lengths
    value: Any = 0  # of a constant
    rows: int = 1  # that each record has in a sparse input. They share its values evenly


class Cells(NamedTuple):
    """One column of some records."""

    data: bytes  # all its values, as a Tensor has them
    lengths: Any  # of each record's list, before it was padded
    sizes: Any = None  # each record's bytes of `data`


@dataclass(frozen=True)
class NamedInputs:
    columns: Sequence[Column]
    inputs: Sequence[Input] = ()
    outputs: Sequence[str] = ()  # their keys, which another runtime's model may lack
    batch: int | None = None  # the only size that the model takes, if so

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> NamedInputs:
        found = json.loads(text)
        found["columns"] = [Column(**each) for each in found["columns"]]
        found["inputs"] = [Input(**each) for each in found["inputs"]]
        return cls(**found)

    def arrays(self, records: Sequence[bytes]) -> Arrays:
        return {key: array_of(each) for key, each in self.tensors(records).items()}

    def tensors(self, records: Sequence[bytes]) -> dict[str, Tensor]:
        return self.assemble(self.cells(records), len(records))

    def cells(self, records: Sequence[bytes]) -> dict[str, Cells]:
        """The slow half, which a load does once for all its records."""
        rows = [dict(field.partition(b"=")[::2] for field in each.split(b";")) for each in records]
        found, examples = {}, {}  # type: dict[str, Cells], dict[str, list[Any]]
        for column in self.columns:
            key = column.key.encode()
            texts = [row.get(key) for row in rows]
            try:
                values, counts, lengths = _values(column, texts)
            except (ValueError, OverflowError) as error:
                raise Unfit(f"`{column.name}`: {error}") from None
            if column.example is None:
                found[column.key] = _cells(column.dtype, values, counts, lengths)
                continue
            if column.example not in examples:
                examples[column.example] = [message("Example", "tensorflow")() for _ in rows]
            _add_to(examples[column.example], column, _by_record(values, counts), texts)
        ones = [1] * len(rows)
        for name, own in examples.items():
            found[name] = _cells(STRING, [each.SerializeToString() for each in own], ones, ones)
        return found

    def assemble(self, cells: Mapping[str, Cells], count: int) -> dict[str, Tensor]:
        if self.batch not in (None, count):
            raise Unfit(f"the model takes only batches of {self.batch}, not of {count}")
        return {
            each.key: Tensor(each.dtype, (count, *(each.shape or ())), cells[each.column].data)
            if each.part in ("dense", "example")
            else _part(each, cells, count)
            for each in self.inputs
        }


def _values(column: Column, texts: Sequence[bytes | None]) -> tuple[Any, list[int], list[int]]:
    """All of them in a row, how many each record has of those, and how many it had itself."""
    counts = lengths = [text.count(b",") + 1 if text else 0 for text in texts]
    if column.slots is not None and max(lengths) > column.slots:
        raise ValueError(f"it has {max(lengths)} values, and room for {column.slots}")
    filled = [text for text in texts if text]
    if column.is_padded and column.slots:
        blank, slots = column.blank.encode() if column.dtype == STRING else b"0", column.slots
        filled = [
            (text or blank) + (b"," + blank) * (slots - (length or 1))
            for text, length in zip(texts, lengths)
        ]
        counts = [slots] * len(texts)
    joined = b",".join(filled)
    words = joined.split(b",") if filled else []
    if column.dtype != STRING:
        convert: Any = float if "float" in column.dtype else int
        return np.array(list(map(convert, words)), column.dtype), counts, lengths
    if column.spelling == "base64":
        words = [base64.urlsafe_b64decode(word + b"==") for word in words]
    elif column.spelling == "escaped" and b"%" in joined:
        words = [b"" if word == EMPTY_WORD else unquote_to_bytes(word) for word in words]
    if column.separator is None:
        return words, counts, lengths
    return (
        list(map(column.separator.encode().join, _by_record(words, counts))),
        [1] * len(texts),
        lengths,
    )


def _by_record(values: Any, counts: Sequence[int]) -> list[list[Any]]:
    flat, ends = values if isinstance(values, list) else values.tolist(), np.cumsum(counts).tolist()
    return [flat[end - count : end] for end, count in zip(ends, counts)]


def _cells(dtype: str, values: Any, counts: Sequence[int], lengths: Sequence[int]) -> Cells:
    if dtype != STRING:
        return Cells(values.tobytes(), np.array(lengths), np.array(counts) * values.itemsize)
    ends = np.cumsum([0, *map(len, values)]) + len(END_OF_STRING) * np.arange(len(values) + 1)
    data = END_OF_STRING.join([*values, b""])
    return Cells(data, np.array(lengths), np.diff(ends[np.cumsum([0, *counts])]))


def _add_to(
    examples: Sequence[Any], column: Column, lists: Sequence[Any], texts: Sequence[bytes | None]
) -> None:
    """A field that a record lacks is left out, so that the graph's own default applies."""
    kind = _LISTS[column.dtype]
    for example, values, text in zip(examples, lists, texts):
        if values and text is not None:
            getattr(example.features.feature[column.name], kind).value.extend(values)


def _part(each: Input, cells: Mapping[str, Cells], count: int) -> Tensor:
    if each.part in ("constant", "batch"):
        return tensor_of(np.array(count if each.part == "batch" else each.value, each.dtype))
    own, shape = cells[each.column], list(each.shape or ())
    if each.part == "scalar":
        return tensor_of(array_of(Tensor(each.dtype, (count, 1), own.data))[0].reshape(()))
    total, steps = int(own.lengths.sum()), -(-own.lengths // each.step)
    if each.part == "values":
        return Tensor(each.dtype, (total,), own.data)
    places = np.frombuffer(cells[each.places].data, np.int64) if each.places else None
    made: Any
    if each.part == "indices":
        made = np.zeros((total, 1 + len(shape)), np.int64)
        made[:, 0] = np.repeat(np.arange(count), steps)
        if places is None:
            made[:, 1] = np.arange(total) - np.repeat(np.cumsum(steps) - steps, steps)
            if each.rows > 1:
                row, made[:, 1] = np.divmod(made[:, 1], shape[0] // each.rows)
                made[:, 0] = made[:, 0] * each.rows + row
        else:
            made[:, 1:] = places.reshape(total, len(shape))
    elif each.part == "dense_shape":
        made = np.array(
            [count * each.rows, shape[0] // each.rows, *shape[1:]] if shape else [count]
        )
    elif each.part == "row_splits":
        made = np.append(0, np.cumsum(cells[each.places].lengths if each.places else steps))
    elif each.part == "value_splits":
        made = np.arange(total + 1) if places is None else np.append(0, np.cumsum(places))
    elif each.part == "mask":
        made = (np.arange(np.prod(shape, dtype=int)) < steps[:, None]).reshape(count, *shape)
    else:
        made = steps.reshape(count, *shape)
    return tensor_of(made.astype(each.dtype))


def parts_of(key: str, info: Any) -> dict[str, str]:
    """The tensors of a signature's TensorInfo, each under the key that a request has for it."""
    sparse, ragged = info.coo_sparse, info.composite_tensor.components
    if sparse.values_tensor_name:
        names = {part: getattr(sparse, f"{part}_tensor_name") for part in SPARSE_PARTS}
    else:
        names = dict(zip(RAGGED_PARTS, (each.name for each in ragged)))
    return {f"{key}/{part}": name for part, name in names.items()} or {key: info.name}


def plain_name(name: str) -> str:
    """Converters and saved arrays keep parts of TensorFlow's names."""
    return re.sub(r"^serving_default_|:0$", "", name)


def folded_name(name: str) -> str:
    """The same for two spellings of one input."""
    return re.sub(r"\W", "_", plain_name(name).lower())
