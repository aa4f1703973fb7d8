"""Arrays as TensorProto, and as the REST API's JSON. Whatever cannot be read raises ValueError."""

from __future__ import annotations

import base64
import json
from typing import Any

import numpy as np

from recqual.worker.tfserving.messages import dtype_name

STRING = 7
# By TensorFlow's number: NumPy's type, and the field of TensorProto that holds the values.
_TYPES = {
    1: ("float32", "float_val"),
    2: ("float64", "double_val"),
    3: ("int32", "int_val"),
    4: ("uint8", "int_val"),
    5: ("int16", "int_val"),
    6: ("int8", "int_val"),
    STRING: ("object", "string_val"),
    9: ("int64", "int64_val"),
    10: ("bool", "bool_val"),
    14: ("bfloat16", "half_val"),
    17: ("uint16", "int_val"),
    19: ("float16", "half_val"),
    22: ("uint32", "uint32_val"),
    23: ("uint64", "uint64_val"),
}
_NUMBERS = {name: number for number, (name, _) in _TYPES.items()}
_MOST_REPEATED = 1 << 24  # a few bytes can announce any shape


def numpy_type(dtype: int) -> np.dtype[Any]:
    if dtype not in _TYPES:
        raise ValueError(f"{dtype_name(dtype)} is not supported")
    if _TYPES[dtype][0] == "bfloat16":
        __import__("ml_dtypes")  # comes with TensorFlow, and teaches NumPy the type
    return np.dtype(_TYPES[dtype][0])


def type_number(name: str) -> int:
    """TensorFlow's, for NumPy's name or "string". 0 if it is not supported."""
    return _NUMBERS.get(name.replace("string", "object"), 0)


def fill_proto(tensor: Any, array: np.ndarray[Any, Any]) -> None:
    """In the repeated fields, as TensorFlow Serving does by default."""
    if array.dtype.name not in _NUMBERS:
        raise ValueError(f"{array.dtype.name} is not supported")
    tensor.dtype = _NUMBERS[array.dtype.name]
    tensor.tensor_shape.SetInParent()
    for size in array.shape:
        tensor.tensor_shape.dim.add(size=size)
    field, flat = _TYPES[tensor.dtype][1], array.ravel()
    getattr(tensor, field).extend((flat.view(np.uint16) if field == "half_val" else flat).tolist())


def from_proto(tensor: Any) -> np.ndarray[Any, Any]:
    kind, shape = numpy_type(tensor.dtype), [dim.size for dim in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ValueError(f"{shape} is not a valid shape")
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, kind).reshape(shape).copy()
    field = _TYPES[tensor.dtype][1]
    listed = list(getattr(tensor, field))
    if field == "half_val":
        values = _as_integers(np.array(listed), np.dtype("uint16")).view(kind)
    elif field == "int_val":
        values = _as_integers(np.array(listed), kind)
    else:
        values = np.array(listed, kind)
    missing = float(np.prod(shape, dtype=float)) - len(values)
    if len(values) and 0 < missing <= _MOST_REPEATED:  # the last value stands for the rest
        values = np.concatenate([values, np.repeat(values[-1:], int(missing))])
    return values.reshape(shape)


def dump_json(value: Any) -> bytes:
    """NaN and Infinity stay bare words, and a string's bytes stay as they are."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # half a surrogate pair, which JSON can only escape
        return text.encode(errors="backslashreplace")


def load_json(body: bytes) -> Any:
    try:
        return json.loads(body.decode(errors="surrogateescape"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def input_to_json(array: np.ndarray[Any, Any]) -> Any:
    """A request must be valid UTF-8, so other strings go as base64."""
    if array.dtype != object:
        return array.tolist()
    return np.array([*map(_text_or_b64, array.flat)], object).reshape(array.shape).tolist()


def to_json(key: str, array: np.ndarray[Any, Any]) -> Any:
    if array.dtype != object:
        return array.tolist()
    encode = _b64 if key.endswith("_bytes") else lambda raw: raw.decode(errors="surrogateescape")
    return np.array([encode(raw) for raw in array.flat], object).reshape(array.shape).tolist()


def from_json(values: Any, dtype: int) -> np.ndarray[Any, Any]:
    if dtype == STRING:
        nested = np.array(values, object)
        return np.array([string_of(each) for each in nested.flat], object).reshape(nested.shape)
    kind, found = numpy_type(dtype), np.array(values)
    # NumPy would read null as NaN, "1" as 1 and 1.5 as 1.
    allowed = {"b": "b", "i": "iu", "u": "iu"}.get(kind.kind, "iuf")
    if found.size and found.dtype.kind not in allowed:
        raise ValueError(f"its values are not all of type {dtype_name(dtype)}")
    if kind.kind in "iu":
        return _as_integers(found, kind)
    with np.errstate(over="ignore"):  # beyond the type's range is infinity
        return found.astype(kind)


def _as_integers(found: np.ndarray[Any, Any], kind: np.dtype[Any]) -> np.ndarray[Any, Any]:
    limits = np.iinfo(kind)
    if found.size and not limits.min <= int(found.min()) <= int(found.max()) <= limits.max:
        raise ValueError(f"its values do not all fit {kind.name}")
    return found.astype(kind)


def is_b64(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["b64"] and isinstance(value["b64"], str)


def string_of(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if not is_b64(value):
        shown = json.dumps(value)[:100]
        raise ValueError(f"JSON Value: {shown} is not of expected type: string")
    try:
        return base64.b64decode(value["b64"] + "=" * (-len(value["b64"]) % 4), validate=True)
    except ValueError:
        raise ValueError("Unable to base64 decode") from None


def _text_or_b64(raw: bytes) -> Any:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return _b64(raw)


def _b64(raw: bytes) -> Any:
    return {"b64": base64.b64encode(raw).decode()}
