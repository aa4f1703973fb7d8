"""What was found of a run's validity, in words."""

from dataclasses import dataclass

from recqual.core.results import outcomes
from recqual.core.results.entries import OpsProfiled, Profiled, Tuned, VariantCompared
from recqual.core.results.points import Result, Search
from recqual.core.results.record import Record
from recqual.core.results.validity import DOUBTS, FAULTS, Validity, validities
from recqual.reports import units
from recqual.reports.naming import Names, some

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
