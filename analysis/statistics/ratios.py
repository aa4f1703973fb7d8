"""Candidate ÷ baseline from repeats, and what its interval allows one to say."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from recqual.analysis.statistics.intervals import (
    LEAST_REPEATS,
    UNKNOWN,
    Interval,
    difference_interval,
    mean_and_error,
)
from recqual.analysis.statistics.tails import t_quantile

MOST_REPEATS = 100


def paired_ratio(
    baseline: Sequence[float], candidate: Sequence[float], level: float = 0.975
) -> Interval:
    """The geometric mean of the pairs' ratios. Unknown unless every value is positive."""
    if len(baseline) != len(candidate):
        raise ValueError(f"{len(baseline)} baseline values cannot pair with {len(candidate)}")
    if not (_have_logs(baseline) and _have_logs(candidate)):
        return UNKNOWN
    logs = [math.log(after / before) for before, after in zip(baseline, candidate, strict=True)]
    mean, error = mean_and_error(logs)
    if len(logs) < LEAST_REPEATS:
        return Interval(math.exp(mean), None, None)
    return _around(mean, t_quantile(len(logs), level) * error)


def welch_ratio(
    baseline: Sequence[float], candidate: Sequence[float], level: float = 0.975
) -> Interval:
    """The ratio of geometric means of separate runs. Unknown unless every value is positive."""
    if not (_have_logs(baseline) and _have_logs(candidate)):
        return UNKNOWN
    logs = difference_interval(list(map(math.log, baseline)), list(map(math.log, candidate)), level)
    return Interval(
        *(None if x is None else math.exp(x) for x in (logs.value, logs.low, logs.high))
    )


def geometric_mean(ratios: Sequence[Interval], is_independent: bool) -> Interval:
    """Unknown unless every ratio is known. Independent errors partly cancel, and others add up."""
    if not all(each.value for each in ratios):
        return UNKNOWN
    logs = [math.log(each.value or 1) for each in ratios]
    mean = math.fsum(logs) / len(logs)
    if not all(each.low and each.high for each in ratios):
        return Interval(math.exp(mean), None, None)

    def distance(ends: list[float | None]) -> float:
        own = [abs(math.log(end or 1) - log) for end, log in zip(ends, logs, strict=True)]
        return (math.hypot(*own) if is_independent else math.fsum(own)) / len(own)

    below, above = distance([r.low for r in ratios]), distance([r.high for r in ratios])
    return Interval(math.exp(mean), math.exp(mean - below), math.exp(mean + above))


def judge_ratio(
    interval: Interval, margin: float = 0.05, lower_is_better: bool = True
) -> Literal["better", "worse", "no_difference", "inconclusive"]:
    """The margin is the least difference that matters, so a sure change inside it is none."""
    if interval.low is None or interval.high is None:
        return "inconclusive"
    if 1 - margin <= interval.low and interval.high <= 1 + margin:
        return "no_difference"
    if interval.low <= 1 <= interval.high:
        return "inconclusive"
    return "better" if (interval.high < 1) == lower_is_better else "worse"


def repeats_to_settle(
    interval: Interval,
    repeats: int,
    is_settled: Callable[[Interval], bool],
    most: int = MOST_REPEATS,
    level: float = 0.975,
    later_level: float = 0.975,
) -> int | None:
    """The repeats in all that settle it if ratio and scatter stay. None if over `most`."""
    if interval.value is None:
        return None
    if interval.low is None or interval.high is None:
        return max(LEAST_REPEATS, repeats)
    scatter = math.log(interval.high / interval.low) / 2 / _reach(repeats, level)
    for total in range(repeats, max(repeats, most) + 1):
        if is_settled(_around(math.log(interval.value), scatter * _reach(total, later_level))):
            return total
    return None


def reach(low: float, high: float) -> float:
    """How far an interval reaches above its ratio, as a share of it. Below, it reaches less."""
    return math.sqrt(high / low) - 1


def _reach(repeats: int, level: float) -> float:
    return t_quantile(repeats, level) / math.sqrt(repeats)


def _around(log_ratio: float, reach: float) -> Interval:
    return Interval(math.exp(log_ratio), math.exp(log_ratio - reach), math.exp(log_ratio + reach))


def _have_logs(values: Sequence[float]) -> bool:
    return len(values) > 0 and all(0 < value < math.inf for value in values)
