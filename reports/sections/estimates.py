"""An estimate as a cell."""

from collections.abc import Callable

from recqual.analysis.statistics.intervals import Interval
from recqual.reports import alone
from recqual.reports.sections.parts import Cell


def with_interval(found: Interval, written: Callable[[float | None], str]) -> Cell:
    return Cell(written(found.value), alone.span(found, written))
