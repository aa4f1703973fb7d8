"""The import job: proof that this TensorFlow starts, and can compute on this CPU."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    with tf.Graph().as_default(), tf.Session() as session:
        ones = tf.placeholder(tf.float32, [1, 2])
        session.run(tf.matmul(ones, ones, transpose_b=True), {ones: [[1, 1]]})
    return {}
