"""What a family's benchmark.py shows of its data and responses."""

from recqual.core.record import Record
from recqual.reports.sections.parts import Section


def section(record: Record) -> Section | None:
    return None
