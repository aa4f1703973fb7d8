"""The REST API: its requests and replies, and one request at a time."""

import http.client
import select
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from google.protobuf import json_format

from recqual.serving.client import replies
from recqual.serving.client.blocking import RequestError, outputs_of
from recqual.serving.client.channel import Reply
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.serving.client.tfserving.signature import Signature, read_signature, unreadable
from recqual.worker.brpc.flags import split_address
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import SIGNATURE_FIELD, message

MAX_REPLY_BYTES = 256 << 20
_OUTCOMES = {400: Outcome.INFERENCE_FAILED, 500: Outcome.INFERENCE_FAILED, 504: Outcome.TIMEOUT}
_WRONG_PORT = "Is this the REST port? For gRPC, write grpc://"


def model_path(target: Target) -> str:
    version = "" if target.version is None else f"/versions/{target.version}"
    return f"/v1/models/{quote(target.name, safe='')}{version}"


def request_body(signature: Signature, records: Sequence[bytes]) -> bytes:
    values = tensors.records_to_json(records)
    return tensors.dump_json(
        {"instances": [[v] for v in values] if signature.is_column else values}
    )


def read_reply(signature: Signature, status: int, body: bytes, rows: int, scores: bool) -> Reply:
    if status != 200:
        return _refusal(status, body)
    try:
        found = tensors.load_json(body)["predictions"]
        is_named = len(signature.outputs) > 1
        outputs = {
            key: tensors.from_json([row[key] for row in found] if is_named else found, dtype)
            for key, dtype in signature.outputs.items()
        }
    except KeyError as error:
        return unreadable(f"it lacks `{error.args[0]}`")
    except (ValueError, TypeError) as error:
        return unreadable(error)
    return signature.reply(outputs, rows, scores)


def _refusal(status: int, body: bytes) -> Reply:
    try:
        said = str(tensors.load_json(body)["error"]).encode(errors="replace")
    except (ValueError, TypeError, KeyError):
        said = body
    cause = f"[HTTP {status}] {replies.one_line(said)}".strip()
    return Reply(_OUTCOMES.get(status, Outcome.RPC_ERROR), cause)


class RestCaller:
    """http.client knows nothing of proxies, and follows no redirect."""

    def __init__(self, target: Target, timeout_s: float) -> None:
        self._target, self._timeout_s = target, timeout_s
        self._http = http.client.HTTPConnection(*split_address(target.address), timeout=timeout_s)
        self._signature: Signature | None = None

    def close(self) -> None:
        self._http.close()

    def predict(self, records: Sequence[bytes]) -> Outputs | None:
        signature = self._signature = self._signature or read_signature(self, self._target)
        status, body = self._exchange("POST", ":predict", request_body(signature, records))
        return outputs_of(read_reply(signature, status, body, len(records), scores=True))

    def status(self) -> Any:
        return self._get("", "GetModelStatusResponse")

    def signatures(self) -> Any:
        return self._get("/metadata", "SignatureDefMap", "metadata", SIGNATURE_FIELD)

    def _get(self, call: str, kind: str, *keys: str) -> Any:
        status, body = self._exchange("GET", call, None)
        if status != 200:
            outputs_of(_refusal(status, body))
        try:
            found = tensors.load_json(body)
            for key in keys:
                found = found[key]
            return json_format.ParseDict(found, message(kind)(), ignore_unknown_fields=True)
        except (ValueError, TypeError, KeyError, json_format.ParseError):
            raise RequestError(
                f"{self._target.url}{model_path(self._target)}{call} does not answer as TensorFlow "
                f"Serving does: {replies.one_line(body[:200])}. Check the host and the port"
            ) from None

    def _exchange(self, method: str, call: str, body: bytes | None) -> tuple[int, bytes]:
        url = self._target.url
        self._connect()
        try:
            headers = {"Content-Type": "application/json"} if body else {}
            self._http.request(method, model_path(self._target) + call, body, headers)
            with self._http.getresponse() as response:
                content = bytearray()
                while len(content) <= MAX_REPLY_BYTES and (more := response.read(1 << 20)):
                    content += more
            if response.length or len(content) > MAX_REPLY_BYTES:
                raise http.client.HTTPException("the reply was cut short, or is over 256 MiB")
        except TimeoutError:
            self.close()
            raise RequestError(
                replies.waited_cause(url, self._timeout_s), Outcome.TIMEOUT
            ) from None
        except (OSError, http.client.HTTPException) as error:
            self.close()
            is_garbage = type(error) is http.client.BadStatusLine
            cause = replies.lost_cause(url, ValueError("it sent no HTTP") if is_garbage else error)
            hint = "" if self._signature else f". {_WRONG_PORT}"
            raise RequestError(cause + hint, Outcome.CONNECTION) from None
        return response.status, bytes(content)

    def _connect(self) -> None:
        if self._http.sock:
            closed = select.poll()  # an idle connection has nothing to read but its end
            closed.register(self._http.sock, select.POLLIN)
            if not closed.poll(0):
                return
            self.close()
        try:
            self._http.connect()
        except OSError as error:
            cause = replies.connect_cause(self._target.url, error)
            raise RequestError(cause, Outcome.CONNECTION) from None
