"""Turns against queues of 2, 16 and 80 workers, on a virtual clock."""

import dataclasses
import heapq

import numpy as np
import pytest
from support import virtual_servers as virtual
from support.arms import MadeUpArm, made_up_subject
from support.documented import assert_documented
from support.virtual_servers import BATCHES, Design, Machine, VirtualArm

from recqual.core.results import judge
from recqual.serving.arms.base import Repeat
from recqual.serving.client import load
from recqual.serving.experiment import Experiment, Match
from recqual.serving.schedules.interleaved import run_interleaved

REQUEST_S, REPEATS, TRIALS = 0.01, 200, 2000


def unbroken(design, qps):
    """CPU per record and mean latency under a long load, computed with no part of recqual."""
    draw, running, cpu_s, latency_s, start = np.random.default_rng(1), [], 0.0, 0.0, 0.0
    sizes = draw.integers(1, 101, 200_000)
    for due, size in zip(np.cumsum(draw.exponential(1 / qps, len(sizes))), sizes, strict=True):
        start = max(due, start, running[0] if len(running) == design.workers else 0)
        while running and running[0] <= start:
            heapq.heappop(running)
        seconds = design.request_s * size / 50.5
        seconds *= 1 + design.contention * len(running) / design.workers
        heapq.heappush(running, start + seconds)
        cpu_s, latency_s = cpu_s + seconds, latency_s + start + seconds - due
    return cpu_s / sizes.sum(), latency_s / len(sizes)


def measured(monkeypatch, designs, qps, inflight, duration_s, repeats):
    """For each repeat: the baseline's window and turns, then the candidate's."""
    machine = Machine(2026)
    monkeypatch.setattr(load, "monotonic", machine.monotonic)
    arms = [
        VirtualArm.called(name, machine, design, qps, inflight, duration_s)
        for name, design in zip("ab", designs, strict=True)
    ]
    return [list(run_interleaved([arms], Repeat(number))) for number in range(1, repeats + 1)]


def coverage(repeats, truth):
    """Of whole comparisons under the real stopping rule, whose repeats are drawn from these."""
    draw, subject, covered = np.random.default_rng(2026), made_up_subject(budget=15), []
    for _ in range(TRIALS):
        arms = MadeUpArm("a"), MadeUpArm("b")
        experiment, count = Experiment(subject, arms, [match := Match(*arms)]), 0
        while not (count and experiment.why_stop(match, count)):
            count += 1
            for arm, turns in zip(arms, repeats[draw.integers(len(repeats))][1::2], strict=True):
                arm.add(count, 0.5, **turns.values)
        found = judge.primary_of(judge.compare(match.pair(), experiment.rules))
        covered.append(found.low <= truth <= found.high)
    return np.mean(covered)


def mean(repeats, position, metric):
    return np.mean([each[position].values[metric] for each in repeats])


@pytest.mark.slow
@pytest.mark.parametrize("workers", [2, 16, 80])
def test_an_open_loop_at_half_of_saturation(monkeypatch, workers):
    """The candidate's extra cost grows with the open requests, so a cut queue would hide it."""
    designs = Design(workers, REQUEST_S), Design(workers, REQUEST_S, contention=0.06)
    qps = workers / REQUEST_S / 2
    repeats = measured(monkeypatch, designs, qps, 10_000, max(0.3, 5 / workers), REPEATS)
    before, after = (unbroken(design, qps) for design in designs)
    covered = coverage(repeats, after[0] / before[0])
    latency = mean(repeats, 0, "mean_latency") / 1e6 / before[1]
    assert covered >= 0.94
    assert latency == pytest.approx(1, abs=0.02)
    assert_documented(str(workers), "open", covered, f"{latency:.3f}", "")


@pytest.mark.slow
@pytest.mark.parametrize("workers", [2, 16, 80])
def test_a_closed_loop(monkeypatch, workers):
    """The candidate has half the workers, so it loses less than the baseline at a turn's edges."""
    designs = Design(workers, REQUEST_S), Design(workers // 2, REQUEST_S / 2 * 1.01)
    repeats = measured(monkeypatch, designs, 0, 2 * workers, max(0.6, 5 / workers), REPEATS)
    covered = coverage(repeats, 1 / 1.01)
    most = workers / REQUEST_S * BATCHES.mean
    own, in_turns = (mean(repeats, position, "records_per_s") / most for position in (0, 1))
    assert covered >= 0.94
    assert [own, in_turns] == pytest.approx([1, 1], abs=0.02)
    assert_documented(str(workers), "closed", covered, f"{own:.3f}", f"{in_turns:.3f}")


def test_turns_keep_the_queue_of_a_wide_server(monkeypatch):
    machine = Machine(1, wander=0)
    monkeypatch.setattr(load, "monotonic", machine.monotonic)
    whole, starts = virtual.plan_of(4000, 10_000, 0.3, (1,)), []
    results = []
    for plan in whole, dataclasses.replace(whole, turns=20):
        channel = virtual.QueueChannel(machine, Design(80, REQUEST_S), 1)

        def start_time(channel=channel):
            starts.append(len(channel._running))
            machine.now, channel.paused_s = machine.now + 1, channel.paused_s + 1
            return machine.now

        results.append(virtual.offer(channel, plan, start_time))
    assert (len(starts), min(starts[2:]) > 20) == (1 + 20, True)
    assert results[1].latency_us == pytest.approx(results[0].latency_us, abs=200)
