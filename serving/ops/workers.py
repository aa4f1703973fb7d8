"""The workers that cut nodes out of a mode's model, and that time them in turns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from recqual.analysis.statistics.intervals import LEAST_REPEATS
from recqual.core.config.modes import Mode
from recqual.core.files import write_text
from recqual.core.results.entries import OpsProfiled
from recqual.core.results.entries.measuring import Stopped
from recqual.core.results.entries.profile import TimedCalls
from recqual.serving import estimates
from recqual.serving.profile.running import Caller, InWorker, size_on_disk
from recqual.serving.reference import Reference
from recqual.serving.schedules.calls import TENSORFLOW_BYTES, CallSets, Pair, Progress, Side
from recqual.serving.subject import Subject

_TIMES_FILE = "op_times.json"
_UNSEEN_US = 0.01  # for a node that vanishes in the noise of the call around it


class OpsWorker(InWorker):
    def __init__(self, subject: Subject, mode: Mode, folder: Path, *words: str | Path) -> None:
        super().__init__(subject, mode, folder)
        self._words = words

    def __enter__(self) -> Self:
        self.processes = [self.enter_context(self._start("ops", *self._words))]
        return self

    def finish(self) -> TimedCalls:
        write_text(self.folder / _TIMES_FILE, json.dumps(self.do("times_us")))
        return TimedCalls(folder=self.subject.host.evidence(self.folder))


@dataclass(frozen=True)
class OpSets(CallSets):
    """A call runs each node. A mode with no other is paired with itself, and just repeats."""

    cuts: Mapping[str, Path] = field(default_factory=dict)  # a folder by mode
    profiles: Mapping[str, OpsProfiled] = field(default_factory=dict)
    what = "time in these nodes"

    def times_us(self, mode: Mode) -> dict[int, dict[str, float]]:
        """By repeat and node."""
        return {
            each.repeat: self._read(each.calls) for each in self.timed(Side(mode)) if each.calls
        }

    def _read(self, calls: TimedCalls) -> dict[str, float]:
        times = json.loads((self.subject.host.folder / calls.folder / _TIMES_FILE).read_text())
        return {node: max(time_us, _UNSEEN_US) for node, time_us in times.items()}

    def caller(self, side: Side, folder: Path, pool: list[bytes]) -> Caller:
        return OpsWorker(self.subject, side.mode, folder, "time", self.cuts[side.label])

    def calls_a_repeat(self, call_s: float) -> float:
        requests = max(each.requests for each in self.profiles.values())
        return max(requests, estimates.op_calls_s(self.subject.host.settings) / call_s)

    def checked(self, *_: Side | TimedCalls | list[bytes] | Reference) -> dict[str, Any]:
        return {}  # each worker checks its outputs as it starts

    def cost_us(self, side: Side, calls: TimedCalls) -> float:
        times = self._read(calls)
        return sum(row.runs * times.get(row.node, 0) for row in self.profiles[side.label].rows)

    def why_stop(self, pair: Pair, found: Progress) -> Stopped | None:
        repeats, asked = len(found.looks), self.subject.host.settings.repeat
        if pair[0] == pair[1]:
            return "repeats" if repeats >= (asked or LEAST_REPEATS) else None
        stopped = super().why_stop(pair, found)
        # The sum may be plain while each row's interval, which pays for the others, is still wide.
        return None if stopped == "settled" and repeats < estimates.OP_REPEATS else stopped

    def _memory_bytes(self, side: Side) -> int:
        return TENSORFLOW_BYTES + 3 * size_on_disk(self.cuts[side.label])
