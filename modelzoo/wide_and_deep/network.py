"""Wide and deep: the logits of a linear model and of an MLP, summed."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import padded, pooled, table
from recqual.worker.model.layers import linear, mlp, scaled
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    floats = padded(inputs["I"])
    fields = [source for key, source in inputs.items() if key != "I"]

    terms = [scaled(floats, "wide"), *(pooled(each, table(each.feature, 1)) for each in fields)]
    wide = tf.reduce_sum(tf.concat(terms, axis=1), axis=1, keepdims=True)
    deep = mlp(tf.concat([floats, *map(pooled, fields)], axis=1), settings["deep_widths"], "deep")
    return {"score": tf.sigmoid(wide + linear(deep, 1, "head"))}
