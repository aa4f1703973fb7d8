"""`contract.batch_statistics` excuses a graph from independence only if it is true of it."""

from pathlib import Path

import numpy as np
import pytest

from recqual.core.config.declaration import Declaration
from recqual.core.family import Family

DECLARED = {"features": {"x": {"type": "float"}}, "cases": {"usual": {}}}
FAMILY = Family("m", Path("m"), Declaration(**DECLARED, contract={"batch_statistics": True}))


@pytest.mark.parametrize(
    ("model", "outcome", "message"),
    [
        (lambda x: x - x.mean(), pytest.skip.Exception, "the only check was that their order"),
        (lambda x: x, AssertionError, "has no batch statistics"),
        (np.cumsum, AssertionError, "with the batch reversed"),
    ],
)
def test_the_claim_is_checked(model, outcome, message):
    from recqual.qualification import test_independence as clauses

    def predict(batch):
        return {"score": model(np.array([float(record[2:]) for record in batch]))}

    predict.accept = None
    with pytest.raises(outcome, match=message):
        clauses.test_a_large_batch_equals_its_single_records(predict, FAMILY, records=None)
