"""Every check that a run made or meant to make, in one list."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from recqual.core.results.entries import Check, Planned
from recqual.core.results.record import Record

NEVER_RAN = "never ran"
PROBLEMS = ("failed", "error", "inconclusive")
WORST_FIRST = (*PROBLEMS, NEVER_RAN, "skipped", "passed")


@dataclass(frozen=True)
class Outcome:
    """A `Check`, or the place of one that never ran."""

    number: int  # its place in the run, from 1; the page's anchors are made from it
    name: str  # its id, with its host where the run has several
    id: str
    host: str
    verdict: str = NEVER_RAN
    reason: str = "The run planned this check and has no result for it."
    model: str | None = None
    case: str | None = None
    mode: str | None = None
    marker: str | None = None
    claim: str = ""
    reproduce: str = ""
    duration_s: float = 0.0
    log: str = ""

    @property
    def short_name(self) -> str:
        """Its name without the file."""
        return self.name.split("::", 1)[-1]

    @property
    def headline(self) -> str:
        return self.reason.strip().partition("\n")[0]


def hosts(record: Record) -> list[str]:
    named = (getattr(entry, "host", None) for entry in record.entries)
    return list(dict.fromkeys(host for host in named if host is not None))


def outcomes(record: Record) -> list[Outcome]:
    wanted = set(Outcome.__dataclass_fields__)
    found = {(each.host, each.id): each.model_dump(include=wanted) for each in record.all(Check)}
    for plan in record.all(Planned):
        for planned in plan.checks:
            found.setdefault((plan.host, planned), {"host": plan.host, "id": planned})
    several = len(hosts(record)) > 1
    return [
        Outcome(number, f"{check}@{host}" if several else check, **values)
        for number, ((host, check), values) in enumerate(found.items(), 1)
    ]


def problems(checks: Iterable[Outcome]) -> list[Outcome]:
    """The checks that failed, could not be made or were inconclusive, in that order."""
    found = (check for check in checks if check.verdict in PROBLEMS)
    return sorted(found, key=lambda check: PROBLEMS.index(check.verdict))


def skipped_by_reason(checks: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    groups = defaultdict(list)
    for check in checks:
        if check.verdict == "skipped":
            groups[check.reason.strip() or "No reason was given."].append(check)
    return dict(groups)


def tally(checks: Iterable[Outcome]) -> dict[str, int]:
    counts = Counter(check.verdict for check in checks)
    return {verdict: counts[verdict] for verdict in WORST_FIRST if counts[verdict]}
