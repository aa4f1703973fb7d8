"""What `recqual compare` shows: one offline page, and the same in the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from recqual.core.config.workspace import shown
from recqual.core.results.entries import Machine, ModelUsed, ModeUsed
from recqual.core.results.record import Record
from recqual.core.results.runs import TwoRuns
from recqual.core.results.verdict import judge
from recqual.reports import baseline_run, page, side_by_side, units, wording
from recqual.reports.terminal.text import colour_of, grid, text


@dataclass(frozen=True)
class Heading:
    letter: str
    run_id: str
    verdict: str
    facts: list[str]


def html(runs: TwoRuns, margin_pct: float) -> str:
    return (
        page.environment()
        .get_template("two_runs.jinja")
        .render(
            runs=runs,
            headings=_headings(runs),
            compared=side_by_side.tables(runs, margin_pct),
            margin_pct=margin_pct,
            method=side_by_side.METHOD,
            style=page.style(),
        )
    )


def terminal(runs: TwoRuns, margin_pct: float) -> Iterator[RenderableType]:
    for run in _headings(runs):
        name = text(f"{run.letter}  {run.run_id}  ", "bold")
        yield Text.assemble(name, text(run.verdict, colour_of(run.verdict)))
        yield from (Padding(text(fact), (0, 0, 0, 3), expand=False) for fact in run.facts)
    yield ""
    yield from baseline_run.unlike_lines(runs.unlike)
    yield from baseline_run.set_up_lines(runs.set_up, "A", "B")
    for table in side_by_side.tables(runs, margin_pct):
        yield ""
        yield text(table.title, "bold") + text(f": {table.about}")
        figures = grid("left", "right", "right", "right", "right", "left")
        figures.add_row("", "A", "B", "B ÷ A", "95% interval", style="dim")
        for line in table.lines:
            verdict = wording.verdict(line.judged.verdict) if line.judged else ""
            figures.add_row(
                text(line.name, "bold" if line.judged and line.judged.headline else ""),
                *map(text, (line.before, line.after, line.ratio, line.interval)),
                text(verdict, colour_of(verdict)),
            )
        yield figures
        yield from (Padding(text(remark), (0, 0, 0, 2), expand=False) for remark in table.remarks)
    yield ""
    yield from map(text, runs.left_out)
    yield text(f"{side_by_side.METHOD} The margin is {margin_pct:g}%.", "dim")


def _headings(runs: TwoRuns) -> list[Heading]:
    return [
        Heading(letter, record.started.run_id, judge(record).name, list(_facts(record)))
        for letter, record in (("A", runs.before), ("B", runs.after))
    ]


def _facts(record: Record) -> Iterator[str]:
    yield f"{units.moment(record.started.time)}, in {shown(record.folder)}"
    for machine in record.all(Machine):
        cpu = machine.cpu_model or machine.architecture
        yield f"{machine.host}: {cpu}, quota of {machine.quota_cores:g} cores"
    servers = {"embedded": "the embedded server", "binary": "a server binary"}
    yield from dict.fromkeys(
        servers.get(mode.server, "a running server")
        + (f" on TensorFlow {mode.runtime.tensorflow}" if mode.runtime else "")
        for mode in record.all(ModeUsed)
    )
    yield from dict.fromkeys(
        f"the variant {each.variant} of {each.model}"
        for each in record.all(ModelUsed)
        if each.variant
    )
    if changed := [model.model for model in record.all(ModelUsed) if model.overrides]:
        yield f"changed with --set, so not full size: {', '.join(dict.fromkeys(changed))}"
