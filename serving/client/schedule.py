"""When a phase's requests are due and how large they are. A seed fixes both."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from recqual.analysis.batches import Batches

EVERY_REPLY = -1  # as `sample_scores`
_CHUNK = 256  # small, because drawing a chunk delays the next request


@dataclass(frozen=True)
class Plan:
    """One phase of a load."""

    duration_s: float
    qps: float  # 0 is a closed loop
    max_inflight: int
    timeout_s: float
    batch_sizes: Batches
    seed: tuple[int, ...]  # the user's, and the phase's
    poisson: bool = False
    first_row: int = 0
    sample_scores: int = 0
    share: tuple[int, int] = (0, 1)  # of every so many requests, this process sends that one
    turns: int = 1  # equal stretches, each of which begins when it is told to

    def due_times(self) -> Iterator[float]:
        """Seconds from the start. Even and Poisson arrivals have the same number of requests."""
        return islice(self._all_due_times(), self.share[0], None, self.share[1])

    def batches(self, rows: int) -> Iterator[tuple[int, int]]:
        """Each request's first row and size."""
        return islice(self._all_batches(rows), self.share[0], None, self.share[1])

    def _all_due_times(self) -> Iterator[float]:
        count = max(1, math.ceil(round(self.qps * self.duration_s, 6)))
        if not self.poisson:
            return (number / self.qps for number in range(count))
        # Given their number, the arrivals of a Poisson process are sorted uniform draws.
        times = np.random.default_rng([*self.seed, 0]).uniform(0, self.duration_s, count)
        times.sort()
        return map(float, times)

    def _all_batches(self, rows: int) -> Iterator[tuple[int, int]]:
        generator, row = np.random.default_rng([*self.seed, 1]), self.first_row
        while True:
            if (wanted := self.batch_sizes).weights:
                sizes = generator.choice(wanted.sizes, _CHUNK, p=wanted.chances)
            else:
                sizes = generator.integers(wanted.least, wanted.most, _CHUNK, endpoint=True)
            for size in sizes.tolist():
                yield row % rows, size
                row += size
