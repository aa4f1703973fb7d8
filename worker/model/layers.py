"""Layers. A layer's variables are `<name>/weights` and `<name>/bias`; one name, one set."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import Sparse
from recqual.worker.model.variables import normal

# Not zero, so that even an untrained model shows whether its biases were added.
_BIAS_STDDEV = 0.01


def add_bias(x: tf.Tensor, name: str) -> tf.Tensor:
    """AddV2, never BiasAdd."""
    return tf.raw_ops.AddV2(x=x, y=normal(f"{name}/bias", [int(x.shape[-1])], _BIAS_STDDEV))


def linear(x: tf.Tensor | Sparse, width: int, name: str, gain: float = 1.0) -> tf.Tensor:
    """One MatMul, or SparseTensorDenseMatMul if `x` is sparse, and a bias."""
    fan_in = x.width if isinstance(x, Sparse) else int(x.shape[-1])
    weights = normal(f"{name}/weights", [fan_in, width], (gain / fan_in) ** 0.5)
    if not isinstance(x, Sparse):
        return add_bias(tf.matmul(x, weights), name)
    product = tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=x.indices, a_values=x.values, a_shape=x.shape, b=weights
    )
    return add_bias(product, name)


def mlp(x: tf.Tensor | Sparse, widths: Sequence[int], name: str) -> tf.Tensor:
    """Layers `<name>/0`, `<name>/1` and so on, each with a ReLU."""
    if not widths or min(widths) < 1:
        raise ValueError(f"the {name} MLP needs one or more positive widths, not {widths}")
    for number, width in enumerate(widths):
        x = tf.nn.relu(linear(x, width, f"{name}/{number}", gain=2.0))
    return x


def cross_network(first: tf.Tensor, depth: int, name: str) -> tf.Tensor:
    """`depth` times x = first * (x . weights) + bias + x, each product one BatchMatMulV2."""
    width = int(first.shape[-1])
    x = first
    for number in range(depth):
        weights = normal(f"{name}/{number}/weights", [width, 1], width**-0.5)
        product = tf.raw_ops.BatchMatMulV2(x=tf.expand_dims(x, 1), y=weights)
        x = add_bias(first * tf.squeeze(product, 1), f"{name}/{number}") + x
    return x


def scaled(x: tf.Tensor, name: str) -> tf.Tensor:
    """Each column times a learnt factor."""
    return x * normal(f"{name}/weights", [int(x.shape[-1])], 0.5)
