"""A latency percentile's limits: the binomial rule, corrected for bursts.

The interval that is shown and the verdict on an SLO are both read off these, so they agree.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recqual.analysis.statistics.bursts import dispersion, pool
from recqual.analysis.statistics.tails import chance_of_at_least, chance_of_at_most

# On each side. With 2.5%, a queue's median was covered only 92% of the time, since the dispersion
# is itself an estimate.
RISK = 0.01


class Percentile:
    """Of all runs together. Each holds latencies in due order, inf for a failure."""

    def __init__(self, runs: Sequence[np.ndarray], share: float) -> None:
        self.share, self.allowed = share, allowed_share(share)
        self.latencies, self._run_edges = pool(runs)
        self.requests, self._ascending = len(self.latencies), np.sort(self.latencies)

    @property
    def value(self) -> float:
        return nearest_rank(self._ascending, self.share)

    @cached_property
    def high(self) -> float:
        """The least latency that the percentile is shown to stay under; inf if there is none."""
        # The rule's answer changes only at a latency, or at twice one: see `_thresholds`.
        steps = np.concatenate([self._ascending, 2 * self._ascending])
        steps = np.unique(steps[(steps >= self.value) & np.isfinite(steps)])
        first = bisect_left(
            steps, True, key=lambda x: self.are_few(self.over(x), self.requests, self.bursts_at(x))
        )
        return float(steps[first]) if first < len(steps) else math.inf

    @cached_property
    def low(self) -> float:
        """The greatest latency that it is shown to reach; -inf if there is none."""
        counts, bursts = range(self.requests + 1), self.bursts_for_low
        rank = bisect_left(counts, True, key=lambda n: self.are_many(n, self.requests, bursts))
        return float(self._ascending[-rank]) if rank <= self.requests else -math.inf

    @cached_property
    def bursts_for_low(self) -> float:
        """Without the scatter between runs, or a good run would excuse another's long stall."""
        return dispersion(self.latencies, self._run_edges[[0, -1]], self._thresholds(self.value))

    def bursts_at(self, latency: float) -> float:
        return dispersion(self.latencies, self._run_edges, self._thresholds(latency))

    def over(self, latency: float) -> int:
        return self.requests - int(self._ascending.searchsorted(latency, "right"))

    def are_few(self, over: float, requests: int, bursts: float) -> bool:
        return chance_of_at_most(over / bursts, requests / bursts, self.allowed) <= RISK

    def are_many(self, over: float, requests: int, bursts: float) -> bool:
        return chance_of_at_least(over / bursts, requests / bursts, self.allowed) <= RISK

    def _thresholds(self, latency: float) -> list[float]:
        # A lucky run has too few requests over a latency to show its bursts, but its slowest tenth
        # does. Bursts that stay under half that latency do not threaten it.
        near = max(nearest_rank(self._ascending, min(self.share, 0.9)), latency / 2)
        return [latency, near] if near < latency else [latency]


def nearest_rank(ascending: np.ndarray, share: float) -> float:
    return float(ascending[max(math.ceil(round(share * len(ascending), 9)), 1) - 1])


def allowed_share(percentile: float) -> float:
    if not 0 < percentile < 1:
        raise ValueError(f"a percentile is a share between 0 and 1, such as 0.99, not {percentile}")
    return 1 - percentile
