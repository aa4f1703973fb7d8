"""Seeded variables that every TensorFlow from 1.15 on can load."""

from __future__ import annotations

import zlib
from typing import Sequence

import tensorflow.compat.v1 as tf


def normal(name: str, shape: Sequence[int | None], stddev: float, mean: float = 0.0) -> tf.Variable:
    """The variable of this name, made on first use.

    Its first values follow from the family's seed and the name, not from the rest of the graph.
    """
    initializer = tf.truncated_normal_initializer(mean, stddev, seed=zlib.crc32(name.encode()))
    with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
        # 1.15's C loader refuses today's resource variables.
        return tf.get_variable(name, shape, initializer=initializer, use_resource=False)
