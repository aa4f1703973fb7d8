"""Two sides and their ratio: which of their samples give it, and how far drift could move it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.ratios import paired_ratio, reach, welch_ratio
from recqual.core.results.metrics import Metric
from recqual.core.results.sample import Sample, Side

RISK = 0.05  # how often a run may call equal things different
_SURE, _LIKELY = 0.01, 0.1  # risks: windows overrule the turns, or they cast doubt on them
# How far they must be from the turns for that. Waking a server dilutes a change a little.
_AGREEMENT, _AGREEMENT_OF_CHANGE = 0.01, 0.1
_STEADIER, _AGREEMENT_IF_STEADIER = 3, 0.0025


class Gate(NamedTuple):
    rule: str  # "better" or "not_worse"
    margin_pct: float
    unchecked: str | None = None  # why it cannot pass, whatever the figures

    @property
    def most_cost(self) -> float:
        return 1 + self.margin_pct / 100

    def holds(self, ratio: Interval, metric: Metric, drift: float = 0.0) -> bool | None:
        """Whether the interval, widened by `drift`, shows that it holds, that not, or neither."""
        cost, limit = as_cost(ratio, metric), 1.0 if self.rule == "better" else self.most_cost
        if cost.low is None or cost.high is None:
            return None
        if cost.high * (1 + drift) < limit:
            return True
        return False if cost.low / (1 + drift) >= limit else None


class Pair(NamedTuple):
    baseline: Side
    candidate: Side
    gate: Gate | None = None

    @property
    def samples(self) -> list[Sample]:
        return [*self.baseline.samples, *self.candidate.samples]

    def in_turns(self, metric: Metric) -> "Pair | None":
        """The turns that the two took with each other, if those are sound and give this metric."""
        before, after = (replace(side, samples=side.turns, turns=()) for side in self[:2])
        is_sound = not any(side.flaw(metric) for side in self[:2])
        is_shared = before.values(metric).keys() & after.values(metric).keys()
        return Pair(before, after, self.gate) if is_sound and is_shared else None

    def basis(self, metric: Metric) -> "Pair":
        """The samples that give this metric's ratio: the turns, unless they would mislead."""
        turns = None if metric.needs_windows else self.in_turns(metric)
        return turns if turns and not why_not_turns(self, turns, metric) else self


def ratio_of(
    baseline: Mapping[Hashable, float], candidate: Mapping[Hashable, float], risk: float = RISK
) -> Interval:
    """Candidate ÷ baseline, from a value for each repeat. Sides that share repeats are paired."""
    if shared := [repeat for repeat in baseline if repeat in candidate]:
        before, after = ([side[repeat] for repeat in shared] for side in (baseline, candidate))
        return paired_ratio(before, after, 1 - risk / 2)
    return welch_ratio(list(baseline.values()), list(candidate.values()), 1 - risk / 2)


def why_not_turns(whole: Pair, turns: Pair, metric: Metric) -> str | None:
    """A server's timers and its quota run on while it is paused, and its caches go cold."""
    if metric.is_from_client and any(sample.is_throttled for sample in whole.samples):
        return "a server was throttled, and pauses refill its CPU quota"
    if ageing_of(turns):  # the windows met younger servers, which is no reason to prefer them
        return None
    near, far = (_of_repeats(each, metric, _SURE) for each in (turns, whole))
    if not (near.value and near.low and near.high and far.low and far.high):
        return None
    is_steadier = _STEADIER * reach(far.low, far.high) < reach(near.low, near.high)
    only = Interval(near.value, near.value, near.value)
    if _are_apart(near, far) or (is_steadier and _are_apart(only, far, _AGREEMENT_IF_STEADIER)):
        return f"they contradict the short turns, which gave {near.value:.3f}"
    return None


def disagreement(pair: Pair, metric: Metric) -> float:
    """How far the windows' ratio is from that of the turns, if that is probably not chance."""
    if (turns := pair.basis(metric)) is pair:
        return 0.0
    near, far = (_of_repeats(each, metric, _LIKELY) for each in (turns, pair))
    if not (near.value and far.value and _are_apart(near, far)):
        return 0.0
    return max(near.value / far.value, far.value / near.value) - 1


def _of_repeats(pair: Pair, metric: Metric, risk: float) -> Interval:
    return ratio_of(pair.baseline.values(metric), pair.candidate.values(metric), risk)


def _are_apart(near: Interval, far: Interval, agreement: float = _AGREEMENT) -> bool:
    if not (near.value and near.low and near.high and far.low and far.high):
        return False
    slack = 1 + agreement + _AGREEMENT_OF_CHANGE * abs(math.log(near.value))
    return far.low > near.high * slack or far.high * slack < near.low


def ratio(pair: Pair, metric: Metric, risk: float) -> Interval:
    pair = pair.basis(metric)
    found = _of_repeats(pair, metric, risk)
    before, after = (side.figure(metric) for side in pair[:2])
    if not (metric.is_percentile and found.value and before and after):
        return found
    # Percentiles cannot be averaged, so the ratio is that of the two figures. The repeats say how
    # far it may be off, and the interval reaches that far from their own mean too.
    shift = after / before / found.value
    low, high = found.low and found.low * min(1, shift), found.high and found.high * max(1, shift)
    return Interval(after / before, low, high)


def as_cost(found: Interval, metric: Metric) -> Interval:
    """Turned over where higher is better, so that lower is. Done twice, it is as before."""
    if metric.lower_is_better:
        return found
    return Interval(*(each and 1 / each for each in (found.value, found.high, found.low)))


def drift_of(samples: Sequence[Sample]) -> float:
    """Drift within one sample, shared out over the samples that a figure averages."""
    moved = sum(each.movement or 0.0 for each in samples if each.stable is False)
    return moved / max(1, len(samples))


def ageing_of(pair: Pair) -> float:
    """How far the ratio moves within a repeat's turns, if the repeats show that it does."""
    sides: list[dict[Hashable, float]] = [
        {each.repeat: each.ageing for each in side.samples if each.ageing} for side in pair[:2]
    ]
    found = ratio_of(sides[0], sides[1], _SURE)
    if not (found.value and found.low and found.high) or found.low <= 1 <= found.high:
        return 0.0
    return max(found.value, 1 / found.value) - 1
