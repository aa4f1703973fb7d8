"""Each server of a whole machine, or each endpoint, and their total."""

from collections.abc import Iterator

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import points
from recqual.core.results.entries import Figures
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming
from recqual.reports.sections import cells

_METHOD = (
    "The instances shared the load evenly, over the same window. The total's percentiles are "
    "those of all requests together. Below p99 is its 95% interval."
)
_COLUMNS = ("QPS", "Requests", "Failed", "Mean ms", "p50 ms", "p99 ms")


def section(record: Record) -> doc.Blocks:
    tables = [_table(record, total, p99) for total, p99 in _results(record) if total.instances]
    yield tables and [tables, doc.method(_METHOD)]


def _results(record: Record) -> Iterator[tuple[Figures, Interval | None]]:
    for row in points.rows(record):
        if row.figures:
            yield row.figures, row.interval("p99")
    for search in points.searches(record):
        if search.found and search.found.qps and search.windows:
            yield search.windows[-1], search.found.p99_interval_us


def _table(record: Record, total: Figures, p99: Interval | None) -> doc.Table:
    is_remote = bool(total.instances[0].url)  # then neither CPUs nor their use are known
    names = ["Endpoint"] if is_remote else ["Instance", "CPUs", "Memory node"]
    columns, rows = _COLUMNS if is_remote else (*_COLUMNS, "CPU %"), []
    for number, each in enumerate(total.instances, 1):
        name = [each.url] if is_remote else [str(number), each.cpus, each.memory_nodes or "any"]
        rows.append([*name, *cells.of_load(each, columns, {"p99": each.p99_interval_us})])
    together = cells.of_load(total, columns, {"p99": p99 or Interval()})
    rows.append(["Total", *("" for _ in names[1:]), *together])
    title = naming.mode(record, total, total.target_qps)
    return doc.Table(rows, headers=[*names, *doc.numbers(*columns)], title=title)
