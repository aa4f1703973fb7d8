"""What all schedules share: the order of turns, and when to stop."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from recqual.analysis.statistics import sequential
from recqual.analysis.statistics.intervals import LEAST_REPEATS
from recqual.core.config.settings import Settings
from recqual.core.results.compare import Gate, compare, paired
from recqual.core.results.entries.measuring import Stopped

Values = Mapping[Hashable, float]  # of the primary metric, by block


def why_stop(
    settings: Settings,
    baseline: Values,
    candidate: Values,
    repeats: int,
    spent_s: float,
    gate: Gate | None = None,
) -> Stopped | None:
    """Of one comparison, after `repeats` repeats that took its `spent_s`. None: go on."""
    if settings.repeat:
        return "repeats" if repeats >= settings.repeat else None
    if not repeats:
        return None
    before, after = paired(baseline, candidate)
    if not before:
        return "settled"  # a side has no result, and more repeats cannot give it one
    precision, margin = settings.precision / 100, settings.margin / 100
    if enough := sequential.enough(before, after, precision, margin, gate.limit if gate else None):
        return enough
    # Fewer repeats give no interval, which no budget is worth saving for.
    is_spent = repeats >= LEAST_REPEATS and spent_s * (repeats + 1) / repeats > settings.budget
    return "budget" if is_spent else None


def so_far(settings: Settings, baseline: Values, candidate: Values, spent_s: float) -> str:
    """The interval as it stands, for a line of progress."""
    found = compare(baseline, candidate, settings.margin, is_sequential=not settings.repeat)
    ratio, of = found.interval, "" if settings.repeat else f" of {settings.budget:g}"
    if ratio.value is None:
        return "no result"
    within = f" ± {sequential.reach(ratio.low, ratio.high):.1%}" if ratio.low and ratio.high else ""
    repeats = f"{found.blocks} repeat{'s' * (found.blocks != 1)}"
    return f"{ratio.value - 1:+.1%}{within} after {repeats}, {spent_s:.0f}{of} s"


def turn_orders(count: int, seed: Sequence[int]) -> Iterator[list[int]]:
    """Who goes when, round after round. Each random order is followed by its reverse, so that a
    steady drift favours no side."""
    generator = np.random.default_rng(seed)
    while True:
        order = list(map(int, generator.permutation(count)))
        yield order
        yield order[::-1]
