"""The model alone: scores and inner tensors from a worker process that keeps it loaded."""

import base64
import contextlib
import json
import select
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recqual.analysis.quoting import quoted
from recqual.analysis.records import as_bytes
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, ProcessError, Unavailable
from recqual.core.results.entries import ModeUsed, Runtime
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch, Process
from recqual.serving.client.result import Outputs
from recqual.serving.engines.embedded import Embedded
from recqual.worker.brpc.scores import unpack_outputs


class Refused(ProcessError):
    """The graph raised an error for a batch."""


class Predictor:
    """`predict(records)` gives each output as an array with a row a record."""

    def __init__(
        self, host: Host, model: str, saved_model: Path, mode: Mode, is_reference: bool = False
    ) -> None:
        self._host, self._model, self._saved_model, self._mode = host, model, saved_model, mode
        self._loaded = saved_model  # or the mode's own export
        self._is_reference = is_reference
        self._process: Process | None = None
        self._load_failure: Exception | None = None

    def __call__(self, records: Sequence[bytes | str]) -> Outputs:
        return self.fetch([], records)

    def fetch(self, tensors: Sequence[str], records: Sequence[bytes | str]) -> Outputs:
        """The values that the named tensors take for this batch."""
        raw = as_bytes(records)
        process = self.load()
        if tensors and self._loaded != self._saved_model:
            raise Unavailable(f"{self._mode.name}'s own export need not keep the inner tensors")
        question = {
            "tensors": list(tensors),
            "records": [base64.b64encode(r).decode() for r in raw],
        }
        answer = ask(process, question, self._host.settings.step_timeout)
        if "refused" in answer:
            raise Refused(
                f"the model refused a batch of {len(records)}: {quoted(answer['refused'])}"
            )
        return unpack_outputs(base64.b64decode(answer["values"])) or {}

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
                f"The contract ran {mode.name} under TensorFlow {runtime.tensorflow} in container "
                f"{mode.container}, which is not where that mode serves."
            )
        elif not self._is_reference:
            record_worker(host, mode, runtime)
        return self._process


def start_worker(host: Host, model: str, mode: Mode, log: Path, *words: str | Path) -> Process:
    """One of the worker's programs that can be asked."""
    return host.launcher.start(
        Launch(
            f"the {model} worker ({mode.label})",
            host.worker(mode.python, *words, container=mode.container),
            log,
            host.environment_of(mode),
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
    """Another engine has a TensorFlow of its own. A server that has run says more than this."""
    is_known = any(
        (e.host, e.mode) == (host.name, mode.name) for e in host.recorded().all(ModeUsed)
    )
    if Embedded.runs(mode) and not is_known:
        Embedded(host, mode).record(runtime, "recqual's worker, with no server")


def _as_validated(host: Host, mode: Mode) -> Mode:
    """The mode's interpreter and CPUs mean nothing in another container. Its environment does."""
    container = host.settings.validate_container
    if container in (None, mode.container):
        return mode
    elsewhere = dict.fromkeys(["python", "cpus", "memory_nodes"])
    return mode.model_copy(update=elsewhere | {"container": container})
