"""What a family's benchmark.py shows of its data and responses."""

from recqual.core.results.entries import Shown
from recqual.core.results.record import Record
from recqual.reports.sections.parts import Cell, Gallery, Part, Section, Table


def section(record: Record) -> Section | None:
    entries = record.all(Shown)
    several_hosts = len({each.host for each in entries}) > 1

    def subject(entry: Shown) -> str:
        words = (entry.host if several_hosts else None, entry.model, entry.case, entry.mode)
        return ", ".join(filter(None, words))

    parts: list[Part] = [
        Gallery(
            f"{subject(each)}: {len(each.exhibits)} of {each.entries:,} "
            + ("entries of benchmark data" if each.what == "data" else "validation responses"),
            each.exhibits,
        )
        for each in entries
        if each.exhibits
    ]
    kept: list[list[Cell | str]] = [
        [subject(each), f"{each.entries:,}", Cell("responses.npz", link=each.responses)]
        for each in entries
        if each.responses
    ]
    if kept:
        parts.append(Table(["Of", "Responses", "File"], kept, ["Responses"], "Saved responses"))
    return Section("shown", "Data and responses", parts, is_result=False) if parts else None
