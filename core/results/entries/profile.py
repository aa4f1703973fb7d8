"""Entries about a model that is measured alone."""

from typing import Literal

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries.measuring import RatioVerdict, Stopped
from recqual.core.results.entries.parity import Criterion, Judged
from recqual.core.results.entry import Data, Served
from recqual.core.results.sample import Sample, ScheduleName


class BatchLatency(Data):
    batch: int
    samples: int
    mean_us: Interval
    std_us: float | None
    p50_us: Interval
    p95_us: Interval
    p99_us: Interval


class Throughput(Data):
    """Of one caller that never waits."""

    batch: int
    batches: int
    seconds: float
    records_per_s: Interval
    batches_per_s: Interval
    stable: bool | None  # by the ten-sample rule; None with too few calls to tell


class Accuracy(Data):
    output: str
    records: int
    classes: int
    accuracy: Interval  # at a threshold of 0.5, or top-1
    standard_error: float | None
    commonest_share: float  # the accuracy of always giving the commonest label
    auc: Interval
    log_loss: Interval
    verdict: Judged  # whether it is better than chance
    reason: str


class Unserved(Served):
    # Why it has no figures.
    fault: Literal["not measured", "wrong scores", "not active", "void"] | None = None
    remark: str = ""
    unchecked: str | None = None  # why its scores were not checked against the reference
    labels: Literal["synthetic", "supplied"] | None = None
    records_file: str | None = None  # the held-out records
    files: list[str] = []  # raw timings and responses


class Profiled(Unserved):
    identity = ("host", "model", "case", "mode", "threads", "server")
    kind: Literal["profile"] = "profile"
    server: str | None = None  # what the calls went through; None: they ran in the worker
    active: bool | None = None
    evidence: str = ""
    reference: str | None = None
    records_checked: int = 0
    largest_difference: float | None = None
    warmup: int = 0
    distinct_records: int = 0  # those that the calls rotated through
    latencies: list[BatchLatency] = []
    throughput: Throughput | None = None
    peak_memory_bytes: int | None = None
    base_memory_bytes: int | None = None  # TensorFlow and the records, before the model was loaded
    load_s: float | None = None
    size_bytes: int | None = None
    accuracy: list[Accuracy] = []


class AccuracyChange(Data):
    output: str
    original: float
    variant: float
    change: Interval  # paired, the variant's minus the original's


class VariantCompared(Unserved):
    """A ratio is the variant's over the original's. A speed-up over 1 means a faster variant."""

    identity = ("host", "model", "case", "mode", "threads", "variant")
    kind: Literal["variant_compared"] = "variant_compared"
    variant: str
    records: int = 0
    accuracy: list[AccuracyChange] = []
    largest_score_change: float | None = None
    batch: int | None = None
    repeats: int = 0
    calls: int = 0  # in a repeat, on average
    schedule: ScheduleName | None = None
    seconds: float | None = None
    stopped: Stopped | None = None
    speedup: Interval = Interval()
    speed_verdict: RatioVerdict | None = None
    size_bytes: int | None = None
    size_ratio: float | None = None
    memory_bytes: int | None = None  # the peak, less what the worker took before it loaded
    memory_ratio: Interval = Interval()
    accepted_accuracy_loss: float | None = None
    accepted_score_change: float | None = None
    criteria: list[Criterion] = []  # those two, and the rest of [compression]
    verdict: Judged = "skipped"  # the worst of them
    reason: str = ""


class TimedCalls(Data):
    """What one process gave. Its timings and responses are in `folder`, within the run's."""

    folder: str
    active: bool | None = None
    evidence: str = ""
    compiled: bool = False  # while it was timed
    lapse: str | None = None  # how recqual was stopped meanwhile
    parts_us: dict[str, float] = {}  # of a call, such as the time of each node
    load_s: float | None = None
    base_memory_bytes: int | None = None
    peak_memory_bytes: int | None = None


class CallSample(Unserved, Sample):
    """One process's calls, as one side of a comparison, or why they do not count."""

    kind: Literal["variant_timed"] = "variant_timed"
    purpose: str = "compression"
    variant: str | None  # None is the original
    calls: TimedCalls | None = None

    @property
    def problem(self) -> str | None:
        return self.remark if self.fault else self.void


class OpMixRow(Data):
    """In one traced request, on average."""

    op: str
    original_count: int = 0
    original_us: float = 0.0
    twin_count: int = 0
    twin_us: float = 0.0


class Fidelity(Served):
    """A twin's call time over its original's."""

    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["fidelity"] = "fidelity"
    reference: str
    batch: int
    ratio: float | None
    low: float | None
    high: float | None
    parser_share: float | None  # of the twin's call
    parser_share_interval: Interval
    # With the twin's parser, and the original's way of taking its input in, left out of both.
    without_parser: Interval
    is_whole: bool = False  # the twin takes what the original takes, so nothing is left out
    has_own_parser_left_in: bool = False  # the original's, which is part of a function
    repeats: int
    seconds: float
    stopped: Stopped
    ops: list[OpMixRow]

    @property
    def interval(self) -> Interval:
        return Interval(self.ratio, self.low, self.high)
