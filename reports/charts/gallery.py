"""Which charts each part of the page gets. What is no result is not drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Measurement, Served, TimelineTaken
from recqual.core.results.points import Result, Search, grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import units
from recqual.reports.charts import axes, load
from recqual.reports.charts.load import Load
from recqual.reports.charts.plot import Bars, Plot, Series


@dataclass
class Charts:
    rows: list[list[Plot]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what could not be drawn, and why

    def blocks(self) -> doc.Blocks:
        yield (doc.charts(*row) for row in self.rows)
        yield (doc.Text(sentence, "quiet left-out") for sentence in self.left_out)


class Gallery:
    def __init__(self, record: Record) -> None:
        self._record = record
        served = (entry for entry in record.entries if isinstance(entry, Served))
        # A mode looks the same in every chart.
        self._labels = list(dict.fromkeys(e.label for e in served))

    def serving(self, rows: Sequence[Result]) -> Charts:
        by_load = grouped((row for row in rows if row.figures), lambda row: row.target_qps or 0)
        loads = []
        for alike in by_load.values():
            for position, row in enumerate(alike):
                assert row.figures
                shift = load.side_by_side(position, len(alike))
                series = self._series(row.served)
                loads.append(Load(series, row.figures, row.interval("p99"), _cpu_span(row), shift))
        if not loads:
            return Charts()
        slo = next((row.slo.p99_ms for row in rows if row.slo), self._record.setting("slo_p99_ms"))
        x = axes.from_zero(load.QPS_TITLE, (each.figures.actual_qps for each in loads))
        curves = load.curves(loads, x, slo, self._record.setting("cpu_target"), joined=True)
        charts = Charts([curves if len(by_load) > 1 else []])  # one load makes no curve
        for qps, alike in by_load.items():
            if len(by_load) > 1:
                charts.rows.append([])
            windows = [(self._series(row.served), row.samples) for row in alike]
            self._add_requests(charts, windows, qps, slo)
        return charts

    def capacity(self, search: Search) -> Charts:
        found, number = search.found, self._series(search.served).number
        probe, confirmation = Series("probe", number, hollow=True), Series("confirming run", number)
        sound = [each for each in search.windows if not (each.void or each.wrong_outputs)]
        if not sound:
            return Charts()
        last = search.windows[-1]
        interval = found.p99_interval_us if found and found.qps == last.target_qps else None
        loads = [
            Load(probe, each)
            if each.purpose == "probe"
            else Load(confirmation, each, interval if each is last else None)
            for each in sound
        ]
        slo = found.slo_p99_ms if found else self._record.setting("slo_p99_ms")
        target = found.cpu_target_pct if found else self._record.setting("cpu_target")
        low, high = (found.qps_interval.low, found.qps_interval.high) if found else (None, None)
        x = axes.around(load.QPS_TITLE, [low, high, *(each.actual_qps for each in sound)])
        curves = load.curves(loads, x, slo, target, joined=False)
        if curves[1:] and target and low and high:
            curves[1].level_whisker(confirmation, low, high, target)
            curves[1].caption = "The bar is the 95% interval of the load at the target."
        charts = Charts([curves if loads[1:] else []])
        if last.purpose == "confirmation" and last is sound[-1]:
            self._add_requests(charts, [(confirmation, [last])], last.target_qps, slo)
        return charts

    def ops(self, timelines: Sequence[TimelineTaken]) -> Bars | None:
        return op_chart([(self._series(each), each) for each in timelines])

    def _add_requests(
        self,
        charts: Charts,
        windows: Sequence[tuple[Series, list[Measurement]]],
        qps: float,
        slo_ms: float | None,
    ) -> None:
        from recqual.reports.charts import requests  # brings NumPy

        where, every = f"at {units.at_load(qps)}", []
        for series, own in windows:
            try:
                every += [requests.read(self._record.folder, series, own)] if own else []
            except requests.Unreadable as why:
                charts.left_out.append(
                    f"The requests of {series.label} {where} are not drawn: {why}."
                )
        charts.rows[-1] += requests.charts(every, where, slo_ms)

    def _series(self, served: Served) -> Series:
        return Series(served.label, self._labels.index(served.label))


def _cpu_span(row: Result) -> Interval | None:
    """At a given rate, the share of the quota is proportional to the cost of a record."""
    span, cpu = row.interval("cpu_per_record"), row.figures and row.figures.cpu
    if not (span and span.low and span.high and cpu and cpu.us_per_record):
        return None
    scale = cpu.pct_mean / cpu.us_per_record
    return Interval(low=span.low * scale, high=span.high * scale)


_MOST_OPS = 6


def op_chart(timelines: Sequence[tuple[Series, TimelineTaken]]) -> Bars | None:
    """The ops that are slowest in any mode, and then the rest together."""
    times = [(series, {op.op: op.total_us / 1000 for op in each.ops}) for series, each in timelines]
    longest: Counter[str] = Counter()
    for _, by_op in times:
        longest |= Counter(by_op)
    named = [op for op, _ in longest.most_common(_MOST_OPS)]
    if len(times) < 2 or not named:
        return None
    rows = [(op, [(series, by_op.get(op)) for series, by_op in times]) for op in named]
    if len(longest) > len(named):
        rest: list[tuple[Series, float | None]] = [
            (series, sum(ms for op, ms in by_op.items() if op not in named))
            for series, by_op in times
        ]
        rows.append(("All others", rest))
    values = (ms for _, bars in rows for _, ms in bars)
    return Bars(axes.from_zero("Time in one request, ms", values, room=1), rows)
