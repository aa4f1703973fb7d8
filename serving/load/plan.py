"""A load, and the part of it that one client process sends."""

import math
from dataclasses import dataclass
from pathlib import Path

from recqual.serving.engines.server import Server

REQUESTS_FILE = "requests.npz"


@dataclass(frozen=True)
class Load:
    qps: float  # of all instances together; 0 is a closed loop
    duration_s: float
    warmup_s: float
    timeout_ms: int
    prewarm_s: float = 0.0
    max_inflight: int | None = None  # at each instance
    # Windows that are pooled need seeds of their own; the two of a pair share one.
    seed: int = 0
    from_brpc_client: bool = False
    needs_each_latency: bool = False
    turns: int | None = None  # None: one window, with the machine to itself

    def inflight_limit(self, cores: float, instances: int) -> int:
        """At one instance, which has `cores`."""
        if self.max_inflight:
            return self.max_inflight
        if not self.qps:
            return 2 * math.ceil(cores)  # one waits for each that runs, so that no core idles
        # What can arrive within one timeout, bursts included: no drop comes before a timeout would.
        expected = self.qps / instances * self.timeout_ms / 1000
        return math.ceil(expected + 5 * math.sqrt(expected)) + 1


@dataclass(frozen=True)
class Share:
    load: Load
    server: Server
    index: int  # among the processes of all instances
    count: int
    max_inflight: int
    folder: Path
