"""How much slow requests cluster, and so how many requests count as one independent trial."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from recqual.analysis.statistics.tails import chance_of_at_least

BLOCKS = 30
# Each test takes an independent stream for a bursty one this rarely.
_FALSE_ALARM = 0.001


def pool(runs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All latencies end to end, with NaN as a failure, and the indices of the runs' edges."""
    latencies = np.concatenate([np.empty(0), *runs])
    latencies[np.isnan(latencies)] = np.inf
    return latencies, np.array([0, *accumulate(len(run) for run in runs if len(run))])


def dispersion(latencies: np.ndarray, run_edges: np.ndarray, thresholds: Sequence[float]) -> float:
    """How many times more the count over a threshold varies than independence allows.

    The largest over the thresholds, between blocks or between runs. It is exactly 1 unless a test
    shows bursts: the estimate's own noise would otherwise hold back every other independent stream.
    """
    requests = len(latencies)
    blocks = min(BLOCKS, requests)
    groupings = [np.arange(blocks + 1) * requests // blocks, run_edges]
    largest, bursty = 1.0, False
    for threshold in thresholds:
        (slow,) = (latencies > threshold).nonzero()
        count = len(slow)
        if count in (0, requests):
            continue
        neighbours = int(np.count_nonzero(slow[1:] == slow[:-1] + 1))
        bursty |= chance_of_at_least(neighbours, count, count / requests) <= _FALSE_ALARM
        for edges in groupings:
            if len(edges) > 2:
                ratio, uneven = _between_groups(slow, edges)
                largest, bursty = max(largest, ratio), bursty or uneven
    return largest if bursty else 1.0


def _between_groups(slow: np.ndarray, edges: np.ndarray) -> tuple[float, bool]:
    """Pearson's dispersion of the groups' counts, and whether it is beyond chance."""
    from scipy.special import chdtrc

    share, freedom = len(slow) / int(edges[-1]), len(edges) - 2
    expected, before = (edges[1:] - edges[:-1]) * share, slow.searchsorted(edges)
    excess = before[1:] - before[:-1] - expected
    chi_square = float(excess.dot(excess / expected)) / (1 - share)
    # With under one slow request a group, the statistic is far from its limit distribution.
    uneven = len(slow) > freedom and float(chdtrc(freedom, chi_square)) <= _FALSE_ALARM
    return chi_square / freedom, uneven
