"""Records at the edges of what a family declares, where kernels tend to be wrong."""

import itertools
from collections.abc import Iterator

from recqual.builders.strategies import refusals
from recqual.builders.tsv import draw_records
from recqual.core.family import EdgeRecords, Family
from recqual.worker.features import Feature

Values = dict[str, list[str]]

_OF_EACH_CASE, _OF_ANY_LENGTH = 256, 512
_SHORT, _LONGEST = 9, 257  # the latter for a list that has no limit
# Past the range of exp, past that of float16, and below float32's normal numbers.
_EXTREME = ("100", "-100", "1e3", "-1e3", "1e5", "-1e5")
_SMALL = ("0", "-0.0", "1", "-1", "1e-40")
_HUGE = ("1e12", "-1e12")
_WORDS = {"one letter": "a", "not in ASCII": "推荐é", "long": "w" * 300}


def edge_records(family: Family) -> EdgeRecords:
    """A model that has no declaration, or reads files, is sent only a malformed record."""
    if not family.is_declared or any(each.type == "bytes" for each in family.features):
        return EdgeRecords({b"hello": "a malformed record"})
    features, case = family.features, family.cases[0]
    full = {each.key: (max(1, each.slots or 16),) * 2 for each in features}
    usual, pool = (_values(draw_records(family, case, 1, 2, fill)[0]) for fill in (None, full))
    named = {
        record: f"a malformed record ({fault.replace('_', ' ')})"
        for fault, record in refusals(features).items()
    }
    extreme, huge, by_edge = set(), set(), dict[str, Values]()

    def add(about: str, changes: Values, value: str) -> None:
        record = _record(features, usual | changes, changes, pool)
        named.setdefault(record, f"a record with {about}")
        extreme.update([record] if value in _EXTREME + _HUGE else [])
        huge.update([record] if value in _HUGE else [])

    for feature in features:
        for edge, values in _edges(feature, usual[feature.key], pool[feature.key] or ["1"]):
            add(f"`{feature.key}` {edge}", {feature.key: values}, edge.removeprefix("at "))
            by_edge.setdefault(edge, {})[feature.key] = values
    for edge, changes in by_edge.items():
        add(f"all features {edge}", changes, edge.removeprefix("at "))
    varied = {each.key: (each.least, each.slots or 64) for each in features}
    drawn = {f"case {name}": draw_records(family, name, _OF_EACH_CASE, 3) for name in family.cases}
    drawn["lists of any length"] = draw_records(family, case, _OF_ANY_LENGTH, 4, varied)
    return EdgeRecords(named, drawn, frozenset(extreme), frozenset(huge))


def _edges(feature: Feature, usual: list[str], pool: list[str]) -> Iterator[tuple[str, list[str]]]:
    most, count = feature.slots or _LONGEST, max(1, len(usual), feature.least)
    around = {2**power + step for power in range(4, 12) for step in (-1, 0, 1)}
    lengths = {*range(_SHORT + 1), *around, most - 1, most} if feature.is_list else {0}
    for length in sorted(n for n in lengths if feature.least <= n <= most):
        edge = {most: "full", 0: "empty", 1: "of one value"}.get(length, f"of {length} values")
        yield edge, _cycled(pool, length)
    if feature.is_list:
        yield "repeating one value", [pool[0]] * count
        yield "in falling order", sorted(_cycled(pool, count), key=lambda v: (len(v), v))[::-1]
    if feature.type == "id" and feature.buckets:
        for edge, value in ("first", 0), ("second", 1), ("last", feature.buckets - 1):
            yield f"at the {edge} id", [str(value)] * count
            if count > 1:
                yield f"ending in the {edge} id", [*_cycled(pool, count - 1), str(value)]
    if feature.type == "float":
        yield from ((f"at {value}", [value] * count) for value in _SMALL + _EXTREME + _HUGE)
    if feature.type == "string":
        yield from ((edge, [word] * count) for edge, word in _WORDS.items())
    if feature.vocabulary:
        yield "at the first word", [feature.vocabulary[0]] * count
        yield "at the last word", [feature.vocabulary[-1]] * count


def _cycled(values: list[str], count: int) -> list[str]:
    return list(itertools.islice(itertools.cycle(values), count))


def _values(record: bytes) -> Values:
    fields = (field.partition("=") for field in record.decode().split(";"))
    return {key: text.split(",") if text else [] for key, _, text in fields}


def _record(features: list[Feature], values: Values, changed: Values, pool: Values) -> bytes:
    """Lists that must be equally long follow the one that was changed."""
    leaders = {each.key: each.length_of or each.key for each in features}
    lengths = {leaders[key]: len(own) for key, own in changed.items()}
    fields = []
    for key, leader in leaders.items():
        own = values[key] or pool[key] or ["1"]
        fields.append(f"{key}={','.join(_cycled(own, lengths.get(leader, len(values[key]))))}")
    return ";".join(fields).encode()
