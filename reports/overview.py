"""The first screen's groups of rows, and what a run left unchecked."""

import re
from collections import defaultdict
from dataclasses import dataclass

from recqual.core.results import attempts
from recqual.core.results.entries import ModelUsed, Note, ReferenceCompared, Resumed
from recqual.core.results.outcomes import NEVER_RAN, Outcome, hosts, tally
from recqual.core.results.record import Record
from recqual.reports import alone, capacity, points, units
from recqual.reports.findings import Names

# What a reader takes for granted in a qualification, by the marker that checks it.
_EXPECTED = {
    "contract": "The contract was not checked",
    "serving": "Serving was not checked",
    "timeline": "No timeline was checked",
}
_OF_A_LOAD = re.compile(r"(\S+ at [\d.e+]+ QPS): (.*)", re.DOTALL)


@dataclass(frozen=True)
class Group:
    host: str
    model: str
    case: str | None  # None: the model was not served
    rows: list[points.Row]
    other_modes: list[str]  # those that have checks and no row
    tally: dict[str, int]  # of the case's checks, and the model's that hold for every case
    alone: dict[str, str]  # the section of each mode that was measured with no load

    @property
    def batch(self) -> str | None:
        return next((each.batch for row in self.rows for each in row.standing), None)


def groups(record: Record, checks: list[Outcome]) -> list[Group]:
    served = points.by_case(points.rows(record))
    models = [(each.host, each.model) for each in record.all(ModelUsed)]
    models += [(host, model) for host, model, _ in served]
    models += [(check.host, check.model) for check in checks if check.model is not None]
    found = []
    for host, model in dict.fromkeys(models):
        of_model = [check for check in checks if (check.host, check.model) == (host, model)]
        cases: dict[str | None, list[points.Row]] = {
            place[2]: rows for place, rows in served.items() if place[:2] == (host, model)
        }
        for case, rows in (cases or {None: []}).items():
            # A check of a case that was not served must be counted somewhere.
            own = [check for check in of_model if check.case == case or check.case not in cases]
            shown = {name for row in rows for name in (row.served.mode, row.label)}
            others = dict.fromkeys(c.mode for c in own if c.mode and c.mode not in shown)
            profiled = alone.measured_modes(record, host, model)
            found.append(Group(host, model, case, rows, list(others), tally(own), profiled))
    return found


def unchecked(record: Record, checks: list[Outcome]) -> list[str]:
    """A sentence for each usual part of a qualification that some model did not get."""
    models = dict.fromkeys((each.host, each.model) for each in groups(record, checks))
    made = {(c.host, c.model, c.marker) for c in checks if c.verdict != "skipped"}
    several = len(hosts(record)) > 1
    missing = defaultdict(list)
    for marker, sentence in _EXPECTED.items():
        for host, model in models:
            if (host, model, marker) not in made:
                missing[sentence].append(f"{model} on {host}" if several else model)
    sentences = [f"{sentence} for {', '.join(names)}." for sentence, names in missing.items()]
    compared = {(each.host, each.model) for each in record.all(ReferenceCompared)}
    if alone := [f"{m} on {h}" if several else m for h, m in models if (h, m) not in compared]:
        verb = "were" if alone[1:] else "was"
        sentences.append(f"{', '.join(alone)} {verb} not compared with a reference graph.")
    return sentences


def notes(record: Record) -> list[str]:
    """The notes, each said once, after the models, hosts and loads that it is about."""
    several = len(hosts(record)) > 1
    subjects: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for note in record.all(Note):
        parts = (note.model, note.host if several else None)
        of_a_load = _OF_A_LOAD.fullmatch(note.text)
        load, text = of_a_load.groups() if of_a_load else ("", note.text)
        subjects[text][" on ".join(part for part in parts if part)] += [load] if load else []
    return [_about(about) + text for text, about in subjects.items()]


def _about(subjects: dict[str, list[str]]) -> str:
    if not any(subjects.values()):
        return f"{', '.join(subjects)}: " if all(subjects) else ""
    by_loads = defaultdict(list)
    for subject, loads in subjects.items():
        by_loads[", ".join(loads)].append(subject)
    each = (": ".join(filter(None, (", ".join(names), loads))) for loads, names in by_loads.items())
    return f"{'; '.join(each)}: "


def retried(record: Record) -> list[str]:
    """A sentence for each kind of thing that was done more than once."""
    sentences = []
    if again := _ran_again(record):
        why = "unstable, abnormal or interrupted"
        sentences.append(f"A window was {why}, and ran again: {', '.join(again)}.")
    checks, windows = attempts.earlier_checks(record), attempts.windows(record)[1]
    if resumptions := len(record.all(Resumed)):
        earlier = (
            f"{units.counted(len(checks), 'check')} and {units.counted(len(windows), 'window')}"
        )
        sentences.append(
            f"The run was resumed {'once' if resumptions == 1 else f'{resumptions} times'}."
            + f" Earlier attempts are kept: {earlier}." * bool(checks or windows)
        )
    return sentences


def _ran_again(record: Record) -> list[str]:
    names = Names(record)
    loads = [names.of(row.served, row.target_qps) for row in points.rows(record) if row.was_retried]
    return loads + [
        f"the capacity of {names.of(each.served)}"
        for each in capacity.searches(record)
        if any(window.attempt > 1 for window in each.windows)
    ]


def caveats(record: Record, checks: list[Outcome]) -> list[str]:
    """How many of each kind there are, in a few words."""
    counts = tally(checks)
    amounts = {
        "never ran": counts.get(NEVER_RAN),
        "skipped": counts.get("skipped"),
        "retried": len(attempts.earlier_checks(record)) + len(_ran_again(record)),
        "not checked": len(unchecked(record, checks)),
    }
    words = [f"{count} {kind}" for kind, count in amounts.items() if count]
    others = {"resumption": len(record.all(Resumed)), "note": len(notes(record))}
    return words + [units.counted(count, noun) for noun, count in others.items() if count]
