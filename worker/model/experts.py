"""A mixture of experts with a gate for each task (MMoE)."""

from __future__ import annotations

from typing import Sequence

import tensorflow.compat.v1 as tf

from recqual.worker.model.layers import linear, mlp


def mmoe(
    x: tf.Tensor,
    tasks: Sequence[str],
    experts: int,
    expert_widths: Sequence[int],
    tower_widths: Sequence[int],
) -> dict[str, tf.Tensor]:
    """Each task's logit, [batch, 1]. Layers: `experts/<n>`; `<task>/gate`, `/tower` and `/head`."""
    opinions = tf.stack([mlp(x, expert_widths, f"experts/{n}") for n in range(experts)], axis=1)
    logits = {}
    for task in tasks:
        shares = tf.expand_dims(tf.nn.softmax(linear(x, experts, f"{task}/gate")), 1)
        mixed = tf.squeeze(tf.raw_ops.BatchMatMulV2(x=shares, y=opinions), 1)
        logits[task] = linear(mlp(mixed, tower_widths, f"{task}/tower"), 1, f"{task}/head")
    return logits
