"""Time by op, and how it changed between modes."""

from recqual.core.results.entries import Fusion, OpChange, TimelinesCompared, TimelineTaken
from recqual.core.results.entry import label
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.charts.cells import change_bar, share_bar
from recqual.reports.charts.gallery import Gallery
from recqual.reports.reproduce import Reproduce

_SHOWN = 10
_MOST_TIMELINES, _TOP_OPS = 3, 4  # in the brief
_METHOD = (
    "Times are means over the traced requests of one process: they show where time goes, and are "
    "no measure of speed. Ops run side by side, so their times can add up to more than the request "
    "took."
)


def section(record: Record) -> doc.Section | None:
    if not any(isinstance(each, TimelineTaken | TimelinesCompared) for each in record.entries):
        return None
    return doc.Section("timelines", "Timelines", _page(record), _brief(record), link="Timelines")


def _page(record: Record) -> doc.Blocks:
    on, again = wording.on_host(record), Reproduce(record.started)
    pairs = record.all(TimelinesCompared)
    taken = grouped(record.all(TimelineTaken), lambda each: (each.host, each.model, each.case))
    compared = grouped(pairs, lambda each: (each.host, each.model, each.case))
    places = list(dict.fromkeys([*taken, *compared]))
    yield doc.note(_METHOD)
    for place in places:
        chart = Gallery(record).ops(taken.get(place, []))
        content: list[doc.Content] = [doc.Chart(figure=chart)] if chart else []
        for pair in compared.get(place, []):
            name = f"{label(pair.candidate, pair.threads)} against {pair.baseline}"
            about = doc.quiet(f"batch {pair.batch} · {units.counted(pair.traces, 'trace')} each")
            inside = [_changes(pair), doc.reproduce(again.timelines(pair))]
            content.append(doc.panel(name, about, inside, len(pairs) <= 3))
        content += [_timeline(each, again, not chart) for each in taken.get(place, [])]
        is_open = len(places) <= 3 or place == places[0]
        yield doc.panel(f"{place[1]}, {place[2]}{on(place[0])}", None, content, is_open)


def _changes(pair: TimelinesCompared) -> doc.Blocks:
    changes = [op.candidate_us - op.baseline_us for op in pair.changes]
    rows: list[list[doc.Content]] = [
        [
            *(_named(op), units.ms(op.baseline_us), units.ms(op.candidate_us)),
            *(_signed_ms(change), _span(op)),
            *(change_bar(change, abs(changes[0]), op.verdict), doc.badge(op.verdict)),
        ]
        for op, change in zip(pair.changes, changes, strict=True)
    ]
    times = doc.numbers(f"{pair.baseline} ms", f"{pair.candidate} ms", "Change ms", "95% interval")
    headers = ["Op", *times, "", "Verdict"]
    yield rows and doc.Table(rows[:_SHOWN], "changes", headers)
    if rest := rows[_SHOWN:]:
        summary = units.counted(len(rest), "smaller change")
        yield doc.Fold(doc.Table(rest, "changes", headers), summary=summary)
    yield doc.note(
        "An interval is over the traces of one process a mode. It leaves out how processes differ."
    )
    fusions = []
    for each in pair.fusions:
        change = [f"{_replaced(each)} → ", doc.strong(f"{each.count} {each.op}"), _saving(each)]
        fusions.append(("Fused" if each.fused else "Replaced", change))
    none = doc.Text("No op was found fused or replaced.")
    yield doc.Facts(fusions, "fusions") if fusions else none


def _timeline(timeline: TimelineTaken, again: Reproduce, is_open: bool) -> doc.Fold:
    ops = sorted(timeline.ops, key=lambda op: -op.total_us)
    total = sum(op.total_us for op in ops)
    rows: list[list[doc.Content]] = [
        [
            *(op.op, units.whole(op.count), units.ms(op.total_us)),
            *(units.percent(op.total_us, total), share_bar(op.total_us, ops[0].total_us)),
        ]
        for op in ops
    ]
    headers = ["Op", *doc.numbers("Nodes", "Time ms", "Share"), ""]
    how = (
        f"{units.counted(timeline.traces, 'trace')}, taken after "
        f"{units.counted(timeline.warmup_requests, 'warm-up request')}. "
        f"Values in the first record: {units.pairs(timeline.counts)}. "
        f"{'The trace of median length' if timeline.traces > 1 else 'Files'}: "
    )
    chrome = doc.file_link(timeline.chrome_trace, "Chrome trace")
    files = chrome, doc.file_link(timeline.runmeta, "RunMetadata")
    rest = units.percent(sum(op.total_us for op in ops[_SHOWN:]), total)
    others = f"{units.counted(len(ops) - _SHOWN, 'other op')}, {rest} together"
    longest = doc.Table(rows[:_SHOWN], "times", headers)
    content: list[doc.Content] = [
        doc.Text([how, doc.joined(", ", files), "."]),
        longest if ops else doc.Text("The trace holds no op.", "bad"),
        rows[_SHOWN:] and doc.Fold(doc.Table(rows[_SHOWN:], "times", headers), summary=others),
        doc.reproduce(again.by_marker("timeline", timeline)),
    ]
    slowest = [f" · {op.op} {units.percent(op.total_us, total)}" for op in ops[:1]]
    about = doc.quiet(f"batch {timeline.batch} · {units.ms(timeline.wall_us)} ms", slowest)
    return doc.panel(timeline.label, about, content, is_open)


def _brief(record: Record) -> doc.Blocks:
    """What changed between modes, and where time goes in those that were not compared."""
    pairs, on = record.all(TimelinesCompared), wording.on_host(record)
    compared = {
        (p.host, p.model, p.case, mode) for p in pairs for mode in (p.baseline, p.candidate)
    }
    parts = [_brief_changes(pair, on(pair.host)) for pair in pairs] + [
        _brief_times(each, on(each.host))
        for each in record.all(TimelineTaken)
        if (each.host, each.model, each.case, each.mode) not in compared
    ]
    yield parts[:_MOST_TIMELINES], doc.more(len(parts) - _MOST_TIMELINES)


def _brief_times(timeline: TimelineTaken, where: str) -> doc.Blocks:
    about = (
        f" of {timeline.model}, {timeline.case}{where}, "
        f"{timeline.label}: "
        f"{units.counted(timeline.traces, 'trace')} at batch {timeline.batch}, "
        f"{units.ms(timeline.wall_us)} ms; op time adds up over threads"
    )
    total, rows = sum(op.total_us for op in timeline.ops), []
    for op in sorted(timeline.ops, key=lambda op: -op.total_us)[:_TOP_OPS]:
        share = f"{units.percent(op.total_us, total)} of op time"
        rows.append(doc.Row([op.op, *doc.numbers(f"{units.ms(op.total_us)} ms", share)]))
    yield (
        doc.Text([doc.strong("Timeline"), about]),
        doc.Table(rows, "compact unheaded", ["Op", "Time", "Share"]),
    )


def _brief_changes(pair: TimelinesCompared, where: str) -> doc.Blocks:
    about = (
        f" of {pair.model}, {pair.case}{where}: {label(pair.candidate, pair.threads)} "
        f"against {pair.baseline}, {units.counted(pair.traces, 'trace')} at batch {pair.batch}"
    )
    rows = []
    for op in pair.changes[:_TOP_OPS]:
        change = doc.Cell(f"{_signed_ms(op.candidate_us - op.baseline_us)} ms", "n")
        rows.append(doc.Row([_named(op), change, f"({_span(op)})", doc.badge(op.verdict)]))
    fused = [
        ("fused" if f.fused else "replaced", f"{_replaced(f)} into {f.count} {f.op}{_saving(f)}")
        for f in pair.fusions
        if f.fused or f.saving_us.value is not None
    ]
    yield (
        doc.Text([doc.strong("Op time"), about]),
        doc.Table(rows, "compact unheaded", ["Op", "Change", "95% confidence interval", "Verdict"]),
    )
    yield doc.Facts(fused, most=_TOP_OPS)


def _signed_ms(microseconds: float) -> str:
    return f"{'−' if microseconds < 0 else '+'}{units.ms(abs(microseconds))}"


def _span(op: OpChange) -> str:
    if op.low_us is None or op.high_us is None:
        return "no interval"
    return f"{_signed_ms(op.low_us)} to {_signed_ms(op.high_us)}"


def _named(op: OpChange) -> str:
    """More runs, not a slower kernel, may be why it takes longer."""
    counts = op.baseline_count, op.candidate_count
    return f"{op.op} ({counts[0]} → {counts[1]})" if all(counts) and len(set(counts)) > 1 else op.op


def _saving(fusion: Fusion) -> str:
    saving = fusion.saving_us
    if saving.value is None:
        return ""
    span = "no interval"
    if saving.low is not None and saving.high is not None:
        span = f"{_signed_ms(saving.low)} to {_signed_ms(saving.high)}"
    return f": net saving {_signed_ms(saving.value)} ms a request ({span})"


def _replaced(fusion: Fusion) -> str:
    return " + ".join(f"{count} {op}" for op, count in fusion.replaces.items())
