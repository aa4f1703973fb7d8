"""Figures as they moved: a comparison's interval after each repeat, and a metric over many runs."""

from recqual.core.results import history
from recqual.core.results.entries import Comparison
from recqual.core.results.metrics import METRICS
from recqual.reports import points, units, wording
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
        f"Change in {wording.metric(pair)}, %", [change + 3 * (end - change) for end in (low, high)]
    )
    x = axes.from_zero("Seconds spent", (look[0] for look in looks))
    series = Series(points.label(pair.candidate, pair.candidate_threads), 1)
    title = f"{series.label} against {wording.baseline(pair)}, as it narrowed"
    plot = Plot(
        "narrowing",
        title,
        x,
        y,
        f"Bars are 95% intervals, cut at the frame: {wording.effort(pair)}.",
    )
    plot.target(0, "no change")
    plot.line(series, [(look[0], look[1]) for look in looks], "line faint")
    for seconds, change, low, high in looks:
        plot.whisker(series, seconds, low, high)
        words = f"{change:+.2f}% ({low:+.2f} to {high:+.2f}) after {units.duration(seconds)}"
        plot.marker(series, (seconds, change), words)
    return plot


_MOST_MARKERS = 60  # more would hide each other


def over_runs(found: history.Series, number: int) -> Plot:
    topic, figures, metric = found.topic, found.figures, METRICS[found.topic.metric]
    last, values = len(figures) - 1, [each.interval.value or 0 for each in figures]
    is_one_day = figures[0].time.date() == figures[-1].time.date()
    dated = {
        n: f"{figures[n].time:{'%H:%M' if is_one_day else '%b %d'}}" for n in (0, last // 2, last)
    }
    x = axes.Axis("Runs, oldest first", {-last / 30: "", **dict(dated.items()), last * 31 / 30: ""})
    # One wide interval must not flatten all the rest.
    ends = [end for each in figures for end in (each.interval.low, each.interval.high) if end]
    near = [end for end in ends if min(values) * 0.8 < end < max(values) * 1.25]
    unit = f"ratio to {topic.baseline}" if topic.baseline else metric.unit or "a second"
    y = axes.around(unit, values + near)
    series = Series("", number)
    plot = Plot("over-runs", metric.label[0].upper() + metric.label[1:], x, y)
    if topic.baseline and min(y.ticks) < 1 < max(y.ticks):
        plot.target(1, "no change")
    spans = [(n, each.interval) for n, each in enumerate(figures)]
    plot.spread(series, [(n, s.low, s.high or max(y.ticks)) for n, s in spans if s.low is not None])
    if last >= _MOST_MARKERS:
        plot.dots(series, enumerate(values))
    for n, span in spans if last < _MOST_MARKERS else ():
        words = f"{figures[n].run_id}: {units.figure(span.value, 4)} ({wording.span(span, 1)})"
        plot.marker(series, (n, values[n]), words)
    for step in found.steps:
        plot.divider(step.at - 0.5)
        plot.label((step.at - 0.5, max(y.ticks)), wording.change(step.ratio.value))
    return plot
