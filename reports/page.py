"""The part of report.html that needs no JavaScript.

To add a section, write its template and name it in `templates/page.jinja`.
"""

from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from recqual.core import entries
from recqual.core.record import Record
from recqual.core.verdict import Verdict
from recqual.reports import capacity, outcomes, overview, points, reference, tables, units, wording
from recqual.reports.ratio_picture import picture

_TEMPLATES = Path(__file__).with_name("templates")


def style() -> str:
    return (_TEMPLATES / "page.css").read_text(encoding="utf-8")


def render(record: Record, verdict: Verdict) -> str:
    checks = outcomes.outcomes(record)
    groups = overview.groups(record, checks)
    template = _environment().get_template("page.jinja")
    return template.render(
        verdict=verdict,
        run=record.started,
        ended=record.ended,
        several_hosts=len(outcomes.hosts(record)) > 1,
        checks=checks,
        problems=outcomes.problems(checks),
        skipped=outcomes.skipped_by_reason(checks),
        never_ran=[check for check in checks if check.verdict == outcomes.NEVER_RAN],
        groups=groups,
        loaded=[group for group in groups if any(row.standing for row in group.rows)],
        observations=wording.observations(record),
        notes=overview.notes(record),
        unchecked=overview.unchecked(record, checks),
        machines=record.all(entries.Machine),
        modes=record.all(entries.ModeUsed),
        models=record.all(entries.ModelUsed),
        references=record.all(entries.ReferenceCompared),
        data=record.all(entries.DataUsed),
        comparisons=tables.by_case(record.all(entries.Comparison)),
        searches=capacity.searches(record),
        vetted=record.all(entries.Vetted),
        timeline_comparisons=record.all(entries.TimelinesCompared),
        timelines=record.all(entries.TimelineTaken),
        commands=record.all(entries.Command),
    )


def _href(path: str) -> str | None:
    """The address of a file in the run folder. Any other would break when the folder moves."""
    place = PurePosixPath(path)
    return None if place.is_absolute() or ".." in place.parts else quote(path)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(units=units, tables=tables, tally=outcomes.tally, href=_href)
    environment.globals.update(
        wording=wording, label=points.label, picture=picture, reference=reference
    )
    return environment
