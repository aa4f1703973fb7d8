"""What the first screen says of the run that this one was gated on."""

from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results.entries import BaselineJudged, BaselineUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of
from recqual.reports import document as doc
from recqual.reports import naming, units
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


def section(record: Record) -> doc.Section | None:
    if not (found := gates(record)):
        return None
    content = [doc.Box(_against(record, gate)) for gate in found]
    return doc.Section("baseline-run", "", content, style="against-run")


def unlike_section(record: Record) -> doc.Section | None:
    """It stands right under the verdict, which it may undo."""
    found = [unlike_work(each.unlike) for each in record.all(BaselineUsed) if each.unlike]
    return doc.Section("unlike", "", found) if found else None


def _against(record: Record, gate: Gate) -> doc.Blocks:
    """The primary metric stands here, and every metric's ratio is among the comparisons."""
    run, lines = gate.run, []
    where = naming.on_host(record)(run.host)
    yield doc.Heading(["Against run ", doc.code(run.run_id), where and f",{where}"], level=2)
    yield doc.in_brief(unlike_work(run.unlike))
    for judged in gate.judged:
        pair, name = judged.headline, doc.strong(naming.mode(record, judged, judged.target_qps))
        change = f": {pair.metric_label} {units.estimate(pair.interval, units.change)}"
        lines.append(
            (doc.badge(judged.verdict), [name, change, f", margin {judged.margin_pct:g}%"])
        )
    yield doc.Facts(lines, most=doc.MOST_LINES) if lines else doc.warning("Nothing was compared.")
    yield set_up(
        gate.set_up, ["that run", doc.on_page(f", of {units.moment(run.time)}")], "this run"
    )


def unlike_work(unlike: Sequence[str]) -> doc.Content:
    why = (
        ", compared because of ",
        doc.code("--allow-unlike"),
        ". The ratios may come from this alone.",
    )
    title = doc.Text([doc.Span("Unlike work", "strong warn"), why])
    return unlike and doc.Box([title, doc.Items(unlike)], "unlike is-inconclusive")


def set_up(found: Sequence[Difference], before: doc.Content, after: str) -> doc.Blocks:
    def table(some: list[Difference], corner: str = "What differs") -> doc.Table:
        rows: list[list[doc.Content]] = [
            [[d.mode and doc.quiet(f"{d.mode}: "), d.name], d.before or MISSING, d.after or MISSING]
            for d in some
        ]
        return doc.Table(rows, "compact differences", [corner, before, after], named=True)

    if not found:
        yield doc.note("Nothing that was recorded differs in the set-up.")
        return
    packages = [each for each in found if each.is_package]
    others = [each for each in found if not each.is_package]
    summary = f"{units.counted(len(packages), 'difference')} in packages"
    folded = packages and doc.Fold(table(packages), "", summary, len(packages) <= 3)
    yield doc.on_page(others and table(others), folded)
    yield doc.in_brief(
        doc.Heading("What differs in the set-up"), table(others + packages[: doc.MOST_LINES], "")
    )
    yield doc.in_brief(doc.more(len(packages) - doc.MOST_LINES))
