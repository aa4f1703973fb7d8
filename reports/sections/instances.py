"""Each server of a whole machine, or each endpoint, and their total."""

from collections.abc import Iterator

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import points
from recqual.core.results.entries import Figures, InstanceFigures
from recqual.core.results.record import Record
from recqual.reports import units, wording
from recqual.reports.document import Content, Section, Table, note, numbers, on_page, small

_NUMBERS = numbers("QPS", "Requests", "Failed", "Mean ms", "p50 ms", "p99 ms", "CPU %")


def section(record: Record) -> Section | None:
    on = wording.on_host(record)
    parts: list[Content] = [
        _table(figures, p99, on(figures.host))
        for figures, p99 in _results(record)
        if figures.instances
    ]
    if not parts:
        return None
    method = (
        "The instances shared the load evenly, over the same window. The total's percentiles are "
        "those of all requests together. Beneath p99 is its 95% interval."
    )
    return Section("instances", "Instances", [*parts, on_page(note(method))], link="Instances")


def _results(record: Record) -> Iterator[tuple[Figures, Interval | None]]:
    for row in points.rows(record):
        if row.figures:
            yield row.figures, row.interval("p99")
    for search in points.searches(record):
        if search.found and search.found.qps and search.windows:
            yield search.windows[-1], search.found.p99_interval_us


def _table(total: Figures, p99: Interval | None, where: str) -> Table:
    title = (
        f"{total.model}, {total.case}, {total.label}{where} at {units.at_load(total.target_qps)}"
    )
    if total.instances[0].url:  # of which neither CPUs nor their use are known
        named = [[str(each.url), *_cells(each, each.p99_interval_us)] for each in total.instances]
        rows = [row[:-1] for row in (*named, ["Total", *_cells(total, p99)])]
        return Table(rows, headers=("Endpoint", *_NUMBERS[:-1]), title=title)
    rows = [
        [str(n), str(e.cpus), e.memory_nodes or "any", *_cells(e, e.p99_interval_us)]
        for n, e in enumerate(total.instances, 1)
    ]
    headers = ("Instance", "CPUs", "Memory node", *_NUMBERS)
    return Table([*rows, ["Total", "", "", *_cells(total, p99)]], headers=headers, title=title)


def _cells(figures: Figures | InstanceFigures, p99: Interval | None) -> list[Content]:
    latency = figures.latency_us
    return [
        units.rate(figures.actual_qps),
        units.whole(figures.total),
        units.whole(figures.failure),
        units.ms(latency.mean),
        units.ms(latency.p50),
        [units.ms(latency.p99), small(wording.span(p99))],
        units.figure(figures.cpu.pct_mean if figures.cpu else None),
    ]
