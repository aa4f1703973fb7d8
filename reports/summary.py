"""summary.md: a run's result, for a pull request or a CI job's summary."""

from recqual.core.results.entries import OpsCompared, TimelinesCompared
from recqual.core.results.record import Record
from recqual.core.results.verdict import verdict_of
from recqual.reports import document as doc
from recqual.reports import units
from recqual.reports.answer import answer
from recqual.reports.renderers import markdown
from recqual.reports.sections import SECTIONS, results, setup

_MOST_ROWS = 40


def summary_md(record: Record) -> str:
    """It may be appended to other text, so it has no top heading, and ends with a blank line."""
    return markdown.render(_blocks(record), "brief") + "\n\n"


def _blocks(record: Record) -> doc.Blocks:
    def brief(*anchors: str) -> list[doc.Box]:
        return [doc.Box(own) for each in anchors if (own := SECTIONS[each].blocks(record, "brief"))]

    judged, run = verdict_of(record), record.started
    yield doc.Heading(f"recqual: {judged.name}", level=2)
    yield doc.Text(doc.strong(answer(record))), doc.Text(judged.reason)
    yield brief("overall", "assurance", "modes", "baseline-run", "comparisons")
    if loads := list(doc.flat(results.brief(record, _MOST_ROWS), "brief")):
        yield doc.Heading("Results", level=2), loads
    yield brief(
        "best", "capacity", "hosts", "fidelity", "profile", "compression", "timelines", "ops"
    )
    if brief("modes") and not any((record.all(TimelinesCompared), record.all(OpsCompared))):
        yield doc.Text(
            doc.with_code('To see which ops explain it, run `-m "serving or timeline"`.')
        )
    yield brief("problems", "caveats")
    yield doc.Heading("Machine and command", level=2)
    about = ["Run ", doc.code(run.run_id), f" of {units.moment(run.time)}"]
    yield doc.Items([*setup.lines(record), about]), doc.Code(run.command, "command")
