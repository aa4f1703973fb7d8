"""The first screen's figures: a row for each mode and load, and beneath it what was found."""

from itertools import groupby

from recqual.core.results import outcomes, points
from recqual.core.results.entries import Figures
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.reports import overview, units, wording
from recqual.reports.document import (
    MOST_LINES,
    Blocks,
    Cell,
    Content,
    Row,
    Section,
    Span,
    Table,
    Text,
    across,
    badge,
    joined,
    more,
    note,
    numbers,
    quiet,
    remarks,
    small,
    strong,
    warn,
    warning,
)
from recqual.reports.overview import Group
from recqual.reports.units import MISSING

_MOST_ROOMY = 6  # with more rows each takes one line, and its remarks stand under Serving


def section(record: Record) -> Section | None:
    if not (groups := overview.groups(record, outcomes.outcomes(record))):
        return None
    dense = sum(len(group.rows) for group in groups) > _MOST_ROOMY
    page = _page(record, groups, dense)
    return Section("results", "Results", page, _brief(record), style="dense" * dense)


def marks(names: list[str]) -> list[Content]:
    return [[badge("mark", name), " "] for name in names]


def tally(counts: dict[str, int]) -> Content:
    return joined(" ", [badge(name, f"{n} {name}") for name, n in counts.items()]) or quiet("none")


def withheld(label: str, reason: str | None) -> Cell:
    return across(badge(label), " ", Span(reason, "lines"))


def failed(count: int, *beneath: Content) -> Cell:
    return Cell([units.whole(count), beneath], "bad" * bool(count))


def _page(record: Record, groups: list[Group], dense: bool) -> Blocks:
    changes = [row.change for group in groups for row in group.rows if row.change]
    on, is_compared = wording.on_host(record), bool(changes)
    # Where all changes are in one metric and against one mode, the header can say so.
    kinds = {(pair.metric_label, pair.baseline) for pair in changes}
    is_one_kind = dense and len(kinds) == 1 and not any(p.baseline_threads for p in changes)
    headers: list[Content] = ["Mode", *numbers("Target QPS", "QPS", "Records/s")]
    headers += numbers("p99 ms, 95% interval", "Failed", "CPU cores", "Peak memory")
    if is_compared:
        headers.append(f"Change{f' in {kinds.pop()[0]}' if is_one_kind else ''}, 95% interval")
    rows: list[Row] = []
    for group in groups:
        about = [on(group.host), group.case, group.batch and f"batch {group.batch}"]
        name = [strong(group.model), about[0], [f", {each}" for each in about[1:] if each]]
        idle = not (group.rows or group.other_modes) and quiet(" Speed was not measured.")
        checks = Span([" ", quiet("Checks:"), " ", tally(group.tally)], "tally")
        rows.append(Row([across(name, idle, checks)], "group"))
        for row in group.rows:
            if row.figures:
                change = [Cell(_change(row, is_one_kind), "change")] * is_compared
                rows.append(Row([*_figures(row, row.figures, dense), *change]))
                rows += [] if dense else _remarks(row, row.figures)
            else:
                load = [] if row.target_qps is None else [units.load(row.target_qps)]
                rows.append(Row([row.label, *load, _no_figures(group, row)]))
        rows += [Row([mode, across(quiet(_unloaded(group, mode)))]) for mode in group.other_modes]
    is_loaded = any(row.standing for group in groups for row in group.rows)
    yield Table(rows, headers=headers if is_loaded else (), named=True)
    if dense and is_loaded:
        link = Span("Serving", link="#serving")
        yield note(link, " has the remarks on each row.")


def _figures(row: Result, figures: Figures, dense: bool) -> Blocks:
    interval, cpu, verdict = row.interval("p99"), figures.cpu, row.slo and row.slo.verdict
    missed = verdict and verdict != "passed" and badge(verdict, f"SLO {verdict}")
    yield row.label, dense and [" ", marks(row.marks), missed]
    yield units.load(figures.target_qps)
    yield from map(units.rate, (figures.actual_qps, figures.records_per_s))
    style = "warn" if wording.doubt(figures, interval) else ""
    yield units.ms(figures.latency_us.p99), small(wording.span(interval), style=style)
    yield failed(row.failures, small(f"of {row.requests:,}"))
    yield (f"{cpu.cores_mean:.2f}", small(f"{cpu.pct_mean:.0f}% of quota")) if cpu else MISSING
    yield units.size(figures.peak_memory_bytes)


def _change(row: Result, is_one_kind: bool) -> Blocks:
    if not (pair := row.change):
        yield quiet("the baseline" if row.is_baseline else MISSING)
        return
    if pair.ratio is not None:
        yield strong(wording.change(pair.ratio)), " ", quiet(wording.change_span(pair)), " "
    yield badge(wording.verdict(pair.verdict))
    yield not is_one_kind and small(f"{pair.metric_label} against {wording.baseline(pair)}")


def _remarks(row: Result, figures: Figures) -> list[Row]:
    doubt, pair = wording.doubt(figures, row.interval("p99")), row.change
    return remarks(
        (costs := wording.costs(row)) and note(costs),
        (row.marks or doubt) and Text([marks(row.marks), warn(doubt)]),
        row.slo and Text([badge(row.slo.verdict), " ", wording.slo(row.slo)]),
        pair and pair.reason and note("The change: ", pair.reason),
    )


def _no_figures(group: Group, row: Result) -> Cell:
    if row.withheld:
        return withheld(row.withheld.label, row.withheld.reason)
    if row.is_tuned:
        return across(quiet("Measured in ", Span("the tuning", link="#best"), "."))
    if row.probed:
        return across(quiet("Measured in ", Span("a capacity search", link="#probes"), "."))
    match = row.checked and row.checked.scores == "match"
    scores = row.checked and (" Its scores match." if match else " Its outputs were not checked.")
    return across(quiet(_unloaded(group, row.served.mode), scores))


def _unloaded(group: Group, mode: str) -> Content:
    if mode not in group.profiled:
        return "Speed was not measured."
    return "Measured ", Span("call by call", link=f"#{group.profiled[mode]}"), ", not under load."


def _brief(record: Record) -> Blocks:
    rows = [row for row in points.rows(record) if not (row.probed or row.is_tuned)]
    on = wording.on_host(record)
    headers = ["", *numbers("QPS", "Rec/s", "p99 ms (95%)", "Failed", "Cores", "CPU", "Memory")]
    for (host, model, case), of_case in points.by_case(rows[:MOST_LINES]).items():
        for load, group in groupby(of_case, key=lambda row: row.target_qps):
            alike, about = list(group), f" {model}, {case}{on(host)}"
            if load is None:
                yield Text([strong("Not put under load"), f":{about}"])
            else:
                batch = next((f", batch {f.batch}" for row in alike for f in row.standing), "")
                yield Text([strong("Serving"), f"{about}{batch}, at {units.at_load(load)}"])
            yield Table([each for row in alike for each in _brief_rows(row)], "figures", headers)
    yield more(len(rows) - MOST_LINES)
    if sources := {row.figures.load_source for row in rows if row.figures}:
        yield Text(f"Load: {sources.pop() if len(sources) == 1 else 'the report has its sources'}")
        yield (sentence := wording.observations(record)) and Text(sentence)


def _brief_rows(row: Result) -> list[Row]:
    if not (figures := row.figures):
        return [Row([strong(row.label), across(_why_no_figures(row))])]
    interval, cpu, pair = row.interval("p99"), figures.cpu, row.change
    span = f" ({wording.span(interval).replace(' to ', '–')})" if interval else ""
    cells = [
        *(strong(row.label), units.rate(figures.actual_qps), units.rate(figures.records_per_s)),
        units.ms(figures.latency_us.p99) + span,
        Cell(f"{row.failures:,}/{row.requests:,}", "bad" * bool(row.failures)),
        *((f"{cpu.cores_mean:.2f}", f"{cpu.pct_mean:.0f}%") if cpu else (MISSING, MISSING)),
        units.size(figures.peak_memory_bytes),
    ]
    why = f". {pair.reason}" if pair and pair.reason else ""
    doubts = "; ".join(filter(None, [*row.marks, wording.doubt(figures, interval)]))
    beneath = remarks(
        (costs := wording.costs(row)) and note(costs),
        pair and _judged(wording.verdict(pair.verdict), wording.comparison(pair) + why),
        pair and (effort := wording.effort(pair)) and note(effort),
        row.slo and _judged(row.slo.verdict, wording.slo(row.slo)),
        doubts and warning(doubts),
    )
    return [Row(cells), *beneath]


def _why_no_figures(row: Result) -> Content:
    if row.withheld:
        return _judged(row.withheld.label, row.withheld.reason)
    if row.checked and row.checked.scores == "match":
        return f"scores match on {units.counted(row.checked.records_checked, 'record')}"
    return _judged("outputs not checked", row.checked.remark if row.checked else "")


def _judged(verdict: str, words: str) -> Text:
    return Text([badge(verdict), f": {' '.join(words.split())}"])
