"""Whole windows, one arm after the other."""

import time
from collections.abc import Iterator, Sequence

from recqual.core.results.sample import Sample
from recqual.hosts.heartbeat import Heartbeat
from recqual.serving.arms.base import Arm, Pace, Repeat


def run_windows(loads: Sequence[Sequence[Arm]], repeat: Repeat) -> Iterator[Sample]:
    labels = list(dict.fromkeys(arm.label for arms in loads for arm in arms))
    paces: dict[int, Pace] = {}  # by load. The first arm's holds for all
    # A B, then B A: whatever drifts on the machine then favours neither.
    for label in labels if repeat.number % 2 else reversed(labels):
        left = [(n, arm) for n, arms in enumerate(loads) for arm in arms if arm.label == label]
        with left[0][1].guarding(repeat):
            while left:
                yield from _in_fresh_processes(left, paces, repeat)


def _in_fresh_processes(
    left: list[tuple[int, Arm]], paces: dict[int, Pace], repeat: Repeat
) -> Iterator[Sample]:
    began = time.monotonic()
    with left[0][1].start(repeat) as running:
        running.await_ready()
        while left:
            load, arm = left.pop(0)
            pace = paces.setdefault(load, running.prepare(arm, in_turns=False))
            running.begin(pace, in_turns=False)
            with Heartbeat() as heartbeat:
                running.take_turn()
            samples = running.finish()
            spent_s, began = time.monotonic() - began, time.monotonic()
            for sample in samples:
                sample.spent_s = spent_s / len(samples)
                sample.set_lapse(heartbeat.lapse)
                yield sample
            if any(sample.problem for sample in samples):
                return  # a backlog would spoil the next load, which gets new processes
