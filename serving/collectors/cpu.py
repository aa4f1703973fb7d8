"""The CPU time of the servers and of all that they start, against their quota."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from recqual.core.results.entries import Cpu
from recqual.core.results.metrics import CPU_PER_RECORD, CPU_PER_REQUEST
from recqual.core.results.sample import Values
from recqual.hosts import cgroups
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Collector
from recqual.serving.engines.server import Server
from recqual.serving.load.figures import offered_s, records_served, successes

_MOST_UNCOUNTED = 2  # processes. Each loses no more than the time between two readings


class CpuCollector(Collector):
    metrics = (CPU_PER_RECORD, CPU_PER_REQUEST)

    def __init__(self, servers: Sequence[Server]) -> None:
        super().__init__(servers)
        for process in self.processes:
            process.tree.refresh()
        pids = [each.tree.busiest for each in self.processes]
        self._quotas = list(map(cgroups.quota_cores, pids))
        # Instances share one cgroup, and so its quota and its throttling.
        self._throttling = cgroups.throttling_files(pids[0])
        self.quota_cores = min([sum(self._quotas), *cgroups.cfs_quotas(pids[0]).values()])
        self._own_share = 1.0
        self.cpus = set().union(*map(os.sched_getaffinity, pids))

    def read(self) -> Sequence[float]:
        throttled_s = cgroups.throttled_s(self._throttling) or 0.0
        return throttled_s, *(each.tree.cpu_s for each in self.processes)

    def cpu_s(self, edges: Sequence[float], instance: int | None = None) -> np.ndarray:
        """From each time to the next, of one instance or of all."""
        spent = self.gain(edges, between_turns=True)[:, 1:] * self._own_share
        return np.asarray(spent.sum(axis=1) if instance is None else spent[:, instance])

    def deduct(self, seconds: float) -> None:
        """Leave out CPU time that recqual made the servers spend, evenly over their turns."""
        spent_s = sum(self._readings[-1][2:]) - sum(self._readings[0][2:])
        self._own_share = max(0.0, 1 - seconds / spent_s) if spent_s else 1.0

    @property
    def uncounted(self) -> str | None:
        if sum(each.tree.uncounted for each in self.processes) <= _MOST_UNCOUNTED:
            return None
        return (
            "the server starts processes that end with no parent waiting for them, so their CPU "
            "time cannot be counted. Let it wait for its children, and not ignore SIGCHLD"
        )

    def collect(self, window: LoadResult) -> dict[str, Any]:
        cpu, values = self.figures(window), Values()
        if records_served([window]) is not None:
            values[CPU_PER_RECORD.name] = cpu.us_per_record
        else:
            spent_us, served = 1e6 * float(self.cpu_s(window.span)[0]), successes([window])
            values[CPU_PER_REQUEST.name] = spent_us / served if served else None
        return {"values": values, "cpu": cpu, "void": self.uncounted}

    def figures(self, window: LoadResult, instance: int | None = None) -> Cpu:
        edges = np.linspace(*window.span, max(1, int(window.elapsed_s)) + 1)
        spent, records = self.cpu_s(edges.tolist(), instance), records_served([window])
        quota = self.quota_cores if instance is None else self._quotas[instance]
        # A backlog is worked off after the offered window, and must not read as over the quota.
        span_s = max(window.elapsed_s, offered_s(window))
        mean, most = float(spent.sum()) / span_s, float((spent / np.diff(edges)).max())
        return Cpu(
            quota_cores=quota,
            cores_mean=mean,
            cores_max=most,
            pct_mean=100 * mean / quota,
            pct_max=100 * most / quota,
            us_per_record=1e6 * float(spent.sum()) / records if records else None,
            throttled_s=float(self.gain(window.span)[0, 0]) if self._throttling else None,
        )
