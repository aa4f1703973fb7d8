"""The running model gives scores, and they are worth comparing."""

from pathlib import Path

import numpy as np
import pytest

from recqual.analysis.graph import Graph
from recqual.analysis.tsv import Records
from recqual.builders.tsv import draw_records
from recqual.core.config.family_code import numpy_reference
from recqual.core.errors import ProcessError
from recqual.core.family import Family
from recqual.core.results.entries import ModelUsed, Reach
from recqual.hosts.host import Host
from recqual.qualification import reach
from recqual.qualification.scores import TOLERANCE, first_difference, lost_scores, unusable
from recqual.serving.client.result import Outputs
from recqual.serving.predictor import Predictor, Refused
from recqual.worker.features import Fill

pytestmark = pytest.mark.contract

_SAMPLE = 200
_SATURATED = 1e-4


def test_the_model_loads(predict: Predictor) -> None:
    """TensorFlow loads the export and restores its variables."""
    try:
        predict.load()
    except ProcessError as error:
        pytest.fail(str(error))


@pytest.mark.each(declared_case=lambda family: family.cases)
def test_inference_works(predict: Predictor, family: Family, declared_case: str) -> None:
    """A batch at this case's counts gives a finite row of each output for each record."""
    _check_inference(predict, family, _drawn(family, declared_case))


@pytest.mark.declared
def test_inference_works_with_every_slot_filled(predict: Predictor, family: Family) -> None:
    """The largest records that the model allows get finite scores."""
    full = {each.key: (each.slots, each.slots) for each in family.features if each.slots}
    _check_inference(predict, family, _drawn(family, family.cases[0], full))


def test_scores_are_finite(predict: Predictor, family: Family, records: Records) -> None:
    """The TSV's records get scores that are neither NaN nor infinite."""
    _check_inference(predict, family, _sample(records))


def test_scores_are_not_constant(predict: Predictor, records: Records) -> None:
    """Constant scores would pass any comparison and prove nothing."""
    sample = _sample(records)
    if len(set(sample)) < 2:
        pytest.skip("the TSV has no two different records")
    for key, scores in _usable_scores(predict, sample).items():
        if scores.dtype.kind != "f":  # such as a class, which may well be the same for all
            continue
        spread = float(np.ptp(scores, axis=0).max())
        assert spread > 10 * TOLERANCE, (
            f"`{key}` is {scores.flat[0]:.6g} for {len(sample)} different records (spread "
            f"{spread:.1g}), so no comparison of scores could fail"
        )


def test_scores_are_not_saturated(predict: Predictor, records: Records) -> None:
    """Scores stuck at 0 or 1 would hide any error in front of the last layer."""
    sample = _sample(records)
    for key, scores in _usable_scores(predict, sample).items():
        if scores.dtype.kind != "f":
            continue
        stuck = np.minimum(np.abs(scores), np.abs(1 - scores)) < _SATURATED
        share = float(stuck.reshape(len(scores), -1).all(axis=1).mean())
        assert share <= 0.1, (
            f"`{key}` is within {_SATURATED:g} of 0 or 1 for {share:.0%} of {len(sample)} records; "
            "at most 10% may be. Scale the weights down, or train for fewer steps"
        )


@pytest.mark.declared
def test_generated_records_reach_the_graph(
    recqual_host: Host, predict: Predictor, family: Family, graph: Graph
) -> None:
    """Each feature affects an output, each vocabulary is hit, and lookups cover each table."""
    _usable_scores(predict, _drawn(family, family.cases[0]))
    try:
        rows = list(reach.moved_outputs(predict, family))
        rows += reach.lookups_reached(predict, family, graph)
    except Refused as refusal:
        raise AssertionError(str(refusal)) from None
    unseen = reach.unseen(graph, rows)
    recqual_host.record(Reach(host=recqual_host.name, model=family.name, rows=rows, unseen=unseen))
    faults = [reach.shortfall(row) for row in rows if row.is_short]
    advice = (
        f"Check `vocabulary` and `buckets` ({family.place('features')}). "
        "A feature that is meant to have no effect belongs in `contract.unused_features`"
    )
    assert not faults, "\n".join([*faults[:8], advice])


@pytest.mark.declared
def test_scores_match_the_numpy_reference(
    model_used: ModelUsed, predict: Predictor, family: Family, saved_model: Path, records: Records
) -> None:
    """An independent NumPy model, given the exported weights, computes the same scores."""
    if predict.accept:
        pytest.skip("the mode is lossy, so its parity check uses its `accept`")
    if model_used.variant:
        pytest.skip("the NumPy reference knows the original's variables, not a variant's")
    if model_used.origin != "built":
        pytest.skip("the NumPy reference knows the variables of recqual's own builds only")
    if (reference := numpy_reference(family)) is None:
        pytest.skip("the family has no reference.py")
    batch = _sample(records)
    batch += [each for case in family.cases for each in draw_records(family, case, 8, 1)]
    wanted = reference.scores(saved_model, batch)
    found = predict(batch)
    assert wanted.keys() == found.keys(), f"reference.py gives {list(wanted)}, not {list(found)}"
    difference = first_difference(found, wanted)
    assert difference is None, f"{difference[1]} as reference.py computes it"


def _sample(records: Records) -> list[bytes]:
    """Records from all over the TSV."""
    return [records[row] for row in range(0, len(records), max(1, len(records) // _SAMPLE))]


def _usable_scores(predict: Predictor, sample: list[bytes]) -> Outputs:
    """Where there are none, test_scores_are_finite fails on the same records, and says why."""
    try:
        outputs = predict(sample)
    except Refused:
        pytest.skip("the model refuses the TSV's records")
    if problem := lost_scores(outputs, len(sample)):
        pytest.skip(problem)
    return outputs


def _drawn(family: Family, case: str, fill: Fill | None = None) -> list[bytes]:
    return draw_records(family, case, family.declaration.contract.batch, fill=fill)


def _check_inference(predict: Predictor, family: Family, batch: list[bytes]) -> None:
    try:
        problem = unusable(predict(batch), family, len(batch))
    except Refused as refusal:
        problem = str(refusal)
    assert not problem, problem
