"""Alternating measurements, their ratio, and whether it reaches its goal."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.ratios import paired_ratio

T = TypeVar("T")
Verdict = Literal["met", "missed", "unsettled"]
COLUMNS = ("What", "recqual", "Peer", "Ratio (95% interval)", "Goal", "Result")


@dataclass(frozen=True)
class Goal:
    """The range that recqual ÷ peer must lie in."""

    least: float = 0.0
    most: float = math.inf

    def judge(self, ratio: Interval) -> Verdict:
        if ratio.low is None or ratio.high is None:
            return "unsettled"
        if self.least <= ratio.low and ratio.high <= self.most:
            return "met"
        return "missed" if ratio.high < self.least or ratio.low > self.most else "unsettled"

    def __str__(self) -> str:
        if self.least and self.most < math.inf:
            return f"{self.least:g} to {self.most:g}"
        return f"≥ {self.least:g}" if self.least else f"≤ {self.most:g}"


@dataclass(frozen=True)
class Comparison:
    what: str
    peer: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float]
    goal: Goal

    @property
    def verdict(self) -> Verdict:
        return self.goal.judge(paired_ratio(self.theirs, self.ours))

    def cells(self) -> tuple[str, ...]:
        ratio = paired_ratio(self.theirs, self.ours)
        # Geometric means, so that the two sides divide to the ratio.
        ours, theirs = (figure(statistics.geometric_mean(x)) for x in (self.ours, self.theirs))
        sides = f"{ours} {self.unit}", f"{theirs} {self.unit}, {self.peer}"
        return self.what, *sides, _shown(ratio), str(self.goal), self.verdict


@dataclass(frozen=True)
class Limit:
    """A figure that has a bound and no peer."""

    what: str
    unit: str
    value: float
    under: float

    @property
    def verdict(self) -> Verdict:
        return "met" if self.value < self.under else "missed"

    def cells(self) -> tuple[str, ...]:
        value, goal = f"{figure(self.value)} {self.unit}", f"< {self.under:g} {self.unit}"
        return self.what, value, "", "", goal, self.verdict


@dataclass(frozen=True)
class Measured:
    """A ratio that a run of recqual has measured."""

    what: str
    peer: str
    ratio: Interval
    goal: Goal

    @property
    def verdict(self) -> Verdict:
        return self.goal.judge(self.ratio)

    def cells(self) -> tuple[str, ...]:
        return self.what, "", self.peer, _shown(self.ratio), str(self.goal), self.verdict


Line = Comparison | Limit | Measured


def _shown(ratio: Interval) -> str:
    bounds = "" if ratio.low is None else f" ({figure(ratio.low)} to {figure(ratio.high)})"
    return figure(ratio.value) + bounds


def alternate(repeats: int, *sides: Callable[[], T]) -> list[list[T]]:
    """Each side's results. Every other round runs backwards, so that a drift favours no side."""
    results: list[list[T]] = [[] for _ in sides]
    for repeat in range(repeats):
        for side, found in list(zip(sides, results, strict=True))[:: -1 if repeat % 2 else 1]:
            found.append(side())
    return results


def figure(value: float | None) -> str:
    if value is None:
        return "unknown"
    decimals = 2 - math.floor(math.log10(value))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def markdown(lines: Sequence[Line]) -> str:
    rows = [COLUMNS, ("---",) * len(COLUMNS), *(line.cells() for line in lines)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
