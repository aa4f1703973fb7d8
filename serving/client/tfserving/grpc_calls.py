"""The gRPC API: its requests and replies, and one request at a time."""

import re
from collections.abc import Sequence
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from recqual.serving.client import replies
from recqual.serving.client.blocking import RequestError, outputs_of
from recqual.serving.client.channel import Reply
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.serving.client.tfserving.signature import Signature, read_signature, unreadable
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


def request_body(target: Target, signature: Signature, records: Sequence[bytes]) -> bytes:
    request = _request("PredictRequest", target)
    request.model_spec.signature_name = SIGNATURE
    tensor = request.inputs[signature.input_key]
    tensor.dtype = tensors.STRING
    for size in [len(records), 1] if signature.is_column else [len(records)]:
        tensor.tensor_shape.dim.add(size=size)
    tensor.string_val.extend(records)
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
        signature = self._signature = self._signature or read_signature(self, self._target)
        body = self._call(messages.PREDICT, request_body(self._target, signature, records))
        return outputs_of(read_reply(signature, body, len(records), scores=True))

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
            failed = failure(error, self._target)
        raise RequestError(failed.cause, failed.outcome)


def _parse(kind: str, body: bytes) -> Any:
    try:
        return message(kind).FromString(body)
    except DecodeError:
        raise RequestError(unreadable(f"it is no {kind}").cause) from None
