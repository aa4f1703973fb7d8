"""A section is a function from the record to blocks, or to None if it has nothing to show.

To add one, write its file and give it a line here. The lines are in the page's order. The number
is its place in the brief, which ends with the verdict; a section with None is for the page alone.
"""

from collections.abc import Callable

from recqual.core.results import outcomes, points
from recqual.core.results.record import Record
from recqual.reports.document import Section
from recqual.reports.sections import (
    baseline_run,
    capacity,
    caveats,
    checks,
    comparisons,
    compression,
    fidelity,
    flames,
    hosts,
    instances,
    models,
    modes,
    ops,
    preflight,
    profile,
    provenance,
    reference,
    results,
    serving,
    setup,
    shown,
    timelines,
    tuning,
    verdict,
)

_Places = dict[Callable[[Record], Section | None], int | None]

_FIRST_SCREEN: _Places = {
    verdict.section: 99,
    baseline_run.unlike_section: None,
    verdict.assurance: 90,
    setup.section: None,
    modes.section: 75,
    tuning.section: 76,
    capacity.section: 60,
    comparisons.not_under_load: 65,
    results.section: 30,
}
_MORE_RESULTS: _Places = {
    preflight.section: 40,
    hosts.section: 40,
    instances.section: 40,
    fidelity.section: 74,
    profile.section: 40,
    compression.section: 40,
    ops.section: 72,
    flames.section: 73,
}
_CAVEATS: _Places = {
    baseline_run.section: 50,
    caveats.section: 80,
}
_EVIDENCE: _Places = {
    checks.problems: 85,
    serving.section: None,
    comparisons.section: None,
    capacity.probes: None,
    tuning.candidates: None,
    serving.parity: None,
    timelines.section: 70,
    shown.section: None,
    setup.containers: None,
    reference.section: 20,
    models.section: 10,
    checks.section: None,
    checks.earlier_attempts: None,
    provenance.commands: None,
    provenance.section: None,
    provenance.settings: None,
    verdict.sign_off: None,
}
# In summary.md, besides what that lays out itself.
IN_SUMMARY = (
    *(tuning.section, capacity.section, hosts.section, fidelity.section, profile.section),
    *(compression.section, timelines.section, ops.section),
)


def of_page(record: Record) -> list[Section]:
    # Where a load's results lead, further tables must not push the caveats off the screen.
    leads = any(row.standing for row in points.rows(record)) and not outcomes.hosts(record)[1:]
    middle = _CAVEATS | _MORE_RESULTS if leads else _MORE_RESULTS | _CAVEATS
    return [found for section in _FIRST_SCREEN | middle | _EVIDENCE if (found := section(record))]


def of_brief(record: Record) -> list[Section]:
    every = _FIRST_SCREEN | _MORE_RESULTS | _CAVEATS | _EVIDENCE
    places = {section: place for section, place in every.items() if place is not None}
    return [found for each in sorted(places, key=places.__getitem__) if (found := each(record))]
