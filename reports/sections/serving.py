"""Each load in full, with its charts and its windows, and what was checked before it."""

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import points
from recqual.core.results.entries import Figures, Measurement
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.gallery import Gallery
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections import cells

_METHOD = (
    "Latency counts from when a request was due. QPS and the mean count successes only. A failed "
    "request ranks above all others, so a percentile that falls on one has no value (–). Below a "
    "figure is its 95% interval; a question mark is a bound that the sample cannot give. A point "
    "pools every attempt of every repeat."
)
_COLUMNS = ["QPS", "Records/s", "Mean ms", "p50 ms", "p95 ms", "p99 ms", "Requests", "Failed"]
_COLUMNS += ["CPU µs a record"]


def section(record: Record) -> doc.Blocks:
    cases = points.by_case([row for row in points.rows(record) if row.standing]).values()
    gallery, again = Gallery(record), Reproduce(record.started)
    headers = ["Mode", *doc.numbers("Target QPS", *_COLUMNS)]
    yield cases and doc.method(_METHOD)
    for number, own in enumerate(cases):
        rows = [each for row in own for each in _point(row, again)]
        name, about = naming.case(record, own[0].served), f"batch {own[0].standing[0].batch}"
        inside = gallery.serving(own).blocks(), doc.Table(rows, "points", headers, named=True)
        yield doc.panel(name, doc.quiet(about), inside, len(cases) <= 3 or not number)


def _point(row: Result, again: Reproduce) -> list[doc.Row]:
    each, point, why = row.figures or row.standing[0], row.point, row.withheld
    intervals = point.intervals if point else {}
    figures = [cells.withheld(*why)] if why else cells.of_load(each, _COLUMNS, intervals)
    length = units.duration(each.duration_s)
    if point:
        length = f"{units.counted(point.repeats, 'repeat')} of {length}"
        length += f", {point.retried} retried" if point.retried else ""
    arrivals = each.target_qps and f"{each.arrivals.replace('poisson', 'Poisson')} arrivals"
    load = [f"Load: {each.load_source}", arrivals, length, not each.threads and "default threads"]
    beneath = doc.remarks(
        _failures(each),
        row.figures and [_doubts(row, each), _tail(each, row.interval("p99.9")), _context(each)],
        doc.note(doc.joined(" · ", load)),
        doc.reproduce(again.point(row)),
        row.samples and _windows(row),
    )
    return [doc.Row([row.label, units.load(each.target_qps), *figures], "first"), *beneath]


def _doubts(row: Result, each: Figures) -> doc.Blocks:
    unpooled = "The run ended before these windows were pooled. This is the slowest of them."
    yield row.marks and doc.Text([cells.marks(row.marks), not row.point and unpooled])
    yield each.overload and doc.Text(each.overload, "bad")
    known = [name for name in ("p50", "p95", "p99") if row.interval(name)]
    if doubts := doc.joined(" · ", [wording.doubt(each, row.interval(n), n) for n in known]):
        yield doc.warning(doubts)
    if slo := row.slo:
        yield doc.Text([doc.badge(slo.verdict), f" {wording.slo(slo)}. ", doc.quiet(slo.reason)])


def _failures(each: Figures) -> doc.Content:
    words = (
        f"{each.failure:,} of {each.total:,} failed, {units.whole(each.dropped)} of them dropped"
    )
    return each.failure and doc.Text(
        [words, each.causes and f" ({units.pairs(each.causes)})"], "bad"
    )


def _tail(each: Figures, p999: Interval | None) -> doc.Content:
    latency = each.latency_us
    facts = [
        p999 and latency.p999 and f"p99.9 {units.ms(latency.p999)} ms ({units.span(p999)})",
        latency.max and f"the slowest request took {units.ms(latency.max)} ms",
    ]
    return any(facts) and doc.note(doc.joined(" · ", facts))


def _context(each: Figures) -> doc.Blocks:
    facts: list[doc.Content] = []
    if cpu := each.cpu:
        facts.append(
            f"CPU {cpu.cores_mean:.2f} cores ({cpu.pct_mean:.1f}% of {cpu.quota_cores:g}), "
            f"at most {cpu.cores_max:.2f} ({cpu.pct_max:.1f}%)"
        )
        facts.append(
            cpu.throttled_s and doc.warn(f"throttled for {units.duration(cpu.throttled_s)}")
        )
        facts.append(cpu.throttled_s == 0 and "not throttled")
    memory, late, wraps = each.peak_memory_bytes, each.send_lateness_p99_us, each.tsv_wraps
    moved = "" if each.movement is None else f" (moved {units.percent(each.movement, 1)})"
    stability = f"stable{moved}" if each.stable else doc.warn(f"unstable{moved}")
    if each.schedule == "interleaved":
        stability = "stability was not judged"
        stability += ", and these figures were taken in short turns" if each.is_bent else ""
    elif each.stable is None:
        stability = "too few requests to judge stability"
    facts += [
        memory is not None and f"{units.size(memory)} peak memory",
        late is not None and f"sent {units.ms(late)} ms late at p99",
        wraps is not None and f"{units.counted(wraps, 'wrap')} of the TSV",
        stability,
    ]
    yield doc.note(doc.joined(" · ", facts)), each.client_limit and doc.warning(each.client_limit)


def _windows(row: Result) -> doc.Fold:
    rows: list[doc.Row] = []
    for each in sorted(row.samples, key=lambda window: (window.repeat, window.attempt)):
        line = window(str(each.repeat), each, _COLUMNS, row.disqualified)
        said = each.server_said and doc.Code(each.server_said, "output")
        context = not (row.disqualified or each.void) and _context(each)
        rows += [doc.Row(line), *doc.remarks(_failures(each), said, context)]
    table = doc.Table(rows, "windows", ["Repeat", *doc.numbers(*_COLUMNS)], named=True)
    return doc.Fold(table, summary=units.counted(len(row.samples), "measured window"))


def window(
    name: str, each: Measurement, columns: list[str], disqualified: points.Withheld | None = None
) -> list[doc.Content]:
    """A window's name is followed by its figures, or by why it has none."""
    attempt = each.attempt > 1 and [", ", doc.warn(f"attempt {each.attempt}")]
    file = each.requests_file and [" ", doc.quiet(doc.file_link(each.requests_file, "requests"))]
    if disqualified or each.wrong_outputs:
        label = disqualified.label if disqualified else "wrong scores"
        return [[name, attempt, file], cells.withheld(label, each.wrong_outputs)]
    if each.void:
        return [[name, attempt, file], cells.withheld("invalid", each.void)]
    return [[name, attempt, file], *cells.of_load(each, columns, {})]
