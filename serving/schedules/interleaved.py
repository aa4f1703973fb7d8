"""The arms are alive together, and take short turns on the same stretch of one load.

A machine's speed wanders over seconds, so two whole windows never meet the same machine. Turns do.
"""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from recqual.core.results.sample import Sample
from recqual.hosts.heartbeat import Heartbeat
from recqual.serving.arms.base import Arm, Repeat, Running

T = TypeVar("T")


def turn_orders(count: int, seed: Sequence[int]) -> Iterator[list[int]]:
    """Who goes when, round after round. Each random order is followed by its reverse, so that a
    steady drift favours no side."""
    generator = np.random.default_rng(seed)
    while True:
        order = list(map(int, generator.permutation(count)))
        yield order
        yield order[::-1]


def run_interleaved(loads: Sequence[Sequence[Arm]], repeat: Repeat) -> Iterator[Sample]:
    left = list(loads)
    while left:
        with _Turns(repeat) as turns:
            turns.start(list({arm.label: arm for arms in left for arm in arms}.values()))
            while left:
                yield from (samples := turns.measure(left.pop(0)))
                if any(sample.problem for sample in samples):
                    break  # a backlog would spoil the next load, which gets new processes


class _Turns(contextlib.ExitStack):
    def __init__(self, repeat: Repeat) -> None:
        super().__init__()
        self._repeat, self._began = repeat, time.monotonic()
        self._live: dict[str, Running] = {}

    def start(self, arms: Sequence[Arm]) -> None:
        """All at once. Each is left paused."""
        arms = [arms[n] for n in next(turn_orders(len(arms), [self._repeat.seed]))]
        for arm in (arm for arm in arms if not arm.breakdown()):
            with arm.guarding(self._repeat):
                self._live[arm.label] = self.enter_context(arm.start(self._repeat))
        self._each(arms, lambda running, _: running.await_ready())
        self._each(arms, lambda running, _: running.pause())

    def measure(self, arms: Sequence[Arm]) -> list[Sample]:
        with Heartbeat() as heartbeat:
            turns = self._take_turns(arms)
        samples: list[Sample] = []
        for arm, own in self._each(arms, lambda running, arm: (arm, running.finish())):
            for sample in own:
                sample.schedule = "interleaved" if turns[arm] else "windows"
                sample.set_lapse(heartbeat.lapse)
            samples += own
        spent_s, self._began = time.monotonic() - self._began, time.monotonic()
        for sample in samples:
            sample.spent_s = spent_s / len(samples)
        return samples

    def _take_turns(self, arms: Sequence[Arm]) -> dict[Arm, int]:
        first = arms if self._repeat.number % 2 else arms[::-1]
        paces = self._each(first, lambda running, arm: running.prepare(arm, in_turns=True))
        turns = dict(self._each(arms, lambda running, arm: (arm, running.begin(max(paces), True))))
        self._each(arms, lambda running, _: running.await_turn())
        seed = [arms[0].subject.host.settings.load_seed, self._repeat.seed]
        rounds = max(turns.values(), default=0)
        for order in itertools.islice(turn_orders(len(arms), seed), rounds):
            self._each([arms[n] for n in order], lambda running, _: running.take_turn())
        return turns

    def _each(self, arms: Iterable[Arm], step: Callable[[Running, Arm], T]) -> list[T]:
        """Take the step with each arm that is still alive. One that fails in it is ended."""
        results = []
        for arm in (arm for arm in arms if arm.label in self._live):
            running = self._live.pop(arm.label)
            with arm.guarding(self._repeat):
                results.append(step(running, arm))
                self._live[arm.label] = running
            if arm.label not in self._live:
                running.close()
        return results
