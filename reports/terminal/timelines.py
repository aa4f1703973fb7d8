"""Time by op, and how it changed between modes."""

from collections.abc import Iterator

from rich.console import RenderableType

from recqual.core.results import outcomes
from recqual.core.results.entries import TimelinesCompared, TimelineTaken
from recqual.core.results.record import Record
from recqual.reports import points, tables, units, wording
from recqual.reports.terminal.text import colour_of, grid, more, pairs, text

_MOST_TIMELINES = 3
_TOP_OPS = 4


def timelines(record: Record) -> Iterator[RenderableType]:
    """What changed between modes, and where time goes in those that were not compared."""
    compared_pairs = record.all(TimelinesCompared)
    compared = {
        (p.host, p.model, p.case, mode)
        for p in compared_pairs
        for mode in (p.baseline, p.candidate)
    }
    several = len(outcomes.hosts(record)) > 1
    sections = [_op_changes(pair, f" on {pair.host}" * several) for pair in compared_pairs] + [
        _op_times(each, f" on {each.host}" * several)
        for each in record.all(TimelineTaken)
        if (each.host, each.model, each.case, each.mode) not in compared
    ]
    for section in sections[:_MOST_TIMELINES]:
        yield from section
    yield from more(len(sections) - _MOST_TIMELINES)


def _op_times(timeline: TimelineTaken, where: str) -> Iterator[RenderableType]:
    ops = tables.slowest_first(timeline)
    total = sum(op.total_us for op in ops)
    yield text("Timeline", "bold") + text(
        f" of {timeline.model}, {timeline.case}{where}, "
        f"{points.label(timeline.mode, timeline.threads)}: "
        f"{units.counted(timeline.traces, 'trace')} at batch {timeline.batch}, "
        f"{units.ms(timeline.wall_us)} ms; op time adds up over threads"
    )
    table = grid("left", "right", "right")
    for op in ops[:_TOP_OPS]:
        share = f"{units.percent(op.total_us, total)} of op time"
        table.add_row(*map(text, (op.op, f"{units.ms(op.total_us)} ms", share)))
    yield table


def _op_changes(pair: TimelinesCompared, where: str) -> Iterator[RenderableType]:
    yield text("Op time", "bold") + text(
        f" of {pair.model}, {pair.case}{where}: "
        f"{points.label(pair.candidate, pair.threads)} against "
        f"{pair.baseline}, {units.counted(pair.traces, 'trace')} at batch {pair.batch}"
    )
    table = grid("left", "right", "left", "left")
    for op in pair.changes[:_TOP_OPS]:
        change = f"{wording.signed_ms(op.candidate_us - op.baseline_us)} ms"
        cells = map(text, (op.op, change, f"({wording.op_span(op)})"))
        table.add_row(*cells, text(op.verdict, colour_of(op.verdict)))
    yield table
    fused = [each for each in pair.fusions if each.fused]
    if fused:
        lines = [f"{wording.replaced(each)} into {each.count} {each.op}" for each in fused]
        yield pairs([("fused", line) for line in lines[:_TOP_OPS]])
        yield from more(len(fused) - _TOP_OPS)
