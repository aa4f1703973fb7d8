"""Pictures that fit a table's cell. `Markup.format` escapes what goes into them."""

import math
from collections.abc import Sequence
from functools import partial

from markupsafe import Markup

from recqual.core.results.entries import Comparison
from recqual.reports import units
from recqual.reports.document import Chart, tone


def ratio_picture(pair: Comparison) -> Chart | None:
    """Where the interval lies against 1 and the margin, on a logarithmic axis.

    Each has its own scale, so that a large change beside it cannot hide its margin.
    """
    reach = max(map(abs, _span([pair])))
    return _picture(pair, -reach, reach)


def forest_plot(pairs: Sequence[Comparison]) -> tuple[Chart, list[Chart | None]]:
    """The labels of an axis, and a picture of each pair on that one scale."""
    ends = _span(pairs)
    zero = _place(0, *ends)
    # An end's label gives way to the label of no change.
    labels = [(4, "start", ends[0])] * (zero > 24) + [(96, "end", ends[1])] * (zero < 76)
    text = Markup('<text x="{}%" y="11" text-anchor="{}">{}</text>')
    texts = [text.format(x, side, units.change(math.exp(log))) for x, side, log in labels]
    axis = Markup('<svg class="ratio">{}{}</svg>').format(
        Markup().join(texts), text.format(zero, "middle", "0")
    )
    return Chart(figure=axis), [_picture(each, *ends) for each in pairs]


def _span(pairs: Sequence[Comparison]) -> tuple[float, float]:
    """The logarithms that an axis must hold."""
    margin = pairs[0].margin_pct / 100
    logs = [_log(end) or 0 for each in pairs for end in (each.ratio, each.low, each.high)]
    logs += [math.log1p(-margin), -3 * math.log1p(margin), 3 * math.log1p(margin)]
    return min(logs), max(logs)


def _place(logarithm: float, least: float, most: float) -> float:
    return round(4 + 92 * (logarithm - least) / (most - least), 2)


def _picture(pair: Comparison, least: float, most: float) -> Chart | None:
    ratio, low, high = map(_log, (pair.ratio, pair.low, pair.high))
    if ratio is None:
        return None
    below, above = math.log1p(-pair.margin_pct / 100), math.log1p(pair.margin_pct / 100)
    place = partial(_place, least=least, most=most)
    line = Markup('<line class="interval" x1="{}%" x2="{}%" y1="50%" y2="50%"/>')
    picture = Markup(
        '<svg class="ratio {}" role="img" aria-label="{}, against a margin of {:g}%">'
        '<rect x="{}%" width="{:.2f}%" height="100%"/>'
        '<line class="one" x1="{:g}%" x2="{:g}%" y2="100%"/>{}'
        '<circle cx="{}%" cy="50%" r="3.5"/></svg>'
    ).format(
        *(tone(pair.verdict), units.span(pair.interval, units.change), pair.margin_pct),
        *(place(below), place(above) - place(below), place(0), place(0)),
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
