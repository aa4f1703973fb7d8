"""Does a latency percentile meet its SLO? The ends of its interval decide."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from recqual.analysis.statistics.percentiles import RISK, Percentile, allowed_share
from recqual.analysis.statistics.tails import chance_of_at_most

Verdict = Literal["passed", "failed", "inconclusive"]

MOST_MORE_REQUESTS = 1_000_000


@dataclass(frozen=True)
class BoundVerdict:
    verdict: Verdict
    requests: int
    over: int
    # This many requests counted as one independent trial.
    dispersion: float
    # What would settle an inconclusive verdict at the same share over the SLO, if practical.
    more_requests: int | None


def least_requests(over: int, percentile: float = 0.99) -> int:
    """The fewest independent requests that pass with `over` of them over the SLO."""
    allowed = allowed_share(percentile)
    return bisect_left(
        range(2**50), True, key=lambda requests: chance_of_at_most(over, requests, allowed) <= RISK
    )


def judge_bound(runs: Sequence[np.ndarray], bound: float, percentile: float = 0.99) -> BoundVerdict:
    """Each run holds latencies in due order, inf for a failure. Runs must not share a schedule."""
    found = Percentile(runs, percentile)
    requests, over = found.requests, found.over(bound)
    if not requests:
        return BoundVerdict("inconclusive", 0, 0, 1.0, least_requests(0, percentile))
    if found.low > bound:
        return BoundVerdict("failed", requests, over, found.bursts_for_low, None)
    if found.high <= bound:
        return BoundVerdict("passed", requests, over, found.bursts_at(found.high), None)
    if found.value > bound:
        settles, bursts = found.are_many, found.bursts_for_low
    else:  # the bursts just under the upper end are those that keep it from being lower
        settles = found.are_few
        bursts = max(map(found.bursts_at, [bound, math.nextafter(found.high, 0)]))
    totals = range(requests, requests + MOST_MORE_REQUESTS)
    more = bisect_left(totals, True, key=lambda n: settles(n * over / requests, n, bursts))
    return BoundVerdict(
        "inconclusive", requests, over, bursts, more if more < len(totals) else None
    )
