"""What a record holds of each mode at each load, and of each search for a capacity."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import (
    BaselineJudged,
    Capacity,
    Comparison,
    Figures,
    Measurement,
    ModeChecked,
    Point,
    SloJudged,
    Tuned,
)
from recqual.core.results.entry import Served
from recqual.core.results.metrics import Metric
from recqual.core.results.record import Record
from recqual.core.results.sample import Side

T = TypeVar("T")
Key = TypeVar("Key")
_LEVELS = ("host", "model", "case", "mode", "threads")


class Withheld(NamedTuple):
    """Why there are no figures to show."""

    label: str
    reason: str


@dataclass(eq=False)
class Result(Side):
    """One mode at one load, with all that was concluded of it."""

    samples: list[Measurement] = field(default_factory=list)
    turns: list[Measurement] = field(default_factory=list)
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    checked: ModeChecked | None = None
    point: Point | None = None
    slo: SloJudged | None = None
    change: Comparison | None = None  # in the primary metric
    against_run: BaselineJudged | None = None
    is_baseline: bool = False
    probed: bool = False  # its only load was a capacity search's
    is_tuned: bool = False  # or a tuning's

    @property
    def standing(self) -> list[Figures]:
        """The point or, where the run ended before it, the windows."""
        return [self.point] if self.point else [*self.samples]

    @property
    def disqualified(self) -> Withheld | None:
        """What is wrong with the mode itself, so that none of its windows is a result."""
        if self.checked and self.checked.scores == "wrong":
            return Withheld("wrong scores", self.checked.remark)
        if self.checked and self.checked.active is False:
            return Withheld("not active", self.checked.evidence)
        wrong = next(filter(None, (w.wrong_outputs for w in self.samples + self.turns)), None)
        return Withheld("wrong scores", wrong) if wrong else None

    @property
    def withheld(self) -> Withheld | None:
        void = next((each.void for each in self.standing if each.void), None)
        return self.disqualified or (Withheld("invalid", void) if void else None)

    @property
    def figures(self) -> Figures | None:
        """None where they are no result. Percentiles cannot be averaged: the slowest stands."""
        slowest = max(self.standing, key=lambda e: e.latency_us.p99 or math.inf, default=None)
        return None if self.withheld else slowest

    @property
    def failures(self) -> int:
        return sum(each.failure for each in self.standing + ([] if self.point else [*self.turns]))

    @property
    def is_bent(self) -> bool:
        return any(each.is_bent for each in self.samples)

    @property
    def requests(self) -> int:
        return sum(each.total for each in self.standing)

    @property
    def was_retried(self) -> bool:
        return bool(self.point and self.point.retried) or any(w.attempt > 1 for w in self.samples)

    @property
    def marks(self) -> list[str]:
        """What a reader must know beside the figures."""
        if self.figures is None:
            return []
        is_checked = all(each.outputs_checked for each in self.standing)
        marks = _marks(self.standing, is_checked, self.was_retried)
        against = [self.change, self.against_run and self.against_run.headline]
        turned = any(pair and pair.drift_matters for pair in against)
        if turned and "unstable" not in marks and any(e.stable is False for e in self.standing):
            marks.append("unstable")
        return marks if self.point else ["unfinished", *marks]

    def interval(self, name: str) -> Interval | None:
        return self.point.intervals.get(name) if self.point else None


@dataclass(frozen=True)
class Search:
    served: Served
    found: Capacity | None  # None: the run ended in the middle of the search
    windows: list[Measurement]
    begun_anew: list[Measurement]  # those that an older release dropped when it resumed

    @property
    def label(self) -> str:
        return self.served.label

    @property
    def verdict(self) -> str:
        return self.found.verdict if self.found else "unfinished"

    @property
    def was_retried(self) -> bool:
        return any(each.attempt > 1 for each in self.windows)

    @property
    def marks(self) -> list[str]:
        if self.found is None:
            return []
        return _marks(self.windows[-1:], self.found.outputs_checked, self.was_retried)


def _marks(figures: Sequence[Figures], is_checked: bool, was_retried: bool) -> list[str]:
    marks = {
        "overloaded": any(each.overload for each in figures),
        "outputs not checked": not is_checked,
        "client-limited": any(each.client_limit for each in figures),
        "throttled": any(each.is_throttled for each in figures),
        "unstable": any(each.has_drift_that_matters for each in figures),
        "retried": was_retried,
    }
    return [mark for mark, holds in marks.items() if holds]


def rows(record: Record) -> list[Result]:
    """By model and case, then by load, then with the modes in the order in which they came."""
    checked = {key_of(each): each for each in record.all(ModeChecked)}
    found: dict[tuple[tuple[str | None, ...], float | None], Result] = {}
    run_id, metrics = record.started.run_id, record.metrics

    def row(served: Served, qps: float | None) -> Result:
        if (key := (key_of(served), qps)) not in found:
            own = checked.get(key[0])
            found[key] = Result(served, qps, run_id=run_id, metrics=metrics, checked=own)
            found[key].objection = own.objection if own else None
        return found[key]

    for window in record.all(Measurement):
        if window.purpose == "serving":
            result = row(window, window.target_qps)
            (result.turns if window.is_for_ratio else result.samples).append(window)
    for point in record.all(Point):
        row(point, point.target_qps).point = point
    for each in found.values():
        each.pooled = each.figures.values if each.figures else {}
    for slo in record.all(SloJudged):
        row(slo, slo.target_qps).slo = slo
    for judged in record.all(BaselineJudged):
        row(judged, judged.target_qps).against_run = judged
    probed = {key_of(each) for each in record.all(Measurement) if each.purpose != "serving"}
    tuned = {key_of(each)[:4] for each in record.all(Tuned)}
    for key in checked.keys() - {key for key, _ in found}:
        row(checked[key], None).probed = key in probed
        row(checked[key], None).is_tuned = key[:4] in tuned

    # Against another mode where there is one, else against other threads: the later one stands.
    under_load = [each for each in record.all(Comparison) if each.marker == "serving"]
    for pair in sorted(under_load, key=lambda c: c.baseline != c.candidate):
        own = (pair.host, pair.model, pair.case, pair.baseline, pair.baseline_threads)
        if baseline := found.get((own, pair.target_qps)):
            baseline.is_baseline = True
        if pair.headline and (candidate := found.get((key_of(pair.served), pair.target_qps))):
            candidate.change = pair

    keys = list(dict.fromkeys(key_of(e) for e in record.entries if isinstance(e, Served)))
    places = list(dict.fromkeys(key[:3] for key in keys))

    def position(row: Result) -> tuple[int, bool, float, int]:
        key, qps = key_of(row.served), row.target_qps
        return places.index(key[:3]), qps is None, qps or math.inf, keys.index(key)

    return sorted(found.values(), key=position)


def searches(record: Record) -> list[Search]:
    made = (w for w in record.all(Measurement) if w.purpose in ("probe", "confirmation"))
    windows, found = grouped(made, key_of), {key_of(each): each for each in record.all(Capacity)}
    own = {
        key: grouped(windows.get(key, []), lambda w: w.was_begun_anew) for key in windows | found
    }
    return [
        Search(
            found.get(key) or windows[key][-1], found.get(key), w.get(False, []), w.get(True, [])
        )
        for key, w in own.items()
    ]


@dataclass(frozen=True, eq=False)
class ModeResults:
    """All that one run measured of one mode, to be set against another run or host."""

    served: Served
    by_load: dict[float, Result] = field(default_factory=dict)
    refused: Result | None = None  # it was not loaded, since there is an objection to it
    capacity: Capacity | None = None
    quota_cores: float | None = None  # the server's; None for an endpoint

    @property
    def place(self) -> tuple[str, str, str]:
        return self.served.host, self.served.model, self.served.case

    def at(self, qps: float) -> Result:
        """That of the nearest load. A closed loop counts as the highest."""
        if self.refused:
            return replace(self.refused, target_qps=qps)
        nearest = min(self.by_load, key=lambda own: abs(math.log((own or 1e12) / (qps or 1e12))))
        return self.by_load[nearest]


def by_mode(record: Record) -> list[ModeResults]:
    """Those that were loaded, or were refused a load."""
    own_rows = grouped(rows(record), lambda row: key_of(row.served))
    windows = grouped(record.all(Measurement), key_of)
    capacities = {key_of(each): each for each in record.all(Capacity)}
    found = []
    for key in dict.fromkeys([*windows, *capacities, *own_rows]):
        own = own_rows.get(key, [])
        by_load = {row.target_qps or 0: row for row in own if row.samples}
        refused = next((row for row in own if row.objection and not by_load), None)
        quota = next((w.cpu.quota_cores for w in windows.get(key, []) if w.cpu), None)
        if by_load or refused or key in capacities:
            served = own[0].served if own else capacities[key]
            found.append(ModeResults(served, by_load, refused, capacities.get(key), quota))
    return found


def matched(
    before: Sequence[ModeResults], after: Sequence[ModeResults], levels: Sequence[str] = _LEVELS
) -> Iterator[tuple[ModeResults, ModeResults]]:
    """By name, level by level. Where each run has just one, those match whatever their names."""
    if not levels:
        yield before[0], after[0]
        return
    old, new = (grouped(side, lambda e: getattr(e.served, levels[0])) for side in (before, after))
    if len(old) == len(new) == 1:
        yield from matched(before, after, levels[1:])
        return
    for name in new:
        if name in old:
            yield from matched(old[name], new[name], levels[1:])


def by_case(all_rows: list[Result]) -> dict[tuple[str, str, str], list[Result]]:
    """By host, model and case."""
    return grouped(all_rows, lambda row: row.place)


def key_of(served: Served) -> tuple[str | None, ...]:
    return served.host, served.model, served.case, served.mode, served.threads


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    """In the order in which each group first came."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
