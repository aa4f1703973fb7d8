"""What the terminal shows at the end of a run."""

import io
import re
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table
from rich.text import Text

from recqual.core.entries import InventoryRow, ModelUsed, TimelineTaken
from recqual.core.record import Record
from recqual.core.verdict import judge
from recqual.reports import outcomes, overview, tables, units
from recqual.reports.draw import HTML_FILE

# Past these, the summary stops being short, and the report has the rest.
_MOST_LINES = 12
_MOST_TIMELINES = 3
_TOP_OPS = 4
_LONGEST_REASON = 160

_COLOURS = {"qualified": "green", "failed": "red", "error": "red"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def summary(record: Record, width: int, colour: bool) -> str:
    """The closing summary. Its last line is the report's path, with no newline after it."""
    output = io.StringIO()
    console = Console(
        file=output, width=width, height=25, color_system="standard" if colour else None
    )
    checks = outcomes.outcomes(record)
    for section in (
        _models(record.all(ModelUsed)),
        _serving(record, checks),
        _timelines(record.all(TimelineTaken)),
        _caveats(record, checks),
        _problems(checks),
    ):
        if parts := list(section):
            console.print(*parts, sep="\n")
            console.print()
    verdict = judge(record)
    name = _text(verdict.name.upper(), f"bold {_COLOURS.get(verdict.name, 'yellow')}")
    console.print(Text.assemble(name, "  ", _text(verdict.reason)))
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
            _text(row.key, "bold")
            if len(keys) == 1
            else _stacked(f"{keys[0]} … {keys[-1]}", f"{len(keys)} alike", "bold"),
            _stacked(row.role, row.branch),
            _stacked(row.type, row.encoding),
            *map(_text, (row.count, units.bucket_range(row.buckets), units.whole(row.dim))),
        )
    return table


def _models(models: list[ModelUsed]) -> Iterator[RenderableType]:
    if len(models) > 1:
        yield _text("Models", "bold")
        yield _list([(model.model, _facts(model)) for model in models])
    elif models:
        yield _text(f"Model {models[0].model}", "bold") + _text(f": {_facts(models[0])}")
        if folded := tables.fold(models[0].inventory):
            yield _inventory(folded[:_MOST_LINES])
            yield from _more(sum(len(keys) for keys, _ in folded[_MOST_LINES:]))


def _facts(model: ModelUsed) -> str:
    facts = ["supplied"] if model.origin == "supplied" else []
    if model.overrides:
        facts.append(f"changed ({', '.join(model.overrides)})")
    facts = facts or ["full size"]
    if model.inventory:
        facts.append(units.counted(len(model.inventory), "feature"))
    if model.storage:
        facts.append(f"{units.size(tables.storage(model).total_bytes)} of weights")
    return ", ".join(facts)


def _serving(record: Record, checks: list[outcomes.Outcome]) -> Iterator[RenderableType]:
    rows = overview.rows(record, checks)
    measured = [(row, headline) for row in rows if (headline := row.headline)]
    if not measured:
        return
    several = len(outcomes.hosts(record)) > 1
    table = _table(
        ["Model", "Mode", "Batch"], ["Target QPS", "QPS", "p50 ms", "p99 ms", "Failed/requests"]
    )
    for row, each in measured:
        figures = (
            row.model,
            f"{row.mode}@{row.host}" if several else each.mode,
            each.batch,
            units.load(each.target_qps),
            units.rate(each.actual_qps),
            units.ms(each.latency_us.p50),
            units.ms(each.latency_us.p99),
        )
        failed = _text(f"{row.failures:,}/{row.requests:,}", "red" if row.failures else "")
        table.add_row(*map(_text, figures), failed)
    yield _text("Serving", "bold")
    yield table
    sources = list(dict.fromkeys(each.load_source for _, each in measured))
    yield _text(f"Load: {sources[0] if len(sources) == 1 else 'see the report for its sources'}")
    if any(len(row.measurements) > 1 for row in rows):
        yield _text("Each row is the slowest measurement at the highest load; failures are of all.")


def _timelines(timelines: list[TimelineTaken]) -> Iterator[RenderableType]:
    for timeline in timelines[:_MOST_TIMELINES]:
        ops = tables.slowest_first(timeline)
        total = sum(op.total_us for op in ops)
        yield _text("Timeline", "bold") + _text(
            f" of {timeline.model}, {timeline.case}, {timeline.mode}: "
            f"one request of {units.counted(timeline.batch, 'record')}, "
            f"{units.ms(timeline.wall_us)} ms"
        )
        table = _grid("left", "right", "right")
        for op in ops[:_TOP_OPS]:
            share = f"{units.percent(op.total_us, total)} of op time"
            table.add_row(*map(_text, (op.op, f"{units.ms(op.total_us)} ms", share)))
        yield table
    yield from _more(len(timelines) - _MOST_TIMELINES)


def _caveats(record: Record, checks: list[outcomes.Outcome]) -> Iterator[RenderableType]:
    lines = [("note", note) for note in overview.notes(record)]
    lines += [("not checked", sentence) for sentence in overview.unchecked(record, checks)]
    lines += [
        (f"{len(group)} skipped", reason)
        for reason, group in outcomes.skipped_by_reason(checks).items()
    ]
    if lines:
        yield _text("Notes, and what was not checked", "bold")
        yield _list(lines[:_MOST_LINES])
        yield from _more(len(lines) - _MOST_LINES)


def _problems(checks: list[outcomes.Outcome]) -> Iterator[RenderableType]:
    problems = outcomes.problems(checks)
    if problems:
        table = _grid("left", "left")
        for check in problems[:_MOST_LINES]:
            label = _text(check.verdict, _COLOURS.get(check.verdict, "yellow"))
            why = _text(f": {check.headline}")
            why.truncate(_LONGEST_REASON, overflow="ellipsis")
            table.add_row(label, Text.assemble(_text(check.short_name, "bold"), why))
        yield _text("Problems", "bold")
        yield table
    yield from _more(len(problems) - _MOST_LINES)


def _more(count: int) -> Iterator[Text]:
    if count > 0:
        yield _text(f"… and {count} more in the report", "dim")


def _list(lines: list[tuple[str, str]]) -> Table:
    table = _grid("left", "left")
    for line in lines:
        table.add_row(*map(_text, line))
    return table


def _grid(*columns: JustifyMethod) -> Table:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True, collapse_padding=False)
    for justify in columns:
        table.add_column(justify=justify, overflow="fold")
    return table


def _table(words: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in words:
        table.add_column(header, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _stacked(upper: str, lower: str, style: str = "") -> Text:
    return Text.assemble(_text(upper, style), "\n", _text(lower, "dim"))


def _text(words: str, style: str = "") -> Text:
    """Users' words on one line, with no say over markup or the terminal."""
    return Text.assemble((_CONTROL.sub(" ", words), style))
