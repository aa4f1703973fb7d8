"""Tables that are split by rows, as a parameter server leaves them."""

from __future__ import annotations

import zlib
from typing import Any, Sequence

import tensorflow.compat.v1 as tf


def partitioned(name: str, shape: Sequence[int | None], stddev: float, parts: int) -> tf.Variable:
    """`<name>/part_0` and so on, each a run of rows. A checkpoint holds them as one variable."""

    def initializer(shape: Sequence[int], dtype: tf.DType, partition_info: Any) -> tf.Tensor:
        # With one seed all parts would be equal, and a lookup in the wrong one would not show.
        seed = zlib.crc32(f"{name} {partition_info.var_offset[0]}".encode())
        return tf.truncated_normal(shape, stddev=stddev, dtype=dtype, seed=seed)

    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        return tf.get_variable(
            name,
            shape,
            initializer=initializer,
            partitioner=tf.fixed_size_partitioner(parts),
            use_resource=False,
        )


def gather_rows(table: tf.Variable, ids: tf.Tensor) -> tf.Tensor:
    """Rows of a table. If it has parts: DynamicPartition, a Gather in each, and DynamicStitch."""
    if isinstance(table, tf.Variable):
        return tf.gather(table, ids)
    parts = list(table)
    starts = [sum(int(part.shape[0]) for part in parts[:number]) for number in range(len(parts))]
    passed = tf.expand_dims(ids, 1) >= tf.constant(starts[1:], ids.dtype)
    owners = tf.reduce_sum(tf.cast(passed, tf.int32), axis=1)
    local = ids - tf.gather(tf.constant(starts, ids.dtype), owners)
    places = tf.dynamic_partition(tf.range(tf.size(ids)), owners, len(parts))
    wanted = tf.dynamic_partition(local, owners, len(parts))
    return tf.dynamic_stitch(places, [tf.gather(*each) for each in zip(parts, wanted)])
