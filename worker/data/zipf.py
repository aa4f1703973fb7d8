"""Zipf's law over a bounded range of ids."""

from __future__ import annotations

import numpy as np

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
