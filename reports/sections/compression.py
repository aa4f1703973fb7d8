"""Variants against the original: what each loses, and what it gains."""

from recqual.core.results.entries import VariantCompared
from recqual.core.results.record import Record
from recqual.reports import profiles, units, wording
from recqual.reports.charts.profiles import loss_by_size
from recqual.reports.document import (
    Box,
    Chart,
    Content,
    Section,
    Table,
    badge,
    note,
    numbers,
    on_page,
    small,
    with_code,
)
from recqual.reports.profiles import with_interval

_NUMBERS = numbers("Accuracy, points", "Largest score change", "Speed-up", "Size", "Memory")


def section(record: Record) -> Section | None:
    named = profiles.named(record, VariantCompared)
    if not named:
        return None
    parts: list[Content] = []
    if sound := [(name, each) for name, each in named if not each.fault]:
        rows = [row for name, each in sound for row in _rows(name, each)]
        parts.append(Table(rows, headers=("Variant", *_NUMBERS, "Limits")))
        variants = [each for _, each in sound]
        said = [_speed(sound), *_trimmed(variants), *profiles.about_labels(variants)]
        parts += [note(with_code(each)) for each in said]
        parts.append(on_page(Box(Chart(figure=loss_by_size(sound)), "charts")))
        methods = [*dict.fromkeys(_method(each) for _, each in sound)]
        methods += [f"{name}: {how}." for name, each in sound if (how := wording.effort(each))]
        parts += [on_page(note(with_code(each))) for each in methods]
    parts += profiles.without_figures(named)
    title = f"Variants{profiles.subject(record, VariantCompared)}, against the original"
    return Section("compression", title, parts, link="Variants")


def _rows(name: str, found: VariantCompared) -> list[list[Content]]:
    """Each further output takes a row of its own."""
    several = len(found.accuracy) > 1
    changes: list[Content] = [
        [f"{each.output} " * several, with_interval(each.change, profiles.in_points)]
        for each in found.accuracy
    ] or [[units.MISSING, found.labels is None and small("no labels")]]
    moved = found.largest_score_change
    first: list[Content] = [
        name,
        changes[0],
        units.MISSING if moved is None else f"{moved:.2g}",
        with_interval(found.speedup, profiles.times),
        [profiles.times(found.size_ratio), small(units.size(found.size_bytes))],
        with_interval(found.memory_ratio, profiles.times),
        badge(found.verdict),
    ]
    rest: list[list[Content]] = [["", each, "", "", "", "", ""] for each in changes[1:]]
    return [first, *rest]


def _speed(sound: list[tuple[str, VariantCompared]]) -> str:
    if all(each.speedup.low is None for _, each in sound):
        return "Speed and memory were not judged. An interval needs `--repeat 3` or more."
    words = {"better": "faster", "worse": "slower", "inconclusive": "no change was shown"}
    by_verdict: dict[str, list[str]] = {}
    for name, each in sound:
        by_verdict.setdefault(str(each.speed_verdict), []).append(name)
    said = (
        f"{words.get(verdict, wording.verdict(verdict))} for {', '.join(names)}"
        for verdict, names in by_verdict.items()
    )
    option = "budget" if any(each.stopped == "budget" for _, each in sound) else "repeat"
    more = f" More repeats would narrow it: `--{option}`." if "inconclusive" in by_verdict else ""
    return f"Speed: {'; '.join(said)}.{more}"


def _trimmed(sound: list[VariantCompared]) -> list[str]:
    """Zeros take as much room as other values, so a smaller pruned model owes that to the rest."""
    if not any(each.variant == "pruned" and (each.size_ratio or 1) < 0.98 for each in sound):
        return []
    return [
        "Pruning saves no room. `pruned` is smaller because each built-in variant keeps only "
        "what `serving_default` needs, which also counts in the others' size and memory."
    ]


def _method(found: VariantCompared) -> str:
    original = ", ".join(f"`{each.output}` {each.original:.3f}" for each in found.accuracy)
    # Release 0.1.0 timed one worker after the other, and its records name no schedule.
    how = (
        f"fresh workers that make the same calls at batch {found.batch}"
        if found.schedule
        else f"{units.counted(found.repeats, 'repeat')} in fresh, alternating workers, "
        f"each the median of {found.calls:,} calls at batch {found.batch}"
    )
    return (
        f"Scores are compared on the same {units.counted(found.records, 'record')}. "
        + f"The original's accuracy is {original}. " * bool(original)
        + f"Speed and memory are from {how}. "
        "Memory is the peak, less what the worker took before it loaded the model. "
        "Beneath a figure is its 95% interval."
    )
