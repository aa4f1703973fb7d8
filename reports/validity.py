"""Whether a run's measurements can be trusted, whatever they say of a target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recqual.analysis.statistics.intervals import LEAST_REPEATS, Interval
from recqual.core.results import attempts, outcomes
from recqual.core.results.entries import (
    Figures,
    ModeChecked,
    OpsProfiled,
    Served,
    Tuned,
)
from recqual.core.results.record import Record
from recqual.reports import capacity, points, profiles, units

_MOST_NAMES = 2


@dataclass(frozen=True)
class Finding:
    state: str
    details: list[str]


class Names:
    """Calls a result by no more than it takes to tell it from the run's others."""

    def __init__(self, record: Record) -> None:
        served = [entry for entry in record.entries if isinstance(entry, Served)]
        self._hosts = len(outcomes.hosts(record)) > 1
        self._models = len({each.model for each in served}) != 1
        self._cases = len({(e.model, e.case) for e in served}) > len({e.model for e in served})
        loads = {
            (r.served.model, r.served.case, r.target_qps) for r in points.rows(record) if r.standing
        }
        self._loads = len(loads) > len({each[:2] for each in loads})

    def of(self, served: Served, qps: float | None = None) -> str:
        words = [served.model] * self._models + [served.case] * self._cases
        words.append(served.label)
        words += [f"at {units.at_load(qps)}"] if self._loads and qps is not None else []
        return " ".join(words + [f"on {served.host}"] * self._hosts)

    def of_check(self, check: outcomes.Outcome) -> str:
        """Its parameters, which name its model, case and mode."""
        plain = outcomes.unescaped(check.id)
        name = plain.partition("[")[2].removesuffix("]") or plain.rpartition("::")[2]
        return f"{name} on {check.host}" if self._hosts else name


def some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return f"{', '.join(names[:_MOST_NAMES])} and {rest} more" if rest > 1 else ", ".join(names)


NOTHING_MEASURED = "nothing measured"

# With one of these, the figures do not say how fast the model is served.
_FAULTS = {
    "wrong scores": "Wrong scores",
    "not active": "The mode was not active",
    "invalid": "Invalid window",
    "failures": "Failed requests",
    "no setting": "No setting can be used",
    "not measured": "Could not be measured",
}
_DOUBTS = {
    "unfinished": "Unfinished",
    "unconfirmed": "No confirming run",
    "outputs not checked": "Outputs not checked",
    "client-limited": "Limited by the client",
    "unstable": "Unstable",
    "memory": "Memory grew all through the load",
    "earlier": "Failures or wrong scores before the run was resumed",
    "stability": "Too few requests to judge stability",
    "brpc_client": "Stability not judged, since brpc_client prints too little",
    "p99": "Too few requests to bound p99",
    "calls": "Too few calls to bound p99 (--profile-repeats 500)",
    "sum": "Times alone are far from those in the model, so the ranking is unsure",
    "repeats": "Too few repeats for an interval (--repeat 3)",
}


def validity(record: Record) -> Finding:
    served, unserved = list(_results(record)), [*profiles.flaws(record), *_of_ops(record)]
    results = served + unserved
    if not results:
        return Finding(NOTHING_MEASURED, ["This run says nothing of speed."])
    names = defaultdict(list)
    for name, flaws in results:
        for flaw in flaws:
            names[flaw].append(name)
    count = len(results)
    details = []
    for flaw, words in (_FAULTS | _DOUBTS).items():
        if having := names[flaw]:
            which = f"all {count} results" if len(having) == count > 2 else some(having)
            details.append(f"{words}: {which}.")
    if faulty := sum(not flaws.isdisjoint(_FAULTS) for _, flaws in results):
        return Finding("not valid", [f"In {faulty} of {count} results."] * (count > 1) + details)
    if details:
        return Finding("valid, with doubts", details)
    sound = "outputs checked, no failed request, stable, and the client kept up"
    if unserved or record.all(Tuned):  # neither is judged for stability
        sound = "outputs checked, and no failed call"
    return Finding("valid", [f"{units.counted(count, 'result')}: {sound}."])


def _results(record: Record) -> Iterator[tuple[str, set[str]]]:
    """Each point and capacity, with its flaws."""
    names, seen = Names(record), set()
    earlier = [w for w in attempts.windows(record)[1] if w.purpose != "probe" or w.wrong_outputs]
    spoilt = {names.of(each) for each in earlier if each.failure or each.wrong_outputs}
    for row in points.rows(record):
        if row.withheld:
            flaws = {row.withheld.label} | ({"failures"} if row.failures else set())
        elif row.standing:
            flaws = set(row.marks) - {"retried"} | _thin(row.standing, row.interval("p99"))
            flaws |= {"failures"} if any(each.failure for each in row.windows) else set()
        else:
            continue
        for marker in ("serving", "capacity") if row.disqualified else ("serving",):
            seen |= _keys(marker, row.served.host, row.served.model, row.served.case, row.label)
        yield names.of(row.served, row.target_qps), flaws
    for search in capacity.searches(record):
        served = search.served
        seen |= _keys("capacity", served.host, served.model, served.case, search.label)
        flaws = _search_flaws(search) | ({"earlier"} if names.of(served) in spoilt else set())
        yield f"the capacity of {names.of(served)}", flaws
    for tuned in record.all(Tuned):
        checked = [row.checked for row in points.rows(record) if row.served.mode == tuned.mode]
        flaws = {"outputs not checked" for each in checked if each and each.scores != "match"}
        flaws |= {"no setting"} if tuned.verdict == "failed" and tuned.candidates else set()
        yield f"the tuning of {names.of(tuned)}", flaws
    for check in outcomes.problems(outcomes.outcomes(record)):
        key = (check.marker, check.host, check.model, check.case, check.mode)
        if (
            check.marker in ("serving", "capacity")
            and check.case
            and check.mode
            and key not in seen
        ):
            seen.add(key)
            yield names.of_check(check), {"not measured"}


def _of_ops(record: Record) -> Iterator[tuple[str, set[str]]]:
    names = Names(record)
    for each in record.all(OpsProfiled):
        checked = [e for e in record.all(ModeChecked) if names.of(e) == names.of(each)]
        flaws = {
            "not measured": not each.repeats,
            "sum": not 2 / 3 < (each.alone_over_traced or 1) < 3 / 2,
            "repeats": 0 < each.repeats < LEAST_REPEATS,
            "outputs not checked": any(e.scores != "match" for e in checked),
        }
        yield f"the nodes of {names.of(each)}", {flaw for flaw, holds in flaws.items() if holds}


def _keys(marker: str, host: str, model: str, case: str, label: str) -> set[tuple[str | None, ...]]:
    """A check names its mode with or without the threads."""
    return {(marker, host, model, case, mode) for mode in (label, label.rpartition("@")[0])}


def _search_flaws(search: capacity.Searched) -> set[str]:
    """A probe may overload the server: that is how the search finds its limit."""
    if any(each.wrong_outputs for each in search.windows):
        return {"wrong scores"}
    if search.found is None:
        return {"unfinished"}
    last = search.windows[-1] if search.windows else None
    if last and last.void:
        return {"invalid"}
    if last is None or last.purpose != "confirmation":
        return {"unconfirmed"}
    flaws = {
        "outputs not checked": not search.found.outputs_checked,
        "client-limited": last.client_limit,
        "unstable": last.stable is False,
    }
    held = {flaw for flaw, holds in flaws.items() if holds}
    return held | _thin([last], search.found.p99_interval_us)


def _thin(figures: Sequence[Figures], p99: Interval | None) -> set[str]:
    """Failures leave these questions open too, and are then the thing to say."""
    if any(each.failure for each in figures):
        return {"failures"}
    flaws = {
        "stability": any(
            e.stable is None and e.schedule == "windows" and not _is_summary(e) for e in figures
        ),
        "memory": all(each.memory_growth for each in figures),
        "brpc_client": any(map(_is_summary, figures)),
        "p99": p99 is not None and p99.high is None,
    }
    return {flaw for flaw, holds in flaws.items() if holds}


def _is_summary(figures: Figures) -> bool:
    return figures.records_per_s is None or figures.latency_us.p50 is None
