"""Variants against their original."""

from recqual.core.record import Record
from recqual.reports.sections.parts import Section


def section(record: Record) -> Section | None:
    return None
