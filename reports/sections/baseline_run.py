"""What the first screen says of the run that this one was gated on."""

from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results.entries import BaselineJudged, BaselineUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of
from recqual.reports import units, wording
from recqual.reports.document import (
    MOST_LINES,
    Blocks,
    Box,
    Content,
    Facts,
    Fold,
    Heading,
    Items,
    Section,
    Span,
    Table,
    Text,
    badge,
    code,
    in_brief,
    more,
    note,
    numbers,
    on_page,
    quiet,
    strong,
    warning,
)
from recqual.reports.sections import comparisons
from recqual.reports.sections.comparisons import Compared, Line
from recqual.reports.units import MISSING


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


def section(record: Record) -> Section | None:
    if not (found := gates(record)):
        return None
    page = [Box(_page(gate, wording.on_host(record)(gate.run.host))) for gate in found]
    return Section("baseline-run", "", page, map(_brief, found), style="against-run")


def unlike_section(record: Record) -> Section | None:
    """It stands right under the verdict, which it may undo."""
    found = [unlike_work(each.unlike) for each in record.all(BaselineUsed) if each.unlike]
    return Section("unlike", "", found) if found else None


def _page(gate: Gate, where: str) -> Blocks:
    yield Heading(["Against run ", code(gate.run.run_id), where and f",{where}"], level=2)
    groups = []
    for judged in gate.judged:
        limit = f" The gate fails beyond +{judged.margin_pct:g}%."
        lines = [Line([p.metric_label, wording.change(p.ratio)], p) for p in judged.comparisons]
        groups.append(Compared(_subject(judged), [badge(judged.verdict), limit], lines))
    table = comparisons.table(groups, ["Metric", *numbers("Change")], "This run ÷ that")
    yield table if groups else warning("Nothing was compared with it.")
    yield set_up(gate.set_up, "that run", "this run", f", of {units.moment(gate.run.time)}")


def _brief(gate: Gate) -> Blocks:
    yield Heading(f"Against run {gate.run.run_id}", level=2), unlike_work(gate.run.unlike)
    lines = []
    for judged in gate.judged:
        pair = judged.headline
        change = f"{wording.change(pair.ratio)} ({wording.change_span(pair)})"
        words = f": {pair.metric_label} {change}, margin {judged.margin_pct:g}%"
        lines.append((badge(judged.verdict), [strong(_subject(judged)), words]))
    yield Facts(lines, most=MOST_LINES), set_up(gate.set_up, "that run", "this run")


def _subject(judged: BaselineJudged) -> str:
    return f"{judged.model}, {judged.case}, {judged.label} at {units.at_load(judged.target_qps)}"


def unlike_work(unlike: Sequence[str]) -> Content:
    why = ", compared because of ", code("--allow-unlike"), ". The ratios may come from this alone."
    title = Text([Span("Unlike work", "strong warn"), why])
    return unlike and Box([title, Items(unlike)], "unlike is-inconclusive")


def set_up(found: Sequence[Difference], before: str, after: str, when: str = "") -> Blocks:
    def table(some: list[Difference], corner: str = "What differs") -> Table:
        rows: list[list[Content]] = [
            [[d.mode and quiet(f"{d.mode}: "), d.name], d.before or MISSING, d.after or MISSING]
            for d in some
        ]
        return Table(rows, "compact differences", [corner, before + when, after], named=True)

    if not found:
        yield note("Nothing that was recorded differs in the set-up.")
        return
    packages = [each for each in found if each.is_package]
    others = [each for each in found if not each.is_package]
    summary = f"{units.counted(len(packages), 'difference')} in packages"
    folded = packages and Fold(table(packages), "", summary, len(packages) <= 3)
    yield on_page(others and table(others), folded)
    yield in_brief(Heading("What differs in the set-up"), table(others + packages[:MOST_LINES], ""))
    yield in_brief(more(len(packages) - MOST_LINES))
