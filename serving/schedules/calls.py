"""Models alone, called in short turns, in set after set of fresh processes.

All sides of a set make the same calls on the same records. All progress is read from the record.
"""

import contextlib
import itertools
import math
import statistics
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from recqual.analysis.labelled import Labelled
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, InputError, ProcessError
from recqual.core.results.compare import compare
from recqual.core.results.entries import Profiled
from recqual.core.results.entries.measuring import Look, ScheduleName, Stopped
from recqual.core.results.entries.profile import SideTimed, TimedCalls
from recqual.serving import estimates
from recqual.serving.profile.checking import check_scores, fault_of
from recqual.serving.profile.running import (
    Caller,
    InWorker,
    ThroughServer,
    plan_of,
    pool_of,
    size_on_disk,
    timings,
)
from recqual.serving.reference import Reference, reference_of
from recqual.serving.schedules.choosing import lack_of_memory
from recqual.serving.schedules.rules import Values, so_far, turn_orders, why_stop
from recqual.serving.subject import Subject, stage

_TURN_S = 0.2  # of the slowest side. Waking it and refilling its caches then count for little
_LEAST_WARM_UP = 3  # calls, from which a turn is sized
TENSORFLOW_BYTES = 600 << 20


@dataclass(frozen=True)
class Side:
    mode: Mode
    # Both None: the subject's own model, whose scores must match the reference.
    name: str | None = None
    model: Path | None = None

    @property
    def label(self) -> str:
        return f"{self.mode.label}-{self.name}" if self.name else self.mode.label


Pair = tuple[Side, Side]  # the baseline and the candidate


@dataclass
class Progress:
    """Of one comparison: a call's mean time by set, and so a ratio of total times."""

    baseline: dict[Hashable, float] = field(default_factory=dict)
    candidate: dict[Hashable, float] = field(default_factory=dict)
    looks: list[Look] = field(default_factory=list)
    schedule: ScheduleName | None = None
    seconds: float = 0.0
    stopped: Stopped | None = None

    @property
    def how(self) -> dict[str, Any]:
        """Fields of the entry that concludes it."""
        return {"schedule": self.schedule, "seconds": self.seconds, "stopped": self.stopped}


@dataclass(frozen=True)
class CallSets:
    subject: Subject
    purpose: str  # keeps its entries and folders apart from those of other questions
    pairs: Sequence[Pair]
    scored: Labelled | None = None  # by each side's first process, after the timing
    _means: dict[str, float] = field(default_factory=dict)  # by folder, to read each file once
    what = "call time"

    def run(self) -> None:
        """Until each pair is answered, or has a side that is at fault or was cut short."""
        subject = self.subject
        with reference_of(subject) as reference, stage(subject, "profiling"):
            for repeat in itertools.count(1):
                step, mode = f"{self.purpose}-{repeat}", self.pairs[0][0].mode
                if not subject.has_ended(step, mode):
                    if not (pairs := list(filter(self._is_open, self.pairs))):
                        return
                    subject.once(step, mode, partial(self._run_set, pairs, repeat, reference))

    def timed(self, side: Side) -> list[SideTimed]:
        found = self.subject.recorded(SideTimed, side.mode)
        return [each for each in found if (each.purpose, each.variant) == (self.purpose, side.name)]

    def fault(self, pair: Pair) -> SideTimed | None:
        """Raises CutShort if a side was, which is no finding."""
        for side in pair:
            if faulty := next((each for each in self.timed(side) if each.fault), None):
                return faulty
            self.subject.has_ended(f"{self.purpose} of {side.label}", side.mode)
        return None

    def progress(self, pair: Pair) -> Progress:
        """Up to the set that answered it. Its sides may have gone on, for other pairs."""
        settings, found = self.subject.host.settings, Progress()
        partners = {each.repeat: each.calls for each in self.timed(pair[0])}
        values: tuple[Values, Values] = found.baseline, found.candidate
        for each in self.timed(pair[1]):
            if each.calls and (partner := partners.get(each.repeat)) and not found.stopped:
                found.baseline[each.repeat] = self.cost_us(pair[0], partner)
                found.candidate[each.repeat] = self.cost_us(pair[1], each.calls)
                found.schedule, found.seconds = each.schedule, found.seconds + each.spent_s
                ratio = compare(*values, settings.margin, is_sequential=not settings.repeat)
                found.looks.append(Look(seconds=found.seconds, ratio=ratio.interval))
                found.stopped = self.why_stop(pair, found)
        return found

    # The next five say what a call is. To time something else than a model, replace them.

    def caller(self, side: Side, folder: Path, pool: list[bytes]) -> Caller:
        subject, model = self.subject, side.model
        own = replace(subject, saved_model=lambda: model) if model else subject
        kind = ThroughServer if self.needs_servers else InWorker
        return kind(own, side.mode, folder, pool, None if self.timed(side) else self.scored)

    def calls_a_repeat(self, call_s: float) -> float:
        settings = self.subject.host.settings
        return max(settings.profile_repeats, estimates.calls_s(settings) / call_s)

    def checked(
        self, side: Side, calls: TimedCalls, pool: list[bytes], reference: Reference
    ) -> dict[str, Any]:
        return {} if side.name else check_scores(self.subject, calls, pool, reference)

    def why_stop(self, pair: Pair, found: Progress) -> Stopped | None:
        values = found.baseline, found.candidate
        return why_stop(self.subject.host.settings, *values, len(found.looks), found.seconds)

    def cost_us(self, side: Side, calls: TimedCalls) -> float:
        if calls.folder not in self._means:
            self._means[calls.folder] = statistics.fmean(timings(self.subject, calls)[0].latency_us)
        return self._means[calls.folder]

    def is_answered(self, pair: Pair) -> bool:
        return self._is_sound(pair) and not self._is_open(pair)

    def _is_open(self, pair: Pair) -> bool:
        return self._is_sound(pair) and not self.progress(pair).stopped

    def _is_sound(self, pair: Pair) -> bool:
        try:
            return not self.fault(pair)
        except CutShort:
            return False

    @property
    def needs_servers(self) -> bool:
        """All sides or none, since a server's protocol would count against its side alone."""
        engines = (self.subject.engine(side.mode) for pair in self.pairs for side in pair)
        return not all(each.worker_can_stand_in for each in engines)

    def _run_set(self, pairs: Sequence[Pair], repeat: int, reference: Reference) -> None:
        subject, settings, began = self.subject, self.subject.host.settings, time.monotonic()
        sides = list({side.label: side for pair in pairs for side in pair}.values())
        earlier = [each for side in sides for each in self.timed(side)]
        if any(each.repeat == repeat for each in earlier):
            return  # it was interrupted, and a side that is timed now would not share its time
        schedule = earlier[-1].schedule if earlier else self._schedule(sides)
        subject.say(None, f"timing {', '.join(side.label for side in sides)} (repeat {repeat})")
        one = _Set(self, repeat, schedule, reference, pool_of(subject.records))
        if schedule == "interleaved":
            one.take_turns(sides)
        else:
            orders = turn_orders(len(sides), [settings.load_seed])
            for n in next(itertools.islice(orders, repeat - 1, None)):
                one.take_turns([sides[n]])
        pairs = [pair for pair in pairs if pair[0] != pair[1]]
        for entry in one.timed:
            entry.spent_s = (time.monotonic() - began) / max(1, len(pairs))
            subject.host.record(entry)
        for baseline, candidate in pairs:
            found = self.progress((baseline, candidate))
            words = so_far(settings, found.baseline, found.candidate, found.seconds)
            whose = f"{candidate.name}'s " if candidate.name else ""
            subject.say(candidate.mode, f"{words} ({whose}{self.what} against {baseline.label})")

    def _schedule(self, sides: Sequence[Side]) -> ScheduleName:
        shortage = lack_of_memory(sum(map(self._memory_bytes, sides)))
        if self.subject.host.settings.schedule == "windows" or not shortage:
            return self.subject.host.settings.schedule
        self.subject.note(
            f"{', '.join(side.label for side in sides)} ran one after the other in place of short "
            f"turns, since {shortage}. The machine's drift then widens their intervals."
        )
        return "windows"

    def _memory_bytes(self, side: Side) -> int:
        """As profiled, or else a guess: while it loads, a model is in memory twice."""
        if not (engine := self.subject.engine(side.mode)).is_started:
            return 0
        profiles = [] if side.model else self.subject.recorded(Profiled, side.mode)
        guess = TENSORFLOW_BYTES + 2 * size_on_disk(side.model or self.subject.saved_model())
        peak = max((each.peak_memory_bytes or guess for each in profiles), default=guess)
        return peak * (len(engine.instances()) if self.needs_servers else 1)


@dataclass
class _Set:
    """One fresh process for each side."""

    of: CallSets
    repeat: int
    schedule: ScheduleName
    reference: Reference
    pool: list[bytes]
    turns: int = 0
    calls_a_turn: int = 0
    timed: list[SideTimed] = field(default_factory=list)  # the sound ones
    _live: dict[str, Caller] = field(default_factory=dict)

    def take_turns(self, sides: Sequence[Side]) -> None:
        subject, settings = self.of.subject, self.of.subject.host.settings
        batch = plan_of(settings, subject.family, sides[0].mode).batch
        orders = turn_orders(len(sides), [settings.load_seed, self.repeat])
        with contextlib.ExitStack() as running:
            for side in (sides[n] for n in next(orders)):
                with self._guarding(side):
                    self._live[side.label] = running.enter_context(self._launch(side))
            for side, caller in self._each(sides):
                with self._guarding(side):
                    caller.await_ready()
                    caller.pause()
            warm_up, call_s = max(settings.profile_warmup, _LEAST_WARM_UP), []
            for side, caller in self._each(sides):
                with self._guarding(side), caller.awake():
                    call_s.append(caller.do("warm_up", batch, warm_up))
            if call_s and not self.turns:
                self._size(max(call_s))
            for order in itertools.islice(orders, 1, 1 + self.turns):
                for side, caller in self._each([sides[n] for n in order]):
                    with self._guarding(side), caller.awake():
                        caller.do("take_turn", batch, self.calls_a_turn)
            for side, caller in self._each(sides):
                with self._guarding(side):
                    caller.resume()
                    self._keep(side, caller.finish())

    def _size(self, call_s: float) -> None:
        calls = self.of.calls_a_repeat(call_s)
        # An even number of turns, so that each order has its reverse.
        turns = 2 * math.ceil(min(calls, calls * call_s / _TURN_S) / 2)
        self.turns = turns if self.schedule == "interleaved" else 1
        self.calls_a_turn = math.ceil(calls / self.turns)

    def _launch(self, side: Side) -> Caller:
        step = f"{side.name or 'original'}-{self.repeat}"
        folder = self.of.subject.new_folder(side.mode.label, self.of.purpose, step)
        return self.of.caller(side, folder, self.pool)

    def _each(self, sides: Sequence[Side]) -> list[tuple[Side, Caller]]:
        return [(side, self._live[side.label]) for side in sides if side.label in self._live]

    @contextlib.contextmanager
    def _guarding(self, side: Side) -> Iterator[None]:
        """A side that fails or hangs ends itself, and the others go on."""
        try:
            yield
        except (ProcessError, InputError, CutShort) as error:
            if caller := self._live.pop(side.label, None):
                caller.close()
            if isinstance(error, CutShort):
                self.of.subject.end(f"{self.of.purpose} of {side.label}", side.mode, error)
            elif isinstance(error, InputError) and not side.name:
                raise  # the records are at fault
            else:
                self._add(side, {"fault": "not measured", "remark": str(error)})

    def _keep(self, side: Side, calls: TimedCalls) -> None:
        scores = self.of.checked(side, calls, self.pool, self.reference)
        self._add(side, {"calls": calls} | fault_of(calls) | scores)

    def _add(self, side: Side, fields: dict[str, Any]) -> None:
        """A fault is recorded at once, so that no interruption can wipe it out."""
        fields |= {"purpose": self.of.purpose, "variant": side.name, "repeat": self.repeat}
        entry = SideTimed(**self.of.subject.key(side.mode), schedule=self.schedule, **fields)
        (self.of.subject.host.record if entry.fault else self.timed.append)(entry)
