"""What a run served, and which of it stands against which of another run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from recqual.analysis.statistics.intervals import LEAST_REPEATS
from recqual.analysis.statistics.ratios import welch_ratio
from recqual.core.results.comparability import Place
from recqual.core.results.compare import (
    conclude,
    flaw_in,
    last_attempts,
    metric_of,
    metrics_at,
    readable,
)
from recqual.core.results.entries import Capacity, Comparison, Measurement, ModeChecked, Served
from recqual.core.results.entries.measuring import Metric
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
        mode, threads = self.served.mode, self.served.threads
        return f"{mode}@{threads}" if threads else mode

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
        return list(last_attempts(self.at(qps)).values())

    def flaw(self, qps: float, metric: Metric) -> str | None:
        return self.objection or flaw_in(self.at(qps), metric)

    def values(self, qps: float, metric: Metric) -> list[float]:
        """One for each repeat; none where they are no result."""
        counted = [] if self.flaw(qps, metric) else self.counted(qps)
        return [metric_of(window, metric) or 0.0 for window in counted]

    def nearest_load(self, qps: float) -> float:
        """A closed loop counts as the highest."""
        return min(self.loads, key=lambda own: abs(math.log((own or 1e12) / (qps or 1e12))))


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
    for vetted in record.all(ModeChecked):
        if vetted.scores == "wrong":
            side(vetted).objection = "its scores were wrong"
        elif vetted.active is False:
            side(vetted).objection = "it was not active"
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


@dataclass(frozen=True)
class AtLoad:
    """Two runs' sides at one load each. The loads differ only where unlike work was allowed."""

    before: Side
    before_qps: float
    after: Side
    after_qps: float

    @property
    def counted(self) -> list[Measurement]:
        return self.before.counted(self.before_qps) + self.after.counted(self.after_qps)

    def compare(
        self, headline: Metric, margin_pct: float, gate: str | None = None
    ) -> list[Comparison]:
        if headline == "cpu_per_record" and any(each.cpu is None for each in self.counted):
            headline = "mean_latency"  # an endpoint's CPU cannot be read
        headline = readable(headline, self.counted)
        return [
            self.ratio(metric, margin_pct, headline=metric == headline, gate=gate)
            for metric in metrics_at(self.before_qps or self.after_qps, self.counted)
        ]

    def ratio(
        self,
        metric: Metric,
        margin_pct: float,
        *,
        headline: bool = False,
        gate: str | None = None,
        values: Callable[[Side, float, Metric], list[float]] = Side.values,
    ) -> Comparison:
        ends = ((self.before, self.before_qps), (self.after, self.after_qps))
        old, new = (values(side, qps, metric) for side, qps in ends)
        served = self.after.served
        comparison = Comparison(
            host=served.host,
            model=served.model,
            case=served.case,
            target_qps=self.after_qps,
            baseline=self.before.served.mode,
            baseline_threads=self.before.served.threads,
            baseline_run=None if self.before.called else self.before.run_id,
            candidate=served.mode,
            candidate_threads=served.threads,
            metric=metric,
            headline=headline,
            pairs=min(len(old), len(new)),
            margin_pct=margin_pct,
            ratio=None,
            verdict="inconclusive",
        )
        for side, qps in ends:
            if flaw := side.flaw(qps, metric):
                why = flaw.splitlines()[0].rstrip(".")
                comparison.reason = f"{side.label} has no result in {side.run}: {why}."
                return comparison
        conclude(comparison, welch_ratio(old, new), self.counted, gate)
        repeats = {self.before.run: len(old), self.after.run: len(new)}
        if few := [f"{run} has {n}" for run, n in repeats.items() if n < LEAST_REPEATS]:
            comparison.reason = (
                f"An interval needs {LEAST_REPEATS} repeats in each run, and {' and '.join(few)}. "
                f"Make {'them' if few[1:] else 'it'} again with --repeat 5."
            )
        return comparison
