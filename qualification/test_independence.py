"""No record can change the score of another in its batch."""

import functools
from collections.abc import Callable

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import FlakyFailure

from recqual.analysis.tsv import Records
from recqual.builders import strategies
from recqual.builders.entries import sound_features
from recqual.builders.tsv import draw_records
from recqual.core.family import Family
from recqual.core.results.entries import ModelUsed
from recqual.qualification.scores import first_difference, scores_of_valid
from recqual.qualification.wording import excerpt
from recqual.serving.client.result import Outputs
from recqual.serving.predictor import Predictor, Refused

pytestmark = pytest.mark.contract

_UNSTEADY = "the same records do not always score the same"
_MIXED = "the graph computes over the batch, so records change each other's scores"

# The same examples every time: a verdict must not depend on luck or on an earlier run.
_SETTINGS = settings(
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


def repeatable(test: Callable[..., None]) -> Callable[..., None]:
    """Fixed examples. So a failure that does not repeat is the model's, and a finding too."""

    def seeded(examples: int) -> Callable[..., None]:
        return settings(_SETTINGS, max_examples=examples)(given(data=st.data())(test))

    # Records that are made of files are few, and each costs far more to score.
    many, few = seeded(40), seeded(8)

    @functools.wraps(many)
    def run(family: Family, **fixtures: object) -> None:
        try:
            (few if family.reads_files else many)(family=family, **fixtures)
        except FlakyFailure as flaky:
            pytest.fail(f"{_UNSTEADY}. It happened only once:\n  {flaky.exceptions[0]}")

    return run


@pytest.mark.declared
@repeatable
def test_a_batch_equals_its_single_records(
    predict: Predictor, family: Family, data: st.DataObject
) -> None:
    """A record scores the same alone and in a batch, in any order and with empty features."""
    if family.declaration.contract.batch_statistics:
        pytest.skip(f"{_MIXED} ({family.place('contract.batch_statistics')})")
    drawn = data.draw(st.lists(_valid(family), min_size=2, max_size=5))
    _check_batch(predict, data.draw(st.permutations(drawn)))


def test_a_large_batch_equals_its_single_records(
    predict: Predictor, family: Family, records: Records
) -> None:
    """A large batch, where kernels split their work, scores as its records do alone."""
    size, declared = family.declaration.contract.batch, family.is_declared
    batch = draw_records(family, family.cases[0], size) if declared else records.batch(0, size)
    if family.declaration.contract.batch_statistics:
        _check_order_is_free(predict, family, batch)
        pytest.skip(f"{_MIXED}; the only check was that their order does not matter")
    _check_batch(predict, batch)


@pytest.mark.declared
@pytest.mark.text_records
@repeatable
def test_a_malformed_record_harms_no_other(
    predict: Predictor, family: Family, data: st.DataObject
) -> None:
    """A malformed record is refused, or leaves the other scores of its batch as they were."""
    good = data.draw(st.lists(_valid(family), min_size=1, max_size=3))
    bad = data.draw(_malformed(family))
    for position in range(len(good) + 1):
        _check_harmless(predict, good, bad, position)


@pytest.mark.each(key=lambda family: [f.key for f in family.features if f.is_list and f.slots])
@pytest.mark.text_records
def test_a_value_too_many_reaches_no_neighbour(
    predict: Predictor, family: Family, key: str
) -> None:
    """A record with more values than slots is refused, or changes no other record's score."""
    case, slots = family.cases[0], family.declaration.features[key].slots or 0
    (overfull,) = draw_records(family, case, 1, fill={key: (slots + 1, slots + 1)})
    _check_harmless(predict, draw_records(family, case, 2, stream=1), overfull, 1)


@pytest.mark.declared
@pytest.mark.text_records
def test_bad_records_are_refused(model_used: ModelUsed, predict: Predictor, family: Family) -> None:
    """The graph refuses junk, an unknown key, an empty value, NaN, and more values than slots."""
    if model_used.origin == "supplied":
        pytest.skip("only recqual's own builds must refuse every bad record")
    scored = []
    for fault, record in strategies.refusals(sound_features(family)).items():
        try:
            predict([record])
        except Refused:
            continue
        scored.append(f"{fault}: {excerpt(record)}")
    assert not scored, "\n".join(["the graph gave a score to records that it must refuse", *scored])


# Making a strategy takes longer than scoring what it draws, so each is made once.
@functools.cache
def _valid(family: Family) -> st.SearchStrategy[bytes]:
    return strategies.records(sound_features(family))


@functools.cache
def _malformed(family: Family) -> st.SearchStrategy[bytes]:
    return strategies.malformed_records(sound_features(family))


def _check_batch(predict: Predictor, batch: list[bytes]) -> None:
    together = scores_of_valid(predict, batch)
    singles = [scores_of_valid(predict, [record]) for record in batch]
    alone: Outputs = {key: np.concatenate([one[key] for one in singles]) for key in together}
    if difference := first_difference(together, alone, predict.accept):
        row, remark = difference
        _check_steady(predict, batch, together)
        raise AssertionError(
            f"in a batch of {len(batch)}, {remark} as for the record alone\n"
            f"  record {row}: {excerpt(batch[row])}"
        )


def _check_order_is_free(predict: Predictor, family: Family, batch: list[bytes]) -> None:
    """What is left of independence under batch statistics, if the graph really has them."""
    together = scores_of_valid(predict, batch)
    backwards = {key: each[::-1] for key, each in scores_of_valid(predict, batch[::-1]).items()}
    if difference := first_difference(backwards, together, predict.accept):
        _check_steady(predict, batch, together)
        raise AssertionError(f"with the batch reversed, {difference[1]} as before")
    rows = (({k: v[n : n + 1] for k, v in together.items()}, [batch[n]]) for n in range(len(batch)))
    assert any(first_difference(row, scores_of_valid(predict, alone)) for row, alone in rows), (
        "a record scores the same alone and in a batch, so the graph has no batch statistics\n"
        f"  Remove {family.place('contract.batch_statistics')}"
    )


def _check_harmless(predict: Predictor, good: list[bytes], bad: bytes, position: int) -> None:
    before = scores_of_valid(predict, good)
    try:
        after = predict([*good[:position], bad, *good[position:]])
    except Refused:
        return
    rows = {len(scores) for scores in after.values()}
    assert rows == {len(good) + 1}, (
        f"beside {excerpt(bad)}, {len(good) + 1} records got {min(rows)} rows"
    )
    others = {key: np.delete(scores, position, axis=0) for key, scores in after.items()}
    if difference := first_difference(others, before, predict.accept):
        _check_steady(predict, good, before)
        raise AssertionError(
            f"a bad record changed its neighbour's score: {difference[1]}\n"
            f"  the bad record: {excerpt(bad)}\n  Refuse it in the graph, with an Assert"
        )


def _check_steady(predict: Predictor, batch: list[bytes], scores: Outputs) -> None:
    """No neighbour is to blame if the scores change by themselves."""
    if difference := first_difference(scores_of_valid(predict, batch), scores):
        raise AssertionError(
            f"{_UNSTEADY}: {difference[1]} as a moment ago\n"
            "  Look for dropout, a random mask, or a race between threads"
        )
