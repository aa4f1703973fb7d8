"""The one table of comparisons, which runs and hosts share, and the section of a run's modes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from recqual.core.results.entries import Comparison
from recqual.core.results.overall import every_comparison
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.cells import ratio_picture
from recqual.reports.charts.narrowing import narrowing
from recqual.reports.reproduce import Reproduce
from recqual.reports.sections import cells
from recqual.reports.units import MISSING

LEGEND = (
    "Better or worse: the interval excludes 1. No difference: it is within the margin. With "
    "several comparisons, the intervals are widened for 95% joint confidence. Each "
    "picture has its own scale: the line is 1, and the grey band the margin. The primary metric, "
    "in bold, was named before the run."
)


@dataclass(frozen=True)
class Line:
    cells: Sequence[object]  # what stands before the ratio
    judged: Comparison | None = None
    bare_ratio: float | None = None  # one that no interval can be given for

    @property
    def ratio(self) -> str:
        return units.ratio(self.judged.ratio if self.judged else self.bare_ratio)


@dataclass(frozen=True)
class Compared:
    """Lines that belong together, such as every metric at one load."""

    title: str
    about: doc.Content
    lines: Sequence[Line]
    remarks: Sequence[str] = ()


def table(groups: Iterable[Compared], headers: Sequence[object], ratio: str) -> doc.Table:
    rows: list[doc.Row] = []
    for group in groups:
        rows.append(
            doc.Row([doc.across(doc.strong(group.title), " ", doc.quiet(group.about))], "group")
        )
        rows += map(_row, group.lines)
        rows += doc.remarks(_said(*_reasons(group.lines), *group.remarks))
    return _table(rows, headers, ratio)


def _table(rows: list[doc.Row], headers: Sequence[object], ratio: str = "Ratio") -> doc.Table:
    judged = [*doc.numbers(ratio, "95% interval"), doc.Cell("", "picture"), "Verdict"]
    return doc.Table(rows, "compact compared", [*headers, *judged])


def _row(line: Line) -> doc.Row:
    if not (pair := line.judged):
        return doc.Row([*line.cells, line.ratio, MISSING, None, None])
    interval = units.span(pair.interval, units.ratio) if pair.low and pair.high else MISSING
    gate = pair.gate_verdict and doc.badge(pair.gate_verdict, f"gate {pair.gate_verdict}")
    verdict = doc.joined([doc.in_brief(","), " "], [doc.badge(wording.verdict(pair.verdict)), gate])
    found = [line.ratio, interval, ratio_picture(pair), verdict]
    return doc.Row([*line.cells, *found], "total" if pair.headline else "")


def _said(*sentences: str) -> list[doc.Text]:
    return [doc.Text(each, "quiet lines") for each in sentences]


def _reasons(lines: Sequence[Line]) -> Iterator[str]:
    """Each once, after the metrics that it is about unless that is all of them."""
    judged = [line.judged for line in lines if line.judged]
    for reason, pairs in grouped(judged, lambda pair: pair.reason).items():
        metrics = ", ".join(dict.fromkeys(pair.metric_label for pair in pairs))
        if reason:
            yield reason if len(pairs) == len(judged) else f"{metrics}: {reason}"


def section(record: Record) -> doc.Blocks:
    """It has every ratio of the run's modes, and of each mode to a baseline run."""

    def together(pair: Comparison) -> tuple[str | None, str]:
        return pair.baseline_run, Reproduce(record.started).comparison(pair)

    cases = naming.by_case(record, every_comparison(record))
    method = "A ratio is candidate ÷ baseline, over several sets of fresh processes."
    figures = doc.numbers("Pairs", "Change")
    headers = ["Candidate", "Baseline", *doc.numbers("Target QPS"), "Metric", *figures]
    yield cases and doc.method(f"{method} {LEGEND}")
    for name, pairs in cases.items():
        rows: list[doc.Row] = []
        for (run, command), alike in groupby(pairs, together):
            lines = list(map(_of_modes, alike))
            beneath = _said(*_reasons(lines)), not run and doc.reproduce(command)
            rows += [*map(_row, lines), *doc.remarks(*beneath, style="detail")]
        inside = _table(rows, headers), doc.charts(*map(narrowing, pairs))
        margin = doc.quiet(f"margin {pairs[0].margin_pct:g}%")
        yield doc.panel(name, margin, inside, len(cases) <= 3)


def not_under_load(record: Record) -> doc.Blocks:
    """Some ratios have no row among the results, such as that of two capacities."""
    lines = []
    for pair in (each for each in record.all(Comparison) if each.marker != "serving"):
        said = [cells.finding(pair), pair.reason, doc.quiet(wording.effort(pair))]
        lines.append((doc.strong(naming.mode(record, pair.served)), doc.joined(doc.BREAK, said)))
    yield lines and doc.Facts(lines)


def _of_modes(pair: Comparison) -> Line:
    load = units.load(pair.target_qps) if pair.marker != "profile" else MISSING
    modes = pair.served.label, "baseline run" if pair.baseline_run else wording.baseline(pair)
    return Line([*modes, load, pair.metric_label, str(pair.pairs), units.change(pair.ratio)], pair)
