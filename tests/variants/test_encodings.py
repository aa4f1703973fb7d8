"""What the variants do to values."""

import numpy as np
import pytest

from recqual.worker.compression import encodings
from recqual.worker.compression.encodings import Unfit, prune, to_fp16, to_int8


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(encodings, "_BLOCK", 50)


def table():
    rng = np.random.default_rng(1)
    return (rng.normal(size=(101, 7)) * rng.lognormal(0, 3, (101, 1))).astype(np.float32)


@pytest.mark.parametrize("each_row", [True, False])
def test_int8_is_within_half_a_step_and_keeps_a_row_of_zeros(each_row):
    values = table()
    values[3] = 0
    levels, scales = to_int8(values, each_row)
    step = (np.abs(values).max(axis=1, keepdims=True) if each_row else np.abs(values).max()) / 127
    assert levels.dtype == np.int8
    assert (np.abs(levels * scales - values) <= step * 0.5001).all()


@pytest.mark.parametrize(
    "values", [table(), np.rint(table().clip(-2, 2)) + 3], ids=["distinct", "ties"]
)
@pytest.mark.parametrize("percent", [0.01, 30, 99.99])
def test_pruning_zeroes_just_the_smallest(values, percent):
    wanted = values.copy()
    smallest = np.argsort(np.abs(values), axis=None, kind="stable")
    wanted.flat[smallest[: round(values.size * percent / 100)]] = 0
    assert (prune(values.copy(), percent) == wanted).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("encode", [to_fp16, lambda v: to_int8(v, True), lambda v: prune(v, 30)])
def test_values_that_are_not_finite_are_refused(encode, bad):
    values = table()
    values[50, 2] = bad
    with pytest.raises(Unfit, match="NaN or infinite"):
        encode(values)
