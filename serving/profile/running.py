"""Making a profile's calls: which, on what records, and in a fresh worker or through a server."""

import contextlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

from recqual.analysis.labelled import Labelled
from recqual.analysis.quoting import quoted
from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import InputError, ProcessError
from recqual.core.family import Family
from recqual.core.results.entries import Data, Runtime
from recqual.core.results.entries.profile import TimedCalls
from recqual.core.results.input_files import files_of
from recqual.hosts.heartbeat import Heartbeat
from recqual.hosts.process import Process
from recqual.serving.activity import judge_activity, missing_in_logs
from recqual.serving.client.result import Outputs
from recqual.serving.engines.server import Server
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.predictor import ask, record_worker, start_worker
from recqual.worker.profiling.calls import (
    RESPONSES_FILE,
    SCORED,
    SINGLES,
    TIMINGS_FILE,
    Calls,
    Refusal,
    singles,
)

# The worker holds them in memory, beside the model.
_POOL_BYTES = 32 << 20


@dataclass(frozen=True)
class Plan:
    batches: list[int]  # of the latencies
    batch: int  # of all else
    warmup: int
    repeats: int
    duration: float


def plan_of(settings: Settings, family: Family, mode: Mode) -> Plan:
    batches, usual = settings.profile_batches, family.declaration.contract.batch
    return Plan(
        batches,
        usual if usual in batches else max(batches),
        max(settings.profile_warmup, 1 if mode.compile_log else 0),
        settings.profile_repeats,
        settings.profile_duration,
    )


def pool_of(records: Records) -> list[bytes]:
    pool, size = [], 0
    for row in range(len(records)):
        pool.append(records[row])
        size += len(pool[-1])
        if size > _POOL_BYTES:
            break
    return pool


_TIMED = r"recqual-profile: timing starts(.*?)recqual-profile: timing stops"


class Series(Data):
    """The timed calls of one batch size, in order."""

    name: str
    batch: int
    first_row: int
    start_us: list[float]
    latency_us: list[float]


def files_of_calls(calls: TimedCalls) -> list[str]:
    return [f"{calls.folder}/{name}" for name in (TIMINGS_FILE, RESPONSES_FILE)]


def timings(subject: ModelUnderTest, calls: TimedCalls) -> list[Series]:
    text = (subject.host.folder / calls.folder / TIMINGS_FILE).read_text()
    return [Series(**each) for each in json.loads(text)]


def responses(subject: ModelUnderTest, calls: TimedCalls, name: str) -> Outputs:
    with np.load(subject.host.folder / calls.folder / RESPONSES_FILE) as saved:
        own = (key for key in saved.files if key.startswith(f"{name}/"))
        return {key.partition("/")[2]: saved[key] for key in own}


class Caller(contextlib.ExitStack, ABC):
    """A fresh process that makes the `Calls`. Entering starts it, without waiting for it."""

    def __init__(
        self,
        subject: ModelUnderTest,
        mode: Mode,
        folder: Path,
        pool: Sequence[bytes] = (),
        scored: Labelled | None = None,
    ) -> None:
        super().__init__()
        self.subject, self.mode, self.folder = subject, mode, folder
        self.pool, self.scored = pool, scored
        self.plan = plan_of(subject.host.settings, subject.family, mode)
        self.processes: list[Process] = []

    @abstractmethod
    def await_ready(self) -> None: ...

    @abstractmethod
    def do(self, method: str, *arguments: Any) -> Any:
        """One of `Calls`, on the pool."""

    @abstractmethod
    def finish(self) -> TimedCalls:
        """Score, and save what was timed."""

    def run(self) -> TimedCalls:
        """A whole profile."""
        with self:
            self.await_ready()
            with Heartbeat() as heartbeat:
                if self.pool:
                    self.do("time", asdict(self.plan))
            return self.finish().model_copy(update={"lapse": heartbeat.lapse})


class InWorker(Caller):
    def __enter__(self) -> Self:
        host, mode = self.subject.host, self.mode
        use_scratch(host.workspace.tmp)
        with contextlib.ExitStack() as undo:
            scratch = undo.enter_context(TemporaryDirectory("", "profile-", host.workspace.tmp))
            Path(scratch).chmod(0o755)  # a container's user may be another
            files = [Path(scratch, name) for name in ("pool", "scored")]
            scored = self.scored.records if self.scored else ()
            for path, records in zip(files, (self.pool, scored), strict=True):
                with path.open("wb") as file:
                    file.writelines(record + b"\n" for record in records)
            paths = mode.saved_model or self.subject.saved_model(), *files, self.folder
            self.processes = [undo.enter_context(self._start("profile", *paths))]
            self.push(undo.pop_all())
        return self

    def _start(self, program: str, *words: str | Path) -> Process:
        log = self.folder / f"{program}.log"
        return start_worker(
            self.subject.host, self.subject.family.name, self.mode, log, program, *words
        )

    def await_ready(self) -> None:
        record_worker(self.subject.host, self.mode, Runtime(**self._ask(None)["runtime"]))

    def do(self, method: str, *arguments: Any) -> Any:
        return self._ask([method, *arguments], self.plan.duration)["value"]

    def finish(self) -> TimedCalls:
        host, mode, (process,) = self.subject.host, self.mode, self.processes
        answer = self._ask(["finish", self.plan.batch, mode.evidence.needs_trace])
        if process.wait(host.settings.step_timeout):  # only then is its log whole
            raise process.failure(process.ending())
        if self.scored and (refused := answer.pop("refused", None)):
            raise _refused(self.scored, *refused)
        log = process.output()
        active, evidence = judge_activity(mode, [answer.pop("ops", [])], [log])
        answer["compiled"] = _compiled(mode, re.findall(_TIMED, log, re.DOTALL))
        return TimedCalls(
            folder=host.evidence(self.folder), active=active, evidence=evidence, **answer
        )

    def _ask(self, question: object, timed_s: float = 0) -> dict[str, Any]:
        return ask(self.processes[0], question, self.subject.host.settings.step_timeout + timed_s)


class ThroughServer(Caller):
    """On one connection to the mode's first instance, or to the `server` that was set."""

    server: Server | None = None

    def __enter__(self) -> Self:
        if not self.server:
            self._ready = self.enter_context(self.subject.launch(self.mode, self.folder))
        return self

    def await_ready(self) -> None:
        servers = [self.server] if self.server else self._ready()
        self._server = server = servers[0]
        self.processes = [each.process for each in servers if each.process]
        self._edges: list[int] = []  # of the log, where timing started and stopped
        connection = self.enter_context(server.connect())
        self._calls = Calls(
            connection.prepare, connection.send, lambda _: self._edges.append(len(server.log()))
        )

    def do(self, method: str, *arguments: Any) -> Any:
        return getattr(self._calls, method)(self.pool, *arguments)

    def finish(self) -> TimedCalls:
        calls, scored, edges = self._calls, self.scored, self._edges
        try:
            calls.score(SINGLES, singles(self.pool), 1)
            calls.score(SCORED, scored.records if scored else (), self.plan.batch)
        except Refusal as refusal:
            if scored:
                raise _refused(scored, refusal.row, str(refusal)) from None
            raise ProcessError(str(refusal)) from None
        if logged := self._server.diagnosis():  # predictor_server answers "success" regardless
            raise ProcessError(f"a request failed{logged}")
        self.folder.mkdir(exist_ok=True)
        calls.save(self.folder)
        log = self._server.log()
        timed = [log[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]
        folder = self.subject.host.evidence(self.folder)
        calls_made = TimedCalls(folder=folder, compiled=_compiled(self.mode, timed))
        if missing := missing_in_logs(self.mode, [self._server]):
            calls_made.active, calls_made.evidence = False, missing
        return calls_made


def size_on_disk(saved_model: Path) -> int:
    return sum(path.stat().st_size for path in files_of(saved_model))


def _compiled(mode: Mode, logs: Sequence[str]) -> bool:
    return any(mode.compile_log and re.search(mode.compile_log, log, re.MULTILINE) for log in logs)


def _refused(scored: Labelled, row: int, reason: str) -> InputError:
    return InputError(
        f"{scored.place(row)}: the model could not score this record: {quoted(reason)}"
    )
