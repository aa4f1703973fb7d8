"""A comparison's interval after each repeat."""

from recqual.core.results.entries import Comparison
from recqual.reports import units, wording
from recqual.reports.charts import axes
from recqual.reports.charts.plot import Plot, Series


def narrowing(pair: Comparison) -> Plot | None:
    """None until two repeats have had an interval."""
    looks = [
        (look.seconds, *(100 * (each - 1) for each in (ratio.value, ratio.low, ratio.high)))
        for look in pair.looks
        if (ratio := look.ratio).value and ratio.low and ratio.high
    ]
    if len(looks) < 2:
        return None
    # The first intervals are many times as wide, and would flatten the rest.
    _, change, low, high = looks[-1]
    y = axes.signed(
        f"Change in {pair.metric_label}, %", [change + 3 * (end - change) for end in (low, high)]
    )
    x = axes.from_zero("Seconds spent", (look[0] for look in looks))
    series = Series(pair.served.label, 1)
    title = f"{series.label} against {wording.baseline(pair)}, as the interval narrowed"
    caption = f"Bars are 95% intervals, clipped to the chart: {wording.effort(pair)}."
    plot = Plot("narrowing", title, x, y, caption)
    plot.target(0, "no change")
    plot.line(series, [(look[0], look[1]) for look in looks], "line faint")
    for seconds, change, low, high in looks:
        plot.whisker(series, seconds, low, high)
        words = f"{change:+.2f}% ({low:+.2f} to {high:+.2f}) after {units.duration(seconds)}"
        plot.marker(series, (seconds, change), words)
    return plot
