"""Charts of profiles and variants: latency by batch size, and what variants lose for their size."""

from collections.abc import Sequence

from recqual.core.results.entries import Profiled, VariantCompared
from recqual.reports import units
from recqual.reports.charts import axes
from recqual.reports.charts.load import side_by_side
from recqual.reports.charts.plot import Plot, Series


def latency_by_batch(named: Sequence[tuple[str, Profiled]]) -> Plot | None:
    every = [each for _, found in named for each in found.latencies]
    if len({each.batch for each in every}) < 2:
        return None
    x = axes.from_zero("Records in a call", (each.batch for each in every))
    y = axes.from_zero("p50, ms", (_ms(e.p50_us.high or e.p50_us.value) for e in every))
    plot = Plot("distribution", "Latency by batch size", x, y, "A bar is the 95% interval.")
    for number, (name, found) in enumerate(named):
        plot.legend.append(series := Series(name, number))
        ordered = sorted(found.latencies, key=lambda each: each.batch)
        plot.line(series, [(each.batch, _ms(each.p50_us.value)) for each in ordered])
        for each in ordered:
            p50 = each.p50_us
            plot.whisker(series, each.batch, _ms(p50.low), _ms(p50.high) if p50.high else None)
            words = f"{name}: {units.ms(p50.value)} ms at batch {each.batch}"
            plot.marker(series, (each.batch, _ms(p50.value)), words)
    return plot


def loss_by_size(named: Sequence[tuple[str, VariantCompared]]) -> Plot:
    """Accuracy where all have labels, and else the largest change of a score."""
    by_accuracy = all(found.accuracy for _, found in named)
    losses = [_loss(found, by_accuracy) for _, found in named]
    limits = {
        found.accepted_accuracy_loss if by_accuracy else found.accepted_score_change
        for _, found in named
    }
    limit = limits.pop() if len(limits) == 1 else None
    level = None if limit is None else limit * (-100 if by_accuracy else 1)
    title = "Change in accuracy, points" if by_accuracy else "Largest change of a score"
    y = axes.signed(title, [level, *(value for each in losses for value in each)])
    sizes = [found.size_ratio or 0 for _, found in named]
    x = axes.from_zero("Size on disk, as a share of the original's", [1, *sizes])
    caption = "A bar is the 95% interval, of the output that loses most." * by_accuracy
    plot = Plot("variants", "What each variant loses, and its size", x, y, caption)
    if level is not None:
        plot.target(level, "the most that the family accepts")
    plot.legend.append(original := Series("original", 5, hollow=True))
    plot.marker(original, (1, 0), "the original")
    for number, (name, found) in enumerate(named):
        (value, low, high), size = losses[number], sizes[number]
        alike = [n for n, other in enumerate(sizes) if round(other, 2) == round(size, 2)]
        shift = side_by_side(alike.index(number), len(alike))
        speed = f"{units.times(found.speedup.value)}, {units.span(found.speedup, units.times)}"
        plot.legend.append(series := Series(f"{name} (speed-up {speed})", number))
        if by_accuracy:
            plot.whisker(series, size, low, high, shift)
        plot.marker(series, (size, value), f"{name}: {value:.2g} at {size:.2f}× the size", shift)
    return plot


def _loss(found: VariantCompared, by_accuracy: bool) -> tuple[float, float, float]:
    if not by_accuracy:
        moved = found.largest_score_change or 0
        return moved, moved, moved
    worst = min((each.change for each in found.accuracy), key=lambda each: each.low or 0)
    return 100 * (worst.value or 0), 100 * (worst.low or 0), 100 * (worst.high or 0)


def _ms(microseconds: float | None) -> float:
    return (microseconds or 0) / 1000
