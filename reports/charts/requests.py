"""Charts of single requests. However many there are, a chart has a fixed number of marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from recqual.core.results.entries import Measurement
from recqual.reports import units
from recqual.reports.charts import axes
from recqual.reports.charts.axes import Axis
from recqual.reports.charts.plot import Plot, Series

_SUCCESS = 0  # in a requests file's `outcome`
_MOST_DOTS = 400
_SLICES = 100
_CURVE_STEPS = 80


class Unreadable(Exception):
    """A requests file cannot be charted."""


@dataclass(frozen=True, eq=False)
class Requests:
    """Those of several windows, laid end to end."""

    series: Series
    due_s: NDArray[np.float64]
    latency_ms: NDArray[np.float64]  # NaN for a failure
    ends_s: list[float]  # of each window

    @property
    def extent(self) -> list[float]:
        answered = self.latency_ms[~np.isnan(self.latency_ms)]
        return [float(answered.min()), float(answered.max())] if answered.size else []


def read(folder: Path, series: Series, windows: Sequence[Measurement]) -> Requests:
    ends = np.cumsum([window.duration_s for window in windows]).tolist()
    due, latency = zip(*(_read_window(folder, window) for window in windows), strict=True)
    laid_out = [each + start for each, start in zip(due, [0, *ends], strict=False)]
    return Requests(series, np.concatenate(laid_out), np.concatenate(latency), ends)


def _read_window(folder: Path, window: Measurement) -> tuple[NDArray[np.float64], ...]:
    if not window.has_latencies:
        raise Unreadable("brpc_client logs them only under --log_each_latency")
    path = folder / (window.requests_file or "")
    if not path.is_file():
        raise Unreadable(f"{window.requests_file or 'its file'} is missing")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            due, latency = (archive[name].astype(float) for name in ("due_s", "latency_us"))
            succeeded = archive["outcome"] == _SUCCESS
    # Damage can surface from zipfile, zlib or NumPy's header parser, as nearly any error.
    except Exception:
        raise Unreadable(f"{window.requests_file} is damaged") from None
    if not (
        due.shape == latency.shape == np.shape(succeeded) == (window.total,)
        and succeeded.sum() == window.success
        and np.isfinite(due).all()
        and np.isfinite(latency[succeeded]).all()
    ):
        raise Unreadable(f"{window.requests_file} does not match the record")
    return due, np.where(succeeded, latency / 1000, np.nan)


def charts(every: Sequence[Requests], where: str, slo_ms: float | None) -> Iterator[Plot]:
    """The distribution of all modes, then each over time. They share one latency axis."""
    every = [each for each in every if each.due_s.size]
    if not every:
        return
    y = axes.latency("Latency, ms", [slo_ms, *(end for each in every for end in each.extent)])
    for plot in (_distribution(every, where, y), *(_over_time(e, where, y) for e in every)):
        if slo_ms:
            plot.target(slo_ms, f"p99 SLO {slo_ms:g} ms")
        yield plot


def _distribution(every: Sequence[Requests], where: str, y: Axis) -> Plot:
    x = axes.percentiles(max(each.due_s.size for each in every))
    plot = Plot("distribution", f"Latency distribution {where}", x, y)
    plot.caption = "Each curve ends at its slowest reply."
    for each in every:
        ranked, count = np.sort(each.latency_ms), each.latency_ms.size  # NaN sorts last
        answered = count - int(np.isnan(ranked).sum())
        plot.legend.append(each.series)
        if answered:
            slower = np.geomspace(count, count - answered + 1, _CURVE_STEPS).round().astype(int)
            places = [(rank / count, ranked[rank]) for rank in np.unique(count - slower).tolist()]
            plot.line(each.series, places)
            words = f"{each.series.label}: {units.figure(places[-1][1])} ms at most"
            plot.marker(each.series, places[-1], words)
        if answered < count:
            words = f"{each.series.label}: {count - answered:,} of {count:,} failed"
            plot.failure(answered / count, words)
            plot.caption = "Each curve ends at its slowest reply. ×: from here on, failures."
    return plot


def _over_time(requests: Requests, where: str, y: Axis) -> Plot:
    series, due, latency = requests.series, requests.due_s, requests.latency_ms
    length = requests.ends_s[-1] or 1.0
    repeats = ", repeats end to end" if requests.ends_s[1:] else ""
    x = axes.from_zero(f"Time, s{repeats}", [length], room=1)
    plot = Plot("over-time", f"Over time: {series.label} {where}", x, y)
    for end in requests.ends_s[:-1]:
        plot.divider(end)
    failed = np.isnan(latency)
    slices = np.clip(due / length * _SLICES, 0, _SLICES - 1).astype(np.uint8)
    middles = (np.arange(_SLICES) + 0.5) * length / _SLICES
    if due.size <= _MOST_DOTS:
        plot.dots(series, zip(due[~failed], latency[~failed], strict=True))
        plot.caption = "A dot for each request."
    elif not failed.all():
        own = slices[~failed]
        edges = np.cumsum(np.bincount(own, minlength=_SLICES))[:-1]
        parts = np.split(latency[~failed][np.argsort(own, kind="stable")], edges)
        filled = [(at, part) for at, part in zip(middles, parts, strict=True) if part.size]
        plot.spread(series, [(at, part.min(), part.max()) for at, part in filled])
        plot.line(series, [(at, float(np.median(part))) for at, part in filled], "line median")
        plot.caption = f"Median and range in each {units.duration(length / _SLICES)}."
    for at, count in zip(middles, np.bincount(slices[failed], minlength=_SLICES), strict=True):
        if count:
            plot.failure(at, f"{count:,} failed near {units.figure(at)} s")
    if failed.any():
        plot.caption += f" ×: {int(failed.sum()):,} failed."
    return plot
