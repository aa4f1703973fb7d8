"""Tensors as arrays: whether two agree, and stand-ins for real ones. No TensorFlow here."""

from __future__ import annotations

import re
import string
from typing import Any, Sequence

import numpy as np

Array = Any
_SHAPE_SIZE = 8  # so few integers may be a shape, an axis or a permutation
_NUMBER = re.compile(rb"[-+.\d]+[eE][-+]?\d+")


def plain(array: Array) -> Array:
    """As a .npz file can hold it without pickling."""
    kind = {"O": bytes, "V": np.float32}.get(array.dtype.kind)  # V is bfloat16
    return array.astype(kind) if kind else array


def size_bytes(array: Array) -> int:
    return sum(map(len, array.flat)) if array.dtype.kind == "O" else int(array.nbytes)


def agree(wanted: Sequence[Array], found: Sequence[Array], tolerance: float) -> bool:
    return len(wanted) == len(found) and all(
        _agree(plain(a), plain(b), tolerance) for a, b in zip(wanted, found)
    )


def _agree(wanted: Array, found: Array, tolerance: float) -> bool:
    if wanted.shape != found.shape or wanted.dtype.kind != found.dtype.kind:
        return False
    if wanted.dtype.kind != "f":
        return bool(np.array_equal(wanted, found))
    # A sum that cancels is small, but its rounding error is that of its terms.
    sizes = np.abs(wanted[np.isfinite(wanted)], dtype=np.float64)
    floor = tolerance * float(sizes.mean()) if sizes.size else 0.0
    return bool(np.allclose(found, wanted, tolerance, floor, equal_nan=True))


class StandIns:
    """Random values of the same shape, range and reuse, so that a kernel does the same work."""

    def __init__(self, batch: int) -> None:
        self._batch, self._random = batch, np.random.RandomState()
        self._texts: dict[bytes, bytes] = {}  # a table's keys must still meet its queries

    def of(self, array: Array, is_fixed: bool) -> Array:
        """It is fixed if it is the same in every request."""
        kind = array.dtype.kind
        is_shape = array.size <= _SHAPE_SIZE and (is_fixed or array.size < self._batch)
        if not array.size or (is_shape and kind in "iub") or (is_fixed and not array.ndim):
            return array
        if kind == "O":
            return np.array([self._text(each) for each in array.flat], object).reshape(array.shape)
        if kind == "b":
            return self._random.random_sample(array.shape) < array.mean()
        if kind in "iu":
            # Each column of a sparse tensor's indices has a range of its own.
            columns = array.T if array.ndim == 2 and array.shape[1] <= 4 else [array.ravel()]
            return np.stack([self._ids(each) for each in columns], 1).reshape(array.shape)
        sizes = np.abs(plain(array))
        most = 2 * float(sizes[np.isfinite(sizes)].sum(dtype=np.float64)) / array.size or 1.0
        drawn = self._random.uniform(-most * bool((array < 0).any()), most, array.shape)
        return np.asarray(drawn).astype(array.dtype)

    def _ids(self, ids: Array) -> Array:
        distinct, places = np.unique(ids, return_inverse=True)
        low, high = min(0, int(distinct[0])), int(distinct[-1])
        if high - low < 100 * len(distinct):
            drawn = self._random.permutation(np.arange(low, high + 1))[: len(distinct)]
        else:
            drawn = self._random.randint(low, high, len(distinct), ids.dtype)
        if np.all(ids[1:] >= ids[:-1]):  # row numbers and segments must stay in order
            return np.sort(drawn)[places].astype(ids.dtype)
        return self._random.permutation(drawn[places]).astype(ids.dtype)

    def _text(self, text: bytes) -> bytes:
        if text not in self._texts:
            letters = rb"[^\s!-/:-@\[-`{-~]" if not _NUMBER.fullmatch(text) else rb"\d(?=.*[eE])"
            self._texts[text] = re.sub(letters, lambda found: self._letter(found[0]), text)
        return self._texts[text]

    def _letter(self, letter: bytes) -> bytes:
        kind = string.digits if letter.isdigit() else string.ascii_lowercase
        return kind[self._random.randint(len(kind))].encode()
