"""Any two runs, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from recqual.core.config.workspace import shown
from recqual.core.errors import InputError
from recqual.core.results import comparability
from recqual.core.results.compare import AtLoad
from recqual.core.results.entries import Profiled, VariantCompared
from recqual.core.results.record import Record
from recqual.core.results.set_up import Difference, differences, set_up_of
from recqual.core.results.sides import Side, matched, sides_of


@dataclass(frozen=True)
class TwoRuns:
    before: Record
    after: Record
    points: list[AtLoad]
    capacities: list[tuple[Side, Side]]
    set_up: list[Difference]
    unlike: list[str]
    left_out: list[str]  # what only one of them measured, and what is never compared


def compare_runs(before: Record, after: Record, allow_unlike: bool = False) -> TwoRuns:
    old, new = sides_of(before), sides_of(after)
    for record, sides in ((before, old), (after, new)):
        if not any(side.windows or side.capacity for side in sides):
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
    compared = [(point.before, point.after) for point in points] + capacities
    unlike = list(dict.fromkeys(_unlike(before, after, compared, points)))
    if not allow_unlike:
        comparability.refuse(unlike, "A and B")
    set_up = []
    for hosts in dict.fromkeys((a.served.host, b.served.host) for a, b in compared):
        modes = [(a.served.mode, b.served.mode) for a, b in compared if b.served.host == hosts[1]]
        set_up += differences(set_up_of(before, hosts[0]), set_up_of(after, hosts[1]), modes)
    of_a = _left_out(old, [(p.before, p.before_qps) for p in points], [a for a, _ in capacities])
    of_b = _left_out(new, [(p.after, p.after_qps) for p in points], [b for _, b in capacities])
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


def _points(before: Side, after: Side) -> list[AtLoad]:
    if before.loads and after.loads:
        common = [qps for qps in after.loads if qps in before.loads]
        return [AtLoad(before, before.nearest_load(q), after, q) for q in common or after.loads]
    # A mode that was refused a load is still shown, with the reason.
    refused = before.objection or after.objection
    return [AtLoad(before, q, after, q) for q in before.loads + after.loads if refused]


def _unlike(
    before: Record, after: Record, compared: list[tuple[Side, Side]], points: list[AtLoad]
) -> Iterator[str]:
    for a, b in compared:
        yield from comparability.unlike_inputs(before, a.place, after, b.place)
        if a.capacity and b.capacity:
            yield from comparability.unlike_targets(a.capacity, b.capacity)
    yield from comparability.unlike_settings(before.started.settings, after.started.settings)
    for point in points:
        if point.before_qps != point.after_qps:
            loads = point.before.loads
            remedy = f"Make B again with --qps {','.join(f'{qps:g}' for qps in loads)}"
            remedy += f", or with --baseline-run {shown(before.folder)}."
            if not any(_was_given_qps(record) for record in (before, after)):
                remedy = f"Each run calibrated its own. {remedy}"
            model = point.after.served.model
            yield comparability.unlike_loads(model, loads, point.after.loads, remedy)


def _was_given_qps(record: Record) -> bool:
    setting = record.started.settings.get("qps")
    return bool(setting and setting.value)


def _left_out(
    sides: list[Side], loaded: list[tuple[Side, float]], searched: list[Side]
) -> Iterator[str]:
    for side in sides:
        loads = [qps for qps in side.loads if (side, qps) not in loaded]
        parts = [f"{qps:g} QPS" if qps else "a closed loop" for qps in loads]
        parts += ["a capacity"] if side.capacity and side not in searched else []
        if parts:
            yield f"{side.served.model}, {side.served.case}, {side.label} ({', '.join(parts)})"
