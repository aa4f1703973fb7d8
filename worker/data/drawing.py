"""Seeded values for every type of feature, with ids drawn evenly or by Zipf's law."""

from __future__ import annotations

import enum
from typing import Dict, NamedTuple, Sequence

import numpy as np

from recqual.worker.features import Feature, Fill

# A float is drawn as a whole number of these parts of 1, so that its text is exact.
FLOAT_STEPS = 10_000
BYTES_BITS = 48


class Purpose(enum.IntEnum):
    """What random numbers are for. One seed gives each purpose numbers of its own."""

    TSV = 1
    TRAINING = 2
    HELD_OUT = 3
    RULE = 4
    SHUFFLING = 5


class Column(NamedTuple):
    """One feature of many records. Record i holds `codes[i, :counts[i]]`."""

    # Whole numbers below `vocabulary(feature)`, each of which stands for one value.
    codes: np.ndarray
    counts: np.ndarray

    def filled(self) -> np.ndarray:
        return np.arange(self.codes.shape[1]) < self.counts[:, None]


Columns = Dict[str, Column]


def generator(seed: int, purpose: Purpose, *stream: int) -> np.random.Generator:
    return np.random.default_rng([seed, int(purpose), *stream])


def vocabulary(feature: Feature) -> int:
    """How many different values are drawn for a feature."""
    if feature.vocabulary:
        return len(feature.vocabulary)
    if feature.type == "float":
        return FLOAT_STEPS
    if feature.type == "bytes":
        return 1 << BYTES_BITS
    if feature.buckets is None:
        return 1_000_000
    # Hashed strings collide: it takes four for each bucket to reach 98% of the buckets.
    return min(feature.buckets * (4 if feature.type == "string" else 1), 2**31 - 1)


def draw_columns(
    features: Sequence[Feature],
    fill: Fill,
    count: int,
    rng: np.random.Generator,
    zipf_exponent: float | None = None,
) -> Columns:
    """`count` records. Ids and strings are uniform unless an exponent is given."""
    columns = {}
    for feature in features:
        (least, most), size = fill[feature.key], vocabulary(feature)
        if zipf_exponent is not None and feature.type in ("id", "string"):
            codes = id_of_rank(draw_ranks(rng, count * most, size, zipf_exponent), size)
        else:
            codes = rng.integers(size, size=count * most)
        counts = rng.integers(least, most + 1, count)
        columns[feature.key] = Column(codes.reshape(count, most), counts)
    return as_declared(features, fill, columns)


def as_declared(features: Sequence[Feature], fill: Fill, columns: Columns) -> Columns:
    """Columns that were each drawn alone, made to keep `length_of` and `least`."""
    for feature in features:
        codes = columns[feature.key].codes
        if feature.length_of and fill[feature.key] == fill[feature.length_of]:
            columns[feature.key] = Column(codes, columns[feature.length_of].counts)
        if feature.least and feature.type == "id" and vocabulary(feature) > 1:
            codes[:, :1] = np.maximum(codes[:, :1], 1)
    return columns


# A prime above every table's size, so that multiplying by it permutes the ids.
_SCATTER = 2_654_435_761


def id_of_rank(ranks: np.ndarray, size: int) -> np.ndarray:
    """The id of each rank, 1 being the most frequent.

    Frequent ids lie all over the table, as hashed ids do. Side by side they would flatter a cache.
    """
    return ranks.astype(np.int64) * _SCATTER % size


def draw_ranks(rng: np.random.Generator, count: int, size: int, exponent: float) -> np.ndarray:
    """Ranks from 1 to `size`, each with a chance in proportion to rank ** -exponent.

    Rejection-inversion sampling is exact and needs no table, whatever the size.
    """
    power = 1.0 - exponent

    def area(x: np.ndarray) -> np.ndarray:
        return np.asarray(np.expm1(power * np.log(x)) / power if power else np.log(x))

    def inverse(y: np.ndarray) -> np.ndarray:
        return np.asarray(np.exp(np.log1p(power * y) / power if power else y))

    low, high = area(np.array([1.5, size + 0.5]))
    ranks = np.empty(count, np.int64)
    pending = np.arange(count)
    while pending.size:
        points = rng.uniform(low - 1.0, high, pending.size)
        drawn = np.clip(np.rint(inverse(points)), 1, size)
        ranks[pending] = drawn
        pending = pending[points < area(drawn + 0.5) - drawn**-exponent]
    return ranks
