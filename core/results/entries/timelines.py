"""Entries about traced requests."""

from typing import Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entry import Data, Entry, Served


class OpTime(Data):
    op: str
    count: int
    total_us: float


class TimelineTaken(Served):
    """Times are means over the traces. The files are those of the trace of median length."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["timeline"] = "timeline"
    batch: int
    counts: dict[str, int]  # values of each feature in the first traced record
    warmup_requests: int
    traces: int = 1
    wall_us: float
    ops: list[OpTime]
    runmeta: str
    chrome_trace: str


class OpChange(Data):
    op: str
    baseline_us: float
    candidate_us: float
    low_us: float | None  # the 95% interval of candidate minus baseline, over one process's traces
    high_us: float | None
    verdict: Literal["slower", "faster", "unclear", "new", "removed"]
    baseline_count: int | None = None  # how often it ran for a request
    candidate_count: int | None = None


class Fusion(Data):
    op: str  # as it ran in the candidate
    count: int
    replaces: dict[str, int]
    fused: bool  # False: one kernel stands in for one other
    saving_us: Interval = Interval()  # a request's time in the replaced nodes, less that in these


class TimelinesCompared(Entry):
    identity = ("host", "model", "case", "baseline", "candidate", "threads")
    kind: Literal["timelines_compared"] = "timelines_compared"
    host: str
    model: str
    case: str
    baseline: str
    candidate: str
    threads: str | None = None
    batch: int
    traces: int
    changes: list[OpChange]  # the largest first
    fusions: list[Fusion]


class Traced(Served):
    """The RunMetadata files of one server's traced requests."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["traced"] = "traced"
    files: list[str]
