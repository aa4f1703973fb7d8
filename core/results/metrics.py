"""What samples are compared by. A collector of another metric declares it in its own file."""

from collections.abc import Collection
from typing import Literal

from recqual.core.results.entry import Entry


class Metric(Entry):
    """One that recqual does not ship is recorded, so that its runs can be drawn anywhere."""

    identity = ("name",)
    kind: Literal["metric"] = "metric"
    name: str
    label: str
    unit: str = ""
    scale: float = 1  # so many of a sample's value make one `unit`
    lower_is_better: bool = True
    may_be_primary: bool = True
    is_from_client: bool = False  # a client at its limit can then hide a difference
    guards_gates: bool = False  # no gate passes while it is worse by more than the margin
    is_percentile: bool = False  # or a maximum: neither can be averaged over repeats
    needs_windows: bool = False  # turns hide a stall from it, so not even its ratio is theirs


def _of_client(name: str, label: str, **more: str | float) -> Metric:
    fields = {"name": name, "label": label, "is_from_client": True, "guards_gates": True}
    return Metric.model_validate(fields | more)


CPU_PER_RECORD = Metric(name="cpu_per_record", label="CPU per record", unit="µs")
_LATENCY: dict[str, str | float] = {"unit": "ms", "scale": 1000, "needs_windows": True}
MEAN_LATENCY = _of_client("mean_latency", "mean latency", **_LATENCY)
P99_LATENCY = _of_client("p99_latency", "p99 latency", **_LATENCY, is_percentile=True)
RECORDS_PER_S = _of_client("records_per_s", "records a second", lower_is_better=False)
# brpc_client does not say how many records it sent, so these two stand in.
CPU_PER_REQUEST = Metric(
    name="cpu_per_request", label="CPU per request", unit="ms", scale=1000, may_be_primary=False
)
REQUESTS_PER_S = _of_client(
    "requests_per_s", "requests a second", lower_is_better=False, may_be_primary=False
)
PEAK_MEMORY = Metric(
    name="peak_memory",
    label="peak memory",
    unit="MiB",
    scale=2**20,
    may_be_primary=False,
    is_percentile=True,
    needs_windows=True,
)
CALL_TIME = Metric(
    name="call_time", label="time of a call", unit="ms", scale=1000, may_be_primary=False
)
# Near a CPU target, this is the load that would use one percent. Only its ratio means something.
CAPACITY = Metric(name="capacity", label="capacity", lower_is_better=False, may_be_primary=False)

METRICS = {
    metric.name: metric
    for metric in (
        *(CPU_PER_RECORD, CPU_PER_REQUEST, MEAN_LATENCY, P99_LATENCY),
        *(RECORDS_PER_S, REQUESTS_PER_S, PEAK_MEMORY, CALL_TIME, CAPACITY),
    )
}
# Only a closed loop has a throughput, and there it is what the load shows.
_BY_DEFAULT = [
    metric.name
    for metric in (RECORDS_PER_S, REQUESTS_PER_S, CPU_PER_RECORD, CPU_PER_REQUEST, MEAN_LATENCY)
]


def primary_metric(asked: str | None, measured: Collection[str]) -> str:
    """The one that was asked for, or its nearest stand-in where the load cannot give it."""
    if asked and asked not in _BY_DEFAULT:
        return asked
    choices = _BY_DEFAULT[_BY_DEFAULT.index(asked) if asked else 0 :]
    return next((name for name in choices if name in measured), asked or CPU_PER_RECORD.name)
