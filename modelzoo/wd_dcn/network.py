"""Wide and deep with cross layers: four logits, summed."""

from __future__ import annotations

from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.model.inputs import densified, flat_slots, padded, pooled
from recqual.worker.model.layers import cross_network, linear, mlp, scaled
from recqual.worker.model.parser import Input


def build(
    inputs: Mapping[str, Input], settings: Mapping[str, Any], training: bool
) -> dict[str, tf.Tensor]:
    # Training takes the same weights through dense products, which are many times faster.
    deep = flat_slots(inputs["t"], sparse=not training)
    wide = flat_slots(inputs["w"], sparse=not training)

    deep_tower = mlp(deep, settings["deep_widths"], "deep")
    wide_tower = mlp(wide, settings["wide_widths"], "wide")
    crossed = cross_network(densified(wide), settings["cross_layers"], "cross")

    logit = (
        linear(tf.concat([deep_tower, wide_tower], axis=1), 1, "joint_head")
        + linear(crossed, 1, "cross_head")
        + linear(pooled(inputs["p"]), 1, "plain_head")
        + scaled(padded(inputs["g"]), "global")
    )
    return {"score": tf.sigmoid(logit)}
