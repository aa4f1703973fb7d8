"""One metric over many runs, with its intervals and steps."""

from recqual.core.results import history
from recqual.reports import units
from recqual.reports.charts import axes
from recqual.reports.charts.plot import Plot, Series

_MOST_MARKERS = 60  # more would hide each other


def over_runs(found: history.Series, number: int) -> Plot:
    topic, figures, metric = found.topic, found.figures, found.topic.measure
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
        words = (
            f"{figures[n].run_id}: {units.figure(span.value, 4)} ({units.span(span, units.figure)})"
        )
        plot.marker(series, (n, values[n]), words)
    for step in found.steps:
        plot.divider(step.at - 0.5)
        plot.label((step.at - 0.5, max(y.ticks)), units.change(step.ratio.value))
    return plot
