"""Tensors as arrays: whether two agree, and stand-ins for real ones. No TensorFlow here."""

from __future__ import annotations

import re
from functools import partial
from random import Random
from typing import Any, NamedTuple, Sequence

import numpy as np

from recqual.worker import stand_ins
from recqual.worker.stand_ins import Slot

Array = Any
# In the folder of a mode's cuts: all small inputs, and each large variable by its number.
CUTS_FILE, VARIABLE_FILE = "cuts.pickle", "{}.variable"
PIECE_BYTES = 4 << 20  # of an array that may not fit in memory twice
# In these, one number that no request changes is an offset, a divisor or a bound.
_ARITHMETIC = re.compile(
    r"_?(Mkl)?(Add(V2)?|Sub|Mul|\w*Div|\w*Mod|Pow|M(ax|in)imum|(Less|Greater)(Equal)?)"
)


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


class Operand(NamedTuple):
    array: Array
    role: str  # the op's name for the input
    is_fixed: bool = False  # the same in every request


def with_stand_ins(op: str, operands: Sequence[Operand], more: Sequence[Slot] = ()) -> list[Array]:
    """Random values of the same shape, range and reuse, so that a kernel does the same work.

    A table's keys still meet its queries, and so do the attributes in `more`.
    """
    random, arrays = np.random.RandomState(), [each.array for each in operands]
    private = [n for n, each in enumerate(operands) if not _is_structure(op, each)]
    for number in [n for n in private if _are_mapped_weights(arrays[n])]:
        arrays[number] = _drawn_in_pieces(arrays[number], random)
        private.remove(number)
    # An id must stay below the size that it was below: a table's rows, or a stated shape.
    sizes = {size for each in arrays for size in each.shape}
    integers = {n: each for n, each in enumerate(arrays) if each.dtype.kind in "iu"}
    integers = {n: each for n, each in integers.items() if not _are_mapped_weights(each)}
    sizes.update(int(v) for n, each in integers.items() if n not in private for v in each.flat)
    count, edges, slots = sum(each.size for each in integers.values()), set(), list(more)

    def put(number: int, new: list[Any]) -> None:
        old = operands[number].array
        arrays[number] = _arranged(operands[number], np.array(new, old.dtype), random)

    for number in private:
        array = arrays[number]
        if number in integers:
            for column in array.T if _is_sparse_index(operands[number]) else [array]:
                most = max(int(column.max()), -int(column.min()) - 1)
                above = [size for size in sizes if size > most] + [2 ** most.bit_length()]
                edges.add(most + 1 if most < 4 * count else min(above))
        if number in integers or array.dtype.kind == "O":
            kind = "id" if number in integers else "text"
            slots.append(Slot(kind, array.ravel().tolist(), partial(put, number)))
        else:
            arrays[number] = _drawn(array, random)
    stand_ins.replace(slots, edges, Random())
    return arrays


def _is_structure(op: str, operand: Operand) -> bool:
    array, kind = operand.array, operand.array.dtype.kind
    if not array.size or stand_ins.is_structure(operand.role):
        return True
    if array.ndim or not operand.is_fixed or kind == "O":
        return False
    if kind in "iu":
        return bool(_ARITHMETIC.fullmatch(op)) or operand.role == "default_value"
    return kind != "c" and stand_ins.is_plain(float(array))


def _is_sparse_index(operand: Operand) -> bool:
    """Each row is a place in a sparse tensor, and each column has a range of its own."""
    array = operand.array
    return "indices" in operand.role and array.ndim == 2 and 1 < array.shape[1] <= 4


def _arranged(operand: Operand, new: Array, random: Any) -> Array:
    """What was in order stays so. All else is shuffled, so that no place tells of a real value."""
    old = operand.array
    if _is_sparse_index(operand) and _is_sorted(old[:, 0]):
        new = new.reshape(old.shape)
        new[:, 0] = _arranged(Operand(old[:, 0], ""), new[:, 0], random)
        return new[np.lexsort(new.T[::-1])]
    if _is_sparse_index(operand):
        return random.permutation(new.reshape(old.shape))
    if old.dtype.kind != "O" and _is_sorted(old.ravel()):
        return np.unique(new)[np.unique(old.ravel(), return_inverse=True)[1]].reshape(old.shape)
    return random.permutation(new).reshape(old.shape)


def _is_sorted(values: Array) -> bool:
    return bool(np.all(values[1:] >= values[:-1]))


def _are_mapped_weights(array: Array) -> bool:
    """Integers of one byte are quantised weights. Wider ones may be ids."""
    return isinstance(array, np.memmap) and (array.dtype.kind not in "iu" or array.itemsize == 1)


def _drawn_in_pieces(array: Array, random: Any) -> Array:
    """Into a file beside the one that is mapped."""
    drawn = np.memmap(f"{array.filename}.random", array.dtype, "w+", shape=array.shape)
    step = max(1, PIECE_BYTES // array[:1].nbytes)
    for first in range(0, len(array), step):
        drawn[first : first + step] = _drawn(np.asarray(array[first : first + step]), random)
    return drawn


def _drawn(array: Array, random: Any) -> Array:
    """As many are 0 or false as before, since a kernel may skip those."""
    drawn = random.permutation(array.ravel() != 0).reshape(array.shape)
    if array.dtype.kind != "b":
        sizes = np.abs(plain(array))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        most = 2.0 ** np.ceil(np.log2(sizes.mean(dtype=np.float64))) if sizes.size else 1.0
        drawn = drawn * random.uniform(-most * bool((array < 0).any()), most, array.shape)
        if array.ndim and _is_sorted(array.reshape(-1, array.shape[-1]).T):
            drawn = np.sort(drawn)
    return np.asarray(drawn).astype(array.dtype)
