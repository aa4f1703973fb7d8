"""DLRM: the floats become one more embedding, and all embeddings meet in dot products."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import padded, pooled
from recqual.worker.model.interactions import pairwise_dots
from recqual.worker.model.layers import linear, mlp
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    bottom = mlp(padded(inputs["I"]), settings["bottom_widths"], "bottom")
    embeddings = [pooled(source) for key, source in inputs.items() if key != "I"]
    dots = pairwise_dots([bottom, *embeddings])
    top = mlp(tf.concat([bottom, dots], axis=1), settings["top_widths"], "top")
    return {"score": tf.sigmoid(linear(top, 1, "head"))}
