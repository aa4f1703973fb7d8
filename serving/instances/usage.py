"""What all instances of a mode use together."""

from collections.abc import Sequence

import numpy as np

from recqual.hosts.usage import Usage


class TotalUsage:
    """Instances share one cgroup, and so its quota and its throttling."""

    def __init__(self, parts: Sequence[Usage]) -> None:
        self.parts = parts
        self.cpus = set().union(*(each.cpus for each in parts))
        own = sum(each.quota_cores for each in parts)
        self.quota_cores = min(own, parts[0].cfs_quota_cores or own)

    def sample(self) -> None:
        for each in self.parts:
            each.sample()

    def cpu_s(self, edges: Sequence[float]) -> np.ndarray:
        return np.asarray(np.sum([each.cpu_s(edges) for each in self.parts], axis=0))

    def throttled_s(self, start: float, end: float) -> float | None:
        return self.parts[0].throttled_s(start, end)

    def peak_memory_bytes(self, start: float, end: float) -> int | None:
        return sum(each.peak_memory_bytes(start, end) or 0 for each in self.parts) or None

    def logged(self, start: float, end: float) -> str:
        return "".join(each.logged(start, end) for each in self.parts)
