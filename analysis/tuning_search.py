"""Which settings to measure next, and which is best so far. It measures nothing itself.

A few settings simply race. Of many, each switch is first tried alone, which shows whose fault a
crash is. Then combinations follow, in which every measurement tells of every switch.
"""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from recqual.analysis.statistics.effects import Effects

Setting = tuple[int, ...]  # for each switch, the place of its value

FIELD = 10  # settings in one round, whose servers are alive together
_FEW = 16
_MOST_CONSIDERED, _DRAWN = 2048, 32
_WINDOW_IN_STARTS = 1.5


@dataclass(frozen=True)
class Trial:
    costs: Mapping[int, float]  # by round
    fault: Literal["broken", "slo"] | None = None


class Race:
    def __init__(
        self, sizes: Sequence[int], origin: Setting, trials: Mapping[Setting, Trial], margin: float
    ) -> None:
        self._sizes, self._origin, self._trials, self._margin = sizes, origin, trials, margin
        self._is_few = math.prod(sizes) <= _FEW
        self._sound = [s for s, trial in trials.items() if trial.costs and not trial.fault]
        costs = {setting: trial.costs for setting, trial in trials.items()}
        self._as_measured = Effects(costs, lambda setting: [setting])
        self.effects = self._as_measured if self._is_few else Effects(costs, enumerate)

    @cached_property
    def ranking(self) -> list[Setting]:
        """The sound settings that were measured, best first."""
        ranked = sorted(self._sound, key=self.effects.estimate)
        # Switches that help only together make a setting better than its parts predict.
        better = [
            each
            for each in ranked
            if len(self._trials[each].costs) > 1
            and (self._as_measured.ratio(each, ranked[0]).high or math.inf) < 1
        ]
        return list(dict.fromkeys([*sorted(better, key=self._as_measured.estimate), *ranked]))

    @property
    def comparisons(self) -> int:
        """How many differences it could find: between any two settings, or values of a switch."""
        return sum(
            math.comb(n, 2) for n in ([math.prod(self._sizes)] if self._is_few else self._sizes)
        )

    @property
    def first_tries(self) -> list[Setting]:
        if self._is_few:
            return list(itertools.product(*map(range, self._sizes)))
        return [self._origin, *self.neighbours(self._origin)]

    def neighbours(self, setting: Setting) -> Iterator[Setting]:
        for switch, size in enumerate(self._sizes):
            yield from (_with(setting, switch, v) for v in range(size) if v != setting[switch])

    def has_lost(self, setting: Setting) -> bool:
        """Whether it surely does not beat the leader by the margin."""
        if not self.ranking or setting == self.ranking[0]:
            return False
        return (self.effects.ratio(setting, self.ranking[0]).low or 0) > 1 / (1 + self._margin)

    def next_field(self) -> list[Setting]:
        """Empty once the leader has no rival."""
        # It is in every round, so that all rounds can be set against each other.
        leader = self.ranking[:1]
        if untried := [each for each in self.first_tries if each not in self._trials]:
            return [*leader, *untried][:FIELD]
        draw = random.Random(sum(len(trial.costs) + 1 for trial in self._trials.values()))
        rivals = [
            s for s in dict.fromkeys(self._rivals(draw)) if self._may_win(s) and [s] != leader
        ]
        rivals.sort(key=self.effects.estimate)
        if self._is_few or not rivals:
            return [*leader, *rivals][:FIELD] if rivals else []
        lucky = sorted(self._sound, key=self._as_measured.estimate)[:1]
        field = list(dict.fromkeys([*leader, *lucky, *rivals[:2]]))
        drawn = [s for s in draw.sample(rivals, min(_DRAWN, len(rivals))) if s not in field]
        while drawn and len(field) < FIELD:
            # The pairs of values that have met least, so that two which help only together meet.
            met = Counter(pair for each in (*self._trials, *field) for pair in _pairs(each))
            field.append(max(drawn, key=lambda s: sum(0.25 ** met[pair] for pair in _pairs(s))))
            drawn.remove(field[-1])
        return field

    def _may_win(self, setting: Setting) -> bool:
        is_out = setting in self._trials and self._trials[setting].fault
        return not (is_out or (self._is_few and self.has_lost(setting)))

    def _rivals(self, draw: random.Random) -> Iterator[Setting]:
        if self._is_few:
            yield from self.first_tries
            return
        leader, blamed = (self.ranking or [self._origin])[0], self._blamed()
        values = [[v for v in range(n) if (k, v) not in blamed] for k, n in enumerate(self._sizes)]
        cheapest = tuple(
            min(own, key=lambda v: self.effects.estimate(_with(leader, k, v)))
            for k, own in enumerate(values)
        )
        # If the cheapest values fail together, a dearer one may be the best that works.
        if self._may_win(cheapest):
            yield cheapest
            values = [
                [v for v in own if not self.has_lost(_with(leader, k, v))]
                for k, own in enumerate(values)
            ]
        if math.prod(map(len, values)) <= _MOST_CONSIDERED:
            yield from itertools.product(*values)
        else:
            yield from (tuple(map(draw.choice, values)) for _ in range(_MOST_CONSIDERED))
        # Beside the leader's other values, one that missed the SLO may meet it.
        again = (_with(leader, *value) for value, fault in blamed.items() if fault == "slo")
        yield from itertools.filterfalse(self.has_lost, again)

    def _blamed(self) -> dict[tuple[int, int], str]:
        """The values that spoilt a sound setting, and are part of none."""
        innocent = {value for setting in self._sound for value in enumerate(setting)}
        return {
            value: fault
            for setting in self._sound
            for other in self.neighbours(setting)
            if other in self._trials and (fault := self._trials[other].fault)
            for value in enumerate(other)
            if value not in innocent
        }


def next_window_s(least_s: float, start_s: float, left_s: float) -> float:
    """How long a setting is loaded in the next round, if it has `left_s` of the budget.

    A round that is mostly starts tells little, and one that does not fit tells nothing. So the
    rest of the budget is cut into equal rounds, in which the load outlasts the start. The result is
    below `least_s` if no round fits.
    """
    rounds = round(left_s / (start_s + max(least_s, _WINDOW_IN_STARTS * start_s)))
    return left_s / max(1, min(rounds, left_s // (start_s + least_s))) - start_s


def _with(setting: Setting, switch: int, value: int) -> Setting:
    return (*setting[:switch], value, *setting[switch + 1 :])


def _pairs(setting: Setting) -> Iterator[object]:
    return itertools.combinations(enumerate(setting), 2)
