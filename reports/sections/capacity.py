"""Each capacity on the first screen, and further down the probes that found it."""

from recqual.core.results.entries import Measurement
from recqual.core.results.points import Search, searches
from recqual.core.results.record import Record
from recqual.reports import capacity, units, wording
from recqual.reports.charts.gallery import Gallery
from recqual.reports.document import (
    BREAK,
    MOST_LINES,
    Blocks,
    Content,
    Facts,
    Row,
    Section,
    Table,
    Text,
    badge,
    joined,
    more,
    note,
    numbers,
    panel,
    quiet,
    remarks,
    reproduce,
    strong,
    warn,
    warning,
)
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections.results import failed, marks, withheld
from recqual.reports.sections.serving import window_name
from recqual.reports.units import MISSING

_METHOD = (
    "Probes guide the search, and only the confirming run decides. A probe's p99 is as observed, "
    "with no interval. Each window has a seed of its own and, unless the server is an endpoint, a "
    "fresh process."
)


def section(record: Record) -> Section | None:
    every, on = searches(record), wording.on_host(record)
    rows: list[Row] = []
    brief: list[Content] = []
    heading = None
    for number, each in enumerate(every):
        about = f"{each.served.model}, {each.served.case}{on(each.served.host)}"
        batch = "".join(f"batch {window.batch}" for window in each.windows[:1])
        words, details = capacity.answer(each.found), capacity.details(each.found)
        answer = joined(" ", [badge(each.verdict), strong(words), quiet(batch)])
        rows.append(
            Row([f"{about}: {each.label}", [answer, " ", marks(capacity.marks(each))]], "first")
        )
        rows += remarks(note(" · ".join(details)))
        if number < MOST_LINES:
            if heading != (heading := about):
                brief.append(Text([strong("Capacity"), f" {about}", batch and f", {batch}"]))
            doubts = capacity.marks(each) and warn("; ".join(capacity.marks(each)))
            lines = [[badge(each.verdict), f": {words}"], *details, doubts]
            brief.append(Facts([(strong(each.label), joined(BREAK, lines))]))
    brief.append(more(len(every) - MOST_LINES))
    return Section("capacity", "Capacity", Table(rows, named=True), brief) if every else None


def probes(record: Record) -> Section | None:
    every, on = searches(record), wording.on_host(record)
    content: list[Content] = [note(_METHOD)]
    for each in every:
        name = f"{each.served.model}, {each.served.case}: {each.label}{on(each.served.host)}"
        content.append(panel(name, badge(each.verdict), _search(record, each), len(every) <= 3))
    return Section("probes", "Capacity probes", content, link="Capacity probes") if every else None


def _search(record: Record, search: Search) -> Blocks:
    yield search.found and Text(search.found.reason, "lines")
    yield Gallery(record).capacity(search).blocks()
    rows: list[Row] = []
    for each in search.windows:
        rows.append(Row(list(_window(each))))
        causes = each.causes and Text(units.pairs(each.causes), "bad")
        rows += remarks(causes, each.client_limit and warning(each.client_limit))
    headers = numbers("Length", "Target QPS", "QPS", "Records/s", "CPU, % of quota")
    headers += numbers("p50 ms", "p99 ms", "Requests", "Failed")
    yield Table(rows, "windows", ["Window", *headers], named=True)
    for first in search.windows[:1]:
        quota = first.cpu and f" · CPU quota: {units.cores(first.cpu.quota_cores)}"
        yield note(f"First load: {first.load_source} · {first.arrivals} arrivals", quota)
    yield reproduce(Reproduce(record.started).by_marker("capacity", search.served))


def _window(each: Measurement) -> Blocks:
    yield window_name(f"Probe {each.repeat}" if each.purpose == "probe" else "Confirming run", each)
    yield from (units.duration(each.duration_s), units.load(each.target_qps))
    if each.wrong_outputs:
        yield withheld("wrong scores", each.wrong_outputs)
    elif each.void:
        yield withheld("invalid", each.void)
    else:
        yield from map(units.rate, (each.actual_qps, each.records_per_s))
        yield f"{each.cpu.pct_mean:.1f}" if each.cpu else MISSING
        yield from map(units.ms, (each.latency_us.p50, each.latency_us.p99))
        yield from (units.whole(each.total), failed(each.failure))
