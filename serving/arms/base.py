"""What every arm is. Schedules and the experiment know no more of one than this."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, Inconclusive, InputError, ProcessError
from recqual.core.results.entries import Served, StepEnded
from recqual.core.results.sample import Sample, Side
from recqual.hosts.process import Process
from recqual.serving.model_under_test import ModelUnderTest


class Repeat(NamedTuple):
    """One attempt at a set of fresh processes, whose samples are set against each other."""

    number: int
    attempt: int = 1
    title: str = ""  # the end of a line of progress
    has_window: bool = True  # servers that take turns get an unbroken window first

    @property
    def seed(self) -> int:
        return self.number - 1 + 1000 * (self.attempt - 1)


class Pace(NamedTuple):
    """How an arm would take its turns. All arms keep to the pace of the slowest."""

    slowness: float
    turns: int
    calls: float = 0  # in all turns together
    # Of one pause, for each thread. One figure holds for all, or its noise would be in their ratio.
    pause_cpu_s: float = 0


class Running(contextlib.ExitStack, ABC):
    """An arm's fresh processes. Entering starts them without waiting, and leaving ends them."""

    processes: Sequence[Process] = ()

    def await_ready(self) -> None:
        """Wait until they can be measured."""

    @abstractmethod
    def prepare(self, arm: "Arm", in_turns: bool) -> Pace:
        """Get ready to be measured as this arm, which is one of those that share the processes."""

    def begin(self, pace: Pace, in_turns: bool) -> int:
        """How many turns must follow. A whole window is taken as one."""
        return pace.turns

    def await_turn(self) -> None:
        """Wait for what `begin` started, which must not disturb another arm's turn."""

    @abstractmethod
    def take_turn(self) -> None:
        """Processes that are paused are woken for it, and paused again."""

    @abstractmethod
    def finish(self) -> Sequence[Sample]: ...

    def pause(self) -> None:
        for process in self.processes:
            process.pause()

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        paused = [process for process in self.processes if process.is_paused]
        for process in paused:
            process.resume()
        yield
        for process in paused:
            process.pause()


@dataclass(frozen=True, eq=False)
class Arm(ABC):
    """It holds no progress: all that it has given is read from the record."""

    subject: ModelUnderTest
    mode: Mode
    purpose: str  # keeps its samples apart from those of other questions

    @property
    def label(self) -> str:
        """Arms with one label, each at a load of its own, share their processes."""
        return self.mode.label

    @property
    def step(self) -> str:
        """The step that ends for its mode if its processes stop working."""
        return self.purpose

    @abstractmethod
    def start(self, repeat: Repeat) -> Running: ...

    @abstractmethod
    def samples(self) -> Sequence[Sample]: ...

    def memory_bytes(self) -> int:
        return 0

    def obstacle_to_turns(self, arms: Sequence["Arm"]) -> str | None:
        """Why it cannot take turns with these, among which it is itself."""
        return None

    def side(self, repeats: float = math.inf) -> Side:
        """As it stood after so many repeats."""
        side = Side(Served(**self.subject.key(self.mode)), 0, objection=self.breakdown())
        made = [sample for sample in self.samples() if sample.repeat <= repeats]
        if whole := [sample for sample in made if not sample.is_for_ratio]:
            return replace(side, samples=whole, turns=[s for s in made if s.is_for_ratio])
        return replace(side, samples=made)

    def breakdown(self) -> str | None:
        """Why it can be measured no more, if so."""
        ended = self.subject.recorded(StepEnded, self.mode)
        return next((e.reason for e in ended if e.step == self.step and e.outcome != "done"), None)

    @contextlib.contextmanager
    def guarding(self, repeat: Repeat) -> Iterator[None]:
        """An arm that stops working ends itself, and the others go on."""
        try:
            yield
        except (ProcessError, Inconclusive, InputError, CutShort) as error:
            self.fail(error, repeat)

    def fail(self, error: Exception, repeat: Repeat) -> None:
        """Record it as a finding about this arm, or raise it if it is none."""
        if not isinstance(error, ProcessError | Inconclusive):
            raise error
        self.subject.end(self.step, self.mode, ProcessError(error))
