"""The whole comparison, stopping rule included, on a simulated machine."""

import itertools

import numpy as np
import pytest

from recqual.core.config.settings import Settings
from recqual.core.results.compare import Gate, compare
from recqual.serving.schedules.rules import turn_orders, why_stop

TRIALS, TURNS, REQUESTS, REPEAT_S = 1500, 30, 5, 25


def repeat(draw, orders, extra, rare, processes):
    """Each side's total cost in one set of processes, on a machine whose speed wanders."""
    speed = np.exp(np.cumsum(draw.normal(0, 0.03, 2 * TURNS)))
    when = np.argsort(orders[draw.integers(len(orders))], kind="stable").reshape(2, TURNS)
    costs = draw.uniform(1, 100, (TURNS, REQUESTS)) * draw.lognormal(0, 0.06, (2, TURNS, REQUESTS))
    costs[1] *= 1 + (50 * extra * (draw.random((TURNS, REQUESTS)) < 1 / 50) if rare else extra)
    return (costs.sum(axis=2) * speed[when]).sum(axis=1) * draw.lognormal(0, processes, 2)


def comparisons(extra=0.0, rare=False, processes=0.005, gate=None, budget=300):
    draw, settings = np.random.default_rng(2026), Settings(budget=budget)
    orders = [np.ravel(list(itertools.islice(turn_orders(2, [n]), TURNS))) for n in range(50)]
    for _ in range(TRIALS):
        before, after, stopped = {}, {}, None
        while not stopped:
            block = len(before) + 1
            before[block], after[block] = repeat(draw, orders, extra, rare, processes)
            stopped = why_stop(settings, before, after, block, block * REPEAT_S, gate)
        yield compare(before, after, settings.margin, is_sequential=True), stopped


def coverage(found, truth):
    return np.mean([each.interval.low <= truth <= each.interval.high for each, _ in found])


@pytest.mark.parametrize(
    "machine", [{}, {"processes": 0.015}, {"processes": 0.012, "budget": 1000}]
)
def test_a_mode_against_itself_seldom_raises_an_alarm(machine):
    assert coverage(list(comparisons(**machine)), 1) >= 0.95


@pytest.mark.parametrize(
    ("change", "least_found"),
    [({"extra": 0.02}, 0.9), ({"extra": 0.02, "rare": True}, 0.6), ({"extra": 0.07}, 0.99)],
)
def test_a_change_is_found_and_lies_in_its_interval(change, least_found):
    found = list(comparisons(**change))
    assert coverage(found, 1 + change["extra"]) >= 0.94
    assert np.mean([each.verdict == "worse" for each, _ in found]) >= least_found


def test_a_large_difference_stops_early_and_is_still_covered():
    found = list(comparisons(extra=0.5))
    assert {stopped for _, stopped in found} == {"settled"}
    assert np.mean([each.blocks for each, _ in found]) < 4
    assert coverage(found, 1.5) >= 0.94


def test_a_gate_stops_early_yet_seldom_passes_a_change_on_its_limit():
    gate = Gate("not_worse", 5)
    assert np.mean([stopped == "settled" for _, stopped in comparisons(gate=gate)]) > 0.5
    on_the_limit = [each.interval.high < 1.05 for each, _ in comparisons(extra=0.05, gate=gate)]
    assert np.mean(on_the_limit) <= 0.03
