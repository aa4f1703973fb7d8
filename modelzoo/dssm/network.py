"""DSSM: a user tower and an item tower, which meet only in a scaled cosine."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import pooled
from recqual.worker.model.interactions import cosine
from recqual.worker.model.layers import add_bias, linear, mlp
from recqual.worker.model.parser import Input
from recqual.worker.model.variables import normal


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    def tower(side: str) -> tf.Tensor:
        fields = [pooled(source) for key, source in inputs.items() if key.startswith(side)]
        hidden = mlp(tf.concat(fields, axis=1), settings["tower_widths"], side)
        # No ReLU here: it would keep the cosine from going below zero.
        return linear(hidden, settings["vector_width"], f"{side}/vector")

    scale = normal("cosine/weights", [1], stddev=0.01, mean=settings["first_scale"])
    logit = add_bias(scale * cosine(tower("user"), tower("item")), "cosine")
    return {"score": tf.sigmoid(logit)}
