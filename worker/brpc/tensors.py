"""A request's tensors as one message, which a server takes apart with almost no work."""

from __future__ import annotations

import functools
import json
import struct
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

STRING = "string"
TENSORS_MARK = b"\0recqual:tensor\n"
# It follows each string. Splitting is several times as fast as slicing by lengths. It is valid
# UTF-8, cannot overlap itself, and is too long to be in any data by chance.
END_OF_STRING = b"\x1e\x00r\x7fq\x01\x02\x1f"
_HEAD = struct.Struct("<16sqq")  # the mark, the bytes of the layout, and the count of sizes


class Tensor(NamedTuple):
    dtype: str  # NumPy's name, or STRING
    shape: Sequence[int]
    data: bytes


def tensor_of(array: Any) -> Tensor:
    if array.dtype != object:
        return Tensor(array.dtype.name, array.shape, array.tobytes())
    return Tensor(STRING, array.shape, END_OF_STRING.join([*array.flat, b""]))


def array_of(tensor: Tensor) -> Any:
    if tensor.dtype != STRING:
        return np.frombuffer(tensor.data, tensor.dtype).reshape(tensor.shape)
    return _objects(tensor.data.split(END_OF_STRING))[:-1].reshape(tensor.shape)


def pack_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    layout, keys = _layout(tuple((k, each.dtype, len(each.shape)) for k, each in tensors.items()))
    ordered = [tensors[key] for key in keys]
    sizes = [size for each in ordered for size in each.shape]
    head = _HEAD.pack(TENSORS_MARK, len(layout), len(sizes)), layout
    return b"".join([*head, struct.pack(f"<{len(sizes)}q", *sizes), *(t.data for t in ordered)])


def unpack_tensors(message: bytes, as_text: bool = False) -> dict[str, Any]:
    """Its strings are `bytes`, or `str` with `as_text`. Raises ValueError."""
    try:
        _, length, count = _HEAD.unpack_from(message)
        at = _HEAD.size + length
        numbers, strings = _read_layout(message[_HEAD.size : at])
        sizes, arrays = struct.unpack_from(f"<{count}q", message, at), {}
        at += 8 * count
        for key, dtype, own in numbers:
            arrays[key] = array = np.ndarray(sizes[own], dtype, message, at)
            at += array.nbytes
        rest = message[at:]
        flat = _objects(
            rest.decode().split(END_OF_STRING.decode()) if as_text else rest.split(END_OF_STRING)
        )
        at = 0
        for key, own in strings:
            end = at + _count(sizes[own])
            arrays[key], at = flat[at:end].reshape(sizes[own]), end
    except (struct.error, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"the request's tensors cannot be read: {error}") from None
    if at != len(flat) - 1 or flat[-1]:
        raise ValueError("the request's size does not match its tensors")
    return arrays


@functools.lru_cache(maxsize=16)
def _layout(described: tuple[tuple[str, str, int], ...]) -> tuple[bytes, list[str]]:
    """The widest numbers come first, so that each array is aligned, and the strings last."""
    ordered = sorted(described, key=lambda e: 0 if e[1] == STRING else -np.dtype(e[1]).itemsize)
    text = json.dumps(ordered, separators=(",", ":")).encode()
    return text + b" " * (-len(text) % 8), [key for key, _, _ in ordered]


@functools.lru_cache(maxsize=16)
def _read_layout(text: bytes) -> tuple[list[Any], list[Any]]:
    numbers, strings, at = [], [], 0
    for key, dtype, rank in json.loads(text):
        own, at = slice(at, at + rank), at + rank
        if dtype == STRING:
            strings.append((key, own))
        elif np.dtype(dtype).kind in "biuf":
            numbers.append((key, np.dtype(dtype), own))
        else:  # NumPy would take the bytes of an `object` array for pointers
            raise ValueError(f"{dtype} is not a numeric type")
    return numbers, strings


@functools.lru_cache(maxsize=4096)
def _count(shape: tuple[int, ...]) -> int:
    return int(np.prod(shape, dtype=np.int64))


def _objects(items: Sequence[Any]) -> Any:
    array = np.empty(len(items), object)
    array[:] = items
    return array
