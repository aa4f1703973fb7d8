"""Time by op, with a bar for each mode."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results.entries import TimelineTaken
from recqual.reports.charts import axes
from recqual.reports.charts.axes import Axis
from recqual.reports.charts.plot import Series

_MOST_OPS = 6


@dataclass(frozen=True)
class Bars:
    x: Axis
    rows: list[tuple[str, list[tuple[Series, float | None]]]]  # in ms; None: the op did not run


def op_chart(timelines: Sequence[tuple[Series, TimelineTaken]]) -> Bars | None:
    """The ops that are slowest in any mode, and then the rest together."""
    times = [(series, {op.op: op.total_us / 1000 for op in each.ops}) for series, each in timelines]
    longest: Counter[str] = Counter()
    for _, by_op in times:
        longest |= Counter(by_op)
    named = [op for op, _ in longest.most_common(_MOST_OPS)]
    if len(times) < 2 or not named:
        return None
    rows = [(op, [(series, by_op.get(op)) for series, by_op in times]) for op in named]
    if len(longest) > len(named):
        rest: list[tuple[Series, float | None]] = [
            (series, sum(ms for op, ms in by_op.items() if op not in named))
            for series, by_op in times
        ]
        rows.append(("All others", rest))
    values = (ms for _, bars in rows for _, ms in bars)
    return Bars(axes.from_zero("Time in one request, ms", values, room=1), rows)
