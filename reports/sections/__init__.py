"""Sections that are data. To add one, write its `section(record)` and name its module here."""

from recqual.core.results.record import Record
from recqual.reports.sections import (
    compression,
    containers,
    hosts,
    instances,
    preflight,
    profile,
    shown,
)
from recqual.reports.sections.parts import Section

_MODULES = (preflight, hosts, instances, profile, compression, shown, containers)


def sections(record: Record) -> list[Section]:
    return [found for module in _MODULES if (found := module.section(record))]
