"""What a measured window is compared by. To add a metric, declare it in METRICS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from recqual.core.results.entries import Figures


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    read: Callable[[Figures], float | None]
    unit: str = ""
    scale: float = 1  # so many of what `read` gives make one `unit`
    lower_is_better: bool = True
    applies: Callable[[Sequence[Figures]], bool] = lambda _: True  # to a comparison of these
    may_be_primary: bool = True
    marker: str = "serving"  # of the checks that measure it. Only that one's are all compared
    is_from_client: bool = True  # a client at its limit can then hide a difference


def _has_cpu(windows: Sequence[Figures]) -> bool:
    return all(window.cpu for window in windows)


def _counts_records(windows: Sequence[Figures]) -> bool:
    """brpc_client does not say how many records it sent."""
    return all(window.records_per_s is not None for window in windows)


_DECLARED = (
    Metric(
        "cpu_per_record",
        "CPU per record",
        lambda w: w.cpu.us_per_record if w.cpu else None,
        "µs",
        applies=lambda windows: _has_cpu(windows) and _counts_records(windows),
        is_from_client=False,
    ),
    Metric(
        "cpu_per_request",
        "CPU per request",
        lambda w: 1e6 * w.cpu.cores_mean / w.actual_qps if w.cpu and w.actual_qps else None,
        "ms",
        1000,
        applies=lambda windows: _has_cpu(windows) and not _counts_records(windows),
        may_be_primary=False,
        is_from_client=False,
    ),
    Metric(
        "call_time",  # of the model alone, which no window holds
        "time of a call",
        lambda _: None,
        "ms",
        1000,
        may_be_primary=False,
        marker="profile",
    ),
    Metric("mean_latency", "mean latency", lambda w: w.latency_us.mean, "ms", 1000),
    Metric("p99_latency", "p99 latency", lambda w: w.latency_us.p99, "ms", 1000),
    Metric(
        "records_per_s",
        "records a second",
        lambda w: w.records_per_s,
        lower_is_better=False,
        # In an open loop every server serves the same records a second.
        applies=lambda windows: {w.target_qps for w in windows} == {0} and _counts_records(windows),
        may_be_primary=False,
    ),
    Metric(
        "capacity",
        "capacity",
        # Near a CPU target, the load that would use one percent. Only its ratio means something.
        lambda w: w.actual_qps / w.cpu.pct_mean if w.cpu and w.cpu.pct_mean else None,
        lower_is_better=False,
        may_be_primary=False,
        marker="capacity",
        is_from_client=False,
    ),
)
METRICS = {metric.name: metric for metric in _DECLARED}


def metrics_of(windows: Sequence[Figures]) -> list[Metric]:
    return [
        metric
        for metric in METRICS.values()
        if metric.marker == "serving" and metric.applies(windows)
    ]


def primary_metric(asked: str, windows: Sequence[Figures]) -> Metric:
    """The one that was asked for. If these windows cannot give it, the first that they can."""
    metrics = metrics_of(windows)
    return METRICS[asked] if METRICS[asked] in metrics else metrics[0]
