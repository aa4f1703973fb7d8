"""A planted rule that labels records, for a model to learn, and the AUC that says how well it did.

Each frequent id, and each float, pushes the label one way. Every feature has about the same say.
In a list of slots the push also depends on the slot, so a model that averages them learns less.
"""

from __future__ import annotations

import zlib
from typing import Sequence

import numpy as np

from recqual.worker.data import drawing
from recqual.worker.features import Feature, Fill

# Labelled records have Zipf ids: uniform ones would hardly ever be seen twice.
ZIPF_EXPONENT = 1.2
_FREQUENT_IDS = 32


def draw_held_out(
    features: Sequence[Feature], fill: Fill, count: int, seed: int
) -> drawing.Columns:
    """Records like those that a family with this seed trains on, but none of them."""
    return drawing.draw_columns(
        features, fill, count, drawing.generator(seed, drawing.Purpose.HELD_OUT), ZIPF_EXPONENT
    )


def planted_labels(
    features: Sequence[Feature], columns: drawing.Columns, seed: int, output: str = "score"
) -> np.ndarray:
    """True or False for each record, from that record alone. Each output has its own rule."""
    total = np.zeros(len(columns[features[0].key].counts))
    for feature in features:
        if feature.type != "bytes":
            rng = drawing.generator(
                seed, drawing.Purpose.RULE, zlib.crc32(f"{output} {feature.key}".encode())
            )
            total += _push(feature, columns[feature.key], rng)
    return total > 0


def _push(feature: Feature, column: drawing.Column, rng: np.random.Generator) -> np.ndarray:
    """A feature's share of the rule: mean 0 and variance about 1."""
    if feature.type == "float":
        effects = rng.choice([-1, 1]) * (column.codes / drawing.vocabulary(feature) - 0.5) * 12**0.5
    else:
        effects = _id_effects(column.codes, drawing.vocabulary(feature), rng)
    weights = column.filled().astype(float)
    if feature.layout == "slots":
        slot = np.arange(weights.shape[1])
        weights *= (-1.0) ** slot / np.sqrt(1 + slot)
    norms = np.sqrt(np.maximum((weights**2).sum(axis=1), 1))
    return np.asarray((effects * weights).sum(axis=1) / norms)


def _id_effects(ids: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    ranks = np.arange(1, min(_FREQUENT_IDS, size) + 1)
    chances = ranks**-ZIPF_EXPONENT
    effects = rng.choice([-1, 1]) * (-1.0) ** ranks * rng.uniform(0.5, 1.5, ranks.size)
    effects -= np.average(effects, weights=chances)
    effects /= np.sqrt(np.average(effects**2, weights=chances)) or 1
    frequent = drawing.id_of_rank(ranks, size)
    order = np.argsort(frequent)
    nearest = order[np.searchsorted(frequent[order], ids).clip(max=ranks.size - 1)]
    return np.where(frequent[nearest] == ids, effects[nearest], 0.0)


def auc(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The AUC, with ties counted half, and its standard error by DeLong's method."""
    positive, negative = np.sort(scores[labels]), np.sort(scores[~labels])
    if min(positive.size, negative.size) < 2:
        raise ValueError("an AUC needs records of both labels: give the records more features")
    wins, losses = _share_below(negative, positive), _share_below(positive, negative)
    variance = wins.var(ddof=1) / wins.size + losses.var(ddof=1) / losses.size
    return float(wins.mean()), float(np.sqrt(variance))


def _share_below(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    twice = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return twice / (2 * ordered.size)
