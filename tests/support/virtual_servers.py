"""The real client and schedules on a virtual clock, against a queue with many workers."""

import asyncio
import collections
import contextlib
import dataclasses
import heapq
import queue
import selectors
import threading
from types import SimpleNamespace

import numpy as np

from recqual.analysis.batches import Batches
from recqual.core.results.sample import Sample
from recqual.serving.arms.base import Arm, Pace, Running
from recqual.serving.client import load
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import Outcome
from recqual.serving.client.schedule import Plan
from recqual.serving.collectors.latency import client_values
from recqual.serving.load import figures, turns

BATCHES = Batches.read("1-100")
_READING_S = 4e-6  # of the clock, so that a loop which polls it gets on
_STEP_S = 0.01


class Machine:
    """Its speed wanders by 5%, over about a second."""

    def __init__(self, seed, wander=0.05):
        self.now, self.draw = 0.0, np.random.default_rng(seed)
        self._slowness, self._step = [0.0], wander * (1 - 0.99**2) ** 0.5

    def monotonic(self):
        self.now += _READING_S
        return self.now

    def slowness(self, at):
        while len(self._slowness) <= at / _STEP_S:
            self._slowness.append(0.99 * self._slowness[-1] + self.draw.normal(0, self._step))
        return 1 + self._slowness[int(at / _STEP_S)]


@dataclasses.dataclass(frozen=True)
class Design:
    workers: int
    request_s: float  # of one of the mean size
    contention: float = 0.0  # what a request costs more when all workers are busy


class QueueChannel(load.Channel):
    """The server. Its own clock stands still while it is paused, as its work does."""

    def __init__(self, machine, design, speed):
        self.machine, self.design, self.speed = machine, design, speed
        self.paused_s = self.cpu_s = 0.0
        self._running, self._waiting = [], collections.deque()

    async def open(self, on_reply):
        self._on_reply = on_reply

    def encode(self, number, first_row, size, scores):
        return size

    def send(self, number, size):
        self._waiting.append((number, size))
        self._start_work()

    def poll(self, timeout_s):
        machine = self.machine
        if self._running and self._running[0][0] + self.paused_s <= machine.now + timeout_s:
            done, number = heapq.heappop(self._running)
            machine.now = max(machine.now, done + self.paused_s)
            self._start_work()
            self._on_reply(number, Reply(Outcome.SUCCESS))
        else:
            machine.now += timeout_s
        return True

    def _start_work(self):
        design, now = self.design, self.machine.now
        while self._waiting and len(self._running) < design.workers:
            number, size = self._waiting.popleft()
            seconds = design.request_s * size / BATCHES.mean * self.speed
            seconds *= 1 + design.contention * len(self._running) / design.workers
            seconds *= self.machine.slowness(now)
            self.cpu_s += seconds
            heapq.heappush(self._running, (now - self.paused_s + seconds, number))


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self, channel):
        selector = selectors.SelectSelector()
        selector.select = lambda timeout: channel.poll(timeout) and []
        super().__init__(selector)
        self.time = lambda: channel.machine.now


def offer(channel, plan, start_time=None):
    phase = load.Phase(plan, 1000, channel, 0)
    with contextlib.closing(_Loop(channel)) as loop:
        loop.run_until_complete(phase.run(start_time or channel.machine.monotonic))
    return phase.ledger.result(0, 0)


def plan_of(qps, inflight, duration_s, seed):
    return Plan(duration_s, qps, inflight, 10.0, BATCHES, seed, poisson=True)


@dataclasses.dataclass(frozen=True, eq=False)
class VirtualArm(Arm):
    machine: Machine
    design: Design
    qps: float
    inflight: int
    duration_s: float

    @classmethod
    def called(cls, name, *fields):
        subject = SimpleNamespace(host=SimpleNamespace(settings=SimpleNamespace(load_seed=1)))
        return cls(subject, SimpleNamespace(label=name), "serving", *fields)

    def start(self, repeat):
        return _Virtual(self, repeat)

    def samples(self):
        return []

    def breakdown(self):
        return None


class _Virtual(Running):
    """Its client is a thread, which runs only while the schedule waits for it."""

    def __init__(self, arm, repeat):
        super().__init__()
        self._arm, self._repeat, self._made = arm, repeat, []
        speed = arm.machine.draw.lognormal(0, 0.003)  # fresh processes differ
        self._channel = QueueChannel(arm.machine, arm.design, speed)
        self._go, self._done = queue.SimpleQueue(), queue.SimpleQueue()

    def _plan(self, duration_s, phase):
        arm = self._arm
        return plan_of(arm.qps, arm.inflight, duration_s, (self._repeat.seed, phase))

    def _sample(self, result, values, **fields):
        values["cpu_per_record"] = self._channel.cpu_s / int(result.batch_size.sum())
        key = {"host": "h", "model": "m", "case": "c", "mode": self._arm.label}
        self._channel.cpu_s = 0.0
        return Sample(**key, purpose="serving", repeat=self._repeat.number, values=values, **fields)

    def prepare(self, arm, in_turns):
        result = offer(self._channel, self._plan(arm.duration_s, 0))
        cores = self._channel.cpu_s / arm.duration_s
        self._made.append(self._sample(result, client_values(figures.load_figures([result]))))
        pace = turns.pace(result, cores, turns.PauseCost(0, 0), arm.duration_s)
        return pace if in_turns else Pace(0, 0)

    def begin(self, pace, in_turns):
        seconds = self._arm.duration_s if self._arm.qps else pace.turns * pace.slowness
        plan = dataclasses.replace(self._plan(seconds, 1), turns=pace.turns)

        def start_time():
            paused_at = self._arm.machine.now
            self._done.put(None)
            self._go.get()
            self._channel.paused_s += self._arm.machine.now - paused_at
            return self._arm.machine.now

        def client():
            self._done.put(offer(self._channel, plan, start_time))

        self._turns = pace.turns
        threading.Thread(target=client, daemon=True).start()
        self._done.get(timeout=60)
        return pace.turns

    def take_turn(self):
        self._go.put(None)
        self._result = self._done.get(timeout=60)

    def finish(self):
        values = {}
        if not self._arm.qps:
            rates = turns.full_loop(self._result, self._turns, self._arm.inflight, 1)
            values["records_per_s"] = rates[1]
        fields = {"is_for_ratio": True, "turns": self._turns}
        return [*self._made, self._sample(self._result, values, **fields)]
