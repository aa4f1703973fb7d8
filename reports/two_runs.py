"""What `recqual compare` shows, as a page and in the terminal."""

from collections.abc import Iterator

from recqual.core.config.workspace import shown
from recqual.core.results.entries import Machine, ModelUsed, ModeUsed
from recqual.core.results.record import Record
from recqual.core.results.runs import TwoRuns
from recqual.core.results.verdict import verdict_of
from recqual.reports import side_by_side, units
from recqual.reports.document import (
    Box,
    Content,
    Heading,
    Items,
    Text,
    badge,
    code,
    in_brief,
    note,
    on_page,
    strong,
    warning,
)
from recqual.reports.sections.baseline_run import set_up, unlike_work
from recqual.reports.sections.comparisons import LEGEND

_METHOD = (
    "Each figure is that of the run's own report. A ratio is B ÷ A with Welch's 95% interval over "
    "the repeats. The interval covers the scatter within each run, not what changed on a machine "
    "between them."
)
_OPEN_LOOP = "At a set QPS, the load fixes the records a second, so they have no ratio."


def document(runs: TwoRuns, margin_pct: float, has_pictures: bool = True) -> Box:
    header = Box(Text([strong("recqual"), " comparison of two runs"]), tag="header")
    results: list[Content] = [
        side_by_side.table(side_by_side.of_runs(runs, margin_pct)),
        in_brief(Text("")),
        [warning(each) for each in runs.left_out],
        note(
            f"{_METHOD} The margin is {margin_pct:g}%.",
            on_page(has_pictures and f" {LEGEND}", f" {_OPEN_LOOP}"),
        ),
    ]
    content: list[Content] = [on_page(header)]
    pair = [_run("A", runs.before, has_pictures), _run("B", runs.after, has_pictures)]
    content.append(Box(pair, "pair"))
    content.append(unlike_work(runs.unlike))
    for title, blocks in ("Set-up", list(set_up(runs.set_up, "A", "B"))), ("Results", results):
        heading = on_page(Heading(title, level=2)), in_brief(Text(""))
        content.append(Box([heading, blocks], tag="section"))
    return Box(content, "rq two-runs", tag="main")


def _run(letter: str, record: Record, has_pictures: bool) -> Box:
    name = (
        letter,
        "  ",
        code(record.started.run_id),
        "  ",
        on_page(not has_pictures and "was "),
        badge(verdict_of(record).name),
    )
    return Box([Heading(name, level=2), Items(list(_facts(record)))], "panel")


def _facts(record: Record) -> Iterator[str]:
    yield f"{units.moment(record.started.time)}, in {shown(record.folder)}"
    for machine in record.all(Machine):
        cpu = machine.cpu_model or machine.architecture
        yield f"{machine.host}: {cpu}, quota of {machine.quota_cores:g} cores"
    yield from dict.fromkeys(
        (mode.run_by or mode.server)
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
