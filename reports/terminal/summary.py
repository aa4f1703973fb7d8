"""What the terminal shows at the end of a run."""

import io
from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from recqual.core.results import outcomes
from recqual.core.results.entries import ModelUsed
from recqual.core.results.record import Record
from recqual.core.results.verdict import judge
from recqual.reports import baseline_run, capacity, overview, reference, tables, units, wording
from recqual.reports.draw import HTML_FILE
from recqual.reports.sections import sections
from recqual.reports.sections.terminal import terminal_lines
from recqual.reports.targets import targets
from recqual.reports.terminal.inventory import folded_table
from recqual.reports.terminal.serving import serving
from recqual.reports.terminal.text import MOST_LINES, colour_of, grid, more, pairs, text
from recqual.reports.terminal.timelines import timelines
from recqual.reports.validity import NOTHING_MEASURED, validity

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
        timelines(record),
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


def _models(used: list[ModelUsed]) -> Iterator[RenderableType]:
    models = list({(each.model, _facts(each)): each for each in used}.values())  # not once a host
    if len(models) > 1:
        yield text("Models", "bold")
        yield pairs([(model.model, _facts(model)) for model in models])
    elif models:
        yield text(f"Model {models[0].model}", "bold") + text(f": {_facts(models[0])}")
        if folded := tables.fold(models[0].inventory):
            yield folded_table(folded[:MOST_LINES])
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
        yield pairs(lines[:MOST_LINES])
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
