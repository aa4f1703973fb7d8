"""The model alone: scores and inner tensors from a worker process that keeps it loaded."""

import base64
import contextlib
import json
import select
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from recqual.analysis.quoting import quoted
from recqual.analysis.records import as_bytes
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, ProcessError, Unavailable
from recqual.core.results.entries import Measurement, Runtime, TimelineTaken
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch, Process
from recqual.serving.client.result import Outputs
from recqual.serving.engines import engine_of
from recqual.serving.engines.embedded import Embedded
from recqual.worker.brpc.scores import unpack_outputs


class Refused(ProcessError):
    """The graph raised an error for a batch."""


class Watched(NamedTuple):
    """One request, in the graph as TensorFlow ran it. A tensor is named NODE:SLOT."""

    nodes: dict[str, tuple[str, list[str]]]  # the op and inputs of each that the request reaches
    fetched: list[str]
    sizes: dict[str, int]
    sketches: Outputs  # a small tensor itself, and a large one folded
    outputs: Outputs


class Predictor:
    """`predict(records)` gives each output as an array with a row a record."""

    def __init__(
        self, host: Host, model: str, saved_model: Path, mode: Mode, is_reference: bool = False
    ) -> None:
        self._host, self._model, self._saved_model, self._mode = host, model, saved_model, mode
        self._loaded = saved_model  # or the mode's own export
        self._is_reference = is_reference  # or any other worker that is not the contract's
        self.accept = mode.accept
        self._process: Process | None = None
        self._load_failure: Exception | None = None

    def __call__(self, records: Sequence[bytes | str]) -> Outputs:
        return self.fetch([], records)

    def fetch(self, tensors: Sequence[str], records: Sequence[bytes | str]) -> Outputs:
        """The values that the named tensors take for this batch."""
        question = {"tensors": list(tensors), "records": _encoded(as_bytes(records))}
        self.load()
        if tensors and self._loaded != self._saved_model:
            raise Unavailable(f"{self._mode.name}'s own export may not have the inner tensors")
        return _decoded(self._ask("fetch", len(records), **question)["values"])

    def each(self, requests: Sequence[Sequence[bytes]], threads: int) -> list[Outputs | None]:
        """So many at a time. None stands for one that was refused."""
        answer = self._ask("each", 0, requests=list(map(_encoded, requests)), threads=threads)
        return [each and _decoded(each) for each in answer["values"]]

    def watch(
        self, records: Sequence[bytes], scratch: Path, beside: Sequence[bytes] = ()
    ) -> Watched:
        """`beside` is a request that other threads repeat meanwhile."""
        folder = self._host.inside(self._mode.container, scratch)
        question = {"records": _encoded(records), "beside": _encoded(beside), "folder": folder}
        answer = self._ask("watch", len(records), **question)
        answer.update((key, _decoded(answer[key])) for key in ("outputs", "sketches"))
        return Watched(**answer)

    def _ask(self, kind: str, size: int, **question: object) -> dict[str, Any]:
        answer = ask(self.load(), {"kind": kind, **question}, self._host.settings.step_timeout)
        if "refused" in answer:
            raise Refused(f"the model refused a batch of {size}: {quoted(answer['refused'])}")
        return answer

    def load(self) -> Process:
        """Start the worker unless it is running. A model that failed to load is not tried again."""
        if self._load_failure:
            raise self._load_failure
        if self._process is None or self._process.exit_code is not None:
            self.close()
            try:
                self._process = self._start()
            except (ProcessError, CutShort) as error:
                self._load_failure = error
                raise
        return self._process

    def close(self) -> None:
        if self._process:
            self._process.stop()

    def _start(self) -> Process:
        host = self._host
        mode = self._mode if self._is_reference else _as_validated(host, self._mode)
        self._loaded = mode.saved_model or self._saved_model
        progress.info("%s: loading the model (%s)", self._model, mode.label)
        log = host.new_folder(self._model, f"probe-{mode.label}") / "worker.log"
        self._process = start_worker(host, self._model, mode, log, "probe", self._loaded)
        runtime = Runtime(**ask(self._process, None, host.settings.step_timeout)["runtime"])
        if mode is not self._mode:
            host.note(
                f"The contract ran {mode.name} under {runtime.title} in container "
                f"{mode.container}, which is not where that mode serves."
            )
        elif not self._is_reference:
            record_worker(host, mode, runtime)
        return self._process


def _encoded(records: Sequence[bytes]) -> list[str]:
    return [base64.b64encode(each).decode() for each in records]


def _decoded(values: str) -> Outputs:
    return unpack_outputs(base64.b64decode(values)) or {}


def start_worker(host: Host, model: str, mode: Mode, log: Path, *words: str | Path) -> Process:
    """One of the worker's programs that can be asked."""
    return host.launcher.start(
        Launch(
            f"the {model} worker ({mode.label})",
            host.worker(mode.python, *words, container=mode.container),
            log,
            host.environment_of(mode, model),
            mode.cpus,
            pipes=True,
            container=mode.container,
            memory_nodes=mode.memory_nodes,
        )
    )


def ask(process: Process, question: object, timeout_s: float) -> dict[str, Any]:
    """One JSON line to a worker, and one back. Its first line comes with no question."""
    assert process.popen.stdin
    assert process.popen.stdout
    if question is not None:
        with contextlib.suppress(BrokenPipeError):  # reading the answer finds out why
            process.popen.stdin.write(json.dumps(question).encode() + b"\n")
            process.popen.stdin.flush()
    if not select.select([process.popen.stdout], [], [], timeout_s)[0]:
        raise process.timed_out(f"gave no answer in {timeout_s:g} s")
    line = process.popen.stdout.readline()
    if not line.endswith(b"\n"):
        process.wait(timeout_s)
        raise process.failure(process.ending())
    answer: dict[str, Any] = json.loads(line)
    if "error" in answer:
        raise process.failure("failed", answer["error"])
    return answer


def record_worker(host: Host, mode: Mode, runtime: Runtime) -> None:
    """Another engine has a TensorFlow of its own. A server that was timed says more than this."""
    record = host.recorded()
    timed = [*record.all(Measurement), *record.all(TimelineTaken)]
    is_known = any((each.host, each.mode) == (host.name, mode.name) for each in timed)
    if isinstance(engine := engine_of(host, mode), Embedded) and not is_known:
        engine.record(runtime, "recqual's worker, with no server")


def _as_validated(host: Host, mode: Mode) -> Mode:
    """The mode's interpreter and CPUs mean nothing in another container. Its environment does."""
    container = host.settings.validate_container
    if container in (None, mode.container):
        return mode
    elsewhere = dict.fromkeys(["python", "cpus", "memory_nodes"])
    return mode.model_copy(update=elsewhere | {"container": container})
