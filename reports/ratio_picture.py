"""Where a comparison's interval lies against 1 and the margin, on a logarithmic axis."""

import math
from dataclasses import dataclass

from recqual.core.results.entries import Comparison


@dataclass(frozen=True)
class Picture:
    """Positions in percent of the width. A ratio of 1 lies at 50."""

    margin: tuple[float, float]
    interval: tuple[float, float] | None
    ratio: float


def picture(pair: Comparison) -> Picture | None:
    """Each has its own scale, so that a large change beside it cannot hide its margin."""
    ratio, low, high = map(_log, (pair.ratio, pair.low, pair.high))
    if ratio is None:
        return None
    below, above = math.log1p(-pair.margin_pct / 100), math.log1p(pair.margin_pct / 100)
    reach = max(abs(each or 0) for each in (ratio, low, high, 3 * above, below))

    def place(logarithm: float) -> float:
        return round(50 + 46 * logarithm / reach, 2)

    interval = None if low is None or high is None else (place(low), place(high))
    return Picture((place(below), place(above)), interval, place(ratio))


def _log(ratio: float | None) -> float | None:
    return math.log(ratio) if ratio is not None and 0 < ratio < math.inf else None
