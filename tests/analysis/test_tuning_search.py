"""The race for the best settings, on seeded machines whose true costs are known."""

import itertools
import math
import random

import numpy as np
import pytest

from recqual.analysis.statistics.effects import Effects
from recqual.analysis.statistics.intervals import UNKNOWN
from recqual.analysis.tuning_search import Race, Trial, next_window_s

NINE = [2] * 9


def raced(sizes, log_cost, seed, fault=lambda _: None, noise=0.025, rounds=6):
    """Each round meets a machine of another speed."""
    draw, trials = random.Random(seed), {}
    for number in range(rounds + 1):
        race = Race(sizes, (0,) * len(sizes), dict(trials), margin=0.01)
        if number == rounds or not (field := race.next_field()):
            return race, trials
        drift = draw.gauss(0, 0.2)
        for setting in field:
            costs = dict(trials[setting].costs) if setting in trials else {}
            costs[number] = math.exp(log_cost(setting) + drift + draw.gauss(0, noise))
            trials[setting] = Trial({} if fault(setting) == "broken" else costs, fault(setting))
    raise AssertionError


def additive(worth):
    return lambda setting: float(np.dot(worth, setting))


def loss(race, log_cost, sizes, fault=lambda _: None):
    every = itertools.product(*map(range, sizes))
    return log_cost(race.ranking[0]) - min(log_cost(s) for s in every if not fault(s))


def test_nine_switches_take_a_tenth_of_their_settings_and_their_intervals_hold():
    losses, covered = [], []
    for seed in range(100):
        worth = np.random.default_rng(seed).choice([0, 0, 0.01, -0.01, 0.03, -0.03, 0.1, -0.1], 9)
        race, trials = raced(NINE, cost := additive(worth), seed)
        assert len(trials) <= 55
        losses.append(loss(race, cost, NINE))
        for other in race.neighbours(best := race.ranking[0]):
            found = race.effects.ratio(best, other)
            covered.append(found.low <= math.exp(cost(best) - cost(other)) <= found.high)
    assert np.mean(np.array(losses) <= 0.0201) >= 0.95
    assert np.mean(covered) >= 0.94


def test_switches_that_help_only_together_are_found():
    def cost(setting):
        return 0.02 * (setting[0] + setting[1]) - 0.3 * setting[0] * setting[1]

    for sizes in [2, 2, 2], NINE:
        found = [raced(sizes, cost, seed)[0].ranking[0][:2] for seed in range(20)]
        assert found.count((1, 1)) >= 19


@pytest.mark.parametrize("kind", ["broken", "slo"])
@pytest.mark.parametrize("bad", [0, 1])
def test_the_cheapest_value_is_not_taken_if_it_is_at_fault(kind, bad):
    cost = additive([-0.5 if bad else 0.5, -0.1, 0.1, -0.1, 0.1, -0.1, 0.1, -0.1, 0.1])

    def fault(setting):
        return kind if setting[0] == bad else None

    for seed in range(10):
        race, trials = raced(NINE, cost, seed, fault)
        assert loss(race, cost, NINE, fault) < 1e-9
        assert sum(bool(each.fault) for each in trials.values()) <= 14


def test_of_two_values_that_fail_together_the_better_is_kept():
    cost = additive([-0.3, -0.15, -0.1, 0.1, -0.1, 0.1])

    def fault(setting):
        return "broken" if setting[0] and setting[1] else None

    losses = [loss(raced([2] * 6, cost, n, fault)[0], cost, [2] * 6, fault) for n in range(10)]
    assert max(losses) < 1e-9


def test_clear_losers_leave_after_two_rounds_and_close_ones_race_on():
    _, trials = raced([5], lambda s: [0.5, 0.0, 0.4, 0.0, 0.3][s[0]], seed=1)
    assert [len(trials[(n,)].costs) for n in (0, 2, 4)] == [2, 2, 2]
    assert len(trials[(1,)].costs) == len(trials[(3,)].costs) > 2


def test_where_nothing_works_there_is_no_winner():
    assert raced(NINE, lambda _: 0, 0, lambda _: "broken")[0].ranking == []


def test_settings_that_never_met_have_no_ratio():
    effects = Effects({"a": {1: 1.0}, "b": {1: 2.0}, "c": {2: 9.0}}, lambda each: [each])
    assert effects.ratio("b", "a").value == pytest.approx(2)
    assert effects.ratio("b", "a").low is None
    assert effects.ratio("c", "a") == effects.ratio("d", "a") == UNKNOWN


@pytest.mark.parametrize(
    ("start_s", "left_s", "window_s"),
    [(0.5, 10, 2), (0.5, 9, 2.5), (3, 16, 5), (3, 6, 3), (3, 4, 1)],
    ids=["quick starts", "no budget is left over", "slow starts", "the last round", "none fits"],
)
def test_rounds_fill_the_budget_and_outlast_their_starts(start_s, left_s, window_s):
    assert next_window_s(2, start_s, left_s) == pytest.approx(window_s)
