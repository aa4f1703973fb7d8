"""Reading a load off the CPU curve, which is neither straight nor through zero: so, locally."""

import math
from collections.abc import Sequence
from statistics import fmean, linear_regression
from typing import NamedTuple

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.tails import t_quantile

LEAST_READINGS = 3
_NEAR = 1.4  # as a ratio of loads
_LEAST_SPREAD = 1.15  # of loads whose slope is more than noise
_LONGEST_STEP = 4.0
_WIDEST = 2.0  # limits further off than this ratio say nothing
_LEAST_ELASTICITY = 0.25  # a flatter curve is taken for noise


class Reading(NamedTuple):
    qps: float
    cpu_pct: float


def nearby(readings: Sequence[Reading], qps: float) -> list[Reading]:
    return [each for each in readings if qps / _NEAR <= each.qps <= qps * _NEAR]


def load_at(readings: Sequence[Reading], cpu_pct: float) -> float:
    """A best guess from any readings, even one."""
    ordered = sorted(readings, key=lambda each: abs(math.log(each.cpu_pct / cpu_pct)))
    near = nearby(ordered, ordered[0].qps)
    qps, level = fmean(each.qps for each in near), fmean(each.cpu_pct for each in near)
    elasticity, group = 1.0, near + [each for each in ordered if each not in near]
    for count in range(len(near), len(group) + 1):
        loads = [each.qps for each in group[:count]]
        if max(loads) >= _LEAST_SPREAD * min(loads):
            slope = linear_regression(loads, [each.cpu_pct for each in group[:count]]).slope
            elasticity = min(max(slope * qps / level, _LEAST_ELASTICITY), 2.0)
            break
    step = 1 + (cpu_pct / level - 1) / elasticity
    return qps * min(max(step, 1 / _LONGEST_STEP), _LONGEST_STEP)


def load_interval(readings: Sequence[Reading], cpu_pct: float) -> Interval:
    """Where a line through the nearby readings crosses the level, and how far off that may be.

    It has no limits if those readings are too few, or too scattered to show a slope.
    """
    guess = load_at(readings, cpu_pct)
    near = nearby(readings, guess)
    if len(near) < LEAST_READINGS or len({each.qps for each in near}) < 2:
        return Interval(guess, None, None)
    xs = [math.log(each.qps) for each in near]
    ys = [math.log(each.cpu_pct) for each in near]
    slope, intercept = linear_regression(xs, ys)
    if slope < _LEAST_ELASTICITY:
        return Interval(guess, None, None)
    count, centre = len(near), fmean(xs)
    shift = (math.log(cpu_pct) - fmean(ys)) / slope
    spread = math.fsum((x - centre) ** 2 for x in xs)
    residual = math.fsum((y - intercept - slope * x) ** 2 for x, y in zip(xs, ys, strict=True))
    error = math.sqrt(residual / (count - 2) * (1 / count + shift**2 / spread)) / slope
    # The line takes one degree of freedom more than a mean. At the usual 0.975 it covers too
    # little, because the readings that give limits at all are those that look steady.
    reach = t_quantile(count - 1, 0.985) * error
    if abs(shift) > math.log(_NEAR):
        return Interval(guess, None, None)  # the line says nothing so far from its readings
    value = math.exp(centre + shift)
    if reach > math.log(_WIDEST):
        return Interval(value, None, None)
    return Interval(value, value / math.exp(reach), value * math.exp(reach))
