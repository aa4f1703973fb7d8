"""Pipelined baidu_std on one connection, which is made again when it is lost."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

from recqual.analysis.errors import InputError
from recqual.serving.client import replies
from recqual.serving.client.channel import Reply
from recqual.serving.client.result import Outcome
from recqual.worker.brpc import echo
from recqual.worker.brpc.address import split_address
from recqual.worker.brpc.frames import Frame, FrameError, take_frame
from recqual.worker.brpc.scores import ASK_FOR_SCORES

_FIRST_CORRELATION_ID = 2**40 + 2  # as brpc_client's, so that frames have the same size
_RECONNECT_GAP_S = 0.01  # keeps a closed loop from spinning on a dead port


class BrpcChannel(asyncio.BufferedProtocol):
    def __init__(
        self, address: str, timeout_s: float, max_retry: int, attachment: bytes, checksum: bool
    ) -> None:
        self._address, self._timeout_s, self._max_retry = address, timeout_s, max_retry
        self._attachment, self._checksum = attachment, checksum
        self._transport: asyncio.Transport | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._writable = False
        self._scratch = memoryview(bytearray(256 << 10))
        self._buffer = bytearray()
        self._garbage: FrameError | None = None
        # Requests wait here, not in the transport, so that a timeout frees their memory.
        self._waiting: OrderedDict[int, bytes] = OrderedDict()
        self._sent: dict[int, bytes] = {}
        self._retried: dict[int, int] = {}
        self.retries = 0

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        self._on_reply = on_reply
        if self._transport is None:
            await self._start_connecting()

    def encode(self, number: int, records: Sequence[bytes], scores: bool) -> bytes:
        attachment = ASK_FOR_SCORES if scores else self._attachment
        message, correlation_id = b"\n".join(records), _FIRST_CORRELATION_ID + number
        try:
            return echo.encode_request(correlation_id, message, attachment, number, self._checksum)
        except FrameError as error:
            raise InputError(
                f"cannot send {len(records)} records at once: {error}; lower the batch size"
            ) from None

    def send(self, number: int, request: bytes) -> None:
        self._waiting[number] = request
        if self._transport is None:
            self._start_connecting()
        self._flush()

    def time_out(self, number: int) -> Reply:
        self._waiting.pop(number, None)
        self._retried.pop(number, None)
        if self._sent.pop(number, None) is None and self._transport is None:
            cause = replies.connect_cause(self._address, TimeoutError())
            return Reply(Outcome.CONNECTION, cause, sent=False)
        return Reply(Outcome.TIMEOUT, replies.timeout_cause(self._address, self._timeout_s))

    def close(self) -> None:
        self._waiting.clear()
        self._sent.clear()
        if self._connecting:
            self._connecting.cancel()
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._garbage = transport, None
        self._buffer.clear()
        self.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        cause = replies.lost_cause(self._address, self._garbage or error)
        self._fail_all(cause)

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._flush()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._scratch

    def buffer_updated(self, nbytes: int) -> None:
        self._buffer += self._scratch[:nbytes]
        try:
            while self._buffer and (frame := take_frame(self._buffer)):
                self._receive(frame)
        except FrameError as error:
            self._garbage = error
            if self._transport:
                self._transport.abort()

    def _receive(self, frame: Frame) -> None:
        number = frame.meta.correlation_id - _FIRST_CORRELATION_ID
        request = self._sent.pop(number, None)
        if request is None:  # it has timed out
            return
        retried = self._retried.pop(number, 0)
        if frame.meta.response.error_code == echo.OVER_LIMIT and retried < self._max_retry:
            self._retried[number] = retried + 1
            self.retries += 1
            self.send(number, request)
        else:
            self._on_reply(number, replies.read_reply(frame, self._attachment))

    def _flush(self) -> None:
        transport = self._transport
        while self._waiting and self._writable and transport and not transport.is_closing():
            number, request = self._waiting.popitem(last=False)
            self._sent[number] = request
            transport.write(request)

    def _start_connecting(self) -> asyncio.Task[None]:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        return self._connecting

    async def _connect(self) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                host, port = split_address(self._address)
                await asyncio.get_running_loop().create_connection(lambda: self, host, port)
        except OSError as error:
            self._fail_all(replies.connect_cause(self._address, error))
            await asyncio.sleep(_RECONNECT_GAP_S)
        self._connecting = None
        if self._waiting and self._transport is None:
            self._start_connecting()

    def _fail_all(self, cause: str) -> None:
        sent, waiting = self._sent, self._waiting
        self._sent, self._waiting, self._retried = {}, OrderedDict(), {}
        for number in (*sent, *waiting):
            self._on_reply(number, Reply(Outcome.CONNECTION, cause, sent=number in sent))
