"""How often `recqual history` marks a step that is none, and finds one that is."""

import numpy as np
import pytest
from scipy.signal import lfilter
from support.documented import assert_documented

from recqual.analysis.statistics.steps import levels

NOISES = {
    "normal": lambda rng, n: rng.normal(0, 0.02, n),
    "heavy tails": lambda rng, n: 0.02 * rng.standard_t(3, n),
    "one run in 20 is 30% slower": lambda rng, n: (
        rng.normal(0, 0.02, n) + 0.26 * (rng.random(n) < 0.05)
    ),
    "slow days come together": lambda rng, n: lfilter([0.017], [1, -0.5], rng.normal(0, 1, n)),
}


def cuts(logs):
    return np.cumsum([len(level) for level in levels(list(np.exp(logs)))])[:-1]


@pytest.mark.parametrize("name", NOISES)
def test_steady_runs_seldom_step_and_a_real_step_is_found(name):
    rng, noise = np.random.default_rng(19), NOISES[name]
    false = np.mean([len(cuts(noise(rng, 100))) for _ in range(300)])
    step = np.log(1.1) * (np.arange(20) >= 10)
    found = np.mean([any(abs(cuts(noise(rng, 20) + step) - 10) <= 1) for _ in range(300)])
    print(name, false, found)
    assert false <= 1
    assert found >= 0.8
    assert_documented(name, f"{false:.2f}", f"{found:.0%}")


@pytest.mark.parametrize(
    ("values", "lengths"),
    [
        ([1] * 3 + [1.2] * 3, [3, 3]),
        ([1] * 8 + [2.5] * 5 + [1] * 8, [8, 5, 8]),
        ([1] * 8 + [2.5] * 2 + [1] * 8, [18]),
        ([1] * 8 + [1.005] * 8, [16]),
        ([1, 1, 2, 2, 2], [5]),
    ],
)
def test_a_step_lasts_three_runs_and_is_at_least_one_percent(values, lengths):
    assert list(map(len, levels(values))) == lengths
