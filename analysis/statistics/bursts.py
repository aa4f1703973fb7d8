"""How much slow requests cluster, and so how many requests count as one independent trial."""

from collections.abc import Sequence

import numpy as np

from recqual.analysis.statistics.tails import chance_of_at_least

BLOCKS = 30
# Each test takes an independent stream for a bursty one this rarely.
_FALSE_ALARM = 0.001


def pool(runs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All latencies end to end, with NaN as a failure, and the index at which each run starts."""
    latencies = np.concatenate([np.empty(0), *runs])
    latencies[np.isnan(latencies)] = np.inf
    sizes = np.array([len(run) for run in runs if len(run)], dtype=int)
    return latencies, np.cumsum(sizes) - sizes


def dispersion(latencies: np.ndarray, run_starts: np.ndarray, thresholds: Sequence[float]) -> float:
    """How many times more the count over a threshold varies than independence allows.

    The largest over the thresholds, between blocks or between runs. It is exactly 1 unless a test
    shows bursts: the estimate's own noise would otherwise hold back every other independent stream.
    """
    requests = len(latencies)
    blocks = min(BLOCKS, requests)
    groupings = [np.arange(blocks) * requests // max(blocks, 1), run_starts]
    largest, bursty = 1.0, False
    for threshold in thresholds:
        slow = latencies > threshold
        count = int(np.count_nonzero(slow))
        if count in (0, requests):
            continue
        neighbours = int(np.count_nonzero(slow[1:] & slow[:-1]))
        bursty |= chance_of_at_least(neighbours, count, count / requests) <= _FALSE_ALARM
        for starts in groupings:
            if len(starts) > 1:
                ratio, uneven = _between_groups(slow, count, starts)
                largest, bursty = max(largest, ratio), bursty or uneven
    return largest if bursty else 1.0


def _between_groups(slow: np.ndarray, count: int, starts: np.ndarray) -> tuple[float, bool]:
    """Pearson's dispersion of the groups' counts, and whether it is beyond chance."""
    from scipy.special import chdtrc

    share, freedom = count / len(slow), len(starts) - 1
    expected = (np.append(starts[1:], len(slow)) - starts) * share
    counts = np.add.reduceat(slow, starts, dtype=int)
    chi_square = float(((counts - expected) ** 2 / expected).sum()) / (1 - share)
    # With under one slow request a group, the statistic is far from its limit distribution.
    uneven = count >= len(starts) and float(chdtrc(freedom, chi_square)) <= _FALSE_ALARM
    return chi_square / freedom, uneven
