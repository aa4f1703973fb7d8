"""What the first screen says of the run that this one was gated on."""

from collections.abc import Sequence

from recqual.core.results.entries import BaselineJudged, BaselineUsed
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.units import MISSING

_NOTHING = "Nothing was compared with it."


def differences_from(record: Record, run: BaselineUsed) -> list[Difference]:
    own = set_up_of(record, run.host)
    return differences(run.set_up, own, [(mode, mode) for mode in own.modes])


def unlike_section(record: Record) -> doc.Blocks:
    """It stands right under the verdict, which it may undo."""
    yield [unlike_work(each.unlike) for each in record.all(BaselineUsed)]


def section(record: Record) -> doc.Blocks:
    """The primary metric stands here, and every metric's ratio is among the comparisons."""
    for run in record.all(BaselineUsed):
        where, lines = naming.on_host(record)(run.host), []
        yield doc.Heading(["Against run ", doc.code(run.run_id), where and f",{where}"], level=2)
        yield doc.in_brief(unlike_work(run.unlike))
        for each in (each for each in record.all(BaselineJudged) if each.host == run.host):
            pair, name = each.headline, doc.strong(naming.mode(record, each, each.target_qps))
            change = f": {pair.metric_label} {units.estimate(pair.interval, units.change)}"
            lines.append(
                (doc.badge(each.verdict), [name, change, f", margin {each.margin_pct:g}%"])
            )
        yield doc.Facts(lines, most=doc.MOST_LINES) if lines else doc.warning(_NOTHING)
        that = "that run", doc.on_page(f", of {units.moment(run.time)}")
        yield set_up(differences_from(record, run), that, "this run")


def unlike_work(unlike: Sequence[str]) -> doc.Content:
    why = ", compared because of `--allow-unlike`. The ratios may come from this alone."
    title = doc.Text([doc.Span("Different work", "strong warn"), doc.with_code(why)])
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
    first = table(others + packages[: doc.MOST_LINES], ""), doc.more(len(packages) - doc.MOST_LINES)
    yield doc.in_brief(doc.Heading("What differs in the set-up"), first)
