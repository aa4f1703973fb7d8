"""DIN's attention over a history, under a mixture of experts for two tasks."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.attention import masked_mean, target_attention
from recqual.worker.model.experts import mmoe
from recqual.worker.model.inputs import by_slot, mask, pooled
from recqual.worker.model.layers import mlp
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    target = tf.concat([pooled(inputs["item"]), pooled(inputs["category"])], axis=1)
    items, categories = inputs["item_history"], inputs["category_history"]
    history = tf.concat([by_slot(items), by_slot(categories)], axis=2)
    # A step counts if either list reaches it.
    filled = tf.maximum(mask(items), mask(categories))

    mean = masked_mean(history, filled)
    interest = target_attention(target, history, filled, settings["attention_widths"], "attention")
    joined = tf.concat([pooled(inputs["user"]), target, mean, target * mean, interest], axis=1)
    logits = mmoe(
        mlp(joined, settings["top_widths"], "top"),
        tasks=["ctr", "cvr"],
        experts=settings["experts"],
        expert_widths=settings["expert_widths"],
        tower_widths=settings["tower_widths"],
    )
    return {task: tf.sigmoid(logit) for task, logit in logits.items()}
