"""What a schedule is given."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.results.entries.run import StepEnded
from recqual.serving.reference import Reference
from recqual.serving.subject import Subject

STEP = "serving"


@dataclass(frozen=True)
class Offer:
    """What one mode takes at one point of a block."""

    mode: Mode
    qps: float
    duration_s: float
    # The mode whose check gives its saturation and memory, if it has had no check of its own.
    sized_by: Mode | None = None


@dataclass(frozen=True)
class Block:
    """One set of fresh processes. Windows of the same block are set against each other."""

    subject: Subject
    reference: Reference
    points: Sequence[Sequence[Offer]]  # for each load, the modes that take it
    repeat: int
    attempt: int
    title: str  # the end of a line of progress
    fields: Mapping[str, Any]  # more for each window's entry
    step: str = STEP

    @property
    def modes(self) -> list[Mode]:
        return list({o.mode.label: o.mode for point in self.points for o in point}.values())

    @property
    def name(self) -> str:
        return f"{self.fields.get('purpose', 'repeat')}-{self.repeat}-attempt-{self.attempt}"

    @property
    def seed(self) -> int:
        return self.repeat - 1 + 1000 * (self.attempt - 1)

    @property
    def stamp(self) -> dict[str, Any]:
        return {"repeat": self.repeat, "attempt": self.attempt, **self.fields}

    @contextlib.contextmanager
    def guarding(self, mode: Mode) -> Iterator[None]:
        """A server that stops working ends its own mode, and the others go on."""
        try:
            yield
        except (ProcessError, Inconclusive) as error:
            self.subject.end(self.step, mode, ProcessError(error))


def breakdown(subject: Subject, mode: Mode, step: str = STEP) -> str | None:
    """Why the mode's server stopped working while it was measured, if it did."""
    return next((e.reason for e in subject.recorded(StepEnded, mode) if e.step == step), None)


def load_words(qps: float) -> str:
    return f"{qps:g} QPS" if qps else "a closed loop"
