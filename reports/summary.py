"""summary.md: a run's result, for a pull request or a CI job's summary."""

from recqual.core.results import points
from recqual.core.results.entries import OpsCompared, TimelinesCompared
from recqual.core.results.record import Record
from recqual.core.results.verdict import verdict_of
from recqual.reports import document as doc
from recqual.reports import sections, units
from recqual.reports.answer import answer
from recqual.reports.renderers import markdown
from recqual.reports.sections import (
    baseline_run,
    caveats,
    checks,
    comparisons,
    modes,
    results,
    setup,
    verdict,
)

_MOST_ROWS = 40


def summary_md(record: Record) -> str:
    """It may be appended to other text, so it has no top heading, and ends with a blank line."""
    return markdown.render(_blocks(record), "brief") + "\n\n"


def _blocks(record: Record) -> doc.Blocks:
    def brief(*found: doc.Section | None) -> list[doc.Content]:
        return [doc.Box(each.blocks("brief")) for each in found if each]

    judged, run = verdict_of(record), record.started
    yield doc.Heading(f"recqual: {judged.name}", level=2)
    yield doc.Text(doc.strong(answer(record))), doc.Text(judged.reason)
    yield brief(verdict.assurance(record), modes.section(record))
    yield brief(baseline_run.section(record), comparisons.section(record))
    yield points.rows(record) and [
        doc.Heading("Results", level=2),
        results.brief(record, _MOST_ROWS),
    ]
    yield brief(*(section(record) for section in sections.IN_SUMMARY))
    has_ops = any(isinstance(each, TimelinesCompared | OpsCompared) for each in record.entries)
    if modes.section(record) and not has_ops:
        yield doc.Text(
            ["To see which ops explain it, run ", doc.code('-m "serving or timeline"'), "."]
        )
    yield brief(checks.problems(record), caveats.section(record))
    yield doc.Heading("Machine and command", level=2)
    about = ["Run ", doc.code(run.run_id), f" of {units.moment(run.time)}"]
    yield doc.Items([*setup.lines(record), about]), doc.Code(run.command, "command")
