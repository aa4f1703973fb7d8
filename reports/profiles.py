"""What profiles and comparisons of variants share in a report: names, cells and flaws."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import OpsProfiled, Profiled, VariantCompared
from recqual.core.results.entries.profile import Unserved
from recqual.core.results.record import Record
from recqual.reports import units, wording
from recqual.reports.document import Content, Text, small, warning, with_code
from recqual.reports.validity import Names

Kind = TypeVar("Kind", Profiled, VariantCompared)


def named(record: Record, kind: type[Kind]) -> list[tuple[str, Kind]]:
    """Each entry, called by no more than it takes to tell it from the others."""
    names = Names(record)
    return [(names.of(each), each) for each in record.all(kind)]


def subject(record: Record, kind: type[Kind]) -> str:
    """The end of a title, if all its rows are of one model and case."""
    subjects = {f" of {each.model}, {each.case}" for each in record.all(kind)}
    return subjects.pop() if len(subjects) == 1 else ""


def measured_modes(record: Record, host: str, model: str) -> dict[str, str]:
    """The anchor of the section that has each mode's figures."""
    entries = [("compression", each) for each in record.all(VariantCompared)]
    both: list[tuple[str, Unserved]] = [*entries, *(("profile", e) for e in record.all(Profiled))]
    timed = [("ops", e) for e in record.all(OpsProfiled) if e.repeats]
    sound: list[tuple[str, OpsProfiled | Unserved]] = [
        *timed,
        *((at, e) for at, e in both if not e.fault),
    ]
    return {e.mode: at for at, e in sound if (e.host, e.model) == (host, model)}


def span(found: Interval, written: Callable[[float | None], str]) -> str:
    return "" if found == Interval() else wording.between(found, written)


def in_points(share: float | None) -> str:
    return units.MISSING if share is None else f"{100 * share:+.2f}".replace("-", "−")


def times(ratio: float | None) -> str:
    return units.MISSING if ratio is None else f"{ratio:.2f}×"


def about_labels(entries: Sequence[Unserved]) -> list[str]:
    synthetic = (
        "The labels are synthetic: a planted rule gives them to held-out records that training "
        "never saw. They say nothing of accuracy on real traffic."
    )
    said = (
        synthetic if each.labels == "synthetic" else f"The labels are from `{each.records_file}`."
        for each in entries
        if each.labels
    )
    return list(dict.fromkeys(said))


def with_interval(found: Interval, written: Callable[[float | None], str]) -> Content:
    return written(found.value), small(span(found, written))


def without_figures(entries: Sequence[tuple[str, Unserved]]) -> list[Text]:
    return [
        warning(f"{name} has no figures: ", with_code(e.remark)) for name, e in entries if e.fault
    ]
