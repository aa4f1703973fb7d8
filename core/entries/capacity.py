"""The entry of a capacity search. Its windows are measurements with a purpose."""

from typing import Literal

from recqual.core.entries.measuring import Served, Span


class Capacity(Served):
    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["capacity"] = "capacity"
    cpu_target_pct: float | None
    slo_p99_ms: float | None
    verdict: Literal["passed", "failed", "inconclusive"]
    reason: str  # the answer in words; unless passed, why not and what would settle it
    search: Literal["bracketed", "interpolated", "not reached"] = "not reached"
    limit: Literal["cpu", "latency"] | None = None  # the one that binds
    probes: int = 0  # loads tried; one that was abnormal ran twice
    # The confirming run's figures. They are a capacity only if the verdict is "passed".
    qps: float | None = None
    records_per_s: float | None = None
    cpu_pct: float | None = None
    p99_us: float | None = None
    p99_interval_us: Span = Span()
    requests: int | None = None
    outputs_checked: bool = False
    qps_interval: Span = Span()  # of the load at the CPU target, where that binds
    missed_qps: float | None = None  # the next higher load whose observed p99 was over the bound
    certainty: str = ""  # how sure the QPS is, in words
