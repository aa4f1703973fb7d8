"""Variables too large to be in memory twice. Each moves through a file, a few rows at a time."""

from __future__ import annotations

import os
from typing import Any, Iterator, NamedTuple

import numpy as np
import tensorflow as tf

from recqual.worker.ops.values import PIECE_BYTES, Array

v1 = tf.compat.v1


class Large(NamedTuple):
    path: str
    dtype: int  # TensorFlow's number for it
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return int(np.prod(self.shape, dtype=np.int64) * tf.as_dtype(self.dtype).size)

    @property
    def is_worth_a_file(self) -> bool:
        dtype = tf.as_dtype(self.dtype)
        return bool(dtype.is_floating or dtype.is_integer) and self.nbytes > PIECE_BYTES

    def mapped(self) -> Array:
        """Only what is read takes memory, and only as cached file."""
        # Writable, since TensorFlow copies any other array that it is fed.
        return np.memmap(self.path, tf.as_dtype(self.dtype).as_numpy_dtype, "c", shape=self.shape)

    def write(self, session: Any, variable: Any) -> None:
        """By lookups, since TensorFlow may copy a variable that is read as a whole."""
        with session.graph.as_default():
            rows = v1.placeholder(tf.int64, [None])
            if variable.dtype == tf.resource:
                read = tf.raw_ops.ResourceGather(resource=variable, indices=rows, dtype=self.dtype)
            else:
                read = tf.raw_ops.GatherV2(params=variable, indices=rows, axis=0)
        with open(self.path, "wb") as file:
            for first, stop in self._pieces():
                file.write(session.run(read, {rows: np.arange(first, stop)}).tobytes())
            file.flush()
            os.fsync(file.fileno())  # or the kernel would write it out while nodes are timed

    def fill(self, session: Any, variable: Any) -> None:
        """All of it, in TensorFlow's own memory, so that a lookup misses the cache as it did."""
        dtype = tf.as_dtype(self.dtype)
        with session.graph.as_default() as graph:
            zeros = tf.fill(tf.constant(self.shape, tf.int64), tf.zeros([], dtype))
            piece, begin, end = map(v1.placeholder, (dtype, tf.int64, tf.int64))
            place = {"begin": begin, "end": end, "strides": tf.constant([1], tf.int64)}
            if variable.dtype == tf.resource:
                make = tf.raw_ops.AssignVariableOp(resource=variable, value=zeros)
                put = tf.raw_ops.ResourceStridedSliceAssign(ref=variable, value=piece, **place)
            else:
                # As in a model that is loaded, the variable takes the tensor over, and not a copy.
                relaxed = {"_grappler_relax_allocator_constraints": v1.AttrValue(b=True)}
                with graph._attr_scope(relaxed):
                    make = tf.raw_ops.Assign(ref=variable, value=zeros, validate_shape=False).op
                put = tf.raw_ops.StridedSliceAssign(ref=variable, value=piece, **place).op
        session.run(make)
        with open(self.path, "rb") as file:
            for first, stop in self._pieces():
                data = file.read((stop - first) * self._row_bytes)
                rows = np.frombuffer(data, dtype.as_numpy_dtype).reshape(-1, *self.shape[1:])
                session.run(put, {piece: rows, begin: [first], end: [stop]})

    @property
    def _row_bytes(self) -> int:
        return self.nbytes // self.shape[0]

    def _pieces(self) -> Iterator[tuple[int, int]]:
        count, step = self.shape[0], max(1, PIECE_BYTES // self._row_bytes)
        return ((first, min(first + step, count)) for first in range(0, count, step))


def array_of(value: Array | Large) -> Array:
    return value.mapped() if isinstance(value, Large) else value
