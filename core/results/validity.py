"""Whether a run's measurements can be trusted, whatever they say of a target."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from recqual.analysis.statistics.intervals import LEAST_REPEATS, Interval
from recqual.core.results import outcomes, points
from recqual.core.results.entries import (
    Figures,
    ModeChecked,
    OpsProfiled,
    Profiled,
    Served,
    Tuned,
    VariantCompared,
)
from recqual.core.results.outcomes import Outcome
from recqual.core.results.points import Result, Search, key_of
from recqual.core.results.record import Record
from recqual.core.results.repetition import repeated_rows

# With one of these, the figures do not say how fast the model is served.
FAULTS = {
    "wrong scores": "Wrong scores",
    "not active": "The mode was not active",
    "invalid": "Invalid window",
    "failures": "Failed requests",
    "overloaded": "Overloaded",
    "no setting": "No setting can be used",
    "not measured": "Could not be measured",
}
DOUBTS = {
    "unfinished": "Unfinished",
    "unconfirmed": "No confirming run",
    "outputs not checked": "Outputs not checked",
    "rounding": "The scores are within the tolerance, but differ far beyond rounding",
    "rows": "Not every record was checked before the load (a longer --budget)",
    "client-limited": "Limited by the client",
    "throttled": "Throttled by its CPU quota",
    "unstable": "Unstable",
    "control": "The control differs from the baseline, so differences of that size are noise",
    "repeated": "The records repeated within seconds, which keeps tables in cache",
    "memory": "Memory grew all through the load",
    "earlier": "Failures or wrong scores before the run was resumed",
    "stability": "Too few requests to judge stability",
    "brpc_client": "Stability not judged, since brpc_client prints too little",
    "p99": "Too few requests for a p99 confidence interval",
    "calls": "Too few calls for a p99 confidence interval (--profile-repeats 500)",
    "sum": "Node times alone and in the model differ widely, so the ranking is uncertain",
    "repeats": "Too few repeats for an interval (--repeat 3)",
}


class Validity(NamedTuple):
    about: Result | Search | Served | Outcome  # the last, if a check was left without a result
    flaws: set[str]
    is_stable: bool = False  # it was judged, and found so

    @property
    def served(self) -> Served:
        about = self.about.served if isinstance(self.about, Result | Search) else self.about
        assert isinstance(about, Served)
        return about


def validities(record: Record) -> list[Validity]:
    checked = record.all(ModeChecked)
    unchecked = {key_of(each)[:4] for each in checked if not each.is_right}
    found = [*_of_loads(record), *_of_searches(record)]
    for tuned in record.all(Tuned):
        flaws = {
            "outputs not checked": key_of(tuned)[:4] in unchecked,
            "no setting": tuned.verdict == "failed" and tuned.candidates,
        }
        found.append(Validity(tuned, _held(flaws)))
    found += _of_models_alone(record)
    for ops in record.all(OpsProfiled):
        flaws = {
            "not measured": not ops.repeats,
            "sum": not 2 / 3 < (ops.alone_over_traced or 1) < 3 / 2,
            "repeats": 0 < ops.repeats < LEAST_REPEATS,
            "outputs not checked": key_of(ops)[:4] in unchecked,
        }
        found.append(Validity(ops, _held(flaws)))
    inexact = {key_of(each) for each in checked if each.is_right and each.beyond_rounding}
    cut = {key_of(each) for each in checked if "rows" in each.unsent}
    for each in found:
        key = key_of(each.served)
        each.flaws.update(_held({"rounding": key in inexact, "rows": key in cut}))
    return found + [Validity(check, {"not measured"}) for check in _without_result(record, found)]


def _held(flaws: Mapping[str, object]) -> set[str]:
    return {flaw for flaw, holds in flaws.items() if holds}


def _of_loads(record: Record) -> Iterator[Validity]:
    for row in points.rows(record):
        failures = _held({"failures": row.failures or any(each.failure for each in row.samples)})
        if row.withheld:
            yield Validity(row, {row.withheld.label} | failures)
        elif row.standing:
            flaws = set(row.marks) - {"retried"} | _thin(row.standing, row.interval("p99"))
            if row.change and row.change.is_control and row.change.verdict in ("better", "worse"):
                flaws.add("control")
            if row.repeats >= LEAST_REPEATS:  # their interval says how steady it was
                flaws.discard("stability")
            flaws |= _held({"repeated": repeated_rows(record, row.samples)})
            yield Validity(row, flaws | failures, all(each.stable for each in row.standing))


def _of_searches(record: Record) -> Iterator[Validity]:
    """A probe may overload the server: that is how the search finds its limit."""
    for search in points.searches(record):
        last = search.windows[-1] if search.windows else None
        if any(each.wrong_outputs for each in search.windows):
            flaws = {"wrong scores"}
        elif search.found is None:
            flaws = {"unfinished"}
        elif last and last.void:
            flaws = {"invalid"}
        elif last is None or last.purpose != "confirmation":
            flaws = {"unconfirmed"}
        else:
            flaws = set(search.marks) - {"retried"} | _thin([last], search.found.p99_interval_us)
            flaws |= _held({"repeated": repeated_rows(record, [last])})
        spoilt = (
            w.wrong_outputs or (w.failure and w.purpose != "probe") for w in search.begun_anew
        )
        yield Validity(search, flaws | _held({"earlier": any(spoilt)}), bool(last and last.stable))


def _thin(figures: Sequence[Figures], p99: Interval | None) -> set[str]:
    """Failures leave these questions open too, and are then the thing to say."""
    if any(each.failure for each in figures):
        return {"failures"}
    has_summary_only = any(e.records_per_s is None or e.latency_us.p50 is None for e in figures)
    is_unjudged = any(each.stable is None and each.schedule == "windows" for each in figures)
    flaws = {
        "stability": is_unjudged and not has_summary_only,
        "memory": all(each.leak for each in figures),
        "brpc_client": has_summary_only,
        "p99": p99 is not None and p99.high is None,
    }
    return _held(flaws)


def _of_models_alone(record: Record) -> Iterator[Validity]:
    every: list[Profiled | VariantCompared] = [*record.all(Profiled), *record.all(VariantCompared)]
    for found in every:
        fault = "invalid" if found.fault == "void" else found.fault
        flaws: dict[str, object] = {fault or "outputs not checked": fault or found.unchecked}
        if isinstance(found, Profiled):
            flaws["unstable"] = found.throughput and found.throughput.stable is False
            flaws["stability"] = found.throughput and found.throughput.stable is None
            flaws["calls"] = any(each.p99_us.high is None for each in found.latencies)
        else:
            flaws["repeats"] = not fault and found.speedup.low is None
        yield Validity(found, _held(flaws))


def _without_result(record: Record, found: Sequence[Validity]) -> Iterator[Outcome]:
    """One check for each thing that was to be measured and has no entry, such as a failed build."""
    seen: set[tuple[str | None, ...]] = set()
    for each in found:
        about, served = each.about, each.served
        markers = [_MARKERS.get(type(about))]
        if isinstance(about, Result) and about.disqualified:
            markers.append("capacity")
        # A check names its mode with or without the threads.
        names, variant = (served.mode, served.label), getattr(about, "variant", None)
        seen |= {(m, *key_of(served)[:3], name, variant) for m in markers for name in names}
    for check in outcomes.problems(outcomes.outcomes(record)):
        key = check.marker, check.host, check.model, check.case, check.mode, check.variant
        measures = check.case and check.mode and (check.marker != "compression" or check.variant)
        if measures and check.marker in _MARKERS.values() and key not in seen:
            seen.add(key)
            yield check


_MARKERS: dict[type, str] = {
    Result: "serving",
    Search: "capacity",
    Profiled: "profile",
    VariantCompared: "compression",
}
