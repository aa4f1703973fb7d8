"""What the terminal shows at the end of a run."""

import io
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from recqual.core.entries import InventoryRow, ModelUsed, TimelinesCompared, TimelineTaken
from recqual.core.record import Record
from recqual.core.verdict import judge
from recqual.reports import (
    baseline_run,
    capacity,
    outcomes,
    overview,
    points,
    reference,
    tables,
    units,
    wording,
)
from recqual.reports.draw import HTML_FILE
from recqual.reports.sections import sections
from recqual.reports.sections.terminal import terminal_lines
from recqual.reports.targets import targets
from recqual.reports.terminal_serving import serving
from recqual.reports.terminal_text import MOST_LINES, colour_of, grid, more, text
from recqual.reports.validity import NOTHING_MEASURED, validity

_MOST_TIMELINES = 3
_TOP_OPS = 4
_LONGEST_REASON = 160


def summary(record: Record, width: int, colour: bool) -> str:
    """The closing summary. Its last line is the report's path, with no newline after it."""
    output = io.StringIO()
    console = Console(
        file=output, width=width, height=25, color_system="standard" if colour else None
    )
    checks = outcomes.outcomes(record)
    for section in (
        _models(record.all(ModelUsed)),
        reference.terminal_lines(record),
        serving(record, width),
        *(terminal_lines(each) for each in sections(record) if each.is_result),
        baseline_run.terminal_lines(record),
        capacity.terminal_lines(record),
        _timelines(record),
        _caveats(record, checks),
        _problems(checks),
        _findings(record),
    ):
        if parts := list(section):
            for part in parts:
                console.print(part)
            console.print()
    verdict = judge(record)
    name = text(verdict.name.upper(), f"bold {colour_of(verdict.name)}")
    console.print(Text.assemble(name, "  ", text(verdict.reason)))
    lines = [line.rstrip() for line in output.getvalue().splitlines()]
    # Not through rich, which would break a long path across lines.
    return "\n".join([*lines, f"Report: {(record.folder / HTML_FILE).absolute()}"])


def inventory_table(rows: list[InventoryRow]) -> Table:
    return _inventory(tables.fold(rows))


def _inventory(folded: list[tuple[list[str], InventoryRow]]) -> Table:
    # Two lines a feature, so that eight facts fit in 80 columns.
    table = _table(["Key", "Role\nBranch", "Type\nEncoding", "Count"], ["Buckets", "Dim"])
    for keys, row in folded:
        table.add_row(
            text(row.key, "bold")
            if len(keys) == 1
            else _stacked(f"{keys[0]} … {keys[-1]}", f"{len(keys)} alike", "bold"),
            _stacked(row.role, row.branch),
            _stacked(row.type, row.encoding),
            *map(text, (row.count, units.bucket_range(row.buckets), units.whole(row.dim))),
        )
    return table


def _models(used: list[ModelUsed]) -> Iterator[RenderableType]:
    models = list({(each.model, _facts(each)): each for each in used}.values())  # not once a host
    if len(models) > 1:
        yield text("Models", "bold")
        yield _list([(model.model, _facts(model)) for model in models])
    elif models:
        yield text(f"Model {models[0].model}", "bold") + text(f": {_facts(models[0])}")
        if folded := tables.fold(models[0].inventory):
            yield _inventory(folded[:MOST_LINES])
            yield from more(sum(len(keys) for keys, _ in folded[MOST_LINES:]))


def _facts(model: ModelUsed) -> str:
    facts: list[str] = [] if model.origin == "built" else [model.origin]
    if model.overrides:
        facts.append(f"changed ({', '.join(model.overrides)})")
    facts = [f"variant {model.variant}"] * bool(model.variant) + (facts or ["full size"])
    if model.inventory:
        facts.append(units.counted(len(model.inventory), "feature"))
    if model.storage:
        facts.append(f"{units.size(tables.storage(model).total_bytes)} of weights")
    if model.deviations:
        facts.append(f"{units.counted(len(model.deviations), 'deviation')} from its reference")
    return ", ".join(facts)


def _timelines(record: Record) -> Iterator[RenderableType]:
    """What changed between modes, and where time goes in those that were not compared."""
    pairs = record.all(TimelinesCompared)
    compared = {
        (p.host, p.model, p.case, mode) for p in pairs for mode in (p.baseline, p.candidate)
    }
    several = len(outcomes.hosts(record)) > 1
    sections = [_op_changes(pair, f" on {pair.host}" * several) for pair in pairs] + [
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
        f"{units.ms(timeline.wall_us)} ms"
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
        yield _list([("fused", line) for line in lines[:_TOP_OPS]])
        yield from more(len(fused) - _TOP_OPS)


def _caveats(record: Record, checks: list[outcomes.Outcome]) -> Iterator[RenderableType]:
    lines = [("note", note) for note in overview.notes(record)]
    lines += [("retried", sentence) for sentence in overview.retried(record)]
    lines += [("not checked", sentence) for sentence in overview.unchecked(record, checks)]
    lines += [
        (f"{len(group)} skipped", reason)
        for reason, group in outcomes.skipped_by_reason(checks).items()
    ]
    if lines:
        yield text("Notes, and what was not checked", "bold")
        yield _list(lines[:MOST_LINES])
        yield from more(len(lines) - MOST_LINES)


def _problems(checks: list[outcomes.Outcome]) -> Iterator[RenderableType]:
    problems = outcomes.problems(checks)
    if problems:
        table = grid("left", "left")
        for check in problems[:MOST_LINES]:
            label = text(check.verdict, colour_of(check.verdict))
            why = text(f": {check.headline}")
            if check.verdict == "inconclusive":  # in full, since it says what would settle it
                for line in check.reason.strip().splitlines()[1:]:
                    why += Text.assemble("\n", text(line.strip()))
            else:
                why.truncate(_LONGEST_REASON, overflow="ellipsis")
            table.add_row(label, Text.assemble(text(check.short_name, "bold"), why))
        yield text("Problems", "bold")
        yield table
    yield from more(len(problems) - MOST_LINES)


def _findings(record: Record) -> Iterator[RenderableType]:
    measured = validity(record)
    if measured.state != NOTHING_MEASURED:
        table = grid("left", "left")
        for title, found in ("Measurement", measured), ("Targets", targets(record)):
            # The sentence on observations stands under the figures already.
            details = [line for line in found.details if line != wording.observations(record)]
            state = text(found.state, colour_of(found.state))
            table.add_row(text(title, "bold"), state + text(" ".join([".", *details])))
        yield table


def _list(lines: list[tuple[str, str]]) -> Table:
    table = grid("left", "left")
    for line in lines:
        table.add_row(*map(text, line))
    return table


def _table(words: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in words:
        table.add_column(header, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _stacked(upper: str, lower: str, style: str = "") -> Text:
    return Text.assemble(text(upper, style), "\n", text(lower, "dim"))
