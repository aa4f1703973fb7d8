"""One load's repeats, summed up as a point with intervals."""

import statistics
from collections.abc import Iterable, Sequence
from typing import TypeVar

from recqual.analysis.statistics.intervals import mean_interval, percentile_interval
from recqual.core.config.modes import Mode
from recqual.core.results.compare import last_attempts, metric_of
from recqual.core.results.entries import (
    Cpu,
    Figures,
    InstanceFigures,
    Measurement,
    Point,
    SloJudged,
)
from recqual.core.results.entries.measuring import Metric
from recqual.serving.figures import load_figures, ranked_latencies
from recqual.serving.instances.figures import instance_figures
from recqual.serving.mode_check import Vetting
from recqual.serving.subject import Subject
from recqual.serving.window import stored_requests

Loaded = TypeVar("Loaded", bound=Figures | SloJudged)


def windows_of(entries: Iterable[Loaded], mode: Mode, qps: float) -> list[Loaded]:
    wanted = (mode.name, mode.threads, qps)
    return [each for each in entries if (each.mode, each.threads, each.target_qps) == wanted]


def summarise(subject: Subject, windows: Sequence[Measurement], vetting: Vetting) -> Point:
    counted = list(last_attempts(windows).values())
    results = [stored_requests(subject, window) for window in counted]
    runs = list(map(ranked_latencies, results))
    percentiles = (50, 95, 99) if all(window.has_latencies for window in counted) else ()
    intervals = {f"p{p}": percentile_interval(runs, p / 100) for p in percentiles}
    by_repeat: dict[str, Metric] = {
        "mean": "mean_latency",
        "cpu_per_record": "cpu_per_record",
        "records_per_s": "records_per_s",
    }
    for name, metric in by_repeat.items():
        values = [metric_of(window, metric) or 0.0 for window in counted]
        if all(values):
            intervals[name] = mean_interval(values)
    first = counted[0]
    judged = [window for window in counted if window.movement is not None]
    wrong = (f"its scores were wrong {w.wrong_outputs}" for w in windows if w.wrong_outputs)
    return Point(
        **first.model_dump(
            include={
                *subject.key(),
                "mode",
                "threads",
                "load_source",
                "arrivals",
                "batch",
                "max_inflight",
                "client",
            }
        ),
        **load_figures(results),
        cpu=_pooled_cpu(counted),
        instances=instance_figures(
            results,
            first.instances,
            [_pooled_cpu(each) for each in zip(*(w.instances for w in counted), strict=True)],
        ),
        peak_memory_bytes=max((window.peak_memory_bytes or 0) for window in counted) or None,
        outputs_checked=all(window.outputs_checked for window in counted) and not vetting.vacuous,
        void=_first(wrong) or _first(window.void for window in counted),
        client_limit=_first(window.client_limit for window in counted),
        stable=all(window.stable for window in judged) if judged else None,
        movement=max((window.movement or 0.0 for window in judged), default=None),
        repeats=len(counted),
        retried=len(windows) - len(counted),
        intervals=intervals,
    )


def note_doubts(subject: Subject, mode: Mode, point: Point) -> None:
    where = f"{mode.label} at {point.target_qps:g} QPS" if point.target_qps else mode.label
    if point.client_limit:
        subject.note(f"{where}: the client was the limit: {point.client_limit}.")
    if point.stable is False:
        again = ", also when run again" if point.retried else ""
        subject.note(
            f"{where} was unstable{again}: its cost per record moved by {point.movement:.0%} "
            "within a window. A quieter machine or a longer --duration would steady it."
        )
    if point.stable is None and not point.failure and point.client == "recqual":
        subject.note(f"{where}: too few requests to judge stability. Use a longer --duration.")


def _pooled_cpu(figures: Sequence[Figures | InstanceFigures]) -> Cpu | None:
    windows = [each.cpu for each in figures if each.cpu]
    if not windows:
        return None
    per_record = [each.us_per_record for each in windows if each.us_per_record]
    throttled = [each.throttled_s for each in windows if each.throttled_s is not None]
    return Cpu(
        quota_cores=windows[0].quota_cores,
        cores_mean=statistics.fmean(each.cores_mean for each in windows),
        cores_max=max(each.cores_max for each in windows),
        pct_mean=statistics.fmean(each.pct_mean for each in windows),
        pct_max=max(each.pct_max for each in windows),
        us_per_record=statistics.fmean(per_record) if per_record else None,
        throttled_s=sum(throttled) if throttled else None,
    )


def _first(remarks: Iterable[str | None]) -> str | None:
    return next(filter(None, remarks), None)
