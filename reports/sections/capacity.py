"""Each capacity on the first screen, and further down the probes that found it."""

from recqual.core.results.points import Search, grouped, searches
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.gallery import Gallery
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections.serving import window

_COLUMNS = ["QPS", "Records/s", "CPU %", "p50 ms", "p99 ms", "Requests", "Failed"]
_METHOD = (
    "Probes guide the search, and only the confirming run decides. A probe's p99 is as observed, "
    "with no interval. CPU % is of the quota. Each window has its own seed and, unless the "
    "server is an endpoint, a fresh process."
)


def section(record: Record) -> doc.Blocks:
    cases = []
    for name, own in grouped(searches(record), lambda e: naming.case(record, e.served)).items():
        batch = next((f", batch {each.batch}" for search in own for each in search.windows), "")
        lines = [(doc.strong(each.label), _answer(each)) for each in own]
        cases.append([doc.Text([doc.strong(name), batch]), doc.Facts(lines, most=doc.MOST_LINES)])
    yield doc.few(cases)


def _answer(search: Search) -> doc.Blocks:
    yield doc.badge(search.verdict), ": ", doc.strong(wording.capacity(search.found))
    yield (marks := wording.capacity_marks(search)) and ["; ", doc.warn("; ".join(marks))]
    between = doc.on_page(" · "), doc.in_brief(doc.BREAK)
    yield search.found and [
        doc.BREAK,
        doc.quiet(doc.joined(between, wording.capacity_details(search.found))),
    ]


def probes(record: Record) -> doc.Blocks:
    yield (every := searches(record)) and doc.method(_METHOD)
    for each in every:
        name, inside = naming.mode(record, each.served), _search(record, each)
        yield doc.panel(name, doc.badge(each.verdict), inside, len(every) <= 3)


def _search(record: Record, search: Search) -> doc.Blocks:
    yield search.found and doc.Text(search.found.reason, "lines")
    yield Gallery(record).capacity(search).blocks()
    rows: list[doc.Row] = []
    for each in search.windows:
        purpose = f"Probe {each.repeat}" if each.purpose == "probe" else "Confirming run"
        name, *figures = window(purpose, each, _COLUMNS)
        load = units.duration(each.duration_s), units.load(each.target_qps)
        causes = each.causes and doc.Text(units.pairs(each.causes), "bad")
        limit = each.client_limit and doc.warning(each.client_limit)
        rows += [doc.Row([name, *load, *figures]), *doc.remarks(causes, limit)]
    headers = ["Window", *doc.numbers("Length", "Target QPS", *_COLUMNS)]
    yield doc.Table(rows, "windows", headers, named=True)
    for first in search.windows[:1]:
        quota = first.cpu and f" · CPU quota: {units.cores(first.cpu.quota_cores)}"
        yield doc.note(f"First load: {first.load_source} · {first.arrivals} arrivals", quota)
    yield doc.reproduce(Reproduce(record.started).by_marker("capacity", search.served))
