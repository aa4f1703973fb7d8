"""When a comparison has measured enough. Each look at its interval must be paid for."""

import math
from collections.abc import Sequence
from typing import Literal

from recqual.analysis.statistics.ratios import paired_ratio

# Stopping when the interval is narrow favours samples that look steady by luck. This level on each
# side, in place of 97.5%, and this many pairs first, bring its coverage back to 95%.
LEVEL, LEAST_PAIRS_FOR_PRECISION = 0.985, 6
# Each look for an early answer may be wrong only once in a thousand.
_EARLY_LEVEL = 0.9995
LARGE = 0.05  # a smaller difference is measured to the precision that was asked for


def enough(
    baseline: Sequence[float],
    candidate: Sequence[float],
    precision: float,
    margin: float,
    gate_limit: float | None = None,
) -> Literal["precise", "settled"] | None:
    """Why these pairs are enough, if they are. With a gate's limit, that is the question."""
    found, sure = (paired_ratio(baseline, candidate, level) for level in (LEVEL, _EARLY_LEVEL))
    if not (found.low and found.high and sure.low and sure.high):
        return None
    if len(baseline) >= LEAST_PAIRS_FOR_PRECISION and reach(found.low, found.high) <= precision:
        return "precise"
    if gate_limit:
        return None if sure.low <= gate_limit <= sure.high else "settled"
    large = 1 + max(LARGE, margin)
    return "settled" if sure.low > large or sure.high < 1 / large else None


def reach(low: float, high: float) -> float:
    """How far an interval reaches above its ratio, as a share of it. Below, it reaches less."""
    return math.sqrt(high / low) - 1
