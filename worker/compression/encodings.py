"""What each variant does to a tensor's values. Temporary arrays are a block long."""

from __future__ import annotations

from typing import Any, Iterator

import numpy as np

_BLOCK = 1 << 20  # values
_LEVELS = 127


class Unfit(Exception):
    """The values cannot be stored in this way. The message goes on from the variable's name."""


def to_fp16(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    largest = _largest(values)
    if largest > float(np.finfo(np.float16).max):
        raise Unfit(f"holds {largest:g}, which is beyond float16")
    return values.astype(np.float16)


def to_int8(
    values: np.ndarray[Any, Any], each_row: bool
) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any]]:
    """Whole numbers, and the scale of each row or of all. Zero stays exactly zero."""
    largest = _largest(values)
    levels = np.empty(values.shape, np.int8)
    shape = (len(values),) + (1,) * (values.ndim - 1) if each_row else ()
    scales = np.full(shape, largest / _LEVELS, np.float32)
    for rows in _blocks(values):
        if each_row:
            row_axes = tuple(range(1, values.ndim))
            scales[rows] = np.abs(values[rows]).max(row_axes, keepdims=True) / np.float32(_LEVELS)
        scale = scales[rows] if each_row else scales
        steps = values[rows] / np.where(scale > 0, scale, np.float32(1))
        levels[rows] = np.clip(np.rint(steps), -_LEVELS, _LEVELS)
    return levels, scales


def prune(values: np.ndarray[Any, Any], percent: float) -> np.ndarray[Any, Any]:
    """Set this share of the values to zero, in place: the smallest, and of equal ones the first."""
    _largest(values)
    flat = values.reshape(-1)
    count = round(flat.size * percent / 100)
    if not count:
        return values
    sizes = np.abs(flat)
    sizes.partition(count - 1)
    threshold = sizes[count - 1]
    ties = int(np.count_nonzero(sizes[:count] == threshold))
    for part in _blocks(flat):
        block = flat[part]
        tied = np.flatnonzero(np.abs(block) == threshold)[:ties]
        block[np.abs(block) < threshold] = 0
        block[tied] = 0
        ties -= len(tied)
    return flat.reshape(values.shape)


def _largest(values: np.ndarray[Any, Any]) -> float:
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if not np.isfinite(largest):
        raise Unfit("holds NaN or infinite values")
    return largest


def _blocks(values: np.ndarray[Any, Any]) -> Iterator[slice]:
    step = max(1, _BLOCK * len(values) // max(1, values.size))
    return (slice(start, start + step) for start in range(0, len(values), step))
