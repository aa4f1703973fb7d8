"""Any two runs, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.results import comparability
from recqual.core.results.entries import Profiled, VariantCompared
from recqual.core.results.points import ModeResults, Result, by_mode, matched
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of

AtLoad = tuple[Result, Result]  # their loads differ only where unlike work was allowed
Modes = tuple[ModeResults, ModeResults]


@dataclass(frozen=True)
class TwoRuns:
    before: Record
    after: Record
    points: list[AtLoad]
    capacities: list[Modes]
    set_up: list[Difference]
    unlike: list[str]
    left_out: list[str]  # what only one of them measured, and what is never compared


def compare_runs(before: Record, after: Record, allow_unlike: bool = False) -> TwoRuns:
    old, new = by_mode(before), by_mode(after)
    for record, sides in ((before, old), (after, new)):
        if not any(side.by_load or side.capacity for side in sides):
            alone = _unserved(record)
            what = f"has only {alone}, which compare leaves out" if alone else "measured nothing"
            raise InputError(
                f"{shown(record.folder)}: this run {what}. "
                "Name one made with -m serving or -m capacity."
            )
    pairs = list(matched(old, new))
    points = [point for pair in pairs for point in _points(*pair)]
    capacities = [(a, b) for a, b in pairs if a.capacity and b.capacity]
    if not points and not capacities:
        raise InputError(
            f"The runs have nothing in common.\n  A has {'; '.join(_left_out(old, [], []))}\n"
            f"  B has {'; '.join(_left_out(new, [], []))}\n"
            "Make one again with the other's -m, --model, --case, --mode and --threads."
        )
    compared = [pair for pair in pairs if _points(*pair) or pair in capacities]
    unlike = list(dict.fromkeys(_unlike(before, after, compared)))
    if not allow_unlike:
        comparability.refuse(unlike, "A and B")
    set_up = []
    for hosts in dict.fromkeys((a.served.host, b.served.host) for a, b in compared):
        modes = [(a.served.mode, b.served.mode) for a, b in compared if b.served.host == hosts[1]]
        set_up += differences(set_up_of(before, hosts[0]), set_up_of(after, hosts[1]), modes)
    of_a = _left_out(old, [a for a, _ in points], [a for a, _ in capacities])
    of_b = _left_out(new, [b for _, b in points], [b for _, b in capacities])
    left_out = [f"Only A has {each}." for each in of_a] + [f"Only B has {each}." for each in of_b]
    left_out += [
        f"{letter} also has {alone}, which compare leaves out. See its own report."
        for letter, record in (("A", before), ("B", after))
        if (alone := _unserved(record))
    ]
    return TwoRuns(before, after, points, capacities, set_up, unlike, left_out)


def _unserved(record: Record) -> str:
    """What it measured of the model alone."""
    found = {"profiles": record.all(Profiled), "compared variants": record.all(VariantCompared)}
    return " and ".join(name for name, entries in found.items() if entries)


def _points(before: ModeResults, after: ModeResults) -> list[AtLoad]:
    loads = [qps for qps in after.by_load if qps in before.by_load] or [*after.by_load]
    # A mode that was refused a load is still shown, with the reason.
    if after.refused:
        loads = [*before.by_load]
    return [(before.at(q), after.at(q)) for q in loads if before.by_load or before.refused]


def _unlike(before: Record, after: Record, compared: list[Modes]) -> Iterator[str]:
    for a, b in compared:
        yield from comparability.unlike_inputs(before, a.place, after, b.place)
        if a.capacity and b.capacity:
            yield from comparability.unlike_targets(a.capacity, b.capacity)
    yield from comparability.unlike_settings(before.started.settings, after.started.settings)
    for a, b in compared:
        for old, new in _points(a, b):
            yield from comparability.unlike_figures(old.is_bent, new.is_bent)
            if old.target_qps != new.target_qps:
                remedy = f"Make B again with --qps {','.join(f'{qps:g}' for qps in a.by_load)}"
                remedy += f", or with --baseline-run {shown(before.folder)}."
                if not (before.setting("qps") or after.setting("qps")):
                    remedy = f"Each run calibrated its own load. {remedy}"
                loads = list(a.by_load), list(b.by_load)
                yield comparability.unlike_loads(b.served.model, *loads, remedy)


def _left_out(
    sides: list[ModeResults], loaded: list[Result], searched: list[ModeResults]
) -> Iterator[str]:
    for side in sides:
        loads = [qps for qps, row in side.by_load.items() if row not in loaded]
        parts = [f"{qps:g} QPS" if qps else "a closed loop" for qps in loads]
        parts += ["a capacity"] if side.capacity and side not in searched else []
        if parts:
            served = side.served
            yield f"{served.model}, {served.case}, {served.label} ({', '.join(parts)})"
