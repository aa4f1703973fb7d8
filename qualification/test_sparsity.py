"""Slots: their shapes and nonzeros in the running graph, and whether their order matters."""

import random

import numpy as np
import pytest

from recqual.analysis.graph import Graph
from recqual.analysis.records import count_values
from recqual.builders.tsv import draw_records
from recqual.core.family import Family
from recqual.qualification.wording import shape_differences, some
from recqual.serving.predictor import Predictor
from recqual.worker.features import Feature

pytestmark = pytest.mark.contract

_SWAPS, _SWAPS_THAT_MUST_SHOW = 100, 90
# Summing the same values in another order moves a float32 score by a few times 6e-8.
_ROUNDING = 3e-7


def _slotted(family: Family) -> list[Feature]:
    return [each for each in family.features if each.layout == "slots" and each.dim]


def _cases_with_slots(family: Family) -> list[str]:
    return family.cases if _slotted(family) else []


@pytest.mark.each(declared_case=_cases_with_slots)
def test_slots_reshape_to_a_row_a_record(
    graph: Graph, predict: Predictor, family: Family, declared_case: str
) -> None:
    """A batch's slots are flattened by SparseReshape to [records, slots × dimension]."""
    size = family.declaration.contract.batch
    tensors = [boundary.shape for boundary in graph.sparse_boundaries()]
    fetched = predict.fetch(tensors, draw_records(family, declared_case, size)) if tensors else {}
    differences = shape_differences(
        [tuple(fetched[tensor].tolist()) for tensor in tensors],
        [(size, (each.slots or 0) * (each.dim or 0)) for each in _slotted(family)],
    )
    assert not differences, (
        f"a batch of {size} reshapes to other shapes than declared\n{differences}"
    )


@pytest.mark.each(declared_case=_cases_with_slots)
def test_nonzeros_come_from_filled_slots(
    graph: Graph, predict: Predictor, family: Family, declared_case: str
) -> None:
    """Each filled slot gives one embedding's worth of nonzeros, and an empty slot gives none."""
    batch = draw_records(family, declared_case, family.declaration.contract.batch)
    found = []
    for boundary in graph.sparse_boundaries():
        fetched = predict.fetch(list(filter(None, [boundary.indices, boundary.values])), batch)
        rows = fetched[boundary.indices][:, 0]
        stored = np.bincount(rows, minlength=len(batch)).tolist()
        if boundary.values:
            rows = rows[fetched[boundary.values].ravel() != 0]
        found.append((stored, np.bincount(rows, minlength=len(batch)).tolist()))
    for feature in _slotted(family):
        wanted = [count_values(record).get(feature.key, 0) * (feature.dim or 0) for record in batch]
        seen = [f"{nonzero[0]} nonzeros of {stored[0]} stored" for stored, nonzero in found]
        assert (wanted, wanted) in found, (
            f"the first record's `{feature.key}` should give {wanted[0]} nonzeros, {feature.dim} "
            f"for each id; its sparse tensors have {some(seen)}\n"
            "Look each slot up by itself: no average, no padding and no mask"
        )
        found.remove((wanted, wanted))


@pytest.mark.each(key=lambda family: [f.key for f in _slotted(family) if (f.slots or 0) > 1])
def test_slots_matter(predict: Predictor, family: Family, key: str) -> None:
    """Swapping two different ids of a full record changes its score."""
    full = {each.key: (each.slots, each.slots) for each in family.features if each.slots}
    records = draw_records(family, family.cases[0], _SWAPS, stream=2, fill=full)
    rng = random.Random(family.declaration.seed)
    before, after = predict(records), predict([_swapped(each, key, rng) for each in records])
    moved = [np.abs(after[name] - before[name]).reshape(_SWAPS, -1) for name in before]
    changed = int((np.hstack(moved).max(axis=1) > _ROUNDING).sum())
    assert changed >= _SWAPS_THAT_MUST_SHOW, (
        f"swapping two ids of `{key}` changed the score in {changed} of {_SWAPS} records, "
        f"not {_SWAPS_THAT_MUST_SHOW} or more\nAn id's position is its slot: do not pool these ids"
    )


def _swapped(record: bytes, key: str, rng: random.Random) -> bytes:
    fields = dict(field.split(b"=", 1) for field in record.split(b";"))
    ids = fields[key.encode()].split(b",")
    first = rng.randrange(len(ids))
    second = rng.choice([slot for slot, each in enumerate(ids) if each != ids[first]] or [first])
    ids[first], ids[second] = ids[second], ids[first]
    return b";".join(map(b"=".join, (fields | {key.encode(): b",".join(ids)}).items()))
