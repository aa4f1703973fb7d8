"""Each load in full, with its charts and its windows, and what was checked before it."""

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import outcomes
from recqual.core.results.entries import Figures, Measurement, ModeChecked
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.reports import overview, units, wording
from recqual.reports.charts.gallery import Gallery
from recqual.reports.document import (
    Blocks,
    Code,
    Content,
    Fold,
    Row,
    Section,
    Span,
    Table,
    Text,
    badge,
    file_link,
    joined,
    note,
    numbers,
    panel,
    quiet,
    remarks,
    reproduce,
    small,
    strong,
    warn,
    warning,
)
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections.results import failed, marks, withheld

_METHOD = (
    "Latency counts from when a request was due. QPS and the mean count successes only. A failed "
    "request ranks above all others, so a percentile that falls on one has no value (–). Beneath "
    "a figure is its 95% interval; a side that the sample cannot give is a question mark. A point "
    "pools every attempt of every repeat."
)
_HEADERS = numbers("QPS", "Records/s", "Mean ms", "p50 ms", "p95 ms", "p99 ms", "Requests")
_HEADERS += numbers("Failed", "CPU µs a record")


def section(record: Record) -> Section | None:
    groups = overview.groups(record, outcomes.outcomes(record))
    loaded = [group for group in groups if any(row.standing for row in group.rows)]
    on, gallery, again = wording.on_host(record), Gallery(record), Reproduce(record.started)
    content: list[Content] = [note(_METHOD)]
    for group in loaded:
        rows = [each for row in group.rows if row.standing for each in _point(row, again)]
        table = Table(rows, "points", ["Mode", *numbers("Target QPS"), *_HEADERS], named=True)
        name, about = f"{group.model}, {group.case}{on(group.host)}", quiet(f"batch {group.batch}")
        is_open = len(loaded) <= 3 or group is loaded[0]
        content.append(panel(name, about, [gallery.serving(group.rows).blocks(), table], is_open))
    return Section("serving", "Serving", content, link="Serving") if loaded else None


def window_name(name: str, window: Measurement) -> Blocks:
    yield name, window.attempt > 1 and [", ", warn(f"attempt {window.attempt}")]
    yield window.requests_file and [" ", quiet(file_link(window.requests_file, "requests"))]


def _point(row: Result, again: Reproduce) -> list[Row]:
    each, point, why = row.figures or row.standing[0], row.point, row.withheld
    cells = (
        [withheld(why.label, why.reason)] if why else _cells(each, point.intervals if point else {})
    )
    length = units.duration(each.duration_s)
    if point:
        length = f"{units.counted(point.repeats, 'repeat')} of {length}"
        length += f", {point.retried} retried" * bool(point.retried)
    arrivals = each.target_qps and f"{each.arrivals.replace('poisson', 'Poisson')} arrivals"
    load = [f"Load: {each.load_source}", arrivals, length, not each.threads and "default threads"]
    beneath = remarks(
        _failures(each),
        row.figures and [_doubts(row, each), _tail(each, row.interval("p99.9")), _context(each)],
        note(joined(" · ", load)),
        reproduce(again.point(row)),
        row.samples and _windows(row),
    )
    return [Row([row.label, units.load(each.target_qps), *cells], "first"), *beneath]


def _doubts(row: Result, each: Figures) -> Blocks:
    unpooled = "The run ended before these windows were pooled. This is the slowest of them."
    yield row.marks and Text([marks(row.marks), not row.point and unpooled])
    yield each.overload and Text(each.overload, "bad")
    known = [name for name in ("p50", "p95", "p99") if row.interval(name)]
    if doubts := joined(" · ", [wording.doubt(each, row.interval(n), n) for n in known]):
        yield warning(doubts)
    if slo := row.slo:
        yield Text([badge(slo.verdict), f" {wording.slo(slo)}. ", quiet(slo.reason)])


def _cells(each: Figures, intervals: dict[str, Interval]) -> Blocks:
    def beneath(name: str, scale: float = 1) -> Content:
        found = intervals.get(name)
        is_open = found is not None and found.high is None
        return small(wording.span(found, scale) if found else None, style="warn" * is_open)

    yield units.rate(each.actual_qps)
    yield units.rate(each.records_per_s), beneath("records_per_s")
    for name in "mean", "p50", "p95", "p99":
        yield units.ms(getattr(each.latency_us, name)), beneath(name, 1000)
    yield from (units.whole(each.total), failed(each.failure))
    yield units.figure(each.cpu.us_per_record if each.cpu else None), beneath("cpu_per_record")


def _failures(each: Figures) -> Content:
    words = (
        f"{each.failure:,} of {each.total:,} failed, {units.whole(each.dropped)} of them dropped"
    )
    return each.failure and Text([words, each.causes and f" ({units.pairs(each.causes)})"], "bad")


def _tail(each: Figures, p999: Interval | None) -> Content:
    latency = each.latency_us
    facts = [
        p999 and latency.p999 and f"p99.9 {units.ms(latency.p999)} ms ({wording.span(p999, 1000)})",
        latency.max and f"the slowest request took {units.ms(latency.max)} ms",
    ]
    return any(facts) and note(joined(" · ", facts))


def _context(each: Figures) -> Blocks:
    facts: list[Content] = []
    if cpu := each.cpu:
        facts.append(
            f"CPU {cpu.cores_mean:.2f} cores ({cpu.pct_mean:.1f}% of {cpu.quota_cores:g}), "
            f"at most {cpu.cores_max:.2f} ({cpu.pct_max:.1f}%)"
        )
        facts.append(cpu.throttled_s and warn(f"throttled for {units.duration(cpu.throttled_s)}"))
        facts.append(cpu.throttled_s == 0 and "not throttled")
    memory, late, wraps = each.peak_memory_bytes, each.send_lateness_p99_us, each.tsv_wraps
    moved = "" if each.movement is None else f" (moved {units.percent(each.movement, 1)})"
    stability: dict[bool | None, Content] = {
        True: f"stable{moved}",
        False: warn(f"unstable{moved}"),
    }
    facts += [
        memory is not None and f"{units.size(memory)} peak memory",
        late is not None and f"sent {units.ms(late)} ms late at p99",
        wraps is not None and f"{units.counted(wraps, 'wrap')} of the TSV",
        "in short turns, so stability was not judged"
        if each.schedule == "interleaved"
        else stability.get(each.stable, "too few requests to judge stability"),
    ]
    yield note(joined(" · ", facts)), each.client_limit and warning(each.client_limit)


def _windows(row: Result) -> Fold:
    rows: list[Row] = []
    for each in sorted(row.samples, key=lambda window: (window.repeat, window.attempt)):
        why = each.void and withheld("invalid", each.void)
        if row.disqualified:
            why = withheld(row.disqualified.label, each.wrong_outputs)
        rows.append(
            Row([window_name(str(each.repeat), each), *([why] if why else _cells(each, {}))])
        )
        said = each.server_said and Code(each.server_said, "output")
        rows += remarks(_failures(each), said, not why and _context(each))
    table = Table(rows, "windows", ["Repeat", *_HEADERS], named=True)
    return Fold(table, summary=units.counted(len(row.samples), "measured window"))


def parity(record: Record) -> Section | None:
    on = wording.on_host(record)
    rows = [[f"{e.model}, {e.case}{on(e.host)}", *_checked(e)] for e in record.all(ModeChecked)]
    rule = "Before a mode is measured, it must show that it is active, "
    rule += "and give the reference's scores."
    table = Table(rows, headers=("Model, case", "Mode", "Evidence", "Scores"))
    title = "Evidence and parity"
    return Section("parity", title, [note(rule), table], link=title) if rows else None


def _checked(each: ModeChecked) -> Blocks:
    yield strong(each.label)
    state = {True: "active", False: "not active", None: "none stated"}[each.active]
    yield badge(state), " ", Span(each.evidence, "lines")
    sample = each.records_checked and small(
        units.counted(each.records_checked, "record"),
        each.reference and f" against {each.reference}",
        each.largest_difference is not None
        and f", largest difference {each.largest_difference:.2g}",
    )
    yield badge(each.scores), " ", Span(each.remark, "lines"), sample
