"""Products between embeddings. None of them has variables."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf


def pairwise_dots(vectors: Sequence[tf.Tensor]) -> tf.Tensor:
    """[batch, pairs]: the dot products (1, 0), (2, 0), (2, 1), (3, 0)... in one BatchMatMulV2."""
    stacked, count = _stacked(vectors), len(vectors)
    dots = tf.raw_ops.BatchMatMulV2(x=stacked, y=stacked, adj_y=True)
    below_diagonal = [row * count + column for row in range(count) for column in range(row)]
    return tf.gather(tf.reshape(dots, [-1, count * count]), below_diagonal, axis=1)


def factorisation_machine(vectors: Sequence[tf.Tensor]) -> tf.Tensor:
    """[batch, dim]: the elementwise products of all pairs, summed, in linear time."""
    stacked = _stacked(vectors)
    return 0.5 * (tf.square(tf.reduce_sum(stacked, 1)) - tf.reduce_sum(tf.square(stacked), 1))


def cosine(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[batch, 1]; zero if either vector is."""
    product = tf.nn.l2_normalize(first, 1) * tf.nn.l2_normalize(second, 1)
    return tf.reduce_sum(product, axis=1, keepdims=True)


def _stacked(vectors: Sequence[tf.Tensor]) -> tf.Tensor:
    widths = sorted({int(vector.shape[1]) for vector in vectors})
    if len(widths) != 1:
        raise ValueError(f"vectors that interact need one width, not {widths}")
    return tf.stack(vectors, axis=1)
