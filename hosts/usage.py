"""What a server uses, sampled over time so that any window can be cut out afterwards."""

import os
import time
from collections.abc import Sequence

import numpy as np
import psutil

from recqual.hosts import cgroups
from recqual.hosts.process import Process


class Usage:
    """Call `sample` often. Times are those of time.monotonic(), which all processes share."""

    def __init__(self, process: Process) -> None:
        pid = process.pid
        # A wrapper script's child is the server.
        self._processes = [psutil.Process(pid), *process.descendants()]
        self._log = process.launch.log
        self._throttling = cgroups.throttling_files(pid)
        innermost = self._processes[-1].pid
        self.quota_cores = cgroups.quota_cores(innermost)
        self.cfs_quota_cores = min(cgroups.cfs_quotas(innermost).values(), default=None)
        self.cpus = os.sched_getaffinity(innermost)
        self._cpu_s = dict.fromkeys(self._processes, 0.0)
        self._samples: list[tuple[float, float, float, float, float]] = []
        self.sample()

    def sample(self) -> None:
        memory = 0
        for process in self._processes:
            try:
                # The process's CPU clock, as clock_getcpuclockid makes it: exact, unlike ticks.
                self._cpu_s[process] = time.clock_gettime(~process.pid << 3 | 2)
                memory += process.memory_info().rss
            except (OSError, psutil.Error):
                continue  # It has ended, and its last reading stands.
        throttled = cgroups.throttled_s(self._throttling) or 0.0
        cpu_s, logged = sum(self._cpu_s.values()), self._log.stat().st_size
        self._samples.append((time.monotonic(), cpu_s, throttled, memory, logged))

    def join_turns(self, turns: int, start: float, end: float) -> None:
        """The last samples were taken before and after each turn. Make those one window."""
        before, after = (np.array(self._samples[first - 2 * turns :: 2]) for first in (0, 1))
        joined = np.vstack([before[:1], after])
        joined[:, 0] = np.linspace(start, end, turns + 1)
        # The cgroup was also throttled in other servers' turns.
        joined[1:, 2] = joined[0, 2] + np.cumsum(after[:, 2] - before[:, 2])
        self._samples = list(map(tuple, joined))

    def cpu_s(self, edges: Sequence[float]) -> np.ndarray:
        """CPU seconds between each time and the next."""
        return self._growth(1, edges)

    def throttled_s(self, start: float, end: float) -> float | None:
        return float(self._growth(2, [start, end])[0]) if self._throttling else None

    def peak_memory_bytes(self, start: float, end: float) -> int | None:
        return int(self._around(start, end)[:, 3].max()) or None

    def memory_growth(self, edges: Sequence[float]) -> np.ndarray:
        """Resident bytes gained between each time and the next. 0 with no sample in between."""
        samples = np.diff(np.searchsorted(np.array(self._samples)[:, 0], edges))
        return np.asarray(self._growth(3, edges) * (samples > 0))

    def logged(self, start: float, end: float) -> str:
        """What the server wrote to its log in the window, to within a sample."""
        first, last = self._around(start, end)[[0, -1], 4].astype(int)
        with self._log.open("rb") as log:
            log.seek(first)
            return log.read(last - first).decode(errors="replace")

    def _growth(self, column: int, edges: Sequence[float]) -> np.ndarray:
        samples = np.array(self._samples)
        return np.asarray(np.diff(np.interp(edges, samples[:, 0], samples[:, column])))

    def _around(self, start: float, end: float) -> np.ndarray:
        samples = np.array(self._samples)
        first, last = np.searchsorted(samples[:, 0], [start, end])
        return np.asarray(samples[max(first - 1, 0) : last + 1])
