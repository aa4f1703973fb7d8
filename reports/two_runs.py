"""What `recqual compare` shows, as a page and in the terminal."""

from recqual.core.config.workspace import shown
from recqual.core.results.record import Record
from recqual.core.results.runs import TwoRuns
from recqual.core.results.verdict import verdict_of
from recqual.reports import document as doc
from recqual.reports import side_by_side, units
from recqual.reports.sections import setup
from recqual.reports.sections.baseline_run import set_up, unlike_work
from recqual.reports.sections.comparisons import LEGEND

_METHOD = (
    "Each figure is that of the run's own report. A ratio is B ÷ A with Welch's 95% interval over "
    "the repeats. The interval covers the variation within each run, not what changed on a machine "
    "between them."
)
_OPEN_LOOP = "At a set QPS, the load decides the throughput, so it has no ratio."


def document(runs: TwoRuns, margin_pct: float, has_pictures: bool = True) -> doc.Box:
    header = doc.Box(doc.Text([doc.strong("recqual"), " comparison of two runs"]), tag="header")
    results: list[doc.Content] = [
        side_by_side.table(side_by_side.of_runs(runs, margin_pct)),
        doc.in_brief(doc.Text("")),
        [doc.warning(each) for each in runs.left_out],
        doc.note(
            f"{_METHOD} The margin is {margin_pct:g}%.",
            doc.on_page(has_pictures and f" {LEGEND}", f" {_OPEN_LOOP}"),
        ),
    ]
    pair = [_run("A", runs.before, has_pictures), _run("B", runs.after, has_pictures)]
    content = [doc.on_page(header), doc.Box(pair, "pair"), unlike_work(runs.unlike)]
    for title, blocks in ("Set-up", list(set_up(runs.set_up, "A", "B"))), ("Results", results):
        heading = doc.on_page(doc.Heading(title, level=2)), doc.in_brief(doc.Text(""))
        content.append(doc.Box([heading, blocks], tag="section"))
    return doc.Box(content, "rq two-runs", tag="main")


def _run(letter: str, record: Record, has_pictures: bool) -> doc.Box:
    verdict = doc.on_page(not has_pictures and "was "), doc.badge(verdict_of(record).name)
    name = doc.Heading([letter, "  ", doc.code(record.started.run_id), "  ", verdict], level=2)
    when = f"{units.moment(record.started.time)}, in {shown(record.folder)}"
    return doc.Box([name, doc.Items([when, *setup.lines(record)])], "panel")
