"""The gRPC API: its requests and replies, sent one at a time or under load."""

import asyncio
import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from recqual.analysis.tsv import Records
from recqual.serving.client import replies
from recqual.serving.client.load import RECONNECT_GAP_S, Channel
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.serving.client.tensor_file import TensorFile
from recqual.serving.client.tfserving.signature import (
    LEAST_PATIENCE_S,
    Prepared,
    Signature,
    read_signature,
    unreadable,
)
from recqual.worker.named_inputs import Arrays
from recqual.worker.tfserving import messages, tensors
from recqual.worker.tfserving.messages import SIGNATURE, SIGNATURE_FIELD, message

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 256 << 20),
    # By default gRPC would go on failing requests for up to two minutes after a server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
]
_MODEL_FAILED = ("INVALID_ARGUMENT", "FAILED_PRECONDITION", "OUT_OF_RANGE", "INTERNAL", "UNKNOWN")
# gRPC gives a broken connection the code that a server gives a full queue. Only the words differ.
_BROKEN = re.compile(
    r"failed to connect|socket closed|connection reset|broken pipe|goaway|end of tcp stream"
    r"|stream removed|cancelling all calls|dns|resolving|recvmsg|sendmsg",
    re.IGNORECASE,
)
_HUNG_UP = re.compile(r"socket closed|connection reset|http1|settings", re.IGNORECASE)
_WRONG_PORT = "Is this the gRPC port? For REST, write http://"


def open_channel(target: Target) -> Any:
    # With its scheme, so that a host called `unix` is a host.
    return grpc.insecure_channel(f"dns:///{target.address}", _OPTIONS)


def request_body(target: Target, inputs: Arrays) -> bytes:
    request = _request("PredictRequest", target)
    request.model_spec.signature_name = SIGNATURE
    for key, array in inputs.items():
        tensors.fill_proto(request.inputs[key], array)
    return bytes(request.SerializeToString())


def read_reply(signature: Signature, body: bytes, rows: int, scores: bool) -> Reply:
    try:
        found = message("PredictResponse").FromString(body).outputs
        outputs = {key: tensors.from_proto(found[key]) for key in signature.outputs if key in found}
    except (DecodeError, ValueError) as error:
        return unreadable(error)
    return signature.reply(outputs, rows, scores)


def failure(error: Any, target: Target) -> Reply:
    code, said = error.code().name, replies.one_line((error.details() or "").encode())
    if code in ("UNAVAILABLE", "UNKNOWN", "CANCELLED") and _BROKEN.search(said):
        is_new = "failed to connect" in said.lower()
        what = "Fail to connect to" if is_new else "Lost the connection to"
        hint = f". {_WRONG_PORT}" if is_new and _HUNG_UP.search(said) else ""
        return Reply(Outcome.CONNECTION, f"{what} {target.url}: {said}{hint}", sent=not is_new)
    if code == "DEADLINE_EXCEEDED":
        return Reply(Outcome.TIMEOUT, f"[{code}] {said} @{target.url}")
    outcome = Outcome.INFERENCE_FAILED if code in _MODEL_FAILED else Outcome.RPC_ERROR
    return Reply(outcome, f"[{code}] {said}".strip())


def _request(kind: str, target: Target) -> Any:
    request = message(kind)()
    request.model_spec.name = target.name
    if target.version is not None:
        request.model_spec.version.value = target.version
    return request


class GrpcCaller:
    def __init__(self, target: Target, timeout_s: float) -> None:
        self._target, self._timeout_s = target, timeout_s
        self._channel = open_channel(target)
        calls = (messages.PREDICT, messages.GET_STATUS, messages.GET_METADATA)
        self._calls = {path: self._channel.unary_unary(path) for path in calls}
        self._signature: Signature | None = None

    def close(self) -> None:
        self._channel.close()

    def predict(self, records: Sequence[bytes]) -> Outputs | None:
        return self.send(self.prepare(records))

    def prepare(self, records: Sequence[bytes]) -> Prepared:
        signature = self._signature = self._signature or read_signature(self, self._target)
        inputs = signature.of_records(records, self._target.inputs)
        return Prepared(request_body(self._target, inputs), len(records))

    def send(self, request: Prepared) -> Outputs | None:
        assert self._signature
        body = self._call(messages.PREDICT, request.body)
        return read_reply(self._signature, body, request.rows, scores=True).outputs_or_raise()

    def channel(self, timeout_s: float, records: Records | TensorFile) -> Channel:
        return GrpcChannel(self._target, read_signature(self, self._target), timeout_s, records)

    def status(self) -> Any:
        request = _request("GetModelStatusRequest", self._target).SerializeToString()
        return _parse("GetModelStatusResponse", self._call(messages.GET_STATUS, request))

    def signatures(self) -> Any:
        request = _request("GetModelMetadataRequest", self._target)
        request.metadata_field.append(SIGNATURE_FIELD)
        body = self._call(messages.GET_METADATA, request.SerializeToString())
        packed = _parse("GetModelMetadataResponse", body).metadata[SIGNATURE_FIELD]
        return _parse("SignatureDefMap", packed.value)

    def _call(self, path: str, body: bytes) -> bytes:
        try:
            return bytes(self._calls[path](body, timeout=self._timeout_s))
        except grpc.RpcError as error:
            raise failure(error, self._target).error() from None


def _parse(kind: str, body: bytes) -> Any:
    try:
        return message(kind).FromString(body)
    except DecodeError:
        raise unreadable(f"it is not a {kind}").error() from None


class GrpcChannel(Channel):
    """One connection, on which each request is a stream of its own.

    grpc.aio would send only at the loop's next turn, after the next request is encoded.
    """

    def __init__(
        self, target: Target, signature: Signature, timeout_s: float, records: Records | TensorFile
    ) -> None:
        self._records = records
        self._target, self._signature, self._timeout_s = target, signature, timeout_s
        self._channel = open_channel(target)
        self._predict = self._channel.unary_unary(messages.PREDICT)
        self._calls: dict[int, tuple[Any, Prepared]] = {}

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        self._on_reply, self._loop = on_reply, asyncio.get_running_loop()
        with contextlib.suppress(grpc.RpcError):  # whatever the answer, the call connects
            self._channel.unary_unary(messages.GET_STATUS)(b"", timeout=LEAST_PATIENCE_S)

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Prepared:
        inputs = self._signature.of_rows(self._records, first_row, size)
        return Prepared(request_body(self._target, inputs), size, scores)

    def send(self, number: int, request: Prepared) -> None:
        def ended(_: Any) -> None:  # on a thread of gRPC's
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(self._receive, number)

        call = self._predict.future(request.body)
        self._calls[number] = call, request
        call.add_done_callback(ended)

    def time_out(self, number: int) -> Reply:
        self._calls.pop(number)[0].cancel()
        return replies.timed_out(self._target.url, self._timeout_s)

    def close(self) -> None:
        self._calls.clear()
        self._channel.close()

    def _receive(self, number: int) -> None:
        if number not in self._calls:  # it has timed out
            return
        call, request = self._calls[number]
        if call.code() is grpc.StatusCode.OK:
            body, signature = call.result(), self._signature
            self._end(number, read_reply(signature, body, request.rows, request.scores))
        elif (reply := failure(call, self._target)).sent:
            self._end(number, reply)
        else:
            self._loop.call_later(RECONNECT_GAP_S, self._end, number, reply)

    def _end(self, number: int, reply: Reply) -> None:
        if self._calls.pop(number, None):
            self._on_reply(number, reply)
