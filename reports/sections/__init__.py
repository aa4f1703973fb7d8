"""Sections that are data. To add one, write its `section(record)` and name its module here."""

from recqual.core.record import Record
from recqual.reports.sections import containers, hosts, instances, preflight
from recqual.reports.sections.parts import Section

_MODULES = (preflight, hosts, instances, containers)


def sections(record: Record) -> list[Section]:
    return [found for module in _MODULES if (found := module.section(record))]
