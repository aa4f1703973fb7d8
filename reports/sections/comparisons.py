"""The one table of comparisons, which runs and hosts share, and the section of a run's modes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from recqual.core.results.entries import BaselineJudged, Comparison
from recqual.core.results.metrics import METRICS
from recqual.core.results.record import Record
from recqual.reports import points, units, wording
from recqual.reports.charts.cells import ratio_picture
from recqual.reports.charts.narrowing import narrowing
from recqual.reports.document import (
    BREAK,
    Box,
    Cell,
    Chart,
    Content,
    Facts,
    Row,
    Section,
    Table,
    Text,
    across,
    badge,
    joined,
    note,
    numbers,
    panel,
    quiet,
    remarks,
    reproduce,
    strong,
)
from recqual.reports.points import grouped
from recqual.reports.reproduce import Reproduce
from recqual.reports.units import MISSING

LEGEND = (
    "Better or worse: the interval excludes 1. No difference: it lies inside the margin. Each "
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
    about: Content
    lines: Sequence[Line]
    remarks: Sequence[str] = ()
    command: str = ""


def table(groups: Iterable[Compared], headers: Sequence[object], ratio: str = "Ratio") -> Table:
    rows: list[Row] = []
    for group in groups:
        if group.title:
            rows.append(Row([across(strong(group.title), " ", quiet(group.about))], "group"))
        rows += map(_row, group.lines)
        said = [Text(each, "quiet lines") for each in (*_reasons(group.lines), *group.remarks)]
        rows += remarks(said, group.command and reproduce(group.command))
    judged = [*numbers(ratio, "95% interval"), Cell("", "picture"), Cell("Verdict")]
    return Table(rows, "compact compared", [*headers, *judged])


def _row(line: Line) -> Row:
    if not (pair := line.judged):
        return Row([*line.cells, line.ratio, MISSING, None, None])
    interval = pair.low and pair.high and f"{units.ratio(pair.low)} to {units.ratio(pair.high)}"
    found = [interval or MISSING, ratio_picture(pair), badge(wording.verdict(pair.verdict))]
    return Row([*line.cells, line.ratio, *found], "total" * pair.headline)


def _reasons(lines: Sequence[Line]) -> Iterator[str]:
    """Each once, after the metrics that it is about unless that is all of them."""
    judged = [line.judged for line in lines if line.judged]
    for reason, pairs in grouped(judged, lambda pair: pair.reason).items():
        metrics = ", ".join(dict.fromkeys(map(wording.metric, pairs)))
        if reason:
            yield reason if len(pairs) == len(judged) else f"{metrics}: {reason}"


def section(record: Record) -> Section | None:
    cases = grouped(record.all(Comparison), lambda pair: (pair.host, pair.model, pair.case))
    on, again = wording.on_host(record), Reproduce(record.started)
    method = "A ratio is candidate ÷ baseline, over several sets of fresh processes."
    headers = ["Candidate", "Baseline", *numbers("Target QPS"), "Metric", *numbers("Pairs")]
    content: list[Content] = [note(f"{method} {LEGEND}")]
    for (host, model, case), pairs in cases.items():
        groups = [
            Compared("", None, [_of_modes(pair) for pair in alike], command=command)
            for command, alike in groupby(pairs, again.comparison)
        ]
        name, margin = f"{model}, {case}{on(host)}", quiet(f"margin {pairs[0].margin_pct:g}%")
        charts = Box([Chart(figure=plot) for plot in map(narrowing, pairs) if plot], "charts")
        content.append(panel(name, margin, [table(groups, headers), charts], len(cases) <= 3))
    return Section("comparisons", "Comparisons", content, link="Comparisons") if cases else None


def all_ratios(record: Record) -> Table | None:
    """Of the run's modes, and against a baseline run, each with its gate."""
    on = wording.on_host(record)
    pairs = [(pair, pair.gate_verdict) for pair in record.all(Comparison)]
    for each in record.all(BaselineJudged):
        pairs += [(pair, each.verdict if pair.headline else None) for pair in each.comparisons]
    rows = []
    for pair, gate in pairs:
        other = f"run {pair.baseline_run}" if pair.baseline_run else wording.baseline(pair)
        name = f"{points.label(pair.candidate, pair.candidate_threads)} ÷ {other}"
        load = f", {units.at_load(pair.target_qps)}" * (METRICS[pair.metric].marker == "serving")
        span = f"{units.ratio(pair.low)} to {units.ratio(pair.high)}" if pair.low else "no interval"
        metric = strong(wording.metric(pair)) if pair.headline else wording.metric(pair)
        verdict = [wording.verdict(pair.verdict), gate and [", ", strong(f"gate {gate}")]]
        about = f"{pair.model}, {pair.case}{on(pair.host)}{load}"
        rows.append([about, name, metric, units.ratio(pair.ratio), span, verdict])
    headers = ["Work", "Modes", "Metric", *numbers("Ratio", "95% confidence interval"), "Verdict"]
    return Table(rows, headers=headers, title="Ratios") if rows else None


def not_under_load(record: Record) -> Section | None:
    """Ratios that have no row among the results, such as that of two capacities."""
    on, lines = wording.on_host(record), []
    for pair in record.all(Comparison):
        if METRICS[pair.metric].marker != "serving":
            mode = points.label(pair.candidate, pair.candidate_threads)
            found = [badge(wording.verdict(pair.verdict)), f": {wording.comparison(pair)}"]
            said = joined(BREAK, [found, pair.reason, quiet(wording.effort(pair))])
            lines.append((strong(f"{pair.model}, {pair.case}{on(pair.host)}, {mode}"), said))
    return Section("ratios", "Against the first mode", Facts(lines)) if lines else None


def _of_modes(pair: Comparison) -> Line:
    modes = points.label(pair.candidate, pair.candidate_threads), wording.baseline(pair)
    load = units.load(pair.target_qps) if METRICS[pair.metric].marker != "profile" else "–"
    return Line([*modes, load, wording.metric(pair), str(pair.pairs)], pair)
