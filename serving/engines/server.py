"""Talking to a server: one that recqual started, or one that already runs."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from recqual.analysis.quoting import quoted
from recqual.analysis.records import as_bytes
from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.hosts.process import Process
from recqual.serving.client.replies import RequestError
from recqual.serving.client.result import Outputs
from recqual.serving.client.target import Caller, Target, connect, target_of
from recqual.worker.named_inputs import NamedInputs

MODEL_FAILED = r"Running model failed.*"


@dataclass(frozen=True)
class Server:
    address: str  # HOST:PORT
    mode: Mode
    process: Process | None  # None for an endpoint
    timeout_s: float
    # What TensorFlow Serving's APIs know the model by.
    served_name: str = ""
    served_version: int | None = None
    inputs: NamedInputs | None = None

    @property
    def target(self) -> Target:
        found = target_of(self.mode.url or self.address, self.served_name, self.served_version)
        return replace(found, inputs=self.inputs)

    @property
    def origin(self) -> str:
        """Words that name an endpoint in a remark about its replies."""
        return f" from {self.mode.url}" if self.mode.url else ""

    @contextlib.contextmanager
    def connect(self) -> Iterator["Client"]:
        """For many requests, one after the other, on one connection."""
        with contextlib.closing(connect(self.target, self.timeout_s)) as caller:
            yield Client(self, caller)

    def predict(self, records: Sequence[bytes | str]) -> Outputs | None:
        """Send one request on a new connection. None if the server returns no scores."""
        with self.connect() as client:
            return client.predict(records)

    def pause(self) -> None:
        if self.process:
            self.process.pause()

    def resume(self) -> None:
        if self.process:
            self.process.resume()

    def log(self) -> str:
        return self.process.output() if self.process else ""

    def failure(self, error: RequestError, about: str = "") -> ProcessError:
        """`about` says what the request held."""
        to = f" to {self.mode.url}" if self.mode.url and self.mode.url not in str(error) else ""
        held = f" with {about}" if about else ""
        return ProcessError(f"a request{to}{held} failed: {quoted(error)}{self.diagnosis()}")

    def diagnosis(self) -> str:
        """What the server's side shows of a failure, as further lines of a message."""
        if self.process is None:
            return ""
        if self.process.has_ended(within_s=0.2):  # its sockets close a moment before that
            return f"\n{self.process.failure(self.process.ending())}"
        if logged := re.search(MODEL_FAILED, self.log()):
            return f"\n{self.process.failure('logged:', logged[0])}"
        return ""


@dataclass(frozen=True)
class Client:
    """Its first request also connects, and reads the signature where the protocol has one."""

    server: Server
    caller: Caller

    def predict(self, records: Sequence[bytes | str]) -> Outputs | None:
        """None if the server returns no scores. A failure raises ProcessError."""
        return self.send(self.prepare(records))

    def prepare(self, records: Sequence[bytes | str]) -> Any:
        try:
            return self.caller.prepare(as_bytes(records))
        except RequestError as error:
            raise self.server.failure(error) from None

    def send(self, request: Any) -> Outputs | None:
        try:
            return self.caller.send(request)
        except RequestError as error:
            raise self.server.failure(error) from None


def diagnosis(servers: Sequence[Server]) -> str:
    """That of the first instance that shows a failure."""
    return next(filter(None, (each.diagnosis() for each in servers)), "")
