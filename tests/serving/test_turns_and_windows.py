"""Which samples give a ratio, when a side has both short turns and unbroken windows."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from support.records import measurement

from recqual.core.results import judge
from recqual.core.results.entries import Cpu
from recqual.core.results.judge import Rules
from recqual.core.results.pairs import Gate, Pair
from recqual.core.results.sample import Side
from recqual.serving.load.turns import ageing, full_loop

NOT_WORSE = Gate("not_worse", 5)


def side(mode, windows, turns, metric="cpu_per_record", **fields):
    """Each of `windows` and `turns` is a value of the metric, or all of a sample's values."""

    def samples(values, **more):
        return [
            measurement(mode=mode).model_copy(
                update={"repeat": number, "schedule": "interleaved"}
                | {"values": each if isinstance(each, dict) else {metric: each}}
                | more
            )
            for number, each in enumerate(values, 1)
        ]

    whole = samples(windows, **fields)
    return Side(whole[0], 10, whole, turns=samples(turns, is_for_ratio=True, turns=100))


def around(value, spread, count):
    return list(value * (1 + spread * np.linspace(-1, 1, count)))


def primary(pair):
    return judge.primary_of(judge.compare(pair, Rules()))


def test_the_ratio_is_that_of_the_turns_and_the_figure_that_of_the_windows():
    pair = Pair(
        side("a", [100] * 3, [90] * 8), side("b", around(97, 0.05, 3), around(91.8, 0.002, 8))
    )
    found = primary(pair)
    assert (found.verdict, found.ratio) == ("worse", pytest.approx(1.02, abs=1e-4))
    assert (found.schedule, found.pairs, found.turns) == ("interleaved", 8, 800)
    assert pair.baseline.figure(Rules().primary()) == 100
    assert not judge.needs_window(pair, Rules())
    assert [number for number, _, _ in judge.rank(pair[:2], [False] * 2, Rules())] == [0, 1]


def test_windows_that_contradict_the_turns_overrule_them():
    pair = Pair(
        side("a", [100] * 3, [100] * 8), side("b", around(110, 0.002, 3), around(97, 0.002, 8))
    )
    found = primary(pair._replace(gate=Gate("better", 5)))
    assert (found.verdict, found.gate_verdict) == ("worse", "failed")
    assert (found.schedule, found.pairs, found.turns) == ("windows", 3, None)
    assert judge.needs_window(pair, Rules())


def test_windows_that_only_lean_the_other_way_hold_the_gate_and_are_taken_again():
    after = side("b", [106, 108, 113], around(92.7, 0.02, 8))
    pair = Pair(side("a", [100] * 3, [100] * 8), after, Gate("better", 5))
    found = primary(pair)
    assert (found.high < 1, found.verdict, found.gate_verdict) == (True, *["inconclusive"] * 2)
    assert (judge.needs_window(pair, Rules()), judge.why_stop(pair, Rules(), 5)) == (True, None)


def test_steady_windows_overrule_turns_that_scatter():
    before = side("a", [100] * 3, [100] * 3, "records_per_s")
    after = side("b", around(76, 0.003, 3), around(58, 0.1, 3), "records_per_s")
    assert primary(Pair(before, after)).ratio == pytest.approx(0.76, abs=0.001)


def test_a_stall_at_the_start_of_a_closed_loops_turn_lowers_its_throughput():
    """Two turns of 100 ms with one request open. The second begins with a stall of 500 ms."""
    found = SimpleNamespace(
        due_s=np.arange(11) / 100,
        latency_us=np.array([10_000] * 10 + [500_000]),
        outcome=np.zeros(11),
        batch_size=np.ones(11),
        duration_s=0.2,
        target_qps=0,
        instance=None,
    )
    assert full_loop(found, 2, 1, 1)[0] == pytest.approx(11 / 0.6, rel=0.05)


@pytest.mark.parametrize(("throttled_s", "schedule"), [(0, "interleaved"), (2, "windows")])
def test_turns_give_no_throughput_of_a_server_that_its_quota_throttles(throttled_s, schedule):
    cpu = Cpu(**dict.fromkeys(Cpu.model_fields, 1) | {"throttled_s": throttled_s})
    before = side("a", [100] * 3, [100] * 3, "records_per_s")
    after = side("b", around(90, 0.1, 3), around(101, 0.001, 3), "records_per_s", cpu=cpu)
    assert primary(Pair(before, after)).schedule == schedule


@pytest.mark.parametrize(("aged", "verdict"), [(1, "better"), (1.05, "inconclusive")])
def test_a_gain_that_fades_as_the_server_ages_is_not_signed(aged, verdict):
    pair = Pair(side("a", [1] * 3, [1] * 8), side("b", around(1, 0.1, 3), around(0.97, 0.002, 8)))
    for before, after, value in zip(
        *(s.turns for s in pair[:2]), around(aged, 0.01, 8), strict=True
    ):
        before.ageing, after.ageing = 1, value
    found = primary(pair._replace(gate=Gate("better", 5)))
    assert (found.verdict, found.gate_verdict == "passed") == (verdict, verdict == "better")


def test_a_stall_in_one_repeat_does_not_hide_that_a_gain_fades():
    """The windows met young servers. In one repeat, a stall moved work into the second half."""

    def aged(cpu_s, stall_s=0):
        due_s = np.arange(40) / 40
        latency_us = 1e6 * np.where(due_s < 0.3, 0.01, np.maximum(0.01, 0.3 + stall_s - due_s))
        load = SimpleNamespace(
            due_s=due_s, latency_us=latency_us, batch_size=np.ones(40), duration_s=1
        )
        return ageing(load, cpu_s)

    after = side("b", around(0.57, 0.01, 5), around(0.9, 0.01, 5))
    pair = Pair(side("a", [1] * 5, [1] * 5), after, Gate("better", 5))
    for before, each, late_s in zip(
        pair.baseline.turns, after.turns, around(1.15, 0.01, 5), strict=True
    ):
        before.ageing, each.ageing = aged([1, 1]), aged([1, late_s])
    pair.baseline.turns[3].ageing = aged([0.8, 1.2], stall_s=0.3)
    found = primary(pair)
    assert (found.schedule, found.gate_verdict) == ("interleaved", "inconclusive")


def test_another_runs_turns_give_no_ratio():
    before, after = side("a", [100] * 3, [100] * 8), side("a", [120] * 3, [100] * 8)
    before.run_id = "earlier"
    assert primary(Pair(before, after)).ratio == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("in_windows", "spread", "in_turns", "verdict"),
    [
        (1.03, 0.06, 1.1, "inconclusive"),
        (1.03, 0.06, 1.0, "passed"),
        (1.0, 0.002, 1.1, "passed"),
        (1.1, 0.002, 1.0, "failed"),
    ],
)
def test_a_loss_of_latency_in_the_turns_holds_a_gate_until_the_windows_clear_it(
    in_windows, spread, in_turns, verdict
):
    def values(cpu, latency, spread):
        return [
            {"cpu_per_record": cpu, "mean_latency": each} for each in around(latency, spread, 6)
        ]

    before = side("a", values(1, 1, 0), values(1, 1, 0))
    after = side("b", values(0.9, in_windows, 2 * spread), values(0.9, in_turns, 0.002))
    pair = Pair(before, after, NOT_WORSE)
    assert primary(pair).gate_verdict == verdict
    assert judge.needs_window(pair, Rules()) == (verdict == "inconclusive")


def test_the_repeats_that_an_undecided_gate_names_would_settle_that_gate():
    def found(repeats):
        noise = np.linspace(-1, 1, repeats)
        turns = list(1.03 * np.exp(0.04 * noise / noise.std(ddof=1)))
        after = side("b", around(1, 0.1, 3), turns)
        return primary(Pair(side("a", [1] * 3, [1] * repeats), after, NOT_WORSE))

    needed = int(re.search(r"--repeat (\d+)", found(4).gate_reason)[1])
    assert [found(n).gate_verdict for n in (needed // 2, needed)] == ["inconclusive", "passed"]


@pytest.mark.parametrize("gate", [None, Gate("better", 5)])
def test_the_seconds_that_are_named_when_a_budget_runs_out_would_settle_it(gate):
    def found(repeats, ratio=0.99):
        noise = np.linspace(-1, 1, repeats)
        turns = list(ratio * np.exp(0.03 * noise / noise.std(ddof=1)))
        pair = Pair(side("a", [1] * 3, [1] * repeats), side("b", around(1, 0.1, 3), turns), gate)
        rules = Rules(is_sequential=True).after(repeats, "budget")
        return judge.primary_of(judge.compare(pair, rules, "budget", 10.0 * repeats))

    seconds = found(5).seconds_to_settle
    assert f"--budget {seconds:.0f}" in (found(5).gate_reason if gate else found(5).reason)
    enough, fewer = found(int(seconds / 10)), found(int(seconds / 10 * 0.85))
    assert (enough.verdict, enough.seconds_to_settle, fewer.verdict) == (
        "better",
        None,
        "inconclusive",
    )
    assert (found(5, ratio=1).seconds_to_settle is None) == bool(gate)
