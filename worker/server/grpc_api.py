"""TensorFlow Serving's gRPC API: Predict, GetModelMetadata and GetModelStatus."""

from __future__ import annotations

import asyncio
from typing import Any, Awaitable, Callable

import grpc
from google.protobuf.message import DecodeError

from recqual.worker.brpc.frames import MAX_BODY_BYTES
from recqual.worker.named_inputs import TensorInfo
from recqual.worker.server.pool import Pool
from recqual.worker.server.predictor import CallError, Servable, call_job, invalid
from recqual.worker.tfserving import messages, tensors
from recqual.worker.tfserving.messages import SIGNATURE, SIGNATURE_FIELD, message

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.max_receive_message_length", MAX_BODY_BYTES),
]


class GrpcApi:
    """Made and used on the event loop."""

    def __init__(self, servable: Servable, pool: Pool) -> None:
        self._servable, self._pool = servable, pool
        calls = {
            messages.PREDICT: self._predict,
            messages.GET_METADATA: self._metadata,
            messages.GET_STATUS: self._status,
        }
        handlers = []
        for path, call in calls.items():
            _, service, method = path.split("/")
            handlers.append(grpc.method_handlers_generic_handler(service, {method: _handler(call)}))
        self._server = grpc.aio.server(handlers=handlers, options=_OPTIONS)

    async def start(self, host: str, port: int) -> str:
        """The address that it listens on. Raises RuntimeError if that cannot be had."""
        host = f"[{host}]" if ":" in host else host
        bound = self._server.add_insecure_port(f"{host}:{port}")
        await self._server.start()
        return f"{host}:{bound}"

    async def stop(self, grace_s: float) -> None:
        await self._server.stop(grace_s)

    async def _status(self, raw: bytes) -> bytes:
        spec = _parse("GetModelStatusRequest", raw).model_spec
        return bytes(self._servable.status(spec).SerializeToString())

    async def _metadata(self, raw: bytes) -> bytes:
        request = _parse("GetModelMetadataRequest", raw)
        if not request.metadata_field:
            raise invalid("GetModelMetadataRequest must specify at least one metadata_field")
        for field in set(request.metadata_field) - {SIGNATURE_FIELD}:
            raise invalid(f"Metadata field {field[:200]} is not supported")
        self._servable.require(request.model_spec)
        reply = message("GetModelMetadataResponse")()
        self._servable.fill_spec(reply.model_spec)
        reply.metadata[SIGNATURE_FIELD].Pack(self._servable.signatures())
        return bytes(reply.SerializeToString())

    async def _predict(self, raw: bytes) -> bytes:
        def deliver(reply: bytes | CallError) -> None:
            if not done.cancelled():
                done.set_result(reply)

        done: asyncio.Future[bytes | CallError] = asyncio.get_running_loop().create_future()
        job = call_job(len(raw), lambda: self._run(raw), fail=lambda error: error)
        self._pool.submit(job, deliver, done.cancelled)
        reply = await done
        if isinstance(reply, CallError):
            raise reply
        return reply

    def _run(self, raw: bytes) -> bytes:
        request = _parse("PredictRequest", raw)
        self._servable.require(request.model_spec)
        if request.model_spec.signature_name not in ("", SIGNATURE):
            name = request.model_spec.signature_name[:200]
            raise CallError("FAILED_PRECONDITION", f'Serving signature key "{name}" not found.')
        outputs = self._servable.predict(_arrays(request.inputs, self._servable.inputs()))
        reply = message("PredictResponse")()
        self._servable.fill_spec(reply.model_spec)
        reply.model_spec.signature_name = SIGNATURE
        for key in dict.fromkeys(request.output_filter) or outputs:
            if key not in outputs:
                raise invalid(
                    f"output tensor alias not found in signature: {key[:200]} "
                    f"Outputs expected to be in the set {{{','.join(outputs)}}}."
                )
            tensors.fill_proto(reply.outputs[key], outputs[key])
        return bytes(reply.SerializeToString())


def _handler(call: Callable[[bytes], Awaitable[bytes]]) -> Any:
    async def handle(raw: bytes, context: Any) -> bytes | None:
        try:
            return await call(raw)
        except CallError as error:
            await context.abort(grpc.StatusCode[error.code], str(error))
        return None

    return grpc.unary_unary_rpc_method_handler(handle)


def _parse(kind: str, raw: bytes) -> Any:
    try:
        request = message(kind).FromString(raw)
    except DecodeError:
        raise invalid(f"the request is not a {kind}") from None
    if not request.HasField("model_spec"):
        raise invalid("Missing ModelSpec")
    return request


def _arrays(inputs: Any, wanted: dict[str, TensorInfo]) -> dict[str, Any]:
    if len(inputs) != len(wanted):
        raise invalid(f"input size does not match signature: {len(inputs)}!={len(wanted)}")
    arrays = {}
    for key, tensor in inputs.items():
        if key not in wanted:
            raise invalid(
                f"input tensor alias not found in signature: {key[:200]}. "
                f"Inputs expected to be in the set {{{','.join(wanted)}}}."
            )
        dtype = tensors.type_number(wanted[key].dtype)
        if tensor.dtype != dtype:
            found = messages.dtype_name(tensor.dtype)
            raise invalid(f"{key} must be of {messages.dtype_name(dtype)}, not {found}")
        if tensor.string_val and wanted[key].shape == [None] and not tensor.tensor_shape.dim:
            # perf_analyzer gives no shape to a batch of scalars.
            tensor.tensor_shape.dim.add(size=len(tensor.string_val))
        try:
            arrays[key] = tensors.from_proto(tensor)
        except ValueError:
            raise invalid(f"tensor parsing error: {key}") from None
    return arrays
