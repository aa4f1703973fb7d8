"""What a baidu_std reply means, and the words for a lack of any reply."""

import os

from recqual.serving.client.channel import Reply
from recqual.serving.client.result import Outcome
from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import Frame
from recqual.worker.brpc.scores import ASK_FOR_SCORES, unpack_outputs

NO_SUFFIX = (
    'ended in neither "success!" nor "fail!", so nothing shows that a model ran. '
    "Is this a plain echo server?"
)
_FAILED = 'the server answered "tf model infer fail!"'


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
        cause = f"{_FAILED}: {one_line(attachment)}" if explained else _FAILED
        return Reply(Outcome.INFERENCE_FAILED, cause)
    return Reply(Outcome.SUCCESS, "", outputs, message.endswith(echo.SUCCESS_SUFFIX))


def timeout_cause(address: str, timeout_s: float) -> str:
    return f"[E{echo.TIMED_OUT}]{waited_cause(address, timeout_s)}"


def waited_cause(url: str, timeout_s: float) -> str:
    return f"Reached timeout={timeout_s * 1000:g}ms @{url}"


def connect_cause(address: str, error: OSError) -> str:
    return f"Fail to connect to {address}: {_reason(error)}"


def lost_cause(address: str, error: Exception | None) -> str:
    return f"Lost the connection to {address}: {_reason(error) if error else 'it was closed'}"


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and (error.errno or 0) > 0:
        return os.strerror(error.errno or 0)
    return str(error) or "no answer in time"


def one_line(raw: bytes) -> str:
    return " ".join(raw[:600].decode(errors="replace").split())
