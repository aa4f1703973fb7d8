"""95% intervals for a mean, a difference of means and a latency percentile."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recqual.analysis.statistics.bursts import dispersion, pool
from recqual.analysis.statistics.tails import chance_of_at_least, chance_of_at_most, t_quantile

LEAST_REPEATS = 3
# On each side. With 2.5%, a queue's median was covered only 92% of the time, since the dispersion
# is itself an estimate.
_TAIL = 0.01


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% limits. What the sample cannot give is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


UNKNOWN = Interval()


def mean_interval(values: Sequence[float]) -> Interval:
    """The mean of a cost, such as latency or CPU time, from independent repeats."""
    if not _are_finite(values):
        return UNKNOWN
    mean, error = mean_and_error(values)
    if len(values) < LEAST_REPEATS:
        return Interval(mean, None, None)
    low = mean - t_quantile(len(values)) * error
    # Noise mostly adds cost, and a few repeats that miss the slow ones look both low and steady.
    high = mean + t_quantile(len(values), 0.995) * error
    return Interval(mean, max(low, 0.0) if min(values) >= 0 else low, high)


def difference_interval(baseline: Sequence[float], candidate: Sequence[float]) -> Interval:
    """The candidate's mean minus the baseline's, with no pairing and no common variance."""
    if not (_are_finite(baseline) and _are_finite(candidate)):
        return UNKNOWN
    before, before_error = mean_and_error(baseline)
    after, after_error = mean_and_error(candidate)
    change = after - before
    if min(len(baseline), len(candidate)) < LEAST_REPEATS:
        return Interval(change, None, None)
    # Each side has its own t: Welch's pooled degrees of freedom cover too little at 3 repeats.
    reach = math.hypot(
        t_quantile(len(baseline)) * before_error, t_quantile(len(candidate)) * after_error
    )
    return Interval(change, change - reach, change + reach)


def percentile_interval(runs: Sequence[np.ndarray], share: float) -> Interval:
    """A percentile of all runs together. Each holds latencies in due order, inf for a failure."""
    if not 0 < share < 1:
        raise ValueError(f"a percentile is a share between 0 and 1, such as 0.99, not {share}")
    latencies, run_edges = pool(runs)
    requests = len(latencies)
    if not requests:
        return UNKNOWN
    ascending = np.sort(latencies)
    value = nearest_rank(ascending, share)
    bursts = dispersion(latencies, run_edges, [value, nearest_rank(ascending, min(share, 0.9))])
    trials, counts = requests / bursts, range(requests + 1)
    # How many requests may lie over the true percentile: at least `fewest`, under `too_many`.
    fewest = bisect_left(
        counts, True, key=lambda n: chance_of_at_most(n / bursts, trials, 1 - share) > _TAIL
    )
    too_many = bisect_left(
        counts, True, key=lambda n: chance_of_at_least(n / bursts, trials, 1 - share) <= _TAIL
    )

    def slowest(rank: int) -> float | None:
        return _finite(float(ascending[-rank])) if 1 <= rank <= requests else None

    return Interval(_finite(value), slowest(too_many), slowest(fewest))


def nearest_rank(ascending: np.ndarray, share: float) -> float:
    return float(ascending[max(math.ceil(round(share * len(ascending), 9)), 1) - 1])


def mean_and_error(values: Sequence[float]) -> tuple[float, float]:
    """The mean and its standard error, which is 0 for a single value."""
    count = len(values)
    mean = math.fsum(values) / count
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / max(count - 1, 1) / count)


def _are_finite(values: Sequence[float]) -> bool:
    return len(values) > 0 and all(map(math.isfinite, values))


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
