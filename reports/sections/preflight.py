"""Whether each mode is ready to run."""

from recqual.core.results.entries.run import Readiness
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming


def section(record: Record) -> doc.Section | None:
    if not (found := record.all(Readiness)):
        return None
    # The terminal cuts a long table short, so what blocks comes first.
    found.sort(key=lambda each: each.state != "blocked")
    on = naming.on_host(record)
    summary: list[list[doc.Content]] = []
    details: list[list[doc.Content]] = []
    for subject in found:
        name = subject.subject + on(subject.host)
        summary.append([name, doc.badge(subject.state), _to_look_at(subject)])
        for number, each in enumerate(subject.items):
            words = [doc.with_code(each.found), doc.small(doc.with_code(each.remedy or ""))]
            details.append(["" if number else name, each.item, doc.badge(each.state), words])
    headers = ("For", "Item", "State", "Found, and what to do")
    tables = [
        doc.Table(summary, headers=("For", "State", "Look at")),
        doc.Table(details, headers=headers, title="Item by item"),
    ]
    return doc.Section("preflight", "Preflight", tables, link="Preflight")


def _to_look_at(subject: Readiness) -> str:
    items = (
        each.item if each.state == subject.state else f"{each.item} ({each.state})"
        for each in subject.items
        if each.state != "ready"
    )
    return ", ".join(dict.fromkeys(items))
