"""BST's transformer over a history, under a mixture of experts for two tasks."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.attention import masked_mean, transformer_block
from recqual.worker.model.experts import mmoe
from recqual.worker.model.inputs import by_slot, mask, pooled, table
from recqual.worker.model.layers import mlp
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    tables = {key: table(each.feature, parts=settings["parts"]) for key, each in inputs.items()}
    histories = ["item_history", "category_history"]
    fields = {key: pooled(inputs[key], tables[key]) for key in inputs if key not in histories}

    # The target is step 0. A later step counts if either list reaches it.
    target = tf.concat([fields["item"], fields["category"]], axis=1)
    history = tf.concat([by_slot(inputs[key], tables[key]) for key in histories], axis=2)
    steps = tf.concat([tf.expand_dims(target, 1), history], axis=1)
    reached = tf.maximum(*(mask(inputs[key]) for key in histories))
    filled = tf.pad(reached, [[0, 0], [1, 0]], constant_values=1.0)

    encoded = transformer_block(steps, filled, settings["heads"], settings["inner_width"], "block")
    joined = tf.concat([*fields.values(), masked_mean(encoded, filled)], axis=1)
    logits = mmoe(
        mlp(joined, settings["top_widths"], "top"),
        tasks=["ctr", "cvr"],
        experts=settings["experts"],
        expert_widths=settings["expert_widths"],
        tower_widths=settings["tower_widths"],
    )
    return {task: tf.sigmoid(logit) for task, logit in logits.items()}
