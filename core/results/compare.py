"""The rules that a ratio follows, whether it is of two modes or of two runs."""

from collections.abc import Iterable, Sequence

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.ratios import judge_ratio, repeats_to_settle
from recqual.core.results.entries import Comparison, Figures, Measurement
from recqual.core.results.entries.measuring import Metric

METRIC_NAMES: dict[Metric, str] = {
    "cpu_per_record": "CPU per record",
    "cpu_per_request": "CPU per request",
    "mean_latency": "mean latency",
    "p99_latency": "p99 latency",
    "records_per_s": "records a second",
}


def metrics_at(qps: float, windows: Sequence[Figures]) -> list[Metric]:
    """In an open loop every server serves the same records a second."""
    if readable("cpu_per_record", windows) == "cpu_per_request":
        return ["cpu_per_request", "mean_latency", "p99_latency"]
    usual: list[Metric] = ["cpu_per_record", "mean_latency", "p99_latency"]
    return usual if qps else [*usual, "records_per_s"]


def readable(metric: Metric, windows: Sequence[Figures]) -> Metric:
    """brpc_client does not say how many records it sent."""
    lacks_records = any(window.records_per_s is None for window in windows)
    return "cpu_per_request" if metric == "cpu_per_record" and lacks_records else metric


def metric_of(window: Figures, metric: Metric) -> float | None:
    cpu, qps = window.cpu, window.actual_qps
    return {
        "cpu_per_record": cpu.us_per_record if cpu else None,
        "cpu_per_request": 1e6 * cpu.cores_mean / qps if cpu and qps else None,
        "mean_latency": window.latency_us.mean,
        "p99_latency": window.latency_us.p99,
        "records_per_s": window.records_per_s,
    }[metric]


def last_attempts(windows: Iterable[Measurement]) -> dict[int, Measurement]:
    """The window that counts, by repeat."""
    return {window.repeat: window for window in windows}


def flaw_in(windows: Sequence[Measurement], metric: Metric) -> str | None:
    """Why these give no ratio. One bad repeat spoils all: the rest would be the lucky ones."""
    if any(window.wrong_outputs for window in windows):
        return "its scores were wrong under load"
    for window in last_attempts(windows).values():
        if window.void or window.failure:
            return window.void or f"{window.failure} of {window.total} requests failed"
        if not metric_of(window, metric):
            return f"its {METRIC_NAMES[metric]} could not be read"
    return None if windows else "it was not measured"


def client_limit_on(windows: Sequence[Measurement], metric: Metric) -> str | None:
    """Why a small difference in this metric cannot be believed."""
    limit = next((window.client_limit for window in windows if window.client_limit), None)
    if limit and not metric.startswith("cpu_"):
        return f"The client was the limit ({limit}), which can hide a difference."
    return None


def conclude(
    comparison: Comparison, interval: Interval, windows: Sequence[Measurement], gate: str | None
) -> None:
    """Give a comparison its ratio and verdict. `windows` are those that count, of both sides."""
    margin = comparison.margin_pct / 100
    comparison.ratio, comparison.low, comparison.high = interval.value, interval.low, interval.high
    comparison.verdict = judge_ratio(interval, margin, comparison.metric != "records_per_s")
    if comparison.verdict == "inconclusive":
        comparison.reason = _what_would_settle(comparison, interval)
    limit = client_limit_on(windows, comparison.metric)
    if limit and comparison.verdict == "no_difference":
        comparison.verdict, comparison.reason = "inconclusive", limit
    if comparison.headline and gate:
        _weigh_drift(comparison, windows, gate)


def judge_gate(comparison: Comparison, gate: str) -> bool | None:
    """Whether the interval shows that the gate holds, shows that it does not, or neither."""
    if comparison.low is None or comparison.high is None:
        return None
    limit = 1.0 if gate == "better" else 1 + comparison.margin_pct / 100
    if comparison.high < limit:
        return True
    return False if comparison.low >= limit else None


def signed_gate(
    comparison: Comparison, windows: Sequence[Measurement], gate: str
) -> tuple[bool | None, str]:
    """As `judge_gate`, but None where drift or the client could have decided it, and then why."""
    holds = None if comparison.drift_matters else judge_gate(comparison, gate)
    # A client at its limit makes both sides look alike, which is all that `not_worse` asks.
    if holds and gate == "not_worse" and (limit := client_limit_on(windows, comparison.metric)):
        return None, limit
    return holds, comparison.reason


def _weigh_drift(comparison: Comparison, windows: Sequence[Measurement], gate: str) -> None:
    # Drift within one window, shared out over the windows that the ratio averages.
    drift = sum(each.movement or 0.0 for each in windows if each.stable is False) / len(windows)
    if comparison.low is None or comparison.high is None:
        return
    wider = {"low": comparison.low / (1 + drift), "high": comparison.high * (1 + drift)}
    if judge_gate(comparison.model_copy(update=wider), gate) != judge_gate(comparison, gate):
        comparison.drift_matters, comparison.verdict = True, "inconclusive"
        comparison.reason = (
            f"The run was unstable, and its drift of {drift:.0%} could change the answer. "
            "Use a quieter machine, or a longer --warmup and --duration."
        )


def _what_would_settle(comparison: Comparison, interval: Interval) -> str:
    if interval.low is None:
        return "An interval needs at least 3 repeats: --repeat 5."
    where = " in both runs" if comparison.baseline_run else ""
    if needed := repeats_to_settle(interval, comparison.pairs, comparison.margin_pct / 100):
        return f"The interval is too wide; about --repeat {needed}{where} would settle it."
    return f"The interval is too wide for more repeats to settle. Use a longer --duration{where}."
