"""Variants against the original: what each loses, and what it gains."""

from recqual.core.results.entries import VariantCompared
from recqual.core.results.record import Record
from recqual.reports import alone, units, wording
from recqual.reports.charts.alone import loss_by_size
from recqual.reports.sections.estimates import with_interval
from recqual.reports.sections.parts import Cell, Part, Remark, Section, Table

_NUMBERS = ("Accuracy, points", "Largest score change", "Speed-up", "Size", "Memory")


def section(record: Record) -> Section | None:
    named = alone.named(record, VariantCompared)
    if not named:
        return None
    parts: list[Part] = []
    if sound := [(name, each) for name, each in named if not each.fault]:
        rows = [row for name, each in sound for row in _rows(name, each)]
        parts.append(Table(("Variant", *_NUMBERS, "Limits"), rows, _NUMBERS))
        parts.append(Remark(_speed(sound)))
        parts += _trimmed([each for _, each in sound])
        parts += map(Remark, alone.about_labels([each for _, each in sound]))
        parts += filter(None, [loss_by_size(sound)])
        methods = dict.fromkeys(_method(each) for _, each in sound)
        parts += [Remark(each, in_terminal=False) for each in methods]
    parts += [
        Remark(f"{name} has no figures: {each.remark}", is_warning=True)
        for name, each in named
        if each.fault
    ]
    title = f"Variants{alone.subject(record, VariantCompared)}, against the original"
    return Section("compression", title, parts)


def _rows(name: str, found: VariantCompared) -> list[list[Cell | str]]:
    """Each further output takes a row of its own."""
    several = len(found.accuracy) > 1
    changes = [
        Cell(
            f"{each.output} " * several + alone.in_points(each.change.value),
            alone.span(each.change, alone.in_points),
        )
        for each in found.accuracy
    ] or [Cell(units.MISSING, "no labels" if found.labels is None else "")]
    moved = found.largest_score_change
    first: list[Cell | str] = [
        name,
        changes[0],
        units.MISSING if moved is None else f"{moved:.2g}",
        with_interval(found.speedup, alone.times),
        Cell(alone.times(found.size_ratio), units.size(found.size_bytes)),
        with_interval(found.memory_ratio, alone.times),
        Cell(found.verdict, is_verdict=True),
    ]
    rest: list[list[Cell | str]] = [["", each, "", "", "", "", ""] for each in changes[1:]]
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
    more = " More repeats would narrow it: `--repeat`." if "inconclusive" in by_verdict else ""
    return f"Speed: {'; '.join(said)}.{more}"


def _trimmed(sound: list[VariantCompared]) -> list[Remark]:
    """Zeros take as much room as other values, so a smaller pruned model owes that to the rest."""
    if not any(each.variant == "pruned" and (each.size_ratio or 1) < 0.98 for each in sound):
        return []
    return [
        Remark(
            "Pruning saves no room. `pruned` is smaller because each built-in variant keeps only "
            "what `serving_default` needs, which also counts in the others' size and memory."
        )
    ]


def _method(found: VariantCompared) -> str:
    original = ", ".join(f"`{each.output}` {each.original:.3f}" for each in found.accuracy)
    return (
        f"Scores are compared on the same {units.counted(found.records, 'record')}. "
        + f"The original's accuracy is {original}. " * bool(original)
        + f"Speed and memory are from {units.counted(found.repeats, 'repeat')} in fresh, "
        f"alternating workers, each the median of {found.calls:,} calls at batch {found.batch}. "
        "Memory is the peak, less what the worker took before it loaded the model. "
        "Beneath a figure is its 95% interval."
    )
