"""Records at the edges of what a model takes, where kernels tend to be wrong."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recqual.analysis.graph import Graph, read_graph
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.tsv import Records
from recqual.builders.strategies import refusals
from recqual.builders.tsv import draw_records
from recqual.builders.twin.inputs import feature_key
from recqual.core.family import EdgeRecords, Family
from recqual.worker.features import Feature

Values = dict[str, list[str]]

_OF_EACH_CASE, _OF_ANY_LENGTH = 256, 512
_SAMPLE = 1000
_CANDIDATES, _MOST_GROUPS = 4, 64
_SHORT, _LONGEST = 9, 257  # the latter for a list that has no limit
# Past the ranges of exp and of float16. None is denormal: only some threads flush those to 0.
_EXTREME = ("100", "-100", "1e3", "-1e3", "1e5", "-1e5")
_SMALL = ("0", "-0.0", "1", "-1", "1e-12")
_HUGE = ("1e12", "-1e12")
_WORDS = {"one letter": "a", "not in ASCII": "推荐é", "long": "w" * 300}


def edge_records(family: Family) -> EdgeRecords:
    """A model that has no declaration, or reads files, is sent only a malformed record."""
    if not family.is_declared or any(each.type == "bytes" for each in family.features):
        return EdgeRecords({b"hello": "a malformed record"})
    features, case = family.features, family.cases[0]
    full = {each.key: (max(1, each.slots or 16),) * 2 for each in features}
    usual, pool = (_values(draw_records(family, case, 1, 2, fill)[0]) for fill in (None, full))
    malformed = {
        record: f"a malformed record ({fault.replace('_', ' ')})"
        for fault, record in ({} if family.inputs else refusals(features)).items()
    }
    varied = {each.key: (each.least, each.slots or 64) for each in features}
    drawn = _sharing(features, list(map(_values, draw_records(family, case, _CANDIDATES, 5))))
    for name in family.cases:
        drawn[f"records of case {name}"] = draw_records(family, name, _OF_EACH_CASE, 3)
    drawn["records with lists of any length"] = draw_records(
        family, case, _OF_ANY_LENGTH, 4, varied
    )
    if family.is_twin:
        drawn |= _from_graph(features, usual, pool, _inputs_of(read_graph(family.graph_file)))
    found = _around(features, usual, pool)
    return replace(found, named=malformed | dict(found.named), drawn=drawn)


def edges_of_traffic(family: Family, records: Records, graph: Graph | None) -> EdgeRecords:
    """Without a declaration, the traffic and the graph show how far each input goes."""
    rows = [_values(records[row]) for row in range(0, len(records), 1 + len(records) // _SAMPLE)]
    found = _inputs_of(graph) if graph else {}
    bounds = {key: each.buckets for key, each in found.items() if each.encoding == "identity"}
    features, pool, leaders = [], Values(), dict[tuple[int, ...], str]()
    for feature in family.features:
        lists = [row.get(feature.key, []) for row in rows]
        pool[feature.key] = list(dict.fromkeys(value for each in lists for value in each))
        if feature.type == "id" or (feature.type == "float" and bounds.get(feature.key)):
            seen = max((int(float(value)) for value in pool[feature.key]), default=0) + 1
            feature = replace(feature, type="id", buckets=bounds.get(feature.key) or max(seen, 2))
        # Lists that are always equally long may be ids and their weights.
        leader = (
            leaders.setdefault(tuple(map(len, lists)), feature.key) if feature.is_list else None
        )
        features.append(replace(feature, length_of=leader if leader != feature.key else None))
    fullest = sorted(rows, key=lambda row: -sum(map(bool, row.values())))[:_CANDIDATES]
    drawn = _sharing(features, fullest) | _from_graph(features, fullest[0], pool, found)
    return replace(_around(features, fullest[0], pool), drawn=drawn)


def _inputs_of(graph: Graph) -> dict[str, FoundFeature]:
    every = (each for whole in find_features(graph) for each in (whole, *whole.fields))
    return {feature_key(each.name): each for each in every}


def _from_graph(
    features: list[Feature], usual: Values, pool: Values, found: dict[str, FoundFeature]
) -> dict[str, list[bytes]]:
    """Each feature goes through its buckets' boundaries and their neighbours, or its words."""
    special: Values = {}
    for key, each in ((f.key, found[f.key]) for f in features if f.key in found):
        values = [word for word in each.vocabulary or () if re.fullmatch(r"[^%,;\s\ufffd]+", word)]
        for edge in np.array(each.boundaries or [], np.float32):
            near = f"{edge - max(np.spacing(abs(edge)), 1e-12):.9g}", f"{edge:.9g}"
            is_whole = "int" in each.dtype and np.isfinite(edge)
            values += [str(math.ceil(edge) - 1), str(math.ceil(edge))] if is_whole else near
        places = np.linspace(0, len(values) - 1, min(len(values), _OF_EACH_CASE)).round()
        special |= {key: [values[int(place)] for place in places]} if values else {}
    count = max(map(len, special.values()), default=0)
    changes = ({key: [own[n % len(own)]] for key, own in special.items()} for n in range(count))
    records = [_record(features, usual | each, each, pool) for each in changes]
    return {"records with the graph's boundaries and words": records} if records else {}


def _sharing(features: list[Feature], rows: list[Values]) -> dict[str, list[bytes]]:
    """Requests as a ranker gets them: one user, many candidates.

    Nothing says which features are the user's, so each in turn is the only one that differs, and
    the only one that does not.
    """
    leaders = {each.key: each.length_of or each.key for each in features}
    keys, found = list(dict.fromkeys(leaders.values())), {}
    step = math.ceil(len(keys) / _MOST_GROUPS)
    for group in (keys[at : at + step] for at in range(0, len(keys), step)) if keys[1:] else ():
        names = " to ".join(dict.fromkeys([f"`{group[0]}`", f"`{group[-1]}`"]))
        for relation, is_shared in ("differ only in", False), ("share", True):
            shared = {key for key, leader in leaders.items() if (leader in group) == is_shared}
            found[f"records that {relation} {names}"] = [
                _text(row | {key: rows[0][key] for key in shared & rows[0].keys()}) for row in rows
            ]
    return found


def _around(features: list[Feature], usual: Values, pool: Values) -> EdgeRecords:
    """The usual record with one feature, or all of them, at an edge."""
    named, extreme, huge, by_edge = dict[bytes, str](), set(), set(), dict[str, Values]()

    def add(about: str, changes: Values, value: str) -> None:
        record = _record(features, usual | changes, changes, pool)
        named.setdefault(record, f"a record with {about}")
        extreme.update([record] if value in _EXTREME + _HUGE else [])
        huge.update([record] if value in _HUGE else [])

    for feature in features:
        for edge, values in _edges(feature, usual.get(feature.key, []), pool[feature.key] or ["1"]):
            add(f"`{feature.key}` {edge}", {feature.key: values}, edge.removeprefix("at "))
            by_edge.setdefault(edge, {})[feature.key] = values
    for edge, changes in by_edge.items():
        add(f"all features {edge}", changes, edge.removeprefix("at "))
    return EdgeRecords(named, {}, frozenset(extreme), frozenset(huge))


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
    return {key: text.split(",") if text else [] for key, _, text in fields if key}


def _record(features: list[Feature], values: Values, changed: Values, pool: Values) -> bytes:
    """Lists that must be equally long follow the one that was changed."""
    leaders = {each.key: each.length_of or each.key for each in features}
    lengths = {leaders[key]: len(own) for key, own in changed.items()}
    fitted = {
        key: _cycled(own or pool.get(key) or ["1"], lengths.get(leaders.get(key, key), len(own)))
        for key, own in values.items()
    }
    return _text(fitted)


def _text(values: Values) -> bytes:
    return ";".join(f"{key}={','.join(own)}" for key, own in values.items()).encode()
