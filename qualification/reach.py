"""Measuring how far generated records get into a running graph."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from recqual.analysis.graph import Graph
from recqual.analysis.inspection import watch_points
from recqual.analysis.statistics.accuracy import share_interval
from recqual.analysis.statistics.intervals import UNKNOWN, Interval
from recqual.builders.entries import sound_features
from recqual.core.family import Family
from recqual.core.results.entries import ReachRow
from recqual.serving.predictor import Predictor
from recqual.worker.data import drawing
from recqual.worker.data.drawing import Column, Columns, Purpose
from recqual.worker.data.formatting import format_records

_SCORED, _SCORED_FILES, _WATCHED = 64, 8, 1000  # records
_MOVED = 1e-6  # ten times what another order of a sum gives
_WIDE = 0.25  # of the rows that even draws reach. Hashing as many ids as rows reaches 0.63


def moved_outputs(predict: Predictor, family: Family) -> Iterator[ReachRow]:
    """Each record gets its neighbour's values of one feature after another."""
    features = sound_features(family)
    columns = _columns(family, _SCORED_FILES if family.reads_files else _SCORED)
    records = format_records(features, columns)
    before = predict(records)
    for feature in features:
        codes, counts = columns[feature.key]
        other = Column(np.roll(codes, 1, axis=0), counts)
        if drawing.vocabulary(feature) == 1 and not feature.length_of:  # such as a mask
            other = Column(codes, np.maximum(feature.least, counts // 2))
        tied = {
            f.key: columns[f.key]._replace(counts=other.counts)
            for f in features
            if f.length_of == feature.key
        }
        others = format_records(features, columns | tied | {feature.key: other})
        changed = np.array([old != new for old, new in zip(records, others, strict=True)])
        moved = np.any([_moved(before[key], new) for key, new in predict(others).items()], axis=0)
        count, of = int((moved & changed).sum()), int(changed.sum())
        is_needed = feature.key not in family.declaration.contract.unused_features
        yield _row("feature", feature.key, count, of, is_needed and not count)


def lookups_reached(predict: Predictor, family: Family, graph: Graph) -> Iterator[ReachRow]:
    finds, lookups = watch_points.finds(graph), watch_points.lookups(graph)
    tensors = [tensor for node in finds for tensor in (f"{node.name}:0", *node.inputs[1:3])]
    if not (tensors := list(dict.fromkeys([*tensors, *(each.rows for each in lookups)]))):
        return
    records = format_records(sound_features(family), _columns(family, _WATCHED))
    values = predict.fetch(tensors, records)

    hits: dict[str, list[np.ndarray]] = {}
    for node in finds:
        keys, default = (values[tensor] for tensor in node.inputs[1:3])
        is_other = values[f"{node.name}:0"] != default
        is_found = is_other.reshape(keys.size, -1 if keys.size else 0).any(axis=1)
        is_padding = keys.ravel() == (b"" if keys.dtype == object else 0)
        name = graph.flow.sources(node)[0].name
        hits.setdefault(name, []).append(is_found[is_found | ~is_padding])
    for name, parts in hits.items():
        found = np.concatenate(parts)
        yield _row("vocabulary", name, int(found.sum()), found.size, not found.any())

    for table in dict.fromkeys(each.table for each in lookups):
        own = [each for each in lookups if each.table == table]
        count = len({(each.part, row) for each in own for row in np.unique(values[each.rows])})
        most = min(table.rows, max(each.most_rows for each in own))
        even = round(most * -math.expm1(-_WATCHED / most))
        rate, is_short = Interval(min(1, count / even)), count < max(2, _WIDE * even) and even > 1
        yield ReachRow(
            what="table", name=table.name, count=count, of=even, rate=rate, is_short=is_short
        )


def unseen(graph: Graph, rows: list[ReachRow]) -> list[str]:
    names = [each.name for each in graph.lookup_tables.live.values()]
    names += [table.name for table in graph.tables]
    seen = {row.name for row in rows if row.what != "feature"}
    return [name for name in names if name not in seen]


def shortfall(row: ReachRow) -> str:
    if row.what == "feature":
        return f"the feature {row.name} affects no output"
    if row.what == "vocabulary":
        return f"the vocabulary {row.name} has none of {row.of:,} generated values"
    return f"records reach {row.count:,} of {row.of:,} possible rows of the table {row.name}"


def _columns(family: Family, count: int) -> Columns:
    """With even ids, whatever the case's are: a skewed case is meant to reach less."""
    rng = drawing.generator(family.declaration.seed, Purpose.SHUFFLING)
    return drawing.draw_columns(sound_features(family), family.fill(family.cases[0]), count, rng)


def _moved(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    is_other = np.abs(after - before) > _MOVED if before.dtype.kind == "f" else after != before
    return np.asarray(is_other.reshape(len(before), -1).any(axis=1))


def _row(what: Any, name: str, count: int, of: int, is_short: bool) -> ReachRow:
    rate = share_interval(count / of, of) if of else UNKNOWN
    return ReachRow(what=what, name=name, count=count, of=of, rate=rate, is_short=is_short)
