"""gRPC under load: one connection, on which each request is a stream of its own."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

import grpc

from recqual.analysis.tsv import Records
from recqual.serving.client import replies
from recqual.serving.client.channel import RECONNECT_GAP_S, Prepared, Reply
from recqual.serving.client.result import Outcome
from recqual.serving.client.target import Target
from recqual.serving.client.tfserving import grpc_calls
from recqual.serving.client.tfserving.signature import LEAST_PATIENCE_S, Signature
from recqual.worker.tfserving.messages import GET_STATUS, PREDICT


class GrpcChannel:
    """grpc.aio would send only at the loop's next turn, after the next request is encoded."""

    retries = 0

    def __init__(
        self, target: Target, signature: Signature, timeout_s: float, records: Records
    ) -> None:
        self._records = records
        self._target, self._signature, self._timeout_s = target, signature, timeout_s
        self._channel = grpc_calls.open_channel(target)
        self._predict = self._channel.unary_unary(PREDICT)
        self._calls: dict[int, tuple[Any, Prepared]] = {}

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        self._on_reply, self._loop = on_reply, asyncio.get_running_loop()
        with contextlib.suppress(grpc.RpcError):  # whatever the answer, the call connects
            self._channel.unary_unary(GET_STATUS)(b"", timeout=LEAST_PATIENCE_S)

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Prepared:
        records = self._records.batch(first_row, size)
        body = grpc_calls.request_body(self._target, self._signature, records)
        return Prepared(body, len(records), scores)

    def send(self, number: int, request: Prepared) -> None:
        def ended(_: Any) -> None:  # on a thread of gRPC's
            with contextlib.suppress(RuntimeError):  # the loop is closed
                self._loop.call_soon_threadsafe(self._receive, number)

        call = self._predict.future(request.body)
        self._calls[number] = call, request
        call.add_done_callback(ended)

    def flush(self) -> None:
        """`send` holds nothing back."""

    def time_out(self, number: int) -> Reply:
        self._calls.pop(number)[0].cancel()
        return Reply(Outcome.TIMEOUT, replies.waited_cause(self._target.url, self._timeout_s))

    def close(self) -> None:
        self._calls.clear()
        self._channel.close()

    def _receive(self, number: int) -> None:
        if number not in self._calls:  # it has timed out
            return
        call, request = self._calls[number]
        if call.code() is grpc.StatusCode.OK:
            body, signature = call.result(), self._signature
            self._end(number, grpc_calls.read_reply(signature, body, request.rows, request.scores))
        elif (reply := grpc_calls.failure(call, self._target)).sent:
            self._end(number, reply)
        else:
            self._loop.call_later(RECONNECT_GAP_S, self._end, number, reply)

    def _end(self, number: int, reply: Reply) -> None:
        if self._calls.pop(number, None):
            self._on_reply(number, reply)
