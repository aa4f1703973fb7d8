"""The connection or the channel that a target's scheme asks for. Only that one is imported."""

import os
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Protocol

from recqual.analysis.errors import InputError
from recqual.analysis.tsv import Records
from recqual.serving.client.blocking import Connection, RequestError
from recqual.serving.client.brpc_channel import BrpcChannel
from recqual.serving.client.channel import Channel
from recqual.serving.client.flags import ClientFlags
from recqual.serving.client.result import Outputs
from recqual.serving.client.target import Target

if TYPE_CHECKING:
    from recqual.serving.client.tfserving.grpc_calls import GrpcCaller
    from recqual.serving.client.tfserving.rest import RestCaller


class Caller(Protocol):
    """Sends one request at a time on one connection, and raises RequestError."""

    def predict(self, records: Sequence[bytes]) -> Outputs | None: ...

    def close(self) -> None: ...


def connect(target: Target, timeout_s: float) -> Caller:
    if target.scheme == "brpc":
        return Connection(target.address, timeout_s)
    return _tfserving_caller(target, timeout_s)


def open_channel(flags: ClientFlags, records: Records) -> Channel:
    """InputError if TensorFlow Serving does not say how the model is called."""
    target, timeout_s = flags.target(), flags.timeout_ms / 1000
    if target.scheme == "brpc":
        attachment = os.fsencode(flags.attachment)
        return BrpcChannel(
            target.address, timeout_s, flags.max_retry, attachment, flags.enable_checksum, records
        )
    from recqual.serving.client.tfserving.signature import LEAST_PATIENCE_S, read_signature

    try:
        with closing(_tfserving_caller(target, max(timeout_s, LEAST_PATIENCE_S))) as caller:
            signature = read_signature(caller, target)
    except RequestError as error:
        raise InputError(str(error)) from None
    if target.scheme == "http":
        from recqual.serving.client.tfserving.rest_channel import RestChannel

        return RestChannel(target, signature, timeout_s, records)
    from recqual.serving.client.tfserving.grpc_channel import GrpcChannel

    return GrpcChannel(target, signature, timeout_s, records)


def _tfserving_caller(target: Target, timeout_s: float) -> "RestCaller | GrpcCaller":
    if target.scheme == "http":
        from recqual.serving.client.tfserving.rest import RestCaller

        return RestCaller(target, timeout_s)
    from recqual.serving.client.tfserving.grpc_calls import GrpcCaller

    return GrpcCaller(target, timeout_s)
