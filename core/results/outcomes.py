"""Every check that a run made or meant to make, in one list."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recqual.core.errors import gist
from recqual.core.results.entries import Check, ModelUsed, Planned
from recqual.core.results.points import grouped, rows
from recqual.core.results.record import Record
from recqual.core.results.targets import TARGETS, faults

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
    variant: str | None = None
    cut_short: bool = False
    judges: tuple[str, ...] = ()  # the names of its targets

    @property
    def short_name(self) -> str:
        """Its name without the file."""
        return self.name.split("::", 1)[-1]

    @property
    def summary(self) -> str:
        """What went wrong and its cause, on one line."""
        return gist(self.reason)


def unescaped(check_id: str) -> str:
    """pytest writes a parameter's letters beyond ASCII as escapes."""

    def letter(found: re.Match[str]) -> str:
        text = found[0].encode().decode("unicode_escape", "replace")
        return text if text.isprintable() else found[0]

    return re.sub(r"\\(\\|x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8})", letter, check_id)


def hosts(record: Record) -> list[str]:
    named = (getattr(entry, "host", None) for entry in record.entries)
    return list(dict.fromkeys(host for host in named if host is not None))


def models(record: Record) -> list[tuple[str, str]]:
    """Each model that the run used, served or checked is given after its host."""
    found = [(each.host, each.model) for each in record.all(ModelUsed)]
    found += [row.place[:2] for row in rows(record)]
    found += [(check.host, check.model) for check in outcomes(record) if check.model is not None]
    return list(dict.fromkeys(found))


def outcomes(record: Record) -> list[Outcome]:
    wanted = set(Outcome.__dataclass_fields__)
    found = {(each.host, each.id): each.model_dump(include=wanted) for each in record.all(Check)}
    for plan in record.all(Planned):
        for planned in plan.checks:
            values = found.setdefault((plan.host, planned), {"host": plan.host, "id": planned})
            values["judges"] = tuple((plan.judges or {}).get(planned, ()))
    for check in implied_checks(record):
        found[check.host, check.id] = check.model_dump(include=wanted)
    several = len(hosts(record)) > 1
    return [
        Outcome(number, unescaped(check) + f"@{host}" * several, **values)
        for number, ((host, check), values) in enumerate(found.items(), 1)
    ]


def implied_id(target: str) -> str:
    return f"recqual::{target}_is_met"


def implied_checks(record: Record) -> Iterator[Check]:
    """What keeps a run from being green although no selected check says so.

    -k can leave out the check of something that was measured all the same, and a check can skip.
    """
    checks, plans, command = record.all(Check), record.all(Planned), record.started.command
    if not checks or not record.ended or never_ran(record):
        return  # it is incomplete, and the checks that it lacks may say the same
    said: set[tuple[object, ...]] = {(c.host, c.model, c.case, c.mode, c.verdict) for c in checks}
    results = [("recqual::the_measurement_is_valid", each) for each in faults(record)]
    results += [
        (implied_id(name), r) for name, each in TARGETS.items() for r in each.results(record)
    ]
    for name, result in sorted(results, key=lambda each: each[1].verdict != "failed"):
        about, verdict = result.served, result.verdict
        subject = (about.host, about.model, about.case, about.mode)
        as_bad = {"failed", "error", verdict}
        if verdict in PROBLEMS and said.isdisjoint((*subject, each) for each in as_bad):
            said.add((*subject, verdict))
            where = f"{about.label} at {result.qps:g} QPS" if result.qps else about.label
            check_id = f"{name}[{about.model}-{about.case}-{about.label}]"
            check = Check.error(check_id, about.host, f"{where}: {result.reason}", command)
            fields = about.model_dump(include={"model", "case", "mode"})
            claim = "A measured problem counts, even if its check was not selected."
            yield check.model_copy(update=fields | {"verdict": verdict, "claim": claim})
    made = {check.id for check in checks if check.verdict != "skipped"}
    judged = {t for p in plans for check in made for t in (p.judges or {}).get(check, ())}
    for target in TARGETS.values():
        setting = record.started.settings.get(target.setting or "")
        is_typed = setting and setting.value and setting.source == "option"
        if is_typed and target.name not in judged and not any(True for _ in target.results(record)):
            reason = f"--{str(target.setting).replace('_', '-')} was given, and no check judged it."
            check = Check.error(
                f"recqual::{target.name}_is_judged", checks[0].host, reason, command
            )
            yield check.model_copy(update={"verdict": "inconclusive"})


def problems(checks: Iterable[Outcome]) -> list[Outcome]:
    """The checks that failed, had errors or were inconclusive, in that order."""
    found = (check for check in checks if check.verdict in PROBLEMS)
    return sorted(found, key=lambda check: PROBLEMS.index(check.verdict))


def problems_by_cause(checks: Iterable[Outcome]) -> list[list[Outcome]]:
    """One failed build is one problem, however many checks needed it."""

    def cause(check: Outcome) -> tuple[str, str]:
        return check.verdict, check.summary.removeprefix(f"{check.model}: ")

    return list(grouped(problems(checks), cause).values())


def skipped_by_reason(checks: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    skipped = (check for check in checks if check.verdict == "skipped")
    return grouped(skipped, lambda check: check.reason.strip() or "No reason was given.")


def tally(checks: Iterable[Outcome]) -> dict[str, int]:
    counts = Counter(check.verdict for check in checks)
    return {verdict: counts[verdict] for verdict in WORST_FIRST if counts[verdict]}


def never_ran(record: Record) -> list[str]:
    """The ids of the checks that were planned and have no result."""
    finished = {(check.host, check.id) for check in record.all(Check)}
    planned = dict.fromkeys((p.host, each) for p in record.all(Planned) for each in p.checks)
    return [each for host, each in planned if (host, each) not in finished]
