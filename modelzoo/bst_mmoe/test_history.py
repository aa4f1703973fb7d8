"""What sets a transformer apart from pooling, and what op counts cannot show."""

import random

import numpy as np
import pytest

from recqual.core.family import Family
from recqual.serving.predictor import Predictor

_RECORDS = 40
# The same steps summed in another order move a float32 score by a few times 6e-8.
_ROUNDING = 1e-6


@pytest.mark.contract
def test_the_order_of_a_history_matters(predict: Predictor, family: Family) -> None:
    """The same items and categories, seen in the opposite order, get other scores."""
    rng = random.Random(family.declaration.seed)
    drawn = [
        {f.key: rng.choices(range(f.buckets or 1), k=min(f.slots or 1, 5)) for f in family.features}
        for _ in range(_RECORDS)
    ]

    def scores(step: int) -> dict[str, np.ndarray]:
        fields = ([f"{k}={','.join(map(str, v[::step]))}" for k, v in ids.items()] for ids in drawn)
        return predict([";".join(each) for each in fields])

    forwards, backwards = scores(1), scores(-1)
    for task in forwards:
        changed = int((np.abs(forwards[task] - backwards[task]) > _ROUNDING).sum())
        assert changed >= 0.9 * _RECORDS, (
            f"reversing the history changed `{task}` in only {changed} of {_RECORDS} records\n"
            "Add a learnt position to each step before the attention"
        )
