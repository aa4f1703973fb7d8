"""The part of report.html that needs no JavaScript.

A plain section is data in `sections/`. Any other has a template, named in `templates/page.jinja`.
"""

import re
from functools import cache, partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from recqual.core.results import attempts, entries, outcomes
from recqual.core.results.record import Record
from recqual.core.results.verdict import Verdict
from recqual.reports import (
    baseline_run,
    capacity,
    overview,
    points,
    reference,
    tables,
    units,
    wording,
)
from recqual.reports.charts.gallery import Gallery
from recqual.reports.ratio_picture import picture
from recqual.reports.reproduce import Reproduce
from recqual.reports.run_by import run_by
from recqual.reports.sections import sections
from recqual.reports.targets import targets
from recqual.reports.template_cache import compiled_templates
from recqual.reports.validity import validity

_TEMPLATES = Path(__file__).with_name("templates")


def style() -> str:
    sheets = ("page.css", "charts.css", "two_runs.css")
    return "".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in sheets)


def render(record: Record, verdict: Verdict) -> str:
    checks = outcomes.outcomes(record)
    groups = overview.groups(record, checks)
    template = environment().get_template("page.jinja")
    return template.render(
        verdict=verdict,
        run=record.started,
        ended=record.ended,
        several_hosts=len(outcomes.hosts(record)) > 1,
        checks=checks,
        sections=sections(record),
        problems=outcomes.problems(checks),
        skipped=outcomes.skipped_by_reason(checks),
        never_ran=[check for check in checks if check.verdict == outcomes.NEVER_RAN],
        groups=groups,
        loaded=[group for group in groups if any(row.standing for row in group.rows)],
        gates=baseline_run.gates(record),
        validity=validity(record),
        targets=targets(record),
        caveats=overview.caveats(record, checks),
        retried=overview.retried(record),
        took=wording.took(record),
        sittings=attempts.run_attempts(record),
        earlier_checks=attempts.earlier_checks(record),
        earlier_windows=attempts.windows(record)[1],
        gallery=Gallery(record),
        reproduce=Reproduce(record.started),
        interpreters=record.all(entries.Interpreter),
        inputs=record.all(entries.InputFile),
        notes=overview.notes(record),
        unchecked=overview.unchecked(record, checks),
        machines=record.all(entries.Machine),
        modes=record.all(entries.ModeUsed),
        run_by=partial(run_by, record),
        models=record.all(entries.ModelUsed),
        references=record.all(entries.ReferenceCompared),
        data=record.all(entries.DataUsed),
        comparisons=tables.by_case(record.all(entries.Comparison)),
        searches=capacity.searches(record),
        vetted=record.all(entries.ModeChecked),
        timeline_comparisons=record.all(entries.TimelinesCompared),
        timelines=record.all(entries.TimelineTaken),
        commands=record.all(entries.Command),
    )


def _href(path: str) -> str | None:
    """The address of a file in the run folder. Any other would break when the folder moves."""
    place = PurePosixPath(path)
    return None if place.is_absolute() or ".." in place.parts else quote(path)


def _with_code(words: str) -> Markup:
    """What stands in backticks, as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(words))))


@cache
def environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        bytecode_cache=compiled_templates(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(units=units, tables=tables, tally=outcomes.tally, href=_href)
    environment.globals.update(
        wording=wording, label=points.label, picture=picture, reference=reference
    )
    environment.globals.update(baseline_run=baseline_run)
    environment.filters["with_code"] = _with_code
    return environment
