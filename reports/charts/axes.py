"""Axes: where a value lies, in percent of the length, and where the ticks stand."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

_WIDEST_LINEAR = 30  # the largest value over the least


@dataclass(frozen=True)
class Axis:
    title: str  # with its unit
    ticks: dict[float, str]  # the first and the last are its ends
    warp: Callable[[float], float] = float

    def place(self, value: float) -> float:
        """A value beyond an end lies on that end."""
        low, high = min(self.ticks), max(self.ticks)
        start, end, at = map(self.warp, (low, high, min(max(value, low), high)))
        return round(100 * (at - start) / (end - start), 1)


def known(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def from_zero(title: str, values: Iterable[float | None], room: float = 1.04) -> Axis:
    return _linear(title, 0, max(_positive(values), default=1.0) * room)


def around(title: str, values: Iterable[float | None]) -> Axis:
    """For values that lie close together, as a search's last probes do."""
    shown = _positive(values) or [1.0]
    return _linear(title, min(shown) * 0.96, max(shown) * 1.04)


def signed(title: str, values: Iterable[float | None]) -> Axis:
    """For changes. It always holds 0."""
    shown = [0.0, *(value for value in map(known, values) if value is not None)]
    low, high = min(shown) * 1.1, max(shown) * 1.1
    return _linear(title, low, high if high > low else 1)


def _linear(title: str, low: float, high: float) -> Axis:
    decade = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(decade * each for each in (1, 2, 5, 10, 20) if high - low <= 5 * decade * each)
    steps = range(math.floor(low / step), math.ceil(high / step) + 1)
    return Axis(title, _labelled(step * each for each in steps))


def latency(title: str, values: Iterable[float | None]) -> Axis:
    """Logarithmic where one slow request would flatten all the others."""
    shown = _positive(values)
    if not shown or max(shown) <= _WIDEST_LINEAR * min(shown):
        return from_zero(title, shown)
    return logarithmic(title, shown)


def logarithmic(title: str, shown: Sequence[float]) -> Axis:
    decades = range(math.floor(math.log10(min(shown))), math.floor(math.log10(max(shown))) + 2)
    return Axis(f"{title}, log scale", _labelled(10.0**each for each in decades), math.log10)


def percentiles(requests: int) -> Axis:
    """Each further nine takes the same room, as far as so many requests reach."""
    nines = range(1, max(2, math.ceil(math.log10(max(requests, 1)))) + 1)
    ticks = {0.0: "0"} | ({0.5: "50"} if len(nines) <= 4 else {})
    ticks |= {1 - 10.0**-n: f"{100 - 100 * 10.0**-n:.{max(n - 2, 0)}f}" for n in nines}
    # Past four nines the labels would run into each other.
    crowded = list(ticks)[-2::-2] if len(nines) > 4 else []
    ticks |= dict.fromkeys(crowded, "")
    return Axis("Percentile of requests", ticks, lambda share: -math.log1p(-share))


def _positive(values: Iterable[float | None]) -> list[float]:
    return [value for value in map(known, values) if value is not None and value > 0]


def _labelled(values: Iterable[float]) -> dict[float, str]:
    return {value: f"{value:,.10g}" for value in values}
