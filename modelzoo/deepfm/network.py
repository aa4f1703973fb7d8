"""DeepFM: a linear term, a factorisation machine and a DNN, joined by a final MLP."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import padded, pooled, table
from recqual.worker.model.interactions import factorisation_machine
from recqual.worker.model.layers import linear, mlp, scaled
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    floats = padded(inputs["I"])
    fields = [source for key, source in inputs.items() if key != "I"]
    embeddings = [pooled(field) for field in fields]

    terms = [scaled(floats, "linear"), *(pooled(each, table(each.feature, 1)) for each in fields)]
    parts = [
        tf.reduce_sum(tf.concat(terms, axis=1), axis=1, keepdims=True),
        factorisation_machine(embeddings),
        mlp(tf.concat([floats, *embeddings], axis=1), settings["dnn_widths"], "dnn"),
    ]
    final = mlp(tf.concat(parts, axis=1), settings["final_widths"], "final")
    return {"score": tf.sigmoid(linear(final, 1, "head"))}
