"""A twin and its original, which take turns call by call inside one process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from recqual.core.results.entries.profile import CallSample, TimedCalls
from recqual.core.results.metrics import CALL_TIME
from recqual.serving import estimates
from recqual.serving.arms.base import Arm, Pace, Repeat, Running
from recqual.serving.arms.model import ModelArm
from recqual.serving.predictor import ask, start_worker

INTAKE = "intake"  # the part of a call that takes the records in: for a twin, its parser
_BATCHES = 50


@dataclass(frozen=True, eq=False, kw_only=True)
class TwinArm(ModelArm):
    export: Path  # the original
    plan: Mapping[str, Any]  # how to feed it

    @property
    def original(self) -> "TwinArm":
        """It is never started: its samples come with the twin's."""
        return replace(self, variant="original")

    def start(self, repeat: Repeat) -> Running:
        return _Both(self, repeat)


class _Both(Running):
    def __init__(self, arm: TwinArm, repeat: Repeat) -> None:
        super().__init__()
        self._arm, self._repeat, self._subject = arm, repeat, arm.subject
        self._batch = arm.subject.family.declaration.contract.batch
        self._folder = arm.subject.new_folder(arm.label, arm.purpose, f"repeat-{repeat.number}")

    def __enter__(self) -> Self:
        subject, arm, pool = self._subject, self._arm, self._folder / "records.txt"
        subject.say(arm.label, f"timing the twin and its original{self._repeat.title}")
        self.callback(pool.unlink, missing_ok=True)
        pool.write_bytes(
            b"".join(r + b"\n" for r in subject.records.batch(0, _BATCHES * self._batch))
        )
        words = "fidelity", subject.saved_model(), arm.export, pool, self._folder
        log = self._folder / "worker.log"
        self._worker = self.enter_context(
            start_worker(subject.host, subject.family.name, arm.mode, log, *words)
        )
        return self

    def prepare(self, arm: Arm, in_turns: bool) -> Pace:
        return Pace(1, 1)

    def take_turn(self) -> None:
        settings = self._subject.host.settings
        seconds, is_first = estimates.calls_s(settings), not self._arm.samples()
        question = {
            **self._arm.plan,
            "batch": self._batch,
            "seconds": seconds,
            "is_traced": is_first,
        }
        self._means_us = ask(self._worker, question, settings.step_timeout + seconds)

    def finish(self) -> Sequence[CallSample]:
        folder, means = self._subject.host.evidence(self._folder), self._means_us
        sides = (self._arm, "twin", "parser"), (self._arm.original, "original", "intake")
        return [
            arm.sample(
                self._repeat,
                values={CALL_TIME.name: means[whole]},
                calls=TimedCalls(folder=folder, parts_us={INTAKE: means[part]}),
            )
            for arm, whole, part in sides
        ]
