"""A section is a function from the record to blocks. One that gives none is left out.

To add one, write its file and give it a line here. The lines are in the page's order.
"""

from collections.abc import Callable
from typing import NamedTuple

from recqual.core.results import outcomes, points
from recqual.core.results.record import Record
from recqual.reports import document as doc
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
    overall,
    parity,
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


class Section(NamedTuple):
    anchor: str
    content: Callable[[Record], doc.Content]
    place: int | None = None  # in the brief, which ends with the verdict. None: on the page alone
    title: str = ""  # empty if it has none, or gives its own
    link: str = ""  # its name in the page's contents

    def blocks(self, record: Record, view: doc.View) -> list[doc.Block | str]:
        found = list(doc.flat(self.content(record), view))
        return [doc.Heading(self.title, level=2), *found] if found and self.title else found


_FIRST_SCREEN = [
    Section("verdict", verdict.section, 99),
    Section("unlike", baseline_run.unlike_section),
    Section("overall", overall.section, 95),
    Section("assurance", verdict.assurance, 90),
    Section("setup", setup.section),
    Section("modes", modes.section, 75),
    Section("wrong", parity.divergences, 87, "Where the scores differ"),
    Section("best", tuning.section, 76, "Best settings"),
    Section("capacity", capacity.section, 60, "Capacity"),
    Section("ratios", comparisons.not_under_load, 65, "Against the first mode"),
    Section("results", results.section, 30),
]
_MORE_RESULTS = [
    Section("preflight", preflight.section, 40, "Preflight", "Preflight"),
    Section("hosts", hosts.section, 40, "Hosts", "Hosts"),
    Section("instances", instances.section, 40, "Instances", "Instances"),
    Section("fidelity", fidelity.section, 74, "Fidelity", "Fidelity"),
    Section("profile", profile.section, 40, link="Profile"),
    Section("compression", compression.section, 40, link="Variants"),
    Section("ops", ops.section, 72, "What to optimise next", "Ops"),
    Section("flames", flames.section, 73, "Native functions", "Flames"),
]
_CAVEATS = [
    Section("baseline-run", baseline_run.section, 50),
    Section("caveats", caveats.section, 80, "Notes, and what was not checked"),
]
_EVIDENCE = [
    Section("problems", checks.problems, 85, "Problems", "Problems"),
    Section("serving", serving.section, None, "Serving", "Serving"),
    Section("comparisons", comparisons.section, None, "Comparisons", "Comparisons"),
    Section("probes", capacity.probes, None, "Capacity probes", "Capacity probes"),
    Section("tuning", tuning.candidates, None, "Settings tried", "Tuning"),
    Section("parity", parity.section, None, "Evidence and parity", "Evidence and parity"),
    Section("timelines", timelines.section, 70, "Timelines", "Timelines"),
    Section("shown", shown.section, None, "Data and responses", "Data and responses"),
    Section("containers", setup.containers, None, "Containers", "Containers"),
    Section("reference", reference.section, 20, "Against the reference", "Reference"),
    Section("models", models.section, 10, link="Models"),
    Section("checks", checks.section, None, "All checks", "Checks"),
    Section("attempts", checks.earlier_attempts, None, "Earlier attempts", "Attempts"),
    Section("commands", provenance.commands, None, "Commands", "Commands"),
    Section("provenance", provenance.section, None, "Provenance", "Provenance"),
    Section("settings", provenance.settings, None, "Settings", "Settings"),
    Section("signoff", verdict.sign_off, None, "Sign-off", "Sign-off"),
]
SECTIONS = {each.anchor: each for each in _FIRST_SCREEN + _MORE_RESULTS + _CAVEATS + _EVIDENCE}


def of_page(record: Record) -> dict[Section, doc.Box]:
    # Where a load's results lead, further tables must not push the caveats off the screen.
    leads = any(row.standing for row in points.rows(record)) and not outcomes.hosts(record)[1:]
    middle = _CAVEATS + _MORE_RESULTS if leads else _MORE_RESULTS + _CAVEATS
    found = {each: each.blocks(record, "page") for each in _FIRST_SCREEN + middle + _EVIDENCE}
    return {each: doc.Box(own, "", each.anchor, "section") for each, own in found.items() if own}


def of_brief(record: Record) -> list[doc.Content]:
    placed = sorted((each for each in SECTIONS.values() if each.place), key=lambda e: e.place or 0)
    return [each.blocks(record, "brief") for each in placed]
