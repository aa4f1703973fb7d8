"""A row for each model, case, mode, threads and load, with all that the record says of it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results import attempts
from recqual.core.results.entries import (
    BaselineJudged,
    Comparison,
    Figures,
    Measurement,
    ModeChecked,
    Point,
    Served,
    SloJudged,
    Tuned,
)
from recqual.core.results.metrics import METRICS
from recqual.core.results.record import Record
from recqual.core.results.sides import last_attempts

T = TypeVar("T")
Key = TypeVar("Key")
Subject = tuple[str, str, str, str, str | None]  # host, model, case, mode, threads


@dataclass(frozen=True)
class Withheld:
    """Why there are no figures to show."""

    label: str
    reason: str


@dataclass
class Result:
    served: Served
    target_qps: float | None  # None: the mode was checked, and not loaded
    checked: ModeChecked | None = None
    point: Point | None = None
    windows: list[Measurement] = field(default_factory=list)
    slo: SloJudged | None = None
    change: Comparison | None = None  # in the primary metric
    against_run: BaselineJudged | None = None
    is_baseline: bool = False
    probed: bool = False  # its only load was a capacity search's
    is_tuned: bool = False  # or a tuning's

    @property
    def label(self) -> str:
        return self.served.label

    @property
    def standing(self) -> list[Figures]:
        """The point or, where the run ended before it, the last attempt of each repeat."""
        return [self.point] if self.point else [*self.counted]

    @property
    def counted(self) -> list[Measurement]:
        """The last attempt of each repeat."""
        return last_attempts(sorted(self.windows, key=lambda each: each.attempt))

    @property
    def disqualified(self) -> Withheld | None:
        """What is wrong with the mode itself, so that none of its windows is a result."""
        if self.checked and self.checked.scores == "wrong":
            return Withheld("wrong scores", self.checked.remark)
        if self.checked and self.checked.active is False:
            return Withheld("not active", self.checked.evidence)
        wrong = next((each.wrong_outputs for each in self.windows if each.wrong_outputs), None)
        return Withheld("wrong scores", wrong) if wrong else None

    @property
    def withheld(self) -> Withheld | None:
        void = next((each.void for each in self.standing if each.void), None)
        return self.disqualified or (Withheld("invalid", void) if void else None)

    @property
    def figures(self) -> Figures | None:
        """None where they are no result. Percentiles cannot be averaged: the slowest stands."""
        return None if self.withheld else max(self.standing, key=_p99, default=None)

    @property
    def failures(self) -> int:
        return sum(each.failure for each in self.standing)

    @property
    def requests(self) -> int:
        return sum(each.total for each in self.standing)

    @property
    def was_retried(self) -> bool:
        return bool(self.point and self.point.retried) or any(w.attempt > 1 for w in self.windows)

    @property
    def marks(self) -> list[str]:
        """What a reader must know beside the figures."""
        if self.figures is None:
            return []
        marks = {
            "unfinished": self.point is None,
            "outputs not checked": not all(each.outputs_checked for each in self.standing),
            "client-limited": any(each.client_limit for each in self.standing),
            "unstable": any(each.stable is False for each in self.standing),
            "retried": self.was_retried,
        }
        return [mark for mark, holds in marks.items() if holds]

    def interval(self, name: str) -> Interval | None:
        return self.point.intervals.get(name) if self.point else None


def label(mode: str, threads: str | None) -> str:
    return f"{mode}@{threads}" if threads else mode


def rows(record: Record) -> list[Result]:
    """By model and case, then by load, then with the modes in the order in which they came."""
    checked = {_subject(each): each for each in record.all(ModeChecked)}
    found: dict[tuple[Subject, float | None], Result] = {}

    def row(served: Served, target_qps: float | None) -> Result:
        subject = _subject(served)
        return found.setdefault(
            (subject, target_qps), Result(served, target_qps, checked.get(subject))
        )

    for window in attempts.windows(record)[0]:
        if window.purpose == "serving":
            row(window, window.target_qps).windows.append(window)
    for point in record.all(Point):
        row(point, point.target_qps).point = point
    for slo in record.all(SloJudged):
        row(slo, slo.target_qps).slo = slo
    for judged in record.all(BaselineJudged):
        row(judged, judged.target_qps).against_run = judged
    probed = {_subject(each) for each in record.all(Measurement) if each.purpose != "serving"}
    tuned = {_subject(each)[:4] for each in record.all(Tuned)}
    loaded = {subject for subject, _ in found}
    for subject, each in checked.items():
        if subject not in loaded:
            row(each, None).probed = subject in probed
            row(each, None).is_tuned = subject[:4] in tuned

    # Against another mode where there is one, else against other threads: the later one stands.
    under_load = [c for c in record.all(Comparison) if METRICS[c.metric].marker == "serving"]
    for pair in sorted(under_load, key=lambda c: c.baseline != c.candidate):
        place = (pair.host, pair.model, pair.case)
        baseline = found.get(((*place, pair.baseline, pair.baseline_threads), pair.target_qps))
        candidate = found.get(((*place, pair.candidate, pair.candidate_threads), pair.target_qps))
        if baseline:
            baseline.is_baseline = True
        if candidate and pair.headline:
            candidate.change = pair

    subjects = list(dict.fromkeys(_subject(e) for e in record.entries if isinstance(e, Served)))
    places = list(dict.fromkeys(subject[:3] for subject in subjects))

    def position(key: tuple[Subject, float | None]) -> tuple[int, bool, float, int]:
        subject, qps = key
        return places.index(subject[:3]), qps is None, qps or math.inf, subjects.index(subject)

    return [found[key] for key in sorted(found, key=position)]


def by_case(all_rows: list[Result]) -> dict[tuple[str, str, str], list[Result]]:
    """By host, model and case."""
    return grouped(all_rows, lambda row: _subject(row.served)[:3])


def _subject(served: Served) -> Subject:
    return served.host, served.model, served.case, served.mode, served.threads


def _p99(figures: Figures) -> float:
    return math.inf if figures.latency_us.p99 is None else figures.latency_us.p99


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """In the order in which each group first came."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
