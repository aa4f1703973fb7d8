"""What profiles and comparisons of variants share in a report: names, cells and flaws."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import outcomes
from recqual.core.results.entries import Check, OpsProfiled, Profiled, VariantCompared
from recqual.core.results.entries.profile import Unserved
from recqual.core.results.record import Record
from recqual.reports import points, units, wording
from recqual.reports.document import Content, Text, small, warning, with_code

Kind = TypeVar("Kind", Profiled, VariantCompared)


def named(record: Record, kind: type[Kind]) -> list[tuple[str, Kind]]:
    """Each entry, called by no more than it takes to tell it from the others."""
    entries, hosts = record.all(kind), len(outcomes.hosts(record)) > 1
    models = len({each.model for each in entries}) > 1
    cases = len({(e.model, e.case) for e in entries}) > len({e.model for e in entries})
    modes = len({(each.mode, each.threads) for each in entries}) > 1

    def name(each: Kind) -> str:
        words, mode = (
            [each.model] * models + [each.case] * cases,
            points.label(each.mode, each.threads),
        )
        if isinstance(each, VariantCompared):
            words += [mode] * modes + [each.variant]
        else:
            words.append(each.server if each.server and each.mode == "endpoint" else mode)
        return " ".join(words + [f"on {each.host}"] * hosts)

    return [(name(each), each) for each in entries]


def subject(record: Record, kind: type[Kind]) -> str:
    """The end of a title, if all its rows are of one model and case."""
    subjects = {f" of {each.model}, {each.case}" for each in record.all(kind)}
    return subjects.pop() if len(subjects) == 1 else ""


def flaws(record: Record) -> Iterator[tuple[str, set[str]]]:
    """Each profile and variant, with its flaws as `validity` names them."""
    for name, found in named(record, Profiled):
        holds = {
            "unstable": found.throughput and found.throughput.stable is False,
            "stability": found.throughput and found.throughput.stable is None,
            "calls": any(each.p99_us.high is None for each in found.latencies),
        }
        yield f"the profile of {name}", _flaws(found) | {flaw for flaw in holds if holds[flaw]}
    for name, compared in named(record, VariantCompared):
        is_thin = not compared.fault and compared.speedup.low is None
        yield f"the variant {name}", _flaws(compared) | ({"repeats"} if is_thin else set())
    yield from _without_entry(record)


def _flaws(found: Unserved) -> set[str]:
    if found.fault:
        return {"invalid" if found.fault == "void" else found.fault}
    return {"outputs not checked"} if found.unchecked else set()


def _without_entry(record: Record) -> Iterator[tuple[str, set[str]]]:
    """Such as a variant that could not be built."""
    seen: set[tuple[str | None, ...]] = set()
    seen |= {(e.host, e.model, e.case, None, e.mode) for e in record.all(Profiled)}
    seen |= {(e.host, e.model, e.case, e.variant, e.mode) for e in record.all(VariantCompared)}
    for check in record.all(Check):
        key = (check.host, check.model, check.case, check.variant, check.mode)
        what = "the variant" if check.variant else "the profile of"
        measures = check.mode and check.marker == ("compression" if check.variant else "profile")
        if measures and check.verdict in outcomes.PROBLEMS and key not in seen:
            seen.add(key)
            yield f"{what} {'-'.join(filter(None, key[1:]))}", {"not measured"}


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
