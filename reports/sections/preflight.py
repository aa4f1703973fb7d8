"""Whether each mode is ready to run."""

from recqual.core.results.entries import Readiness
from recqual.core.results.outcomes import hosts
from recqual.core.results.record import Record
from recqual.reports.sections.parts import Cell, Section, Table


def section(record: Record) -> Section | None:
    if not (found := record.all(Readiness)):
        return None
    # The terminal cuts a long table short, so what blocks comes first.
    found.sort(key=lambda each: each.state != "blocked")
    several = len(hosts(record)) > 1
    named = [
        (f"{each.subject} on {each.host}" if several else each.subject, each) for each in found
    ]
    summary = Table(("For", "State", "Look at"), [_summary(*each) for each in named])
    details = Table(
        ("For", "Item", "State", "Found, and what to do"),
        [row for each in named for row in _rows(*each)],
        title="Item by item",
    )
    return Section("preflight", "Preflight", [summary, details])


def _summary(name: str, readiness: Readiness) -> list[Cell | str]:
    remarks = (
        each.item if each.state == readiness.state else f"{each.item} ({each.state})"
        for each in readiness.items
        if each.state != "ready"
    )
    return [name, Cell(readiness.state, is_verdict=True), ", ".join(dict.fromkeys(remarks))]


def _rows(name: str, readiness: Readiness) -> list[list[Cell | str]]:
    return [
        [
            "" if number else name,
            each.item,
            Cell(each.state, is_verdict=True),
            Cell(each.found, each.remedy or ""),
        ]
        for number, each in enumerate(readiness.items)
    ]
