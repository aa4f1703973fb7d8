"""A sample is what one arm gave in one attempt. A side is all that one arm gave."""

import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from recqual.core.results.entry import Served
from recqual.core.results.metrics import Metric

ScheduleName = Literal["interleaved", "windows"]
Values = dict[str, float | None]  # by metric. None: it applies, and could not be read


class Sample(Served):
    purpose: str  # keeps the samples of different questions apart
    repeat: int = 1  # the samples of one repeat are set against each other
    attempt: int = 1
    schedule: ScheduleName = "windows"
    # Turns bend a server's own figures. These give ratios alone, beside its unbroken windows.
    is_for_ratio: bool = False
    ageing: float | None = None  # of turns: CPU per record in their second half ÷ in their first
    turns: int = 1  # that the arm took in this repeat
    spent_s: float = 0.0  # its share of the run's time, with starts and warm-up
    values: Values = {}
    void: str | None = None  # why it is invalid, and what would fix that
    is_unwatched: bool = False  # recqual was stopped meanwhile, which is no fault of the arm
    client_limit: str | None = None  # how the client held its figures back, if it did
    stable: bool | None = None  # None: it was not judged
    movement: float | None = None  # how far its cost moved, as a share of the median

    def set_lapse(self, lapse: str | None) -> None:
        self.void, self.is_unwatched = lapse or self.void, bool(lapse)

    @property
    def problem(self) -> str | None:
        """Why it is no result. That is an answer, so no retry may take its place."""
        return self.void

    @property
    def is_throttled(self) -> bool:
        return False


@dataclass(eq=False)
class Side:
    """Every attempt counts: a retry must not wipe out what users would have felt."""

    served: Served
    target_qps: float | None  # None: it was not put under load
    samples: Sequence[Sample] = ()
    objection: str | None = None  # why none of them is a result
    pooled: Values = field(default_factory=dict)  # of all samples together
    run_id: str = ""  # empty for the run that is under way
    called: str | None = None  # in a sentence, where its run does not tell it apart
    turns: Sequence[Sample] = ()  # those for ratios alone

    @property
    def label(self) -> str:
        return self.served.label

    @property
    def place(self) -> tuple[str, str, str]:
        return self.served.host, self.served.model, self.served.case

    @property
    def run(self) -> str:
        return self.called or (f"run {self.run_id}" if self.run_id else "this run")

    @property
    def repeats(self) -> int:
        return len({sample.repeat for sample in self.samples})

    @property
    def schedule(self) -> ScheduleName | None:
        return self.samples[-1].schedule if self.samples else None

    def flaw(self, metric: Metric) -> str | None:
        """Why it has no result. One bad sample spoils all: the rest would be the lucky ones."""
        problems = (sample.problem for sample in (*self.samples, *self.turns))
        if found := next(filter(None, [self.objection, *problems]), None):
            return found
        if not all(sample.values.get(metric.name) for sample in self.samples):
            return f"its {metric.label} could not be read"
        return None if self.samples else "it was not measured"

    def values(self, metric: Metric) -> dict[Hashable, float]:
        """One for each repeat, under a key that no other run or host shares. Empty if flawed."""
        attempts: dict[Hashable, list[float]] = {}
        for sample in () if self.flaw(metric) else self.samples:
            repeat = self.run_id, sample.host, sample.repeat
            attempts.setdefault(repeat, []).append(sample.values[metric.name] or 0.0)
        return {repeat: statistics.fmean(values) for repeat, values in attempts.items()}

    def figure(self, metric: Metric) -> float | None:
        """In the metric's unit. Whatever shows this side shows this figure."""
        if not (values := self.values(metric).values()):
            return None
        return (self.pooled.get(metric.name) or statistics.fmean(values)) / metric.scale
