"""Whether each mode is ready to run."""

from recqual.core.results.entries.run import Readiness
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming


def section(record: Record) -> doc.Blocks:
    # The terminal cuts a long table short, so what blocks comes first.
    found = sorted(record.all(Readiness), key=lambda each: each.state != "blocked")
    on, summary, details = naming.on_host(record), [], []
    for subject in found:
        name = subject.subject + on(subject.host)
        summary.append([name, doc.badge(subject.state), _to_look_at(subject)])
        for number, each in enumerate(subject.items):
            words = [doc.with_code(each.found), doc.small(doc.with_code(each.remedy or ""))]
            details.append(["" if number else name, each.item, doc.badge(each.state), words])
    if found:
        yield doc.Table(summary, headers=("For", "State", "Look at"))
        headers = ("For", "Item", "State", "Found, and what to do")
        yield doc.Table(details, headers=headers, title="Item by item")


def _to_look_at(subject: Readiness) -> str:
    items = (
        each.item if each.state == subject.state else f"{each.item} ({each.state})"
        for each in subject.items
        if each.state != "ready"
    )
    return ", ".join(dict.fromkeys(items))
