"""Slots: their shapes and nonzeros in the running graph, and whether their order matters."""

import random

import numpy as np
import pytest

from recqual.analysis.graph import Graph, Node, SparseBoundary
from recqual.analysis.records import count_values
from recqual.analysis.wording import some
from recqual.builders.tsv import draw_records
from recqual.core.family import Family
from recqual.core.results.entries import ModelUsed
from recqual.qualification.scores import scores_of_valid
from recqual.qualification.wording import shape_differences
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


def _boundaries(graph: Graph) -> list[SparseBoundary]:
    found = graph.sparse_boundaries()
    hidden = [each.node.name for each in found if each.node.caller]
    assert not hidden, (
        f"{some(hidden)} is inside a function, where no tensor can be fetched\n"
        "Flatten the slots in the main graph, outside tf.function and control flow"
    )
    return found


@pytest.mark.each(declared_case=_cases_with_slots)
def test_slots_reshape_to_a_row_a_record(
    graph: Graph, predict: Predictor, family: Family, declared_case: str
) -> None:
    """A batch's slots are flattened by SparseReshape to [records, slots × dimension]."""
    size = family.declaration.contract.batch
    tensors = list(dict.fromkeys(boundary.shape for boundary in _boundaries(graph)))
    fetched = predict.fetch(tensors, draw_records(family, declared_case, size)) if tensors else {}
    differences = shape_differences(
        [tuple(fetched[tensor].tolist()) for tensor in tensors],
        [(size, (each.slots or 0) * (each.dim or 0)) for each in _slotted(family)],
    )
    assert not differences, (
        f"a batch of {size} does not reshape to the declared shapes\n{differences}"
    )


@pytest.mark.each(declared_case=_cases_with_slots)
def test_nonzeros_come_from_filled_slots(
    graph: Graph, predict: Predictor, family: Family, model_used: ModelUsed, declared_case: str
) -> None:
    """Each filled slot gives the nonzeros of one embedding, and an empty slot gives none."""
    if model_used.variant:
        pytest.skip("a variant's rows hold zeros, so its nonzeros do not count the filled slots")
    batch = draw_records(family, declared_case, family.declaration.contract.batch)
    boundaries = _boundaries(graph)
    tensors = {tensor for each in boundaries for tensor in (each.indices, each.values) if tensor}
    fetched = predict.fetch(sorted(tensors), batch) if tensors else {}
    # For each reshape, what each record has in it: for each of its uses, stored and nonzero.
    found: dict[Node, list[tuple[list[int], list[int]]]] = {}
    for boundary in boundaries:
        rows = nonzero = fetched[boundary.indices][:, 0]
        if boundary.values:
            nonzero = rows[np.broadcast_to(fetched[boundary.values].ravel() != 0, rows.shape)]
        counts = _by_record(rows, len(batch)), _by_record(nonzero, len(batch))
        found.setdefault(boundary.node, []).append(counts)
    for feature in _slotted(family):
        filled = [count_values(record).get(feature.key, 0) for record in batch]
        wanted = [count * (feature.dim or 0) for count in filled]
        fitting = [n for n, uses in found.items() if all(use == (wanted, wanted) for use in uses)]
        if fitting:
            del found[fitting[0]]
            continue
        misfits = [use for uses in found.values() for use in uses if use != (wanted, wanted)]
        # The first record that shows the fault.
        differing = (
            row
            for row, count in enumerate(wanted)
            if all((stored[row], nonzero[row]) != (count, count) for stored, nonzero in misfits)
        )
        row = next(differing, 0)
        seen = [f"{nonzero[row]} nonzeros of {stored[row]} stored" for stored, nonzero in misfits]
        pytest.fail(
            f"{filled[row]} ids of `{feature.key}` should give {wanted[row]} nonzeros; for record "
            f"{row} of {len(batch)} the sparse tensors have {some(seen)}\n"
            "  Look each slot up by itself: no average, no padding and no mask"
        )


@pytest.mark.each(key=lambda family: [f.key for f in _slotted(family) if (f.slots or 0) > 1])
def test_slots_matter(predict: Predictor, family: Family, key: str) -> None:
    """Swapping two different ids of a full record changes its score."""
    full = {each.key: (each.slots, each.slots) for each in family.features if each.slots}
    records = draw_records(family, family.cases[0], _SWAPS, stream=2, fill=full)
    rng = random.Random(family.declaration.seed)
    before = scores_of_valid(predict, records)
    after = scores_of_valid(predict, [_swapped(each, key, rng) for each in records])
    moved = [np.abs(after[name] - before[name]).reshape(_SWAPS, -1) for name in before]
    changed = int((np.hstack(moved).max(axis=1) > _ROUNDING).sum())
    assert changed >= _SWAPS_THAT_MUST_SHOW, (
        f"swapping two ids of `{key}` changed the score in {changed} of {_SWAPS} records, "
        f"not {_SWAPS_THAT_MUST_SHOW} or more\nAn id's position is its slot: do not pool these ids"
    )


def _by_record(rows: np.ndarray, records: int) -> list[int]:
    return list(map(int, np.bincount(rows, minlength=records)))


def _swapped(record: bytes, key: str, rng: random.Random) -> bytes:
    fields = dict(field.split(b"=", 1) for field in record.split(b";"))
    ids = fields[key.encode()].split(b",")
    first = rng.randrange(len(ids))
    second = rng.choice([slot for slot, each in enumerate(ids) if each != ids[first]] or [first])
    ids[first], ids[second] = ids[second], ids[first]
    return b";".join(map(b"=".join, (fields | {key.encode(): b",".join(ids)}).items()))
