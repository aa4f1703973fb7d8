"""No record can change the score of another in its batch."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from recqual.builders import strategies
from recqual.builders.faults import refusals
from recqual.builders.tsv import draw_records
from recqual.core.family import Family
from recqual.hosts.host import Host
from recqual.qualification.scores import first_difference
from recqual.qualification.wording import excerpt
from recqual.serving.client.result import Outputs
from recqual.serving.predictor import Predictor, Refused

pytestmark = pytest.mark.contract

# The same examples every time: a verdict must not depend on luck or on an earlier run.
repeatable = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
)


@repeatable
@given(data=st.data())
def test_a_batch_equals_its_single_records(
    predict: Predictor, family: Family, data: st.DataObject
) -> None:
    """A record scores the same alone and in a batch, in any order and with empty features."""
    drawn = data.draw(st.lists(strategies.records(family.features), min_size=2, max_size=5))
    _check_batch(predict, data.draw(st.permutations(drawn)))


def test_a_large_batch_equals_its_single_records(predict: Predictor, family: Family) -> None:
    """The same at the contract's batch size, where kernels split their work among threads."""
    _check_batch(predict, draw_records(family, family.cases[0], family.declaration.contract.batch))


@repeatable
@given(data=st.data())
def test_a_malformed_record_harms_no_other(
    predict: Predictor, family: Family, data: st.DataObject
) -> None:
    """A malformed record is refused, or leaves the other scores of its batch as they were."""
    good = data.draw(st.lists(strategies.records(family.features), min_size=1, max_size=3))
    bad = data.draw(strategies.malformed_records(family.features))
    _check_harmless(predict, good, bad, data.draw(st.integers(0, len(good))))


@pytest.mark.each(key=lambda family: [f.key for f in family.features if f.is_list and f.slots])
def test_a_value_too_many_reaches_no_neighbour(
    predict: Predictor, family: Family, key: str
) -> None:
    """A record with more values than slots is refused, or at least keeps them to itself."""
    case, slots = family.cases[0], family.declaration.features[key].slots or 0
    (overfull,) = draw_records(family, case, 1, fill={key: (slots + 1, slots + 1)})
    _check_harmless(predict, draw_records(family, case, 2, stream=1), overfull, 1)


def test_bad_records_are_refused(recqual_host: Host, predict: Predictor, family: Family) -> None:
    """The graph refuses junk, an unknown key, an empty value, NaN, and more values than slots."""
    if recqual_host.settings.saved_model:
        pytest.skip("only recqual's own builds must refuse every bad record")
    scored = []
    for fault, record in refusals(family.features).items():
        try:
            predict([record])
        except Refused:
            continue
        scored.append(f"{fault}: {excerpt(record)}")
    assert not scored, "\n".join(["the graph gave a score to records that it must refuse", *scored])


def _check_batch(predict: Predictor, batch: list[bytes]) -> None:
    try:
        together, singles = predict(batch), [predict([record]) for record in batch]
    except Refused as refusal:
        pytest.fail(f"{refusal}\n  all were valid; the shortest is {excerpt(min(batch, key=len))}")
    alone: Outputs = {key: np.concatenate([one[key] for one in singles]) for key in together}
    difference = first_difference(together, alone)
    assert difference is None, (
        f"in a batch of {len(batch)}, {difference[1]} as for the record alone\n"
        f"record {difference[0]}: {excerpt(batch[difference[0]])}"
    )


def _check_harmless(predict: Predictor, good: list[bytes], bad: bytes, position: int) -> None:
    before = predict(good)
    try:
        after = predict([*good[:position], bad, *good[position:]])
    except Refused:
        return
    rows = {len(scores) for scores in after.values()}
    assert rows == {len(good) + 1}, (
        f"beside {excerpt(bad)}, {len(good) + 1} records got {min(rows)} rows"
    )
    others = {key: np.delete(scores, position, axis=0) for key, scores in after.items()}
    difference = first_difference(others, before)
    assert difference is None, (
        f"a bad record changed its neighbour's score: {difference[1]}\n"
        f"the bad record: {excerpt(bad)}\nRefuse it in the graph, with an Assert"
    )
