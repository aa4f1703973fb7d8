"""How small a fault would have shown. Equal scores mean little if the model is deaf."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recqual.analysis.records import fields_of
from recqual.core.config.tolerances import ANY_FINITE, Parity
from recqual.core.family import Family
from recqual.serving.client.result import Outputs
from recqual.serving.parity.comparing import finite
from recqual.serving.parity.reference import Reference

_RECORDS = 32
_ROUNDING = 1e-3  # of the tolerance
_HEARING = 0.9  # a fault in a feature is in many records, and the keenest of them show it


def sensitivity(
    family: Family, reference: Reference, records: Sequence[bytes], bound: Parity
) -> dict[str, Any]:
    """Fields of a `ModeChecked`."""
    records = records[:_RECORDS]
    scores = _floats(reference.answer(records) or {})
    if bound is ANY_FINITE or not scores:
        return {}
    faults = {
        key: bound.of(key).atol + bound.rtol * float(np.median(np.abs(each)))
        for key, each in scores.items()
    }
    spreads = {key: float(each.std(axis=0).mean()) for key, each in scores.items()}
    dullest = min(scores, key=lambda key: spreads[key] / (faults[key] or 1))
    fields: dict[str, Any] = {"smallest_fault": faults[dullest], "score_spread": spreads[dullest]}
    fields["ineffective_features"] = []
    effects = {}  # of another record's value, in tolerances
    for key, changed in _with_other_values(family, records):
        rows = [row for row, record in enumerate(changed) if record != records[row]]
        if rows and (after := reference.answer(changed)):
            moves = [_moves(after[k], own, bound.of(k))[rows] for k, own in scores.items()]
            effects[key] = float(np.quantile(np.max(moves, axis=0), _HEARING))
            if np.max(moves) < _ROUNDING:
                fields["ineffective_features"].append(key)
    if effects:
        weakest = min(effects, key=effects.__getitem__)
        share = min(1.0, 1 / effects[weakest]) if effects[weakest] > 0 else 1.0
        fields |= {"weakest_feature": weakest, "smallest_feature_fault": share}
    return fields


def _floats(outputs: Outputs) -> Outputs:
    return {k: finite(v) for k, v in outputs.items() if v.dtype.kind == "f" and v.size}


def _moves(after: np.ndarray, before: np.ndarray, bound: Parity) -> np.ndarray:
    allowed = np.maximum(bound.atol + bound.rtol * np.abs(before), np.finfo(np.float32).tiny)
    moved = np.nan_to_num(np.abs(after - before) / allowed, nan=0, posinf=0)
    return np.asarray(moved.reshape(len(before), -1).max(axis=1))


def _with_other_values(
    family: Family, records: Sequence[bytes]
) -> Iterator[tuple[str, list[bytes]]]:
    """For each feature, the records with its values from the next record."""
    if family.reads_files:
        return
    parsed = list(map(fields_of, records))
    for feature in family.features:
        if not feature.length_of and feature.key not in family.declaration.contract.unused_features:
            group = [f.key.encode() for f in family.features if feature.key in (f.key, f.length_of)]
            changed = [
                own | {key: other.get(key, key + b"=") for key in group if key in own}
                for own, other in zip(parsed, [*parsed[1:], parsed[0]], strict=True)
            ]
            yield feature.key, [b";".join(each.values()) for each in changed]
