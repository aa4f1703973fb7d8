"""A model alone, called by one caller. All arms of a repeat make the same calls."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from recqual.analysis.labelled import Labelled
from recqual.core.errors import CutShort, InputError
from recqual.core.results.entries import Profiled
from recqual.core.results.entries.profile import CallSample, TimedCalls
from recqual.core.results.metrics import CALL_TIME
from recqual.serving import estimates
from recqual.serving.arms.base import Arm, Pace, Repeat, Running
from recqual.serving.parity.reference import Reference
from recqual.serving.profile.checking import check_scores, fault_of
from recqual.serving.profile.running import (
    Caller,
    InWorker,
    ThroughServer,
    pool_of,
    size_on_disk,
    timings,
)

TENSORFLOW_BYTES = 600 << 20
_TURN_S = 0.2  # of the slowest arm. Waking it and refilling its caches then count for little
_LEAST_WARM_UP = 3  # calls, from which a turn is sized


@dataclass(frozen=True, eq=False)
class ModelArm(Arm):
    reference: Reference | None = None  # whose scores it must give
    variant: str | None = None
    model: Path | None = None  # the variant's
    scored: Labelled | None = None  # by its first process, after the timing
    # All arms or none, since a server's protocol would count against its side alone.
    through_server: bool = False

    @property
    def label(self) -> str:
        return f"{self.mode.label}-{self.variant}" if self.variant else self.mode.label

    @property
    def step(self) -> str:
        return f"{self.purpose} of {self.label}"

    def start(self, repeat: Repeat) -> Running:
        return _Calls(self, repeat)

    def samples(self) -> list[CallSample]:
        made = self.subject.recorded(CallSample, self.mode)
        return [s for s in made if (s.purpose, s.variant) == (self.purpose, self.variant)]

    def fault(self) -> CallSample | None:
        """Raises CutShort if it was, which is no finding."""
        faulty = next((each for each in self.samples() if each.problem), None)
        if faulty is None:
            self.subject.has_ended(self.step, self.mode)
        elif not faulty.fault:
            return faulty.model_copy(update={"fault": "void", "remark": faulty.void})
        return faulty

    def breakdown(self) -> str | None:
        return next(filter(None, (s.problem for s in self.samples())), None) or super().breakdown()

    def fail(self, error: Exception, repeat: Repeat) -> None:
        if isinstance(error, CutShort):
            self.subject.end(self.step, self.mode, error)
        elif isinstance(error, InputError) and not self.variant:
            raise error  # the records are at fault
        else:
            self.subject.host.record(self.sample(repeat, fault="not measured", remark=str(error)))

    def sample(self, repeat: Repeat, **fields: Any) -> CallSample:
        fields |= {"purpose": self.purpose, "repeat": repeat.number, "attempt": repeat.attempt}
        return CallSample(**self.subject.key(self.mode), variant=self.variant, **fields)

    def memory_bytes(self) -> int:
        """As profiled, or else a guess: while it loads, a model is in memory twice."""
        if not (engine := self.subject.engine(self.mode)).is_started:
            return 0
        profiles = [] if self.model else self.subject.recorded(Profiled, self.mode)
        guess = TENSORFLOW_BYTES + 2 * size_on_disk(self.model or self.subject.saved_model())
        peak = max((each.peak_memory_bytes or guess for each in profiles), default=guess)
        return peak * (len(engine.instances()) if self.through_server else 1)

    # The next three say what a call is. To time something other than a model, replace them.

    def caller(self, folder: Path) -> Caller:
        subject, model = self.subject, self.model
        own = replace(subject, saved_model=lambda: model) if model else subject
        kind = ThroughServer if self.through_server else InWorker
        scored = None if self.samples() else self.scored
        return kind(own, self.mode, folder, pool_of(subject.records), scored)

    def calls_a_repeat(self, call_s: float) -> float:
        settings = self.subject.host.settings
        return max(settings.profile_repeats, estimates.calls_s(settings) / call_s)

    def outcome(self, caller: Caller, calls: TimedCalls) -> dict[str, Any]:
        """Fields of its sample."""
        mean_us = statistics.fmean(timings(self.subject, calls)[0].latency_us)
        fields = {"values": {CALL_TIME.name: mean_us}} | fault_of(calls)
        if self.reference:
            fields |= check_scores(self.subject, self.mode, calls, caller.pool, self.reference)
        return fields


class _Calls(Running):
    def __init__(self, arm: ModelArm, repeat: Repeat) -> None:
        super().__init__()
        self._arm, self._repeat = arm, repeat

    def __enter__(self) -> Self:
        arm, number = self._arm, self._repeat.number
        arm.subject.say(arm.label, f"timing its calls{self._repeat.title}")
        step = f"{arm.variant or 'original'}-{number}"
        folder = arm.subject.new_folder(arm.mode.label, arm.purpose, step)
        self._caller = self.enter_context(arm.caller(folder))
        return self

    def await_ready(self) -> None:
        self._caller.await_ready()
        self.processes = self._caller.processes

    def prepare(self, arm: Arm, in_turns: bool) -> Pace:
        warm_up = max(self._caller.plan.warmup, _LEAST_WARM_UP)
        with self.awake():
            call_s = self._caller.do("warm_up", self._caller.plan.batch, warm_up)
        calls = self._arm.calls_a_repeat(call_s)
        # An even number of turns, so that each order has its reverse.
        return Pace(call_s, 2 * math.ceil(min(calls, calls * call_s / _TURN_S) / 2), calls)

    def begin(self, pace: Pace, in_turns: bool) -> int:
        turns = pace.turns if in_turns else 1
        self._calls_a_turn = math.ceil(pace.calls / turns)
        return turns

    def take_turn(self) -> None:
        with self.awake():
            self._caller.do("take_turn", self._caller.plan.batch, self._calls_a_turn)

    def finish(self) -> Sequence[CallSample]:
        with self.awake():
            calls = self._caller.finish()
        outcome = self._arm.outcome(self._caller, calls)
        return [self._arm.sample(self._repeat, calls=calls, **outcome)]
