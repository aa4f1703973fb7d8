"""A server to put under load: one that recqual starts, or one that already runs."""

import contextlib
import re
import signal
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recqual.core.entries import Runtime
from recqual.core.errors import ProcessError
from recqual.core.modes import Mode
from recqual.hosts.host import Host
from recqual.hosts.process import Launch, Process
from recqual.serving.client.blocking import Connection, RequestError
from recqual.serving.client.result import Outputs
from recqual.serving.modes import record_mode

_READY = r"is serving on port=(\d+)\."
_PYTHON = r"recqual-server: Python (\S+)"
_TENSORFLOW = r"recqual-server: TensorFlow (\S+) from (.+)"
# A fresh server's first request may have to optimise and compile the graph.
_FIRST_REQUEST_S = 120.0
_ENDPOINT_REQUEST_S = 5.0


@dataclass(frozen=True)
class Server:
    address: str  # HOST:PORT
    mode: Mode
    process: Process | None  # None for an endpoint
    timeout_s: float

    def predict(self, records: Sequence[bytes | str]) -> Outputs | None:
        """Send one request. None if the server returns no scores."""
        raw = [each.encode() if isinstance(each, str) else each for each in records]
        try:
            with Connection(self.address, self.timeout_s) as connection:
                return connection.predict(raw)
        except RequestError as error:
            raise ProcessError(f"a request failed: {error}{self.diagnosis()}") from None

    def log(self) -> str:
        return self.process.output() if self.process else ""

    def diagnosis(self) -> str:
        """What the server's side shows of a failure, as further lines of a message."""
        if self.process is None:
            return ""
        if self.process.has_ended(within_s=0.2):  # its sockets close a moment before that
            return f"\n{self.process.failure(self.process.ending())}"
        if logged := re.search(r"Running model failed.*", self.log()):
            return f"\n{self.process.failure('logged:', logged[0])}"
        return ""


@contextlib.contextmanager
def serve(
    host: Host,
    model: str,
    saved_model: Callable[[], Path],
    mode: Mode,
    folder: Path,
    flags: Sequence[str] = (),
) -> Iterator[Server]:
    """A fresh server that is ready, and is gone after the block. `folder` takes its log."""
    settings = host.settings
    if mode.address:
        record_mode(host, mode, None)
        host.note(
            f"The server is {settings.endpoint}, whose machine, software and threads recqual "
            "cannot see. The machine shown is the load client's."
        )
        yield Server(mode.address, mode, None, max(_ENDPOINT_REQUEST_S, settings.timeout_ms / 1000))
        return
    program: Sequence[str | Path] = host.worker(mode.python, "server", "--port=0")
    if mode.server:
        program = [*mode.server, f"--listen_addr=127.0.0.1:{_free_port()}"]
    launch = Launch(
        f"the {model} server ({mode.label})",
        [*program, f"--model_path={saved_model()}", *mode.flags, *flags],
        folder / "server.log",
        mode.environment,
        mode.cpus,
        stop_signal=signal.SIGINT,
    )
    with host.launcher.start(launch) as process:
        port = process.wait_for_line(_READY, settings.step_timeout)[1]
        record_mode(host, mode, _runtime(process.output(), mode))
        timeout_s = max(min(_FIRST_REQUEST_S, settings.step_timeout), settings.timeout_ms / 1000)
        yield Server(f"127.0.0.1:{port}", mode, process, timeout_s)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _runtime(log: str, mode: Mode) -> Runtime | None:
    tensorflow, python = re.search(_TENSORFLOW, log), re.search(_PYTHON, log)
    if tensorflow is None:
        return None
    return Runtime(
        python=mode.server[0] if mode.server else mode.python or sys.executable,
        python_version=python[1] if python else "unknown",
        tensorflow=tensorflow[1],
        tensorflow_path=tensorflow[2],
    )
