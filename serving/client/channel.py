"""What the load loop needs from a protocol."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from recqual.serving.client.result import Outcome, Outputs

RECONNECT_GAP_S = 0.01  # keeps a closed loop from spinning on a dead port


class Reply(NamedTuple):
    outcome: Outcome
    cause: str = ""
    outputs: Outputs | None = None
    confirmed: bool = True  # the server said that its model ran
    sent: bool = True


class Prepared(NamedTuple):
    """A request, with what its reply is read by."""

    body: bytes
    rows: int
    scores: bool


class Channel(Protocol):
    """Carries numbered requests to a server. No call blocks, and none raises on a fault."""

    retries: int

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        """Connect ahead of a phase, and report each request's end to `on_reply` from now on."""

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Any:
        """Make a request ready before it is due. InputError if it can never be sent."""

    def send(self, number: int, request: Any) -> None:
        """`on_reply` is called later, never from inside this call."""

    def flush(self) -> None:
        """Ends a run of `send` calls, which may have waited to leave together."""

    def time_out(self, number: int) -> Reply:
        """Give a request up, and say how it ended."""

    def close(self) -> None: ...
