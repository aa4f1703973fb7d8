"""Entries about load: each window, each point over its repeats, and what was concluded."""

from typing import Literal

from pydantic import Field

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entry import Data, Entry, Served
from recqual.core.results.metrics import CALL_TIME, CAPACITY, METRICS
from recqual.core.results.sample import Sample, ScheduleName, Values

Judgement = Literal["passed", "failed", "inconclusive"]
Stopped = Literal["precise", "settled", "budget", "repeats"]
RatioVerdict = Literal["better", "worse", "no_difference", "inconclusive"]

CACHES_FILL_S = 20.0  # of load. predictor_server's memory grows for about 15, and then stays
_THROTTLED_SHARE = 0.001


class Latency(Data):
    """Microseconds from when a request was due. A failed request ranks above every other, so a
    percentile that falls on one is None. The mean is over the successes."""

    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    p999: float | None = None  # only with enough requests for an interval
    max: float | None = None


class Cpu(Data):
    """The server's CPU time in the measured window alone. The maximum is over whole seconds."""

    quota_cores: float  # the least of CFS quota, cpuset and affinity
    cores_mean: float
    cores_max: float
    pct_mean: float  # of the quota
    pct_max: float
    us_per_record: float | None
    throttled_s: float | None  # None where no CFS quota applies


class InstanceFigures(Data):
    """One of several servers that shared a load."""

    url: str | None = None  # of an endpoint
    cpus: str | None
    memory_nodes: str | None
    actual_qps: float
    records_per_s: float | None
    total: int
    success: int
    failure: int
    dropped: int
    latency_us: Latency
    p99_interval_us: Interval
    cpu: Cpu | None


class Figures(Served):
    """Of all instances together."""

    target_qps: float  # 0 is a closed loop
    load_source: str  # where target_qps came from
    arrivals: str = "even"
    batch: str
    max_inflight: int | None = None  # at each instance
    client: Literal["recqual", "brpc_client"] = "recqual"
    instances: list[InstanceFigures] = []  # empty for a single server
    schedule: ScheduleName = "windows"
    is_bent: bool = False  # an older release took these figures in turns
    duration_s: float  # of one window
    actual_qps: float  # successes a second
    records_per_s: float | None
    total: int  # also the number of latency samples
    success: int
    failure: int  # drops included
    dropped: int
    causes: dict[str, int] = {}
    latency_us: Latency
    send_lateness_p99_us: float | None = None
    tsv_wraps: int | None = None
    cpu: Cpu | None = None  # None for an endpoint
    peak_memory_bytes: int | None = None
    memory_growth: Interval | None = None  # bytes a request, if it grew all through the window
    # brpc_client's own mean and p99, which count failures at their latency and leave drops out.
    printed_us: Latency | None = None
    outputs_checked: bool = False
    overload: str | None = None  # the rate that was served, if the backlog kept growing
    values: Values = {}
    # Why the figures are no result, and what would fix that. They are kept as evidence only.
    void: str | None = None
    # How the client held the figures back, if it did.
    client_limit: str | None = None
    stable: bool | None = None  # by the ten-sample rule; None if it was not judged
    movement: float | None = None  # how far those samples moved, as a share of their median

    @property
    def is_throttled(self) -> bool:
        return bool(self.cpu and (self.cpu.throttled_s or 0) > _THROTTLED_SHARE * self.duration_s)

    @property
    def leak(self) -> Interval | None:
        return self.memory_growth

    @property
    def has_drift_that_matters(self) -> bool:
        return self.stable is False


class Measurement(Figures, Sample):
    """One measured window, or the turns of one repeat."""

    kind: Literal["measurement"] = "measurement"
    # A capacity has probes and a confirmation. The ratio of two has a pilot, then its own windows.
    purpose: Literal["serving", "probe", "confirmation", "pilot", "ratio", "tuning"] = "serving"
    primed_by_size: bool = False
    process_threads: int | None = None  # of the servers, after their turns
    pause_cpu_s: float | None = None  # of one pause, which was taken off each turn's CPU time
    process: str | None = None  # the folder of the servers' logs, which no other process shares
    server_ended: bool = False
    compiled: bool = False  # inside the window, which makes it invalid
    is_inactive: bool = False  # its log lacks the mode's evidence, as `void` says
    replies_checked: int | None = None
    wrong_outputs: str | None = None  # what was wrong with them
    wrong_request: tuple[int, int] | None = None  # the first row and the size of the first such
    server_said: str = ""  # what the server's side shows of the failures
    requests_file: str | None = None
    has_latencies: bool = True  # whether that file has each request's
    # An older release began a capacity search anew when it resumed a run.
    was_begun_anew: bool = Field(False, exclude=True)

    @property
    def leak(self) -> Interval | None:
        return self.memory_growth if self.duration_s >= CACHES_FILL_S else None

    @property
    def problem(self) -> str | None:
        if self.wrong_outputs:
            return "its scores were wrong under load"
        failed = f"{self.failure} of {self.total} requests failed" if self.failure else None
        return self.void or failed or self.overload


class Point(Figures):
    """One load, with the requests of all its repeats and attempts pooled."""

    identity = ("host", "model", "case", "mode", "threads", "target_qps")
    kind: Literal["point"] = "point"
    repeats: int
    retried: int = 0  # repeats that were unstable, and run once more
    # By "p50", "p95", "p99", "p99.9" and "mean" (µs), and by the name of each other metric.
    intervals: dict[str, Interval] = {}
    is_drift_covered: bool = False  # its windows moved too little to change what is reported

    @property
    def has_drift_that_matters(self) -> bool:
        return self.stable is False and not self.is_drift_covered


class InterimResult(Data):
    """A ratio as it stood when so much time was spent."""

    seconds: float
    ratio: Interval


class Trade(Data):
    """Another metric, which goes the opposite way to the primary one or holds up its gate."""

    metric: str
    metric_label: str
    ratio: float
    low: float
    high: float


class Comparison(Entry):
    """Two modes at the same threads, two thread settings of one mode, or two runs."""

    identity = (
        *("host", "model", "case", "target_qps", "metric"),
        *("baseline", "baseline_threads", "candidate", "candidate_threads"),
    )
    kind: Literal["comparison"] = "comparison"
    host: str
    model: str
    case: str
    target_qps: float
    baseline: str
    candidate: str
    baseline_run: str | None = None  # the id of the run that `baseline` is from, if not this one
    baseline_threads: str | None = None
    candidate_threads: str | None = None
    metric: str
    metric_label: str = ""
    headline: bool  # the one metric that was named beforehand
    pairs: int  # between runs, the repeats of the one that has fewer
    among: int = 1  # the run's comparisons, whose intervals all hold together
    margin_pct: float
    ratio: float | None  # candidate / baseline; None where a side is wrong, inactive or void
    low: float | None = None
    high: float | None = None
    verdict: RatioVerdict
    reason: str = ""  # for "inconclusive": why, and what would settle it
    drift_matters: bool = False  # instability could change a gate's answer
    # None between runs or hosts, which no one schedule measured.
    schedule: ScheduleName | None = None
    turns: int | None = None  # of the candidate, in all repeats
    seconds: float | None = None
    seconds_to_settle: float | None = None  # in all, where the budget ran out first
    stopped: Stopped | None = None
    looks: list[InterimResult] = []  # of the primary metric, after each repeat
    is_control: bool = False  # the first mode against a copy of itself
    trade: list[Trade] = []  # of the primary metric
    # Of the primary metric, where a gate was set.
    gate_verdict: Judgement | None = None
    gate_reason: str = ""

    def model_post_init(self, _: object) -> None:
        if not self.metric_label and self.metric in METRICS:
            self.metric_label = METRICS[self.metric].label

    @property
    def interval(self) -> Interval:
        return Interval(self.ratio, self.low, self.high)

    @property
    def marker(self) -> str:
        """That of the checks that measure it."""
        return {CALL_TIME.name: "profile", CAPACITY.name: "capacity"}.get(self.metric, "serving")

    @property
    def served(self) -> Served:
        """The candidate."""
        place = self.model_dump(include={"host", "model", "case"})
        return Served(**place, mode=self.candidate, threads=self.candidate_threads)


class SloJudged(Served):
    """A latency SLO, set against every request of a point, retried windows included."""

    identity = ("host", "model", "case", "mode", "threads", "target_qps")
    kind: Literal["bound"] = "bound"
    target_qps: float
    p99_ms: float
    source: str  # the option or the file that set the bound
    requests: int
    over: int
    verdict: Judgement
    reason: str


class Capacity(Served):
    identity = ("host", "model", "case", "mode", "threads")
    kind: Literal["capacity"] = "capacity"
    cpu_target_pct: float | None
    slo_p99_ms: float | None
    verdict: Judgement
    reason: str  # the answer in words; unless passed, why not and what would settle it
    search: Literal["bracketed", "interpolated", "not reached"] = "not reached"
    limit: Literal["cpu", "latency"] | None = None  # the one that binds
    probes: int = 0  # loads tried; one that was abnormal ran twice
    # The confirming run's figures. They are a capacity only if the verdict is "passed".
    qps: float | None = None
    records_per_s: float | None = None
    cpu_pct: float | None = None
    p99_us: float | None = None
    p99_interval_us: Interval = Interval()
    requests: int | None = None
    outputs_checked: bool = False
    qps_interval: Interval = Interval()  # of the load at the CPU target, where that binds
    missed_qps: float | None = None  # the next higher load whose observed p99 was over the bound
    certainty: str = ""  # how sure the QPS is, in words


class SetUp(Data):
    """How one host ran, as facts by their names in a report."""

    machine: dict[str, str] = {}
    modes: dict[str, dict[str, str]] = {}
    # More of each mode: inherited variables, and files. None: the run did not record them.
    surroundings: dict[str, dict[str, str]] | None = None


class BaselineUsed(Entry):
    identity = ("host",)
    kind: Literal["baseline"] = "baseline"
    host: str
    run_id: str
    time: str
    folder: str
    set_up: SetUp
    unlike: list[str] = []  # differences in the work, which --allow-unlike let through
    # What that run measured, by this run's "model/case/mode".
    windows: dict[str, list[Measurement]] = {}
    points: dict[str, list[Point]] = {}
    rows: dict[str, int] = {}  # the records that its loads drew on, by "model/case/step"


class BaselineJudged(Served):
    """One mode at one load, against the same in the baseline run."""

    identity = ("host", "model", "case", "mode", "threads", "target_qps")
    kind: Literal["baseline_judged"] = "baseline_judged"
    target_qps: float
    verdict: Judgement
    reason: str
    comparisons: list[Comparison]
    margin_pct: float = 0  # the gate's

    @property
    def headline(self) -> Comparison:
        return next(each for each in self.comparisons if each.headline)
