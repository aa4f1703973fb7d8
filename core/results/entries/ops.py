"""Entries about single nodes and native functions."""

from typing import Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries.measuring import RatioVerdict, Stopped
from recqual.core.results.entry import Data, Served
from recqual.core.results.sample import ScheduleName


class NodeRow(Data):
    """Equal nodes. Shapes, FLOPs and bytes are those of one run, for a typical request."""

    node: str  # the one that was timed
    nodes: list[str]
    op: str
    input_shapes: list[list[int]]
    flops: int | None  # None: the op has no formula
    bytes: int | None
    runs: float  # of all its nodes, for each request
    traced_us: float  # of all those runs, inside the model
    share: float  # of the traced time of all nodes
    remark: str = ""  # why it was not timed
    time_us: float | None = None  # of one run, alone
    low_us: float | None = None
    high_us: float | None = None
    roof_us: float | None = None  # the least that its FLOPs and bytes allow
    saving: float | None = None  # the share of all nodes' time that would go at its roof


class FusionCandidate(Data):
    pattern: str
    ops: dict[str, int]  # at one site
    sites: list[list[str]]  # the nodes at each
    traced_us: float  # of all sites


class Peak(Data):
    best: float
    median: float  # of the tries


class OpsProfiled(Served):
    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["ops_profiled"] = "ops_profiled"
    batch: int
    requests: int  # whose inputs rotate
    request_us: float  # of the model alone, untraced
    traced_us: float  # of all nodes
    rows: list[NodeRow]
    fusions: list[FusionCandidate]
    flops_per_s: Peak
    bytes_per_s: Peak
    repeats: int = 0
    together_us: Interval = Interval()  # all timed rows' runs, alone
    saved: dict[str, str] = {}  # a folder by node

    @property
    def ranked(self) -> list[NodeRow]:
        """By what each could gain. Without a roof, all of a row's share might be gained."""
        return sorted(self.rows, key=lambda row: -(row.share if row.saving is None else row.saving))

    @property
    def alone_over_traced(self) -> float | None:
        """How well the timed rows add up."""
        traced_us = sum(row.traced_us for row in self.rows if row.time_us)
        return self.together_us.value and self.together_us.value / traced_us


class OpRatio(Data):
    node: str
    op: str  # the candidate's
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: RatioVerdict = "inconclusive"
    reason: str = ""  # why it has no ratio


class OpsCompared(Served):
    """This mode's rows against the baseline's. All the intervals hold together."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["ops_compared"] = "ops_compared"
    baseline: str
    baseline_threads: str | None
    rows: list[OpRatio]
    repeats: int
    schedule: ScheduleName | None
    seconds: float
    stopped: Stopped | None


class Flame(Served):
    """One window under perf."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["flame"] = "flame"
    target_qps: float
    records: int
    samples: int
    sample_us: float  # the CPU time that each stands for
    functions: dict[str, int]  # samples in each itself, most first
    frames: list[tuple[int, int, int, str]]  # depth, start, samples and function
    stacks_file: str
    counters: dict[str, float]  # those that the CPU has
