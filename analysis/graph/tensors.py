"""Reading and writing the values of a TensorProto."""

import math
from typing import Any

import numpy as np

from recqual.analysis.protos import dtype_name, shape_of

_MOST_VALUES = 2**31
# The field that lists a type's values, where it is not `int_val`.
_FIELDS = {"float32": "float_val", "float64": "double_val", "string": "string_val"}
_FIELDS |= {"float16": "half_val", "bfloat16": "half_val"}
_FIELDS |= {"complex64": "scomplex_val", "complex128": "dcomplex_val"}
_FIELDS |= {name: f"{name}_val" for name in ("int64", "uint32", "uint64", "bool")}


def _stored_type(name: str) -> np.dtype[Any]:
    try:
        return np.dtype({"string": "O", "bfloat16": "uint16"}.get(name, name.removeprefix("q")))
    except TypeError:
        raise ValueError(f"its type is {name}") from None


def read_tensor(tensor: Any) -> np.ndarray:
    """It gives bfloat16 as float32. Raises ValueError with the cause if there are no values."""
    name, shape = dtype_name(tensor.dtype), shape_of(tensor.tensor_shape)
    dtype = _stored_type(name)
    if shape is None or min(shape, default=0) < 0 or (size := math.prod(shape)) > _MOST_VALUES:
        raise ValueError(f"its shape is {shape}")
    if content := tensor.tensor_content:
        values = np.frombuffer(content, dtype)
    else:
        listed = list(getattr(tensor, _FIELDS.get(name, "int_val")))
        parts = {"float16": "uint16", "complex64": "float32", "complex128": "float64"}
        blank = np.array([b"" if name == "string" else 0], dtype)
        values = np.array(listed, object).astype(parts.get(name, dtype)) if listed else blank
        values = values.view(dtype) if name in parts else values
        # The last value stands for all that follow it.
        values = np.concatenate([values[:size], values[-1:].repeat(max(0, size - len(values)))])
    if name == "bfloat16":
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.reshape(shape)


def write_tensor(tensor: Any, values: np.ndarray) -> None:
    """The tensor keeps its type and shape."""
    name = dtype_name(tensor.dtype)
    for field, _ in tensor.ListFields():
        if field.name not in ("dtype", "tensor_shape"):
            tensor.ClearField(field.name)
    if name == "string":
        tensor.string_val.extend(values.flat)
        return
    if name == "bfloat16":
        values = values.astype(np.float32).view(np.uint32) >> 16
    tensor.tensor_content = values.astype(_stored_type(name)).tobytes()
