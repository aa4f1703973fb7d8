"""The resident memory of the servers and of all that they start."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from recqual.analysis.statistics.intervals import Interval, mean_interval
from recqual.core.results.metrics import PEAK_MEMORY
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Collector

_LEAST_GROWTH_BYTES = 1 << 20


class MemoryCollector(Collector):
    metrics = (PEAK_MEMORY,)

    def read(self) -> Sequence[float]:
        return [sum(each.tree.resident_bytes for each in self.processes)]

    def peak_bytes(self, window: LoadResult) -> int | None:
        return int(self.during(*window.span).max()) or None

    def collect(self, window: LoadResult) -> dict[str, Any]:
        peak = self.peak_bytes(window)
        fields = {"peak_memory_bytes": peak, "memory_growth": self.growth(window)}
        return fields | {"values": {PEAK_MEMORY.name: peak}}

    def growth(self, window: LoadResult) -> Interval | None:
        """Bytes a request, if each fifth of the window gained about as much as the others.

        An allocator that is still filling up gains by leaps, and less and less.
        """
        edges = list(window.started_at + np.linspace(0, window.duration_s, 6))
        gained = self.gain(edges, between_turns=True)[:, 0]
        is_read = all(len(self.during(*fifth)) > 2 for fifth in list(pairwise(edges))[1:-1])
        if not is_read or gained.sum() < _LEAST_GROWTH_BYTES or gained.min() < gained.mean() / 3:
            return None
        return mean_interval(list(gained * len(gained) / max(1, len(window.outcome))))
