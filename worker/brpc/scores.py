"""A model's outputs as an attachment, bit for bit: a line of JSON, then the raw arrays."""

from __future__ import annotations

import json
from typing import Any, Mapping

import numpy as np

ASK_FOR_SCORES = b"recqual:scores"
OUTPUTS_MARK = b"recqual:outputs\n"


def pack_outputs(outputs: Mapping[str, np.ndarray[Any, Any]]) -> bytes:
    index, pieces = [], []
    for key, array in outputs.items():
        parts = list(array.flat) if array.dtype == object else [array.tobytes()]
        sizes = [len(part) for part in parts]
        index.append({"key": key, "dtype": array.dtype.name, "shape": array.shape, "sizes": sizes})
        pieces += parts
    return b"".join([OUTPUTS_MARK, json.dumps(index).encode(), b"\n", *pieces])


def unpack_outputs(attachment: bytes) -> dict[str, np.ndarray[Any, Any]] | None:
    """None if the attachment holds something else; ValueError if the outputs are damaged."""
    if not attachment.startswith(OUTPUTS_MARK):
        return None
    index, _, data = attachment[len(OUTPUTS_MARK) :].partition(b"\n")
    outputs, at = {}, 0
    try:
        for entry in json.loads(index):
            parts = []
            for size in entry["sizes"]:
                parts.append(data[at : at + size])
                at += size
            outputs[entry["key"]] = _array(parts, entry["dtype"]).reshape(entry["shape"])
    except (KeyError, TypeError, ValueError, RecursionError, SyntaxError, OverflowError) as error:
        raise ValueError(f"damaged scores: {error}") from None
    if at != len(data):
        raise ValueError(f"damaged scores: {len(data)} bytes where {at} were announced")
    return outputs


def _array(parts: list[bytes], dtype: str) -> np.ndarray[Any, Any]:
    if dtype == "object":
        return np.array(parts, dtype=object)
    if dtype == "bfloat16":
        __import__("ml_dtypes")  # comes with TensorFlow, and teaches NumPy the type
    return np.frombuffer(b"".join(parts), dtype).copy()
