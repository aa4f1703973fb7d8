"""From parsed features to tensors with one row a record. Whatever is empty comes out as zeros."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple, Sequence

import tensorflow.compat.v1 as tf

from recqual.worker.features import Feature
from recqual.worker.model.parser import Input
from recqual.worker.model.variables import normal

_TABLE_STDDEV = 0.05


class Sparse(NamedTuple):
    """A sparse [batch, width] matrix. A SparseTensor would lose its width in SparseReshape."""

    indices: tf.Tensor
    values: tf.Tensor
    shape: tf.Tensor
    width: int


def table(feature: Feature, dim: int | None = None, parts: int = 1) -> tf.Variable:
    """The feature's embedding table, `tables/<name>`. Features that name the same one share it.

    With `dim`, one of its `more_dims`, it is the further table `tables/<name>_dim<dim>`.
    """
    if feature.table is None:
        raise ValueError(f"features.{feature.key} has no table: give it `buckets` and `dim`")
    if parts < 1:
        raise ValueError(f"the table of features.{feature.key} needs 1 or more parts, not {parts}")
    name = f"tables/{feature.table}" + (f"_dim{dim}" if dim else "")
    shape = [feature.buckets, dim or feature.dim]
    if parts > 1:
        return partitioned(name, shape, _TABLE_STDDEV, parts)
    return normal(name, shape, _TABLE_STDDEV)


def pooled(source: Input, weights: tf.Variable | None = None) -> tf.Tensor:
    """[batch, dim]: the mean embedding of each record's ids, in `weights` or their own table."""
    return _segment_means(source, source.rows, source.batch_size, weights)


def by_slot(source: Input, weights: tf.Variable | None = None) -> tf.Tensor:
    """[batch, slots, dim]: each id's embedding at its position."""
    slots = source.feature.width()
    means = _segment_means(
        source, source.rows * slots + source.positions, source.batch_size * slots, weights
    )
    return tf.reshape(means, [-1, slots, int(means.shape[1])])


def flat_slots(source: Input, sparse: bool) -> tf.Tensor | Sparse:
    """[batch, slots * dim]: the embeddings side by side. If `sparse`, empty slots are left out."""
    embedded = by_slot(source)
    width = source.feature.width() * int(embedded.shape[2])
    if not sparse:
        return tf.reshape(embedded, [-1, width])
    nonzero = tf.raw_ops.Where(condition=tf.not_equal(embedded, 0.0))
    indices, shape = tf.raw_ops.SparseReshape(
        input_indices=nonzero,
        input_shape=tf.shape(embedded, out_type=tf.int64),
        new_shape=tf.constant([-1, width], tf.int64),
    )
    return Sparse(indices, tf.gather_nd(embedded, nonzero), shape, width)


def densified(matrix: tf.Tensor | Sparse) -> tf.Tensor:
    if not isinstance(matrix, Sparse):
        return matrix
    return _scatter(matrix.indices, matrix.shape, matrix.values, matrix.width)


def padded(source: Input) -> tf.Tensor:
    """[batch, slots]: the values themselves, of any type, then zeros or empty strings."""
    return _at_slots(source, source.values)


def mask(source: Input) -> tf.Tensor:
    """[batch, slots]: 1.0 where a slot is filled."""
    return _at_slots(source, tf.constant(1.0))


def _segment_means(
    source: Input, segments: tf.Tensor, count: tf.Tensor, weights: tf.Variable | None = None
) -> tf.Tensor:
    # The output ends at the last segment that has an id. One extra segment, cut off again,
    # brings out every row. (embedding_lookup_sparse would not load in TensorFlow 1.15.)
    ids, id_of_value = tf.unique(tf.concat([source.ids(), tf.zeros([1], tf.int64)], 0))
    means = tf.raw_ops.SparseSegmentMean(
        data=gather_rows(table(source.feature) if weights is None else weights, ids),
        indices=id_of_value,
        segment_ids=tf.concat([segments, [count]], 0),
    )
    return means[:-1]


def _at_slots(source: Input, values: tf.Tensor) -> tf.Tensor:
    slots = source.feature.width()
    indices = tf.stack([source.rows, source.positions], axis=1)
    return _scatter(indices, tf.stack([source.batch_size, slots]), values, slots)


def _scatter(indices: tf.Tensor, shape: tf.Tensor, values: tf.Tensor, width: int) -> tf.Tensor:
    dense = tf.raw_ops.SparseToDense(
        sparse_indices=indices,
        output_shape=shape,
        sparse_values=values,
        default_value=tf.zeros([], values.dtype),
    )
    dense.set_shape([None, width])
    return dense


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
