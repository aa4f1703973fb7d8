"""Time by op, and how it changed between modes."""

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import Fusion, OpChange, TimelinesCompared, TimelineTaken
from recqual.core.results.entry import label
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.charts.cells import change_bar, share_bar
from recqual.reports.charts.gallery import Gallery
from recqual.reports.reproduce import Reproduce

_SHOWN = 10
_MOST_TIMELINES, _TOP_OPS = 3, 4  # in the brief
_PICTURE = doc.Cell("", "picture")
_INTERVALS = "An interval covers one process per mode, not variation between processes."
_METHOD = (
    "Times are means over the traced requests of one process: they show where time goes, and do "
    "not measure speed. Ops run in parallel, so their times can add up to more than the request "
    "took."
)


def section(record: Record) -> doc.Blocks:
    taken = naming.by_case(record, record.all(TimelineTaken))
    pairs = naming.by_case(record, record.all(TimelinesCompared))
    cases, again, panels = list(taken | pairs), Reproduce(record.started), list[doc.Fold]()
    for name in cases:
        chart, compared = Gallery(record).ops(taken.get(name, [])), pairs.get(name, [])
        is_open = sum(map(len, pairs.values())) <= 3
        parts: list[doc.Content] = [_changes(pair, again, is_open) for pair in compared]
        # The brief says where time goes only in the modes that were not compared.
        modes = {mode for pair in compared for mode in (pair.baseline, pair.candidate)}
        times = [(each.mode, _timeline(each, again, not chart)) for each in taken.get(name, [])]
        parts += [panel for mode, panel in times if mode not in modes]
        others = doc.on_page([panel for mode, panel in times if mode in modes])
        inside = chart and doc.Chart(figure=chart), doc.few(parts, _MOST_TIMELINES), others
        panels.append(doc.panel(name, None, inside, len(cases) <= 3 or not panels))
    yield cases and doc.method(_METHOD), doc.few(panels, _MOST_TIMELINES)


def _changes(pair: TimelinesCompared, again: Reproduce, is_open: bool) -> doc.Fold:
    changes, rows = [op.candidate_us - op.baseline_us for op in pair.changes], []
    for op, change in zip(pair.changes, changes, strict=True):
        times = units.ms(op.baseline_us), units.ms(op.candidate_us), _signed_ms(change)
        span = units.span(Interval(change, op.low_us, op.high_us), _signed_ms)
        bar = change_bar(change, abs(changes[0]), op.verdict)
        rows.append([_named(op), *times, span, bar, doc.badge(op.verdict)])
    sides = doc.numbers(f"{pair.baseline} ms", f"{pair.candidate} ms", style="detail")
    headers = ["Op", *sides, *doc.numbers("Change ms", "95% interval"), _PICTURE, "Verdict"]
    rest = units.counted(len(rows) - _SHOWN, "smaller change")
    # What is fused, or saves a known time, comes first, since the brief has only a few.
    ranked = sorted(pair.fusions, key=lambda each: not each.fused and each.saving_us.value is None)
    fusions = [("Fused" if each.fused else "Replaced", _fusion(each)) for each in ranked]
    none = doc.on_page(doc.Text("No op was found fused or replaced."))
    content = [
        rows
        and doc.long_table(doc.Table(rows, "compact changes", headers), _TOP_OPS, _SHOWN, rest),
        doc.method(_INTERVALS),
        doc.Facts(fusions, "fusions", _TOP_OPS) if fusions else none,
        doc.reproduce(again.timelines(pair)),
    ]
    name = f"{label(pair.candidate, pair.threads)} against {pair.baseline}"
    about = doc.quiet(f"batch {pair.batch} · {units.counted(pair.traces, 'trace')} each")
    return doc.panel(name, about, content, is_open)


def _timeline(timeline: TimelineTaken, again: Reproduce, is_open: bool) -> doc.Fold:
    ops = sorted(timeline.ops, key=lambda op: -op.total_us)
    total, rows = sum(op.total_us for op in ops), []
    for op in ops:
        share = units.percent(op.total_us, total), share_bar(op.total_us, ops[0].total_us)
        rows.append([op.op, units.whole(op.count), units.ms(op.total_us), *share])
    headers = ["Op", *doc.numbers("Nodes", "Time ms", "Share"), _PICTURE]
    how = (
        f"Taken after {units.counted(timeline.warmup_requests, 'warm-up request')}. "
        f"Values in the first record: {units.pairs(timeline.counts)}. "
        f"{'The trace of median length' if timeline.traces > 1 else 'Files'}: "
    )
    chrome = doc.file_link(timeline.chrome_trace, "Chrome trace")
    rest = units.percent(sum(op.total_us for op in ops[_SHOWN:]), total)
    others = f"{units.counted(len(ops) - _SHOWN, 'other op')}, {rest} together"
    table = doc.long_table(doc.Table(rows, "compact times", headers), _TOP_OPS, _SHOWN, others)
    content = [
        doc.on_page(
            doc.Text([how, chrome, ", ", doc.file_link(timeline.runmeta, "RunMetadata"), "."])
        ),
        table if ops else doc.Text("The trace holds no op.", "bad"),
        doc.reproduce(again.by_marker("timeline", timeline)),
    ]
    traces = f"{units.counted(timeline.traces, 'trace')} · {units.ms(timeline.wall_us)} ms"
    slowest = doc.on_page([f" · {op.op} {units.percent(op.total_us, total)}" for op in ops[:1]])
    threads = doc.in_brief("; op time adds up over threads")
    about = doc.quiet(f"batch {timeline.batch} · {traces}", slowest, threads)
    return doc.panel(timeline.label, about, content, is_open)


def _signed_ms(microseconds: float | None) -> str:
    return (
        f"{'−' if (microseconds or 0) < 0 else '+'}{units.ms(microseconds and abs(microseconds))}"
    )


def _named(op: OpChange) -> str:
    """More runs, not a slower kernel, may be why it takes longer."""
    counts = op.baseline_count, op.candidate_count
    return f"{op.op} ({counts[0]} → {counts[1]})" if all(counts) and len(set(counts)) > 1 else op.op


def _fusion(fusion: Fusion) -> doc.Blocks:
    yield " + ".join(f"{count} {op}" for op, count in fusion.replaces.items())
    yield " → ", doc.strong(f"{fusion.count} {fusion.op}")
    if fusion.saving_us.value is not None:
        yield f": net saving {units.estimate(fusion.saving_us, _signed_ms, ' ms a request')}"
