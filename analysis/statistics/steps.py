"""Where a figure stepped to a new level, over runs that are otherwise steady."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from recqual.analysis.statistics.tails import t_quantile

LEAST_RUNS = 3  # at each level. Fewer cannot be told from a bad day
_LEAST_STEP = 0.01
_LEAST_NOISE = 0.001
_FALSE_ALARM = 0.01  # in a whole series, were its noise normal


def levels(values: Sequence[float]) -> list[list[float]]:
    """The positive values, cut at each step. Those of lone odd runs are replaced."""
    if len(values) < 2 * LEAST_RUNS:
        return [list(values)]
    logs = np.log(values)
    # From neighbours' differences, which a step touches only once.
    noise = max(_LEAST_NOISE, float(np.median(np.abs(np.diff(logs)))) / 0.954)
    windows = np.lib.stride_tricks.sliding_window_view(logs, 2 * LEAST_RUNS - 1)
    usual = np.pad(np.median(windows, axis=1), LEAST_RUNS - 1, "edge")
    cleaned = np.where(np.abs(logs - usual) > 4 * noise, usual, logs)
    cuts = _partition(cleaned / noise, penalty=2 * math.log(len(logs)))
    while cuts:
        strengths = _strengths(np.split(cleaned, cuts))
        if min(strengths) > 1:
            break
        del cuts[int(np.argmin(strengths))]
    return [list(np.exp(level)) for level in np.split(cleaned, cuts)]


def _partition(values: np.ndarray, penalty: float) -> list[int]:
    """The cuts with the least squared error plus a penalty for each: optimal partitioning."""
    count = len(values)
    sums = np.concatenate([[0], np.cumsum(values - values.mean())])
    cost, previous = np.full(count + 1, np.inf), np.zeros(count + 1, int)
    cost[0] = 0
    for end in range(LEAST_RUNS, count + 1):
        starts = np.arange(end - LEAST_RUNS + 1)
        costs = cost[starts] - (sums[end] - sums[starts]) ** 2 / (end - starts) + penalty
        cost[end], previous[end] = costs.min(), costs.argmin()
    cuts = [count]
    while start := int(previous[cuts[0]]):
        cuts.insert(0, start)
    return cuts[:-1]


def _strengths(parts: Sequence[np.ndarray]) -> list[float]:
    """Each step over the least that counts. The test allows for every place that a cut could be."""
    rest = np.concatenate([part - part.mean() for part in parts])
    freedom = len(rest) - len(parts)
    variance = max(float(rest @ rest) / freedom, _LEAST_NOISE**2)
    # A machine's slow days come together, and so many runs then say less.
    likeness = min(0.8, max(0.0, float(rest[1:] @ rest[:-1]) / freedom / variance))
    variance *= (1 + likeness) / (1 - likeness)
    t = t_quantile(freedom + 1, 1 - _FALSE_ALARM / 2 / (len(rest) - 2 * LEAST_RUNS + 1))
    return [
        abs(after.mean() - before.mean())
        / max(_LEAST_STEP, t * math.sqrt(variance * (1 / len(before) + 1 / len(after))))
        for before, after in itertools.pairwise(parts)
    ]
