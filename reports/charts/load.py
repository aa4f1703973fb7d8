"""Latency and CPU against QPS, with their intervals and targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Figures
from recqual.reports import units
from recqual.reports.charts import axes
from recqual.reports.charts.axes import Axis, known
from recqual.reports.charts.plot import Plot, Series

QPS_TITLE = "Requests served a second (QPS)"
_APART_PX = 8


@dataclass(frozen=True)
class Load:
    """One mark of each chart."""

    series: Series
    figures: Figures
    p99_us: Interval | None = None
    cpu_pct: Interval | None = None
    shift: float = 0


def side_by_side(position: int, count: int) -> float:
    """The shift that keeps modes at one load from hiding each other."""
    return round((position - (count - 1) / 2) * min(_APART_PX, 5 * _APART_PX / count), 1)


def curves(
    loads: Sequence[Load], x: Axis, slo_ms: float | None, cpu_pct: float | None, joined: bool
) -> list[Plot]:
    """Latency comes first. CPU follows, but not for an endpoint, whose CPU is not known."""
    cpu = [_cpu_chart(loads, x, cpu_pct, joined)] if any(e.figures.cpu for e in loads) else []
    return [_latency_chart(loads, x, slo_ms, joined), *cpu]


def _latency_chart(loads: Sequence[Load], x: Axis, slo_ms: float | None, joined: bool) -> Plot:
    shown = [(each, _ms(each.figures.latency_us.p99), _ms_span(each.p99_us)) for each in loads]
    y = axes.latency("p99 latency, ms", [slo_ms, *_extent(shown)])
    plot = Plot("latency-by-load", "Latency against load", x, y)
    if slo_ms:
        plot.target(slo_ms, f"SLO {slo_ms:g} ms")
    _draw(plot, shown, "ms", joined)
    fallen = [each for each, value, _ in shown if value is None and each.figures.failure]
    for each in fallen:
        words = f"{each.series.label}: p99 falls on a failed request"
        plot.failure(each.figures.actual_qps, words, each.shift)
    labels = ", ".join(dict.fromkeys(each.series.label for each in fallen))
    spans = [span for _, value, span in shown if span and value is not None]
    sentences = {
        "Bars are 95% intervals.": spans,
        "An arrow: no upper bound.": any(span.high is None for span in spans),
        f"×: p99 falls on a failed request ({labels}).": fallen,
    }
    plot.caption = " ".join(words for words, applies in sentences.items() if applies)
    return plot


def _cpu_chart(loads: Sequence[Load], x: Axis, target_pct: float | None, joined: bool) -> Plot:
    shown = [(e, known(e.figures.cpu.pct_mean), e.cpu_pct) for e in loads if e.figures.cpu]
    y = axes.from_zero("CPU, % of quota", [target_pct, *_extent(shown)])
    plot = Plot("cpu-by-load", "CPU against load", x, y)
    if target_pct:
        plot.target(target_pct, f"target {target_pct:g}%")
    _draw(plot, shown, "%", joined)
    if any(span for _, _, span in shown):
        plot.caption = "Bars are the 95% interval of CPU per record, at this rate."
    return plot


_Shown = Sequence[tuple[Load, float | None, Interval | None]]


def _draw(plot: Plot, shown: _Shown, unit: str, joined: bool) -> None:
    valued = [(each, value, span) for each, value, span in shown if value is not None]
    plot.legend = list(dict.fromkeys(each.series for each, _, _ in shown))
    for series in plot.legend if joined else []:
        places = sorted(
            (e.figures.actual_qps, value) for e, value, _ in valued if e.series == series
        )
        if places[1:]:
            plot.line(series, places, "line faint")
    for each, value, span in valued:
        qps = each.figures.actual_qps
        words = f"{each.series.label}: {units.figure(value)} {unit} at {units.rate(qps)} QPS"
        if span:
            plot.whisker(each.series, qps, known(span.low) or 0, known(span.high), each.shift)
            words += f" (95%: {units.span(span, units.figure)})"
        plot.marker(each.series, (qps, value), words, each.shift)


def _extent(shown: _Shown) -> Iterator[float | None]:
    for _, value, span in shown:
        yield from (value, span.low, span.high) if span else (value,)


def _ms(microseconds: float | None) -> float | None:
    return None if microseconds is None else known(microseconds / 1000)


def _ms_span(span: Interval | None) -> Interval | None:
    return span and Interval(low=_ms(span.low), high=_ms(span.high))
