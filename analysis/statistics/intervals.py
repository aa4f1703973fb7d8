"""95% intervals for a mean, a difference of means and a latency percentile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recqual.analysis.statistics.percentiles import Percentile
from recqual.analysis.statistics.tails import t_quantile

LEAST_REPEATS = 3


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


def difference_interval(
    baseline: Sequence[float], candidate: Sequence[float], level: float = 0.975
) -> Interval:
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
        t_quantile(len(baseline), level) * before_error,
        t_quantile(len(candidate), level) * after_error,
    )
    return Interval(change, change - reach, change + reach)


def percentile_interval(runs: Sequence[np.ndarray], share: float) -> Interval:
    """A percentile of all runs together. Each holds latencies in due order, inf for a failure."""
    found = Percentile(runs, share)
    return (
        Interval(*map(_finite, (found.value, found.low, found.high))) if found.requests else UNKNOWN
    )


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
