"""A server that is asked for scores, with requests that overlap, and the judge of each reply."""

import contextlib
import dataclasses
import queue
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recqual.analysis.graph import read_graph
from recqual.analysis.quoting import quoted
from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import ANY_FINITE
from recqual.core.config.values import cpu_set
from recqual.core.config.workspace import use_scratch
from recqual.serving.client.replies import RequestError, is_turned_away
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Caller, connect
from recqual.serving.engines.logged_scores import CutLog, LoggedScores
from recqual.serving.engines.server import Server
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import differences, has_rows, wrong_rows
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.requests import Request

_LEAST_OPEN, _MOST_OPEN, _OPEN_AT_AN_ENDPOINT = 4, 64, 8
_PATIENCE_S = 30.0  # for large requests that wait behind each other

# A refusal, a reply whose scores the log cut, or None for a reply without scores.
Answer = Outputs | RequestError | CutLog | None


class Asker(contextlib.ExitStack):
    def __init__(
        self, subject: ModelUnderTest, server: Server, log: LoggedScores | None = None
    ) -> None:
        super().__init__()
        self.server, self.log, settings = server, log, subject.host.settings
        self.most_open = min(_OPEN_AT_AN_ENDPOINT, settings.max_inflight or _MOST_OPEN)
        if server.process:
            mode = server.mode
            cpus = cpu_set(mode.cpus) if mode.cpus else subject.host.usable_cpus(mode.container)
            self.most_open = max(_LEAST_OPEN, min(_MOST_OPEN, 2 * len(cpus)))
        self._idle: queue.SimpleQueue[Caller] = queue.SimpleQueue()
        self._pool = ThreadPoolExecutor(self.most_open)
        self.callback(self._pool.shutdown, wait=False, cancel_futures=True)

    def be_patient(self) -> None:
        """For a server that has shown that it answers."""
        self.server = dataclasses.replace(
            self.server, timeout_s=max(self.server.timeout_s, _PATIENCE_S)
        )
        self._idle = queue.SimpleQueue()

    def ask_together(self, requests: Sequence[Request]) -> list[Answer]:
        """Those that a full queue turned away are then sent one at a time."""
        answers = list(self._pool.map(lambda each: self.ask(each, is_alone=False), requests))
        return [
            self.ask(each) if isinstance(found, RequestError) and is_turned_away(found) else found
            for each, found in zip(requests, answers, strict=True)
        ]

    def ask(self, request: Request, is_alone: bool = True) -> Answer:
        """Raises ProcessError if the server dies or does not answer."""
        try:
            caller = self._idle.get_nowait()
        except queue.Empty:
            caller = connect(self.server.target, self.server.timeout_s)
            self.callback(caller.close)
        try:
            if self.log:
                return self.log.of(len(request.records), lambda: caller.predict(request.records))
            return caller.predict(request.records)
        except CutLog as cut:
            return cut
        except RequestError as error:
            is_refusal = request.is_optional and error.outcome == Outcome.RPC_ERROR
            is_refusal |= is_turned_away(error) and not is_alone
            if is_refusal or error.outcome == Outcome.INFERENCE_FAILED:
                return error
            raise self.server.failure(error, request.about) from None
        finally:
            self._idle.put(caller)


@contextlib.contextmanager
def fresh_asker(
    subject: ModelUnderTest, mode: Mode, is_logged: bool, instance: int = 0
) -> Iterator[Asker]:
    """A log of scores is huge and holds the records, so it is not kept."""
    engine, host = subject.engine(mode), subject.host
    with contextlib.ExitStack() as stack:
        if is_logged:
            folder = Path(tempfile.mkdtemp(prefix="scores-", dir=use_scratch(host.workspace.tmp)))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        else:
            folder = subject.new_folder(mode.label, "scores")
        flags = engine.flags_for_scores if is_logged else ()
        own = {folder: engine.instances()[instance]}
        launch = engine.launch(subject.family.name, subject.saved_model, own, flags)
        server, log = stack.enter_context(launch)()[0], None
        if is_logged and server.process:
            export = mode.export if mode.export and mode.export.exists() else subject.saved_model()
            signatures = read_graph(export).signatures.values()
            outputs = {key: each.tensor for own in signatures for key, each in own.outputs.items()}
            log = LoggedScores(server.process.launch.log, outputs)
        asker = stack.enter_context(Asker(subject, server, log))
        asker.be_patient()
        yield asker


class Fault(NamedTuple):
    request: Request
    remark: str
    rows: Sequence[int] = ()  # the places in the request whose scores are wrong
    largest_difference: float | None = None
    is_refusal: bool = False


def fault_in(
    subject: ModelUnderTest, mode: Mode, reference: Reference, request: Request, answer: Answer
) -> Fault | None:
    """What is wrong with this answer, by the reference."""
    wanted, edges = reference.answer(request.records), subject.edge_records()
    if isinstance(answer, CutLog):
        return None
    if wanted is None:
        if isinstance(answer, dict) and has_rows(answer, len(request.records)):
            return Fault(request, "it scores a request that the reference refuses")
        return None
    if request.about and not is_finite(wanted):
        return None  # the reference itself fails on a record that no traffic holds
    if isinstance(answer, RequestError):
        refusal = f"it refuses a request that the reference scores: {quoted(answer)}"
        return Fault(request, refusal, is_refusal=True)
    if answer is None:
        return Fault(request, "its reply has no scores, but its earlier replies had them")
    is_extreme = mode.accept and not edges.extreme.isdisjoint(request.records)
    bound = ANY_FINITE if is_extreme else reference.tolerance(mode)
    largest, remark = differences(answer, wanted, bound)
    if remark is None:
        return None
    rows = wrong_rows(answer, wanted, bound)
    return Fault(request, remark, rows, largest if np.isfinite(largest) else None)


def is_finite(outputs: Outputs) -> bool:
    return all(np.isfinite(each).all() for each in outputs.values() if each.dtype.kind == "f")
