"""What a run served, and which of it stands against which of another run."""

import math
import statistics
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from recqual.core.results.comparability import Place
from recqual.core.results.entries import Capacity, Measurement, ModeChecked, Served
from recqual.core.results.metrics import Metric
from recqual.core.results.record import Record

_LEVELS = ("host", "model", "case", "mode", "threads")


@dataclass(eq=False)
class Side:
    """One model and case in one mode, with all that one run measured of it."""

    run_id: str  # empty for the run that is under way
    served: Served
    windows: list[Measurement] = field(default_factory=list)  # of serving, at every load
    objection: str | None = None  # why none of them is a result
    capacity: Capacity | None = None
    quota_cores: float | None = None  # the server's; None for an endpoint
    called: str | None = None  # in a sentence, where its run does not tell it apart

    @property
    def label(self) -> str:
        return self.served.label

    @property
    def place(self) -> Place:
        return self.served.host, self.served.model, self.served.case

    @property
    def run(self) -> str:
        return self.called or (f"run {self.run_id}" if self.run_id else "this run")

    @property
    def loads(self) -> list[float]:
        return list(dict.fromkeys(window.target_qps for window in self.windows))

    def at(self, qps: float) -> list[Measurement]:
        return [window for window in self.windows if window.target_qps == qps]

    def counted(self, qps: float) -> list[Measurement]:
        return last_attempts(self.at(qps))

    def flaw(self, qps: float, metric: Metric) -> str | None:
        """Why it has no result. One bad repeat spoils all: the rest would be the lucky ones."""
        if self.objection:
            return self.objection
        if any(window.wrong_outputs for window in self.at(qps)):
            return "its scores were wrong under load"
        for window in self.counted(qps):
            if window.void or window.failure:
                return window.void or f"{window.failure} of {window.total} requests failed"
            if not metric.read(window):
                return f"its {metric.label} could not be read"
        return None if self.at(qps) else "it was not measured"

    def values(self, qps: float, metric: Metric) -> dict[Hashable, float]:
        """By block, which no other run or host shares. Empty where they are no result."""
        counted = [] if self.flaw(qps, metric) else self.counted(qps)
        return {(self.run_id, w.host, w.repeat): metric.read(w) or 0.0 for w in counted}

    def mean(self, qps: float, metric: Metric) -> float | None:
        """The geometric mean, in the metric's unit, so that two of them divide to their ratio."""
        values = self.values(qps, metric).values()
        return statistics.geometric_mean(values) / metric.scale if values else None

    def nearest_load(self, qps: float) -> float:
        """A closed loop counts as the highest."""
        return min(self.loads, key=lambda own: abs(math.log((own or 1e12) / (qps or 1e12))))


def last_attempts(windows: Iterable[Measurement]) -> list[Measurement]:
    """The window that counts of each repeat: the last, unless an earlier one failed."""
    counted: dict[int, Measurement] = {}
    for window in windows:
        if window.repeat not in counted or not counted[window.repeat].is_final:
            counted[window.repeat] = window
    return list(counted.values())


def sides_of(record: Record) -> list[Side]:
    """Those that were loaded, or were refused a load."""
    found: dict[tuple[str | None, ...], Side] = {}

    def side(served: Served) -> Side:
        key = tuple(getattr(served, level) for level in _LEVELS)
        return found.setdefault(key, Side(record.started.run_id, served))

    for window in record.all(Measurement):
        own = side(window)
        own.quota_cores = window.cpu.quota_cores if window.cpu else own.quota_cores
        if window.purpose == "serving":
            own.windows.append(window)
    for capacity in record.all(Capacity):
        side(capacity).capacity = capacity
    for checked in record.all(ModeChecked):
        if checked.objection:
            side(checked).objection = checked.objection
    return list(found.values())


def matched(
    before: Sequence[Side], after: Sequence[Side], levels: Sequence[str] = _LEVELS
) -> Iterator[tuple[Side, Side]]:
    """By name, level by level. Where each run has just one, those match whatever their names."""
    if not levels:
        yield before[0], after[0]
        return
    old, new = _grouped(before, levels[0]), _grouped(after, levels[0])
    if len(old) == len(new) == 1:
        yield from matched(before, after, levels[1:])
        return
    for name in new:
        if name in old:
            yield from matched(old[name], new[name], levels[1:])


def _grouped(sides: Sequence[Side], level: str) -> dict[str | None, list[Side]]:
    groups: dict[str | None, list[Side]] = {}
    for side in sides:
        groups.setdefault(getattr(side.served, level), []).append(side)
    return groups
