"""How a request ended: what a baidu_std reply means, and the words for a lack of any reply."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from recqual.analysis.quoting import shortened
from recqual.serving.client.result import Outcome, Outputs
from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import Frame
from recqual.worker.brpc.scores import ASK_FOR_SCORES, unpack_outputs
from recqual.worker.brpc.tensors import Tensor
from recqual.worker.named_inputs import NamedInputs, Unfit

NO_SUFFIX = (
    'ended in neither "success!" nor "fail!", so nothing shows that a model ran. '
    "Is this a plain echo server?"
)
# How each protocol says that the server's queue is full.
_TURNED_AWAY = ("[E2004]", "[HTTP 429]", "[HTTP 503]", "[UNAVAILABLE]", "[RESOURCE_EXHAUSTED]")
FAILED = 'the server answered "tf model infer fail!"'


class RequestError(Exception):
    """A request failed. The message is the cause."""

    def __init__(self, cause: str, outcome: Outcome = Outcome.RPC_ERROR) -> None:
        super().__init__(cause)
        self.outcome = outcome


class Reply(NamedTuple):
    outcome: Outcome
    cause: str = ""
    outputs: Outputs | None = None
    confirmed: bool = True  # the server said that its model ran
    sent: bool = True
    packed: bytes = b""  # in place of `outputs`, where there is no time to read them

    def error(self, hint: str = "") -> RequestError:
        return RequestError(self.cause + hint, self.outcome)

    def outputs_or_raise(self) -> Outputs | None:
        if self.outcome != Outcome.SUCCESS:
            raise self.error()
        return self.outputs


def is_turned_away(cause: object) -> bool:
    return any(code in str(cause) for code in _TURNED_AWAY)


def tensors_of(inputs: NamedInputs, records: Sequence[bytes]) -> dict[str, Tensor]:
    """Records that make no tensors count as refused by the model, as they do in a worker."""
    try:
        return inputs.tensors(records)
    except Unfit as error:
        raise RequestError(str(error), Outcome.INFERENCE_FAILED) from None


def read_reply(frame: Frame, own_attachment: bytes = b"") -> Reply:
    response = frame.meta.response
    if response.error_code:
        text, label = one_line(response.error_text), f"[E{response.error_code}]"
        return Reply(Outcome.RPC_ERROR, text if label in text else label + text)
    try:
        message, attachment = echo.decode_content(frame)
        outputs = unpack_outputs(attachment)
    except ValueError as error:
        return Reply(Outcome.RPC_ERROR, f"unreadable reply: {error}")
    if message.endswith(echo.FAILURE_SUFFIX):
        explained = attachment not in (b"", ASK_FOR_SCORES, own_attachment)
        cause = f"{FAILED}: {one_line(attachment)}" if explained else FAILED
        return Reply(Outcome.INFERENCE_FAILED, cause)
    return Reply(Outcome.SUCCESS, "", outputs, message.endswith(echo.SUCCESS_SUFFIX))


def timed_out(where: str, timeout_s: float, is_brpc: bool = False) -> Reply:
    label = f"[E{echo.TIMED_OUT}]" if is_brpc else ""
    return Reply(Outcome.TIMEOUT, f"{label}Reached timeout={timeout_s * 1000:g}ms @{where}")


def not_connected(where: str, error: OSError) -> Reply:
    return Reply(Outcome.CONNECTION, f"Fail to connect to {where}: {_reason(error)}", sent=False)


def lost(where: str, error: Exception | None) -> Reply:
    reason = _reason(error) if error else "it was closed"
    return Reply(Outcome.CONNECTION, f"Lost the connection to {where}: {reason}")


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0)
    return str(error) or "no answer in time"


def one_line(raw: bytes, most: int = 600) -> str:
    return shortened(raw[:2400].decode(errors="replace"), most)
