"""Pictures that fit a table's cell. `Markup.format` escapes what goes into them."""

import math

from markupsafe import Markup

from recqual.core.results.entries import Comparison
from recqual.reports import units
from recqual.reports.document import Chart, tone


def ratio_picture(pair: Comparison) -> Chart | None:
    """Where the interval lies against 1 and the margin, on a logarithmic axis.

    Each has its own scale, so that a large change beside it cannot hide its margin.
    """
    ratio, low, high = map(_log, (pair.ratio, pair.low, pair.high))
    if ratio is None:
        return None
    below, above = math.log1p(-pair.margin_pct / 100), math.log1p(pair.margin_pct / 100)
    reach = max(abs(each or 0) for each in (ratio, low, high, 3 * above, below))

    def place(logarithm: float) -> float:
        return round(50 + 46 * logarithm / reach, 2)

    line = Markup('<line class="interval" x1="{}%" x2="{}%" y1="50%" y2="50%"/>')
    picture = Markup(
        '<svg class="ratio {}" role="img" aria-label="{}, against a margin of {:g}%">'
        '<rect x="{}%" width="{:.2f}%" height="100%"/>'
        '<line class="one" x1="50%" x2="50%" y2="100%"/>{}<circle cx="{}%" cy="50%" r="3.5"/></svg>'
    ).format(
        *(tone(pair.verdict), units.span(pair.interval, units.change), pair.margin_pct),
        *(place(below), place(above) - place(below)),
        "" if low is None or high is None else line.format(place(low), place(high)),
        place(ratio),
    )
    return Chart(figure=picture)


def share_bar(value: float, longest: float) -> Chart | None:
    bar = Markup('<span class="bar" style="width: {}"></span>')
    return Chart(figure=bar.format(units.percent(value, longest))) if longest > 0 else None


def change_bar(change: float, largest: float, verdict: str) -> Chart | None:
    """It grows from the middle, to the left for a saving."""
    bar = Markup('<span class="diverging {}"><span style="{}: 50%; width: {}"></span></span>')
    side, width = "right" if change < 0 else "left", units.percent(abs(change), 2 * largest)
    return Chart(figure=bar.format(tone(verdict), side, width)) if largest > 0 else None


def _log(ratio: float | None) -> float | None:
    return math.log(ratio) if ratio is not None and 0 < ratio < math.inf else None
