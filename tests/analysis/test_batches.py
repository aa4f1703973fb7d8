from collections import Counter
from itertools import islice

import pytest

from recqual.analysis.batches import Batches
from recqual.core.config.settings import Settings
from recqual.serving.client.flags import ClientFlags


@pytest.mark.parametrize(
    ("typed", "text", "mean"),
    [
        (40, "40", 40),
        ("1 - 100", "1-100", 50.5),
        ("40:25%, 8:75%", "8:75,40:25", 16),
        ("8,40", "8:1,40:1", 24),
        (["8:0.5", "40:1.5"], "8:0.5,40:1.5", 32),
        ({"8": 3, "40": 1}, "8:3,40:1", 16),
        ("40:100", "40", 40),
    ],
)
def test_sizes_read_back_as_they_are_written(typed, text, mean):
    settings = Settings(batch=typed)
    assert (settings.batch, settings.batches.mean) == (text, mean)


@pytest.mark.parametrize("typed", ["", "0", "9-3", "8:0,9:1", "8:1,8:2", "8:0,5", "0:1,2:1", "8:x"])
def test_other_text_is_refused(typed):
    with pytest.raises(ValueError, match="sizes with weights such as"):
        Batches.read(typed)


def test_the_client_draws_sizes_by_their_weights():
    plan = ClientFlags(input_data_path="x.tsv", request_batch_sizes="8:70,40:25,200:5").test_plan(9)
    drawn = Counter(size for _, size in islice(plan.batches(1000), 10_000))
    assert drawn == pytest.approx({8: 7000, 40: 2500, 200: 500}, rel=0.1)
