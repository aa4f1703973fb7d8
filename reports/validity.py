"""What was found of a run's validity, in words, and the short names by which results are called."""

from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results import outcomes, points
from recqual.core.results.entries import OpsProfiled, Profiled, Served, Tuned, VariantCompared
from recqual.core.results.points import Result, Search
from recqual.core.results.record import Record
from recqual.core.results.validity import DOUBTS, FAULTS, Validity, validities
from recqual.reports import units

_MOST_NAMES = 2
NOTHING_MEASURED = "nothing measured"
_KINDS: dict[type, str] = {
    Search: "the capacity of ",
    Tuned: "the tuning of ",
    Profiled: "the profile of ",
    VariantCompared: "the variant ",
    OpsProfiled: "the nodes of ",
}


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
        self._modes = len({each.label for each in record.all(VariantCompared)}) > 1
        loads = {(*row.place[1:], row.target_qps) for row in points.rows(record) if row.standing}
        self._loads = len(loads) > len({each[:2] for each in loads})

    def of(self, served: Served, qps: float | None = None) -> str:
        words = [self._models and served.model, self._cases and served.case]
        if isinstance(served, VariantCompared):
            words += [self._modes and served.label, served.variant]
        elif isinstance(served, Profiled) and served.server and served.mode == "endpoint":
            words.append(served.server)
        else:
            words.append(served.label)
        if self._loads and qps is not None:
            words.append(f"at {units.at_load(qps)}")
        return " ".join(str(w) for w in [*words, self._hosts and f"on {served.host}"] if w)

    def of_check(self, check: outcomes.Outcome) -> str:
        """Its parameters, which name its model, case and mode."""
        plain = outcomes.unescaped(check.id)
        name = plain.partition("[")[2].removesuffix("]") or plain.rpartition("::")[2]
        return f"{name} on {check.host}" if self._hosts else name


def some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return f"{', '.join(names[:_MOST_NAMES])} and {rest} more" if rest > 1 else ", ".join(names)


def validity(record: Record) -> Finding:
    if not (results := validities(record)):
        return Finding(NOTHING_MEASURED, ["This run says nothing of speed."])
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
