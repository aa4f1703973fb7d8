"""Charts of where time goes: nodes under a roofline, and a flame graph."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from recqual.core.results.entries import Flame, OpsProfiled
from recqual.reports import units
from recqual.reports.charts import axes
from recqual.reports.charts.plot import Place, Plot, Series

_ROW_PX = 15


def roofline(profiles: Sequence[OpsProfiled], numbers: Mapping[str, int]) -> Plot | None:
    """A node with no arithmetic has no place on it."""
    places = [
        {
            row.node: (row.flops / row.bytes, row.flops / row.time_us / 1000)
            for row in each.rows
            if row.flops and row.bytes and row.time_us
        }
        for each in profiles
    ]
    if not (every := [place for own in places for place in own.values()]):
        return None
    roofs = [(each.flops_per_s.best / 1e9, each.bytes_per_s.best / 1e9) for each in profiles]
    x = axes.logarithmic("FLOPs a byte", [at[0] for at in every] + [a / b for a, b in roofs])
    left, right = min(x.ticks), max(x.ticks)
    heights = [at[1] for at in every] + [h for top, slope in roofs for h in (top, slope * left)]
    caption = (
        "Numbers refer to table rows, and the line is the roofline. A node above it works in "
        "cache, or a peak was measured on a busy machine."
    )
    plot = Plot("roofline", "Roofline", x, axes.logarithmic("GFLOP/s", heights), caption)
    labels: dict[Place, set[int]] = {}
    for number, (each, (top, slope)) in enumerate(zip(profiles, roofs, strict=True)):
        plot.legend.append(series := Series(each.label, number))
        if (top, slope) not in roofs[:number]:
            line = series if len(set(roofs)) > 1 else Series("roof", 5)
            plot.line(line, [(left, slope * left), (top / slope, top), (right, top)], "line median")
        for node, at in places[number].items():
            plot.marker(series, at, f"{node} in {each.label}: {units.figure(at[1])} GFLOP/s")
            near = (other for other in labels if _are_near(plot, at, other))
            labels.setdefault(next(near, at), set()).add(numbers[node])
    for at, rows in labels.items():
        plot.label(at, ", ".join(map(str, sorted(rows))))
    return plot


def _are_near(plot: Plot, one: Place, other: Place) -> bool:
    """So that their labels would overlap."""
    across, up = (
        abs(axis.place(one[n]) - axis.place(other[n])) for n, axis in enumerate((plot.x, plot.y))
    )
    return across < 3 and up < 4


def flame_graph(flame: Flame, grown: Mapping[str, bool]) -> Markup:
    """Callers stand above what they call. `grown` colours the functions that changed."""
    box = Markup(
        '<svg x="{:.2f}%" y="{}" width="{:.2f}%" height="{}"><title>{}: {}</title>'
        '<rect width="100%" height="100%" fill="{}"/><text x="3" y="11">{}</text></svg>'
    )
    boxes = []
    for depth, start, samples, name in flame.frames:
        left, width = 100 * start / flame.samples, 100 * samples / flame.samples
        fill = {True: "#f0a070", False: "#8cc4e8", None: "#e6dfcf"}[grown.get(name)]
        words = name, units.percent(samples, flame.samples), fill, name * (width > 2)
        boxes.append(box.format(left, depth * _ROW_PX, width, _ROW_PX, *words))
    height = _ROW_PX * (1 + max((frame[0] for frame in flame.frames), default=0))
    whole = Markup('<svg class="flame" role="img" aria-label="Flame graph" height="{}">{}</svg>')
    return whole.format(height, Markup().join(boxes))
