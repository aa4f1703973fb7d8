"""What the first screen says of the run that this one was gated on."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from recqual.core.results.entries import BaselineJudged, BaselineUsed, Comparison
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of
from recqual.reports import points, units, wording
from recqual.reports.terminal.text import MOST_LINES, colour_of, grid, more, text


@dataclass(frozen=True)
class Gate:
    run: BaselineUsed
    judged: list[BaselineJudged]
    set_up: list[Difference]


def gates(record: Record) -> list[Gate]:
    found = []
    for run in record.all(BaselineUsed):
        own = set_up_of(record, run.host)
        judged = [each for each in record.all(BaselineJudged) if each.host == run.host]
        found.append(Gate(run, judged, differences(run.set_up, own, [(m, m) for m in own.modes])))
    return found


def described(gate: Gate) -> dict[str, Any]:
    """For report.json."""
    run = gate.run.model_dump(exclude={"kind", "set_up", "windows"})
    return run | {"set_up_differences": [asdict(each) for each in gate.set_up]}


def with_own_comparisons(record: Record) -> list[Comparison]:
    """Those of this run's modes, then those against the baseline run."""
    against = [pair for judged in record.all(BaselineJudged) for pair in judged.comparisons]
    return record.all(Comparison) + against


def subject(judged: BaselineJudged) -> str:
    mode = points.label(judged.mode, judged.threads)
    return f"{judged.model}, {judged.case}, {mode} at {units.at_load(judged.target_qps)}"


def terminal_lines(record: Record) -> Iterator[RenderableType]:
    for gate in gates(record):
        yield text(f"Against run {gate.run.run_id}", "bold")
        yield from unlike_lines(gate.run.unlike)
        table = grid("left", "left")
        for judged in gate.judged[:MOST_LINES]:
            pair = judged.headline
            change = f"{wording.change(pair.ratio)} ({wording.change_span(pair)})"
            words = f": {wording.metric(pair)} {change}, margin {pair.margin_pct:g}%"
            verdict = text(judged.verdict, colour_of(judged.verdict))
            table.add_row(verdict, Text.assemble(text(subject(judged), "bold"), text(words)))
        yield table
        yield from more(len(gate.judged) - MOST_LINES)
        yield from set_up_lines(gate.set_up, "that run", "this run")


def unlike_lines(unlike: Sequence[str]) -> Iterator[RenderableType]:
    if unlike:
        yield text("Unlike work, compared because of --allow-unlike", "bold yellow")
        yield from (Padding(text(each, "yellow"), (0, 0, 0, 2), expand=False) for each in unlike)


def set_up_lines(found: Sequence[Difference], before: str, after: str) -> Iterator[RenderableType]:
    if not found:
        yield text("Nothing that was recorded differs in the set-up.")
        return
    yield text("What differs in the set-up", "bold")
    table = grid("left", "left", "left")
    table.add_row("", before, after, style="dim")
    packages = [each for each in found if each.is_package]
    for each in [each for each in found if not each.is_package] + packages[:MOST_LINES]:
        name = f"{each.mode}: {each.name}" if each.mode else each.name
        table.add_row(*map(text, (name, each.before or units.MISSING, each.after or units.MISSING)))
    yield table
    yield from more(len(packages) - MOST_LINES)
