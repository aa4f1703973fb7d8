"""What a schedule is given, and how it reads what has been measured so far."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError
from recqual.core.results.entries import Measurement
from recqual.core.results.entries.run import StepEnded
from recqual.serving.reference import Reference
from recqual.serving.subject import Subject

STEP = "serving"


@dataclass(frozen=True)
class Job:
    """Modes to measure at each load. All progress is in the record."""

    subject: Subject
    modes: Sequence[Mode]  # those that passed their check
    loads: Sequence[float]
    load_source: str
    reference: Reference

    def windows(self, mode: Mode | None = None) -> list[Measurement]:
        return [w for w in self.subject.recorded(Measurement, mode) if w.purpose == "serving"]

    def working_modes(self) -> list[Mode]:
        return [mode for mode in self.modes if not breakdown(self.subject, mode)]

    @contextlib.contextmanager
    def guarding(self, mode: Mode) -> Iterator[None]:
        """A server that stops working ends its own mode, and the others go on."""
        try:
            yield
        except (ProcessError, Inconclusive) as error:
            self.subject.end(STEP, mode, ProcessError(error))


def breakdown(subject: Subject, mode: Mode) -> str | None:
    """Why the mode's server stopped working while it was measured, if it did."""
    return next((e.reason for e in subject.recorded(StepEnded, mode) if e.step == STEP), None)
