"""Does a latency percentile meet its bound? The binomial rule, corrected for bursts."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from recqual.analysis.statistics.bursts import dispersion, pool
from recqual.analysis.statistics.intervals import nearest_rank
from recqual.analysis.statistics.tails import chance_of_at_least, chance_of_at_most

Verdict = Literal["passed", "failed", "inconclusive"]

RISK = 0.01
MOST_MORE_REQUESTS = 1_000_000


@dataclass(frozen=True)
class BoundVerdict:
    verdict: Verdict
    requests: int
    over: int
    # This many requests counted as one independent trial.
    dispersion: float
    # What would settle an inconclusive verdict at the same share over the bound, if practical.
    more_requests: int | None


def least_requests(over: int, percentile: float = 0.99) -> int:
    """The fewest independent requests that pass with `over` of them over the bound."""
    allowed = _allowed_share(percentile)
    return bisect_left(
        range(2**50), True, key=lambda requests: chance_of_at_most(over, requests, allowed) <= RISK
    )


def judge_bound(runs: Sequence[np.ndarray], bound: float, percentile: float = 0.99) -> BoundVerdict:
    """Each run holds latencies in due order, inf for a failure. Runs must not share a schedule."""
    allowed = _allowed_share(percentile)
    latencies, run_edges = pool(runs)
    requests, over = len(latencies), int(np.count_nonzero(latencies > bound))
    if not requests:
        return BoundVerdict("inconclusive", 0, 0, 1.0, least_requests(0, percentile))
    # A lucky run has too few requests over the bound to show its bursts, but its slowest tenth
    # does. Bursts that stay under half the bound do not threaten it.
    near = max(nearest_rank(np.sort(latencies), min(percentile, 0.9)), bound / 2)
    bursts = dispersion(latencies, run_edges, [bound, min(near, bound)])

    def verdict_at(total: int) -> Verdict:
        trials = total / bursts
        count = trials * (over / requests)
        if chance_of_at_most(count, trials, allowed) <= RISK:
            return "passed"
        return "failed" if chance_of_at_least(count, trials, allowed) <= RISK else "inconclusive"

    verdict = verdict_at(requests)
    if verdict != "inconclusive" or verdict_at(requests + MOST_MORE_REQUESTS) == "inconclusive":
        return BoundVerdict(verdict, requests, over, bursts, None)
    more = bisect_left(
        range(MOST_MORE_REQUESTS), True, key=lambda n: verdict_at(requests + n) != "inconclusive"
    )
    return BoundVerdict(verdict, requests, over, bursts, more)


def _allowed_share(percentile: float) -> float:
    if not 0 < percentile < 1:
        raise ValueError(f"a percentile is a share between 0 and 1, such as 0.99, not {percentile}")
    return 1 - percentile
