"""Nodes that were cut out of a mode's model. A call runs each of them alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from recqual.core.config.modes import Mode
from recqual.core.results.entries import OpsProfiled
from recqual.core.results.entries.profile import TimedCalls
from recqual.core.results.metrics import CALL_TIME
from recqual.serving import estimates
from recqual.serving.arms.model import TENSORFLOW_BYTES, ModelArm
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.profile.running import Caller, InWorker
from recqual.worker.ops.values import CUTS_FILE, VARIABLE_FILE

_UNSEEN_US = 0.01  # for a node that vanishes in the noise of the call around it


class OpsWorker(InWorker):
    """It checks its nodes' outputs as it starts."""

    def __init__(
        self, subject: ModelUnderTest, mode: Mode, folder: Path, *words: str | Path
    ) -> None:
        super().__init__(subject, mode, folder)
        self._words = words

    def __enter__(self) -> Self:
        self.processes = [self.enter_context(self._start("ops", *self._words))]
        return self

    def finish(self) -> TimedCalls:
        times = {node: max(time_us, _UNSEEN_US) for node, time_us in self.do("times_us").items()}
        return TimedCalls(folder=self.subject.host.evidence(self.folder), parts_us=times)


@dataclass(frozen=True, eq=False, kw_only=True)
class OpArm(ModelArm):
    cuts: Path
    profile: OpsProfiled

    def caller(self, folder: Path) -> Caller:
        return OpsWorker(self.subject, self.mode, folder, "time", self.cuts)

    def calls_a_repeat(self, call_s: float) -> float:
        return max(self.profile.requests, estimates.op_calls_s(self.subject.host.settings) / call_s)

    def outcome(self, caller: Caller, calls: TimedCalls) -> dict[str, Any]:
        total_us = sum(row.runs * calls.parts_us.get(row.node, 0) for row in self.profile.rows)
        return {"values": {CALL_TIME.name: total_us}}

    def memory_bytes(self) -> int:
        """Large variables are in memory once. Other inputs are there as read, and as held."""
        large = sum(path.stat().st_size for path in self.cuts.glob(VARIABLE_FILE.format("*")))
        return TENSORFLOW_BYTES + large + 3 * (self.cuts / CUTS_FILE).stat().st_size
