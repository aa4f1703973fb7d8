"""Trying an export in the legacy TensorFlow: its C loader and the embedded server, in one start."""

import base64
import json
import signal
from dataclasses import dataclass, field
from pathlib import Path

from recqual.core.config.modes import REPEATABLE
from recqual.core.errors import ProcessError
from recqual.hosts.host import Host, progress
from recqual.hosts.process import Launch, Process
from recqual.serving.client.blocking import Connection, RequestError
from recqual.serving.client.result import Outputs
from recqual.worker.brpc.scores import unpack_outputs

Requests = list[list[bytes]]
_READY = r"is serving on port=(\d+)\."


@dataclass(frozen=True)
class Scored:
    """The outputs of each request, or why there are none."""

    outputs: list[Outputs] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class Trial:
    tensorflow: str  # its version
    requests: Requests
    unloadable: str | None  # why the C loader refuses the export
    c_loader: Scored
    server: Scored


def try_legacy(host: Host, model: str, saved_model: Path, requests: Requests) -> Trial:
    python, container = host.settings.legacy_python, host.settings.legacy_container
    progress.info("%s: loading the model (legacy)", model)
    folder = host.new_folder(model, "legacy")
    question_file, answer_file = folder / "question.json", folder / "answer.json"
    path = host.inside(container, saved_model)
    encoded = [[base64.b64encode(record).decode() for record in each] for each in requests]
    question_file.write_text(json.dumps({"model": path, "requests": encoded}))
    files = [host.inside(container, file) for file in (question_file, answer_file)]
    flags = ["--port=0", f"--model_path={path}"]
    launch = Launch(
        f"the {model} worker (legacy)",
        host.worker(python, "legacy", *files, *flags, container=container),
        folder / "worker.log",
        REPEATABLE,
        stop_signal=signal.SIGINT,
        container=container,
    )
    with host.launcher.start(launch) as process:
        try:
            server = _ask_server(process, requests, host.settings.step_timeout)
        except ProcessError as error:
            if not answer_file.is_file():  # it never got as far as the server
                raise
            server = Scored(problem=str(error))
    answer = json.loads(answer_file.read_text())
    outputs = [unpack_outputs(base64.b64decode(each)) or {} for each in answer.get("outputs", [])]
    c_loader = Scored(outputs, answer.get("refused"))
    return Trial(
        answer["runtime"]["tensorflow"], requests, answer.get("unloadable"), c_loader, server
    )


def _ask_server(process: Process, requests: Requests, timeout_s: float) -> Scored:
    port = process.wait_for_line(_READY, timeout_s)[1]
    try:
        with Connection(f"127.0.0.1:{port}", timeout_s) as connection:
            return Scored([connection.predict(records) or {} for records in requests])
    except RequestError as error:
        return Scored(problem=f"a request failed: {error}")
