"""A server to put under load: one that recqual starts, or one that already runs."""

import contextlib
import re
import signal
import sys
from collections.abc import Iterator, Sequence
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


@dataclass(frozen=True)
class Server:
    address: str  # HOST:PORT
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

    def diagnosis(self) -> str:
        """What the server's side shows of a failure, as further lines of a message."""
        if self.process is None:
            return ""
        if self.process.exit_code is not None:
            return f"\n{self.process.failure(self.process.ending())}"
        if logged := re.search(r"Running model failed.*", self.process.output()):
            return f"\n{self.process.failure('logged:', logged[0])}"
        return ""


@contextlib.contextmanager
def serve(
    host: Host,
    model: str,
    saved_model: Path | None,
    mode: Mode,
    folder: Path,
    flags: Sequence[str] = (),
) -> Iterator[Server]:
    """A fresh server that is ready, and is gone after the block. `folder` takes its log."""
    timeout_s = host.settings.step_timeout
    if mode.address:
        record_mode(host, mode, None)
        # Someone else's server has loaded its model long ago.
        yield Server(mode.address, None, max(10.0, host.settings.timeout_ms / 1000))
        return
    launch = Launch(
        f"the {model} server ({mode.name})",
        host.worker(
            mode.python, "server", f"--model_path={saved_model}", "--port=0", *mode.flags, *flags
        ),
        folder / "server.log",
        mode.env,
        stop_signal=signal.SIGINT,
    )
    with host.launcher.start(launch) as process:
        port = process.wait_for_line(_READY, timeout_s)[1]
        log = process.output()
        record_mode(host, mode, _runtime(log, mode))
        for warning in re.findall(r"--\S+ cannot take effect.*", log):
            host.note(f"Mode {mode.name}: {warning}.")
        yield Server(f"127.0.0.1:{port}", process, timeout_s)


def _runtime(log: str, mode: Mode) -> Runtime | None:
    found = re.search(_TENSORFLOW, log)
    if found is None:
        return None
    return Runtime(
        python=mode.python or sys.executable,
        python_version=python[1] if (python := re.search(_PYTHON, log)) else "unknown",
        tensorflow=found[1],
        tensorflow_path=found[2],
    )
