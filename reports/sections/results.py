"""The first screen's figures: a row for each mode and load, and beneath it what was found."""

from itertools import groupby

from recqual.core.results import outcomes, points
from recqual.core.results.entries import Figures, OpsProfiled, Profiled, Served, VariantCompared
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.sections import cells, parity
from recqual.reports.units import MISSING

_MOST_ROOMY = 6  # with more rows each takes one line, and its remarks stand under Serving


def section(record: Record) -> doc.Blocks:
    if outcomes.models(record):
        yield doc.on_page(doc.Heading("Results", level=2), _page(record, points.rows(record)))
        yield doc.in_brief(brief(record))


def _page(record: Record, results: list[Result]) -> doc.Blocks:
    changes, dense = [row.change for row in results if row.change], len(results) > _MOST_ROOMY
    # Where all changes are in one metric and against one mode, the header can say so.
    kinds = {(pair.metric_label, pair.baseline) for pair in changes}
    is_one_kind = dense and len(kinds) == 1 and not any(p.baseline_threads for p in changes)
    headers: list[doc.Content] = ["Mode", *doc.numbers("Target QPS", "QPS", "Records/s")]
    headers += doc.numbers("p99 ms, 95% interval", "Failed", "CPU cores", "Peak memory")
    if changes:
        headers.append(f"Change{f' in {kinds.pop()[0]}' if is_one_kind else ''}, 95% interval")

    def lines(row: Result) -> list[doc.Row]:
        if not row.figures:
            load = [] if row.target_qps is None else [units.load(row.target_qps)]
            return [doc.Row([row.label, *load, _no_figures(record, row)])]
        change = [doc.Cell(_change(row, is_one_kind), "change")] if changes else []
        first = doc.Row([*_figures(row, row.figures, dense), *change])
        why = row.change and row.change.reason and doc.note("The change: ", row.change.reason)
        return [first] if dense else [first, *_remarks(row, why)]

    rows, on, checks = list[doc.Row](), naming.on_host(record), outcomes.outcomes(record)
    for host, model in outcomes.models(record):
        of_model = [check for check in checks if (check.host, check.model) == (host, model)]
        served = (row for row in results if row.place[:2] == (host, model))
        cases = points.grouped(served, lambda row: row.served.case)
        for case, own in (cases or {"": []}).items():
            # A check of a case that was not served must be counted somewhere.
            counted = [check for check in of_model if check.case == case or check.case not in cases]
            shown = {name for row in own for name in (row.served.mode, row.label)}
            others = dict.fromkeys(c.mode for c in counted if c.mode and c.mode not in shown)
            name = doc.strong(model), on(host), case and f", {case}", _batch(own)
            idle = not (own or others) and doc.quiet(" Speed was not measured.")
            tally = doc.Span([" ", doc.quiet("Checks:"), " ", cells.tally(counted)], "tally")
            rows.append(doc.Row([doc.across(name, idle, tally)], "group"))
            rows += [line for row in own for line in lines(row)]
            rows += [doc.Row([mode, _unloaded(record, host, model, mode)]) for mode in others]
    is_loaded = any(row.standing for row in results)
    yield doc.Table(rows, "dense" if dense else "", headers if is_loaded else (), named=True)
    if dense and is_loaded:
        yield doc.note(doc.Span("Serving", link="#serving"), " has the remarks on each row.")
    yield _note_on_turns(results)


def _note_on_turns(rows: list[Result]) -> doc.Text | None:
    if not any(row.change and row.change.turns for row in rows):
        return None
    return doc.note("A change is from short turns, which are more precise than the other figures.")


def _batch(rows: list[Result]) -> str:
    return next((f", batch {each.batch}" for row in rows for each in row.standing), "")


def _figures(row: Result, figures: Figures, dense: bool) -> doc.Blocks:
    interval, cpu, verdict = row.interval("p99"), figures.cpu, row.slo and row.slo.verdict
    missed = verdict and verdict != "passed" and doc.badge(verdict, f"SLO {verdict}")
    yield row.label, dense and [" ", cells.marks(row.marks), missed]
    yield units.load(figures.target_qps)
    yield from map(units.rate, (figures.actual_qps, figures.records_per_s))
    style = "warn" if wording.doubt(figures, interval) else ""
    yield units.ms(figures.latency_us.p99), doc.small(units.span(interval), style=style)
    yield cells.failed(row.failures, doc.small(f"of {row.requests:,}"))
    yield (f"{cpu.cores_mean:.2f}", doc.small(f"{cpu.pct_mean:.0f}% of quota")) if cpu else MISSING
    yield units.size(figures.peak_memory_bytes)


def _change(row: Result, is_one_kind: bool) -> doc.Blocks:
    if not (pair := row.change):
        yield doc.quiet("the baseline" if row.is_baseline else MISSING)
        return
    if pair.ratio is not None:
        span = doc.quiet(units.span(pair.interval, units.change))
        yield doc.strong(units.change(pair.ratio)), " ", span, " "
    yield doc.badge(wording.verdict(pair.verdict))
    yield not is_one_kind and doc.small(f"{pair.metric_label} against {wording.baseline(pair)}")


def _remarks(row: Result, change: doc.Content) -> list[doc.Row]:
    doubt = row.figures and wording.doubt(row.figures, row.interval("p99"))
    on_page = doc.on_page(cells.marks(row.marks), doubt)
    return doc.remarks(
        (costs := wording.costs(row)) and doc.note(costs),
        change,
        (row.marks or doubt) and doc.warning(on_page, doc.in_brief("; ".join(wording.doubts(row)))),
        row.slo and doc.Text([doc.badge(row.slo.verdict), f": {wording.slo(row.slo)}"]),
    )


def _no_figures(record: Record, row: Result) -> doc.Cell:
    if row.withheld:
        return cells.withheld(*row.withheld)
    if row.is_tuned or row.probed:
        name, link = ("the tuning", "#best") if row.is_tuned else ("a capacity search", "#probes")
        return doc.across(doc.quiet("Measured in ", doc.Span(name, link=link), "."))
    scores: doc.Content = None
    if (checked := row.checked) and checked.is_right:
        verb = "match" if checked.scores == "match" else "are accepted"
        scores = f"Its scores {verb} on {units.counted(checked.records_checked, 'record')}."
        if checked.distinct_records and row.served.mode in (record.setting("mode") or [])[:1]:
            scores = f"Its scores {verb}. {parity.extent(checked)}"  # the others have their own box
    elif checked:
        scores = doc.badge("outputs not checked"), f": {checked.remark}"
    speed = doc.on_page(_unloaded(record, *row.place[:2], row.served.mode).content, " ")
    return doc.across(speed, scores)


def _unloaded(record: Record, *mode: str) -> doc.Cell:
    """A mode, given by host, model and name, is linked to the section that has its figures."""
    measured: dict[str, list[Served]] = {
        "profile": [each for each in record.all(Profiled) if not each.fault],
        "compression": [each for each in record.all(VariantCompared) if not each.fault],
        "ops": [each for each in record.all(OpsProfiled) if each.repeats],
    }
    for anchor, entries in measured.items():
        if any((each.host, each.model, each.mode) == mode for each in entries):
            link = doc.Span("call by call", link=f"#{anchor}")
            return doc.across(doc.quiet("Measured ", link, ", not under load."))
    return doc.across(doc.quiet("Speed was not measured."))


def brief(record: Record, most: int = doc.MOST_LINES) -> doc.Blocks:
    rows = [row for row in points.rows(record) if not (row.probed or row.is_tuned)]
    headers = doc.numbers("QPS", "Rec/s", "p99 ms (95%)", "Failed", "Cores", "CPU", "Memory")
    for (_, load), group in groupby(rows[:most], key=lambda row: (row.place, row.target_qps)):
        alike = list(group)
        about = naming.case(record, alike[0].served)
        if load is None:
            yield doc.Text([doc.strong("Not put under load"), f": {about}"])
        else:
            at = f"{_batch(alike)}, at {units.at_load(load)}"
            yield doc.Text([doc.strong("Serving"), f" {about}{at}"])
        lines = [line for row in alike for line in _brief_rows(record, row)]
        yield doc.Table(lines, "figures", ["", *headers])
    yield doc.more(len(rows) - most)
    yield _note_on_turns(rows)
    if sources := {row.figures.load_source for row in rows if row.figures}:
        yield doc.Text(
            f"Load: {sources.pop() if len(sources) == 1 else 'the report has its sources'}"
        )
        yield (sentence := wording.observations(record)) and doc.Text(sentence)


def _brief_rows(record: Record, row: Result) -> list[doc.Row]:
    if not (figures := row.figures):
        return [doc.Row([doc.strong(row.label), _no_figures(record, row)])]
    cpu, change = figures.cpu, []
    line = [
        *(doc.strong(row.label), units.rate(figures.actual_qps), units.rate(figures.records_per_s)),
        wording.p99(row).replace(" to ", "–"),
        cells.failed(row.failures, f"/{row.requests:,}"),
        *((f"{cpu.cores_mean:.2f}", f"{cpu.pct_mean:.0f}%") if cpu else (MISSING, MISSING)),
        units.size(figures.peak_memory_bytes),
    ]
    if pair := row.change:
        change.append(doc.Text([cells.finding(pair), pair.reason and f". {pair.reason}"]))
        change += [doc.note(effort)] if (effort := wording.effort(pair)) else []
    return [doc.Row(line), *_remarks(row, change)]
