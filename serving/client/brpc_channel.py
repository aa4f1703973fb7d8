"""Pipelined baidu_std on one connection, which is made again when it is lost."""

import asyncio
import os
import select
from array import array
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from recqual.analysis.errors import InputError
from recqual.analysis.tsv import Records
from recqual.serving.client import replies
from recqual.serving.client.flags import ClientFlags
from recqual.serving.client.load import RECONNECT_GAP_S, Channel
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import Outcome
from recqual.serving.client.tensor_file import TensorFile
from recqual.worker.brpc import echo
from recqual.worker.brpc.flags import split_address
from recqual.worker.brpc.frames import Frame, FrameError, find_frame, frame_head
from recqual.worker.brpc.scores import ASK_FOR_SCORES, OUTPUTS_MARK

_FIRST_CORRELATION_ID = 2**40 + 2  # as brpc_client's, so that frames have the same size
_INBOX_BYTES = 1 << 20
_HELD_BYTES = 64 << 20
_HELD_ROWS = 200_000  # short records would slow the start
_MOST_BYTES_AT_ONCE, _MOST_PIECES_AT_ONCE = 512 << 10, 128
_OK = Outcome.SUCCESS  # an enum is slow to look into
_SUCCESS = Reply(_OK)

Request = tuple[bytes, bytes | memoryview, bytes]  # a frame in pieces, so that none is copied


class _Messages:
    """A TSV's batches. The first 64 MiB are held ready: joining one costs as much as sending it."""

    def __init__(self, records: Records) -> None:
        self._records = records
        text, self._starts = bytearray(), array("q", [0])
        for record in records:
            if len(text) + len(record) >= _HELD_BYTES or len(self._starts) > _HELD_ROWS:
                break
            text += record
            text += b"\n"
            self._starts.append(len(text))
        self._text = memoryview(text)

    def of(self, first_row: int, size: int) -> bytes | memoryview:
        starts = self._starts
        if first_row + size < len(starts):
            return self._text[starts[first_row] : starts[first_row + size] - 1]
        return b"\n".join(self._records.batch(first_row, size))


class BrpcChannel(asyncio.BufferedProtocol, Channel):
    def __init__(self, flags: ClientFlags, records: Records | TensorFile) -> None:
        self._address, self._timeout_s = flags.target().address, flags.timeout_ms / 1000
        self._attachment, self._checksum = os.fsencode(flags.attachment), flags.enable_checksum
        self._max_retry = flags.max_retry
        self._message: Callable[[int, int], bytes | memoryview] = (
            _Messages(records).of if isinstance(records, Records) else records.message
        )
        self._meta = echo.request_meta(0)
        self._call = self._meta.request
        self._transport: asyncio.Transport | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._writable = False
        self._inbox, self._filled = bytearray(_INBOX_BYTES), 0
        self._garbage: FrameError | None = None
        # Requests wait here, not in the transport, so that a timeout frees their memory.
        self._waiting: OrderedDict[int, Request] = OrderedDict()
        self._sent: dict[int, Request] = {}
        self._retried: dict[int, int] = {}

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        self._on_reply = on_reply
        if self._transport is None:
            await self._start_connecting()

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Request:
        attachment = ASK_FOR_SCORES if scores else self._attachment
        message, correlation_id = self._message(first_row, size), _FIRST_CORRELATION_ID + number
        try:
            if self._checksum:
                extras = attachment, number, self._checksum
                return b"", echo.encode_request(correlation_id, bytes(message), *extras), b""
            if attachment:
                self._meta.attachment_size = len(attachment)
            else:
                self._meta.ClearField("attachment_size")
            self._meta.correlation_id, self._call.log_id = correlation_id, number
            head = echo.message_head(len(message))
            size_bytes = len(head) + len(message) + len(attachment)
            return frame_head(self._meta, size_bytes) + head, message, attachment
        except FrameError as error:
            raise InputError(
                f"cannot send {size} records at once: {error}; lower the batch size"
            ) from None

    def send(self, number: int, request: Request) -> None:
        self._waiting[number] = request

    def flush(self) -> None:
        transport, waiting = self._transport, self._waiting
        if transport is None:
            if waiting:
                self._start_connecting()
            return
        while waiting and self._writable and not transport.is_closing():
            pieces: list[bytes | memoryview] = []
            size = 0
            while waiting and size < _MOST_BYTES_AT_ONCE and len(pieces) < _MOST_PIECES_AT_ONCE:
                number, request = waiting.popitem(False)
                self._sent[number] = request
                pieces += request
                size += len(request[0]) + len(request[1]) + len(request[2])
            self._write(transport, pieces, size)

    def poll(self, timeout_s: float) -> bool:
        """It reads the socket itself, at a third of the event loop's cost."""
        transport = self._transport
        if transport is None or transport.is_closing() or transport.get_write_buffer_size():
            return False
        if not select.select([self._descriptor], (), (), timeout_s)[0]:
            return True
        try:
            received = os.readv(self._descriptor, [self.get_buffer(-1)])
        except OSError:
            return False
        self.buffer_updated(received)
        return bool(received)

    def time_out(self, number: int) -> Reply:
        self._waiting.pop(number, None)
        self._retried.pop(number, None)
        if self._sent.pop(number, None) is None and self._transport is None:
            return replies.not_connected(self._address, TimeoutError())
        return replies.timed_out(self._address, self._timeout_s, is_brpc=True)

    def close(self) -> None:
        self._waiting.clear()
        self._sent.clear()
        if self._connecting:
            self._connecting.cancel()
        if self._transport:
            self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport, self._garbage = transport, None
        self._descriptor: int = transport.get_extra_info("socket").fileno()
        self._filled = 0
        self.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._fail_all(replies.lost(self._address, self._garbage or error))

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self.flush()

    def get_buffer(self, sizehint: int) -> memoryview:
        if self._filled == len(self._inbox):  # one reply is larger than all of it
            self._inbox = self._inbox + bytes(self._filled)
        return memoryview(self._inbox)[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        """Replies are read where they lie, and only an incomplete one is moved."""
        inbox, at, filled = self._inbox, 0, self._filled + nbytes
        try:
            while at < filled and (found := find_frame(inbox, at, filled)):
                meta, start, at = found
                self._receive(meta, start, at)
        except FrameError as error:
            self._garbage = error
            if self._transport:
                self._transport.abort()
        if 0 < at < filled:
            inbox[: filled - at] = inbox[at:filled]
        self._filled = filled - at

    def _receive(self, meta: Any, start: int, end: int) -> None:
        number = meta.correlation_id - _FIRST_CORRELATION_ID
        request = self._sent.pop(number, None)
        if request is None:  # it has timed out
            return
        retried = self._retried.pop(number, 0)
        if echo.is_plain_success(meta, self._inbox, start, end):
            attached = end - meta.attachment_size
            if self._inbox.startswith(OUTPUTS_MARK, attached, end):
                self._on_reply(number, Reply(_OK, packed=bytes(self._inbox[attached:end])))
            else:
                self._on_reply(number, _SUCCESS)
        elif meta.response.error_code == echo.OVER_LIMIT and retried < self._max_retry:
            self._retried[number] = retried + 1
            self.retries += 1
            self.send(number, request)
            self.flush()
        else:
            frame = Frame(meta, bytes(memoryview(self._inbox)[start:end]))
            self._on_reply(number, replies.read_reply(frame, self._attachment))

    def _write(
        self, transport: asyncio.Transport, pieces: list[bytes | memoryview], size: int
    ) -> None:
        """Straight to the socket, since a transport would first copy the pieces into one."""
        try:
            written = (
                0 if transport.get_write_buffer_size() else os.writev(self._descriptor, pieces)
            )
        except OSError:  # full or broken, and the transport handles both
            written = 0
        if written < size:
            transport.write(b"".join(pieces)[written:])

    def _start_connecting(self) -> asyncio.Task[None]:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        return self._connecting

    async def _connect(self) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                host, port = split_address(self._address)
                await asyncio.get_running_loop().create_connection(lambda: self, host, port)
        except OSError as error:
            self._fail_all(replies.not_connected(self._address, error))
            await asyncio.sleep(RECONNECT_GAP_S)
        self._connecting = None
        if self._waiting and self._transport is None:
            self._start_connecting()

    def _fail_all(self, reply: Reply) -> None:
        sent, waiting = self._sent, self._waiting
        self._sent, self._waiting, self._retried = {}, OrderedDict(), {}
        for number in (*sent, *waiting):
            self._on_reply(number, reply._replace(sent=number in sent))
