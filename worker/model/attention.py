"""Layers over a history: [batch, steps, width], with a mask that is 1.0 where a step is filled."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

from recqual.worker.model.layers import add_bias, linear, mlp
from recqual.worker.model.variables import normal

# Finite, since a softmax over nothing but -inf is NaN.
_MASKED_LOGIT = -1e9
_POSITION_STDDEV = 0.3
_NORM_EPSILON = 1e-5


def masked_mean(steps: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """[batch, width]: the mean of the filled steps; zeros if there are none."""
    total = tf.reduce_sum(steps * tf.expand_dims(mask, 2), axis=1)
    return total / tf.maximum(tf.reduce_sum(mask, axis=1, keepdims=True), 1.0)


def target_attention(
    target: tf.Tensor, steps: tf.Tensor, mask: tf.Tensor, widths: Sequence[int], name: str
) -> tf.Tensor:
    """[batch, width]: the steps, weighed by an MLP that compares each with `target` (DIN)."""
    length, width = map(int, steps.shape[1:])
    query = tf.tile(tf.expand_dims(target, 1), [1, length, 1])
    x = tf.reshape(tf.concat([query, steps, query - steps, query * steps], 2), [-1, 4 * width])
    for number, units in enumerate(widths):
        # A sigmoid's slope is a quarter; the gain makes up for it.
        x = tf.sigmoid(linear(x, units, f"{name}/{number}", gain=16.0))
    logits = tf.reshape(linear(x, 1, f"{name}/logit", gain=16.0), [-1, 1, length])
    shares = _masked_softmax(logits, tf.expand_dims(mask, 1))
    return tf.squeeze(tf.raw_ops.BatchMatMulV2(x=shares, y=steps), 1)


def transformer_block(
    steps: tf.Tensor, mask: tf.Tensor, heads: int, inner_width: int, name: str
) -> tf.Tensor:
    """Learnt positions, self-attention, a feed-forward pair; each half is added and normalised."""
    length, width = map(int, steps.shape[1:])
    if heads < 1 or width % heads:
        raise ValueError(f"{name}: {heads} heads cannot share a width of {width} equally")
    # Unscaled, embeddings are so small that every step would get the same share.
    placed = steps * width**0.5 + normal(f"{name}/positions", [length, width], _POSITION_STDDEV)
    # A row a step, so that each projection is one MatMul.
    x = tf.reshape(placed, [-1, width])

    def by_head(part: str) -> tf.Tensor:
        split = tf.reshape(linear(x, width, f"{name}/{part}"), [-1, length, heads, width // heads])
        return tf.transpose(split, [0, 2, 1, 3])

    query = by_head("query") * (width // heads) ** -0.5
    logits = tf.raw_ops.BatchMatMulV2(x=query, y=by_head("key"), adj_y=True)
    shares = _masked_softmax(logits, tf.reshape(mask, [-1, 1, 1, length]))
    attended = tf.raw_ops.BatchMatMulV2(x=shares, y=by_head("value"))
    joined = tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, width])
    x = _layer_norm(x + linear(joined, width, f"{name}/output"), f"{name}/attention_norm")
    fed = linear(mlp(x, [inner_width], f"{name}/inner"), width, f"{name}/outer")
    return tf.reshape(_layer_norm(x + fed, f"{name}/outer_norm"), [-1, length, width])


def _masked_softmax(logits: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Shares of the filled steps along the last axis; zeros if there are none."""
    return tf.nn.softmax(logits + (1.0 - mask) * _MASKED_LOGIT) * mask


def _layer_norm(x: tf.Tensor, name: str) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, axis=1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
    gain = normal(f"{name}/weights", [int(x.shape[1])], 0.01, mean=1.0)
    return add_bias(centred * tf.rsqrt(variance + _NORM_EPSILON) * gain, name)
