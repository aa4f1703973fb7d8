"""The two findings beneath the answer: whether the run is valid, and whether it met its targets."""

from collections.abc import Iterator
from dataclasses import dataclass

from recqual.core.results import outcomes, points
from recqual.core.results.entries import BaselineUsed, OpsProfiled, Profiled, Tuned, VariantCompared
from recqual.core.results.points import Result, Search
from recqual.core.results.record import Record
from recqual.core.results.targets import TARGETS, decisive
from recqual.core.results.validity import DOUBTS, FAULTS, Validity, validities
from recqual.reports import naming, units, wording
from recqual.reports.naming import Names, some

NOTHING_MEASURED = "nothing measured"
_KINDS: dict[type, str] = {
    Search: "the capacity of ",
    Tuned: "the tuning of ",
    Profiled: "the profile of ",
    VariantCompared: "the variant ",
    OpsProfiled: "the nodes of ",
}
_STATES = {"passed": "met", "failed": "not met"}  # any other verdict leaves it undecided
_WORST_FIRST = ("not met", "undecided", "met")

_Judged = list[tuple[str, str]]  # each result's name and verdict


@dataclass(frozen=True)
class Finding:
    state: str
    details: list[str]


def validity(record: Record) -> Finding:
    if not (results := validities(record)):
        return Finding(NOTHING_MEASURED, ["This run says nothing about speed."])
    names, count, details = Names(record), len(results), []
    for flaw, words in (FAULTS | DOUBTS).items():
        if having := [_name(names, each) for each in results if flaw in each.flaws]:
            which = f"all {count} results" if len(having) == count > 2 else some(having)
            details.append(f"{words}: {which}.")
    if faulty := sum(not each.flaws.isdisjoint(FAULTS) for each in results):
        share = [f"In {faulty} of {count} results."] if count > 1 else []
        return Finding("not valid", share + details)
    if details:
        return Finding("valid, with doubts", details)
    sound = "outputs checked, and no failed call"
    if all(isinstance(each.about, Result | Search) for each in results):
        stable = "stable, " if all(each.is_stable for each in results) else ""
        sound = f"outputs checked, no failed request, {stable}and the client kept up"
    return Finding("valid", [f"{units.counted(count, 'result')}: {sound}."])


def _name(names: Names, found: Validity) -> str:
    about = found.about
    if isinstance(about, outcomes.Outcome):
        return names.of_check(about)
    if isinstance(about, Result):
        return names.of(about.served, about.target_qps)
    return _KINDS[type(about)] + names.of(about.served if isinstance(about, Search) else about)


def targets(record: Record) -> Finding:
    states, details = set[str](), []
    for target, judged in _targets(record):
        by_state = points.grouped(judged, lambda each: _STATES.get(each[1], "undecided"))
        parts = []
        for state in sorted(by_state, key=_WORST_FIRST.index):
            names = [name for name, _ in by_state[state]]
            count = f" by {len(names)} of {len(judged)}"
            which = count if state == "met" else f" for {some(names)}"
            parts.append(state + which if judged[1:] else state)
        states |= by_state.keys() or {"undecided"}
        details.append(f"{target}: {'; '.join(parts) or 'set, but nothing was judged by it'}.")
    if any(row.figures for row in points.rows(record)):
        details += filter(None, [wording.observations(record)])
    if any(not found.fault for found in record.all(Profiled)):
        details.append("No target applies to a profile's speed, so its figures are observations.")
    state = next((each for each in _WORST_FIRST if each in states), "none set")
    return Finding(
        state, details or ["No latency SLO, gate, capacity or baseline run was asked for."]
    )


def _targets(record: Record) -> Iterator[tuple[str, _Judged]]:
    names, checks = Names(record), outcomes.outcomes(record)
    chosen = {name: each.value for name, each in record.started.settings.items() if each.value}

    def checked(target: str) -> _Judged:
        return [(names.of_check(c), c.verdict) for c in checks if c.judges[:1] == (target,)]

    def results(target: str) -> _Judged:
        return [(names.of(r.served, r.qps), r.verdict) for r in TARGETS[target].results(record)]

    def with_the_lost(judged: _Judged, target: str) -> _Judged:
        """A check that gave no result must keep the target from looking met."""
        made = [(name, verdict) for name, verdict in checked(target) if verdict != "skipped"]
        lost = sorted(made, key=lambda each: each[1] not in ("error", outcomes.NEVER_RAN))
        unmet = [(name, "lost") for name, verdict in lost if verdict != "passed"]
        return judged + unmet[: max(0, len(made) - len(judged))]

    searches = points.searches(record)
    bounded = [(row, row.slo) for row in points.rows(record) if row.slo]
    limit = bounded[0][1].p99_ms if bounded else chosen.get("slo_p99_ms")
    found = [(names.of(each.served), each.verdict) for each in searches]
    found = with_the_lost(found, "capacity")
    judged: _Judged = [
        (names.of(row.served, row.target_qps), "void" if row.withheld else bound.verdict)
        for row, bound in bounded
    ]
    judged += [(names.of(each), each.verdict) for each in decisive(record.all(Tuned))]
    judged = with_the_lost(judged, "slo")
    if limit and (judged or not found):  # in a capacity run, the bound is the search's
        yield f"p99 ≤ {limit:g} ms", judged
    if gate := chosen.get("gate"):
        judged = with_the_lost(results("gate"), "gate") if results("gate") else checked("gate")
        yield f"Gate, {wording.verdict(gate)} than the first mode", judged
    if found or "cpu_target" in chosen:
        goal = next((wording.goal(each.found) for each in searches if each.found), "")
        yield f"A capacity at {goal}" if goal else "A capacity", found
    held = results("baseline")
    if held or "baseline_run" in chosen:
        run = next((f"run {each.run_id}" for each in record.all(BaselineUsed)), "the baseline run")
        yield f"No regression against {run}", with_the_lost(held, "baseline")
    if skill := [each for each in checked("accuracy") if each[1] != "skipped"]:
        yield "Accuracy better than chance", skill
    variants = naming.named(record, VariantCompared)
    losses: _Judged = [(name, each.verdict) for name, each in variants if each.verdict != "skipped"]
    if losses := with_the_lost(losses, "variant_loss"):
        yield "A variant's loss within the family's limits", losses
