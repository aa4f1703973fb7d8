"""The blocking connection that a target's scheme asks for."""

from collections.abc import Sequence
from typing import Protocol

from recqual.serving.client.blocking import Connection
from recqual.serving.client.result import Outputs
from recqual.serving.client.target import Target


class Caller(Protocol):
    """Sends one request at a time on one connection, and raises RequestError."""

    def predict(self, records: Sequence[bytes]) -> Outputs | None: ...

    def close(self) -> None: ...


def connect(target: Target, timeout_s: float) -> Caller:
    return Connection(target.address, timeout_s)
