"""Variants against the original: what each loses, and what it gains."""

from recqual.core.results.entries import VariantCompared
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.charts.profiles import loss_by_size
from recqual.reports.sections.cells import with_interval
from recqual.reports.sections.profile import caveats, subject

_NUMBERS = doc.numbers("Accuracy, points", "Largest score change", "Speed-up", "Size", "Memory")


def section(record: Record) -> doc.Blocks:
    named = naming.named(record, VariantCompared)
    yield named and doc.Heading(f"Variants{subject(named)}, against the original", level=2)
    if sound := [(name, each) for name, each in named if not each.fault]:
        rows = [row for name, each in sound for row in _rows(name, each)]
        yield doc.Table(rows, headers=("Variant", *_NUMBERS, "Limits"))
        yield [doc.note(doc.with_code(each)) for each in (_speed(sound), *_trimmed(sound))]
        yield doc.charts(loss_by_size(sound))
        yield map(doc.method, dict.fromkeys(_method(each) for _, each in sound))
        yield [doc.method(f"{name}: {how}.") for name, e in sound if (how := wording.effort(e))]
    yield caveats(named)


def _rows(name: str, found: VariantCompared) -> list[list[doc.Content]]:
    """Each further output takes a row of its own."""
    several = len(found.accuracy) > 1
    changes: list[doc.Content] = [
        [several and f"{each.output} ", with_interval(each.change, _in_points)]
        for each in found.accuracy
    ] or [[units.MISSING, found.labels is None and doc.small("no labels")]]
    moved = found.largest_score_change
    first: list[doc.Content] = [
        name,
        changes[0],
        units.MISSING if moved is None else f"{moved:.2g}",
        with_interval(found.speedup, units.times),
        [units.times(found.size_ratio), doc.small(units.size(found.size_bytes))],
        with_interval(found.memory_ratio, units.times),
        doc.badge(found.verdict),
    ]
    rest: list[list[doc.Content]] = [["", each, "", "", "", "", ""] for each in changes[1:]]
    return [first, *rest]


def _in_points(share: float | None) -> str:
    return units.MISSING if share is None else f"{100 * share:+.2f}".replace("-", "−")


def _speed(sound: list[tuple[str, VariantCompared]]) -> str:
    if all(each.speedup.low is None for _, each in sound):
        return "Speed and memory were not judged. An interval needs `--repeat 3` or more."
    words = {"better": "faster", "worse": "slower", "inconclusive": "no difference was detected"}
    by_verdict = grouped(sound, lambda each: str(each[1].speed_verdict))
    said = (
        f"{words.get(verdict, wording.verdict(verdict))} for {', '.join(name for name, _ in own)}"
        for verdict, own in by_verdict.items()
    )
    option = "budget" if any(each.stopped == "budget" for _, each in sound) else "repeat"
    more = f" More repeats would narrow it: `--{option}`." if "inconclusive" in by_verdict else ""
    return f"Speed: {'; '.join(said)}.{more}"


def _trimmed(sound: list[tuple[str, VariantCompared]]) -> list[str]:
    """Zeros take as much room as other values, so a smaller pruned model owes that to the rest."""
    if not any(each.variant == "pruned" and (each.size_ratio or 1) < 0.98 for _, each in sound):
        return []
    return [
        "Pruning saves no space. `pruned` is smaller because each built-in variant keeps only "
        "what `serving_default` needs, which also lowers the others' size and memory."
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
        + (f"The original's accuracy is {original}. " if original else "")
        + f"Speed and memory are from {how}. "
        "Memory is the peak, minus what the worker used before it loaded the model. "
        "Below a figure is its 95% interval."
    )
