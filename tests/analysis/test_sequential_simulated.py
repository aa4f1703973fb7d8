"""The whole comparison, stopping rule included, on a simulated machine."""

import itertools

import numpy as np
import pytest
from support.arms import MadeUpArm, made_up_subject
from support.documented import assert_documented

from recqual.core.results import judge
from recqual.core.results.pairs import Gate, Pair
from recqual.serving.experiment import Experiment, Match
from recqual.serving.schedules.interleaved import turn_orders

TRIALS, TURNS, REQUESTS, REPEAT_S = 1500, 30, 5, 25


def repeat(draw, orders, extra, rare, processes):
    """Each side's total cost in one set of processes, on a machine whose speed wanders."""
    speed = np.exp(np.cumsum(draw.normal(0, 0.03, 2 * TURNS)))
    when = np.argsort(orders[draw.integers(len(orders))], kind="stable").reshape(2, TURNS)
    costs = draw.uniform(1, 100, (TURNS, REQUESTS)) * draw.lognormal(0, 0.06, (2, TURNS, REQUESTS))
    costs[1] *= 1 + (50 * extra * (draw.random((TURNS, REQUESTS)) < 1 / 50) if rare else extra)
    return (costs.sum(axis=2) * speed[when]).sum(axis=1) * draw.lognormal(0, processes, 2)


def comparisons(extra=0.0, rare=False, processes=0.005, gate=None, budget=300):
    draw, subject = np.random.default_rng(2026), made_up_subject(budget=budget)
    orders = [np.ravel(list(itertools.islice(turn_orders(2, [n]), TURNS))) for n in range(50)]
    for _ in range(TRIALS):
        arms = MadeUpArm("a"), MadeUpArm("b")
        experiment, count = Experiment(subject, arms, [match := Match(*arms, gate)]), 0
        while not (stopped := experiment.why_stop(match, count) if count else None):
            count += 1
            for arm, cost in zip(arms, repeat(draw, orders, extra, rare, processes), strict=True):
                arm.add(count, REPEAT_S / 2, cpu_per_record=cost)
        rules = experiment.rules.after(count, stopped)
        yield judge.primary_of(judge.compare(match.pair(), rules)), stopped


@pytest.mark.parametrize(
    ("extra", "rare", "processes", "budget"),
    [
        (0, False, 0.005, 300),
        (0, False, 0.015, 300),
        (0, False, 0.005, 1000),
        (0.02, False, 0.005, 300),
        (0.02, True, 0.005, 300),
        (0.03, False, 0.005, 150),
        (0.07, False, 0.005, 300),
        (0.5, False, 0.005, 300),
    ],
)
def test_the_interval_covers_and_alarms_are_few(extra, rare, processes, budget):
    found = [each for each, _ in comparisons(extra, rare, processes, budget=budget)]
    covered = np.mean([each.interval.low <= 1 + extra <= each.interval.high for each in found])
    called = np.mean([each.verdict in ("better", "worse") for each in found])
    assert covered >= (0.94 if extra else 0.95)
    assert called >= 0.9 if extra else called <= 0.05
    change = f"{extra:.0%}{', on one request in 50' * rare}" if extra else "none"
    repeats = f"{np.mean([each.pairs for each in found]):.1f}"
    assert_documented(change, f"{processes:.1%}", f"{budget} s", covered, called, repeats)


def test_a_gate_stops_early_yet_seldom_passes_a_change_on_its_limit():
    gate = Gate("not_worse", 5)
    assert np.mean([stopped == "settled" for _, stopped in comparisons(gate=gate)]) > 0.5
    on_the_limit = [each.interval.high < 1.05 for each, _ in comparisons(extra=0.05, gate=gate)]
    assert np.mean(on_the_limit) <= 0.03


def calls_a_difference(draw, sides, repeats):
    """Whether a run of equal sides names any difference, in any metric or in its ranking."""
    arms = [MadeUpArm(str(number)) for number in range(sides)]
    rules = judge.Rules(comparisons=judge.ranked_pairs(sides))
    for number, arm in itertools.product(range(1, repeats + 1), arms):
        costs = draw.lognormal(0, [0.05, 0.05, 0.2])
        arm.add(
            number,
            **dict(zip(["cpu_per_record", "mean_latency", "p99_latency"], costs, strict=True)),
        )
    every = [arm.side() for arm in arms]
    found = (each for side in every[1:] for each in judge.compare(Pair(every[0], side), rules))
    is_beaten = (beaten for _, _, beaten in judge.rank(every, [False] * sides, rules))
    return any(each.verdict in ("better", "worse") for each in found) or any(is_beaten)


@pytest.mark.parametrize(("sides", "repeats"), [(4, 3), (4, 5), (6, 5)])
def test_a_whole_run_seldom_calls_equal_sides_different(sides, repeats):
    draw = np.random.default_rng(2026)
    share = np.mean([calls_a_difference(draw, sides, repeats) for _ in range(1000)])
    assert 0.01 < share <= 0.05
    assert_documented(str(sides), str(repeats), share)
