"""REST under load. Each open request has a connection to itself, so none waits behind another."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import h11

from recqual.analysis.tsv import Records
from recqual.serving.client import replies
from recqual.serving.client.channel import RECONNECT_GAP_S, Prepared, Reply
from recqual.serving.client.result import Outcome
from recqual.serving.client.target import Target
from recqual.serving.client.tfserving import rest
from recqual.serving.client.tfserving.signature import Signature
from recqual.worker.brpc.flags import split_address

MAX_CONNECTIONS = 512  # fits the usual limit of 1,024 open files
_READY_AHEAD = 8


class RestChannel:
    retries = 0

    def __init__(
        self, target: Target, signature: Signature, timeout_s: float, records: Records
    ) -> None:
        self._records = records
        self._target, self._signature, self._timeout_s = target, signature, timeout_s
        self._path = f"{rest.model_path(target)}:predict"
        self._headers = [
            (b"Host", target.address.encode("idna")),
            (b"Content-Type", b"application/json"),
        ]
        self._idle: list[_Link] = []
        self._busy: dict[int, tuple[_Link, Prepared]] = {}
        self._waiting: OrderedDict[int, Prepared] = OrderedDict()
        self._connecting: set[asyncio.Task[None]] = set()

    async def open(self, on_reply: Callable[[int, Reply], None]) -> None:
        self._on_reply = on_reply
        while len(self._idle) + len(self._connecting) < min(_READY_AHEAD, MAX_CONNECTIONS):
            self._start_connecting()
        await asyncio.gather(*self._connecting)

    def encode(self, number: int, first_row: int, size: int, scores: bool) -> Prepared:
        records = self._records.batch(first_row, size)
        return Prepared(rest.request_body(self._signature, records), len(records), scores)

    def send(self, number: int, request: Prepared) -> None:
        self._waiting[number] = request
        self._dispatch()

    def flush(self) -> None:
        """`send` holds nothing back."""

    def time_out(self, number: int) -> Reply:
        cause = replies.waited_cause(self._target.url, self._timeout_s)
        if self._waiting.pop(number, None) is None:
            self._busy.pop(number)[0].abort()  # its late reply would be taken for the next one's
            asyncio.get_running_loop().call_soon(self._dispatch)
            return Reply(Outcome.TIMEOUT, cause)
        if not self._busy:
            cause = replies.connect_cause(self._target.url, TimeoutError())
            return Reply(Outcome.CONNECTION, cause, sent=False)
        return Reply(Outcome.TIMEOUT, f"{cause}, while waiting for a free connection", sent=False)

    def close(self) -> None:
        self._waiting.clear()
        for task in self._connecting:
            task.cancel()
        for link in [*self._idle, *(link for link, _ in self._busy.values())]:
            link.abort()

    def answered(self, link: "_Link", number: int, status: int, body: bytes) -> None:
        request = self._busy.pop(number)[1]
        reply = rest.read_reply(self._signature, status, body, request.rows, request.scores)
        self._on_reply(number, reply)
        if link.is_open():
            self._idle.append(link)
        self._dispatch()

    def lost(self, link: "_Link", number: int | None, error: Exception | None) -> None:
        if link in self._idle:
            self._idle.remove(link)
        if number is not None:
            del self._busy[number]
            cause = replies.lost_cause(self._target.url, error)
            self._on_reply(number, Reply(Outcome.CONNECTION, cause))
        self._dispatch()

    def _dispatch(self) -> None:
        while self._waiting and self._idle:
            if (link := self._idle.pop()).is_open():
                number, request = self._waiting.popitem(last=False)
                self._busy[number] = link, request
                headers = [*self._headers, (b"Content-Length", b"%d" % len(request.body))]
                head = h11.Request(method="POST", target=self._path, headers=headers)
                link.post(number, head, request.body)
        while len(self._connecting) < min(len(self._waiting), MAX_CONNECTIONS - len(self._busy)):
            self._start_connecting()

    def _start_connecting(self) -> None:
        self._connecting.add(asyncio.create_task(self._connect()))

    async def _connect(self) -> None:
        loop, (host, port) = asyncio.get_running_loop(), split_address(self._target.address)
        try:
            async with asyncio.timeout(self._timeout_s):
                self._idle.append(
                    (await loop.create_connection(lambda: _Link(self), host, port))[1]
                )
        except OSError as error:
            # A request that came later has an attempt of its own.
            if self._waiting and not isinstance(error, TimeoutError):
                cause = replies.connect_cause(self._target.url, error)
                number = self._waiting.popitem(last=False)[0]
                self._on_reply(number, Reply(Outcome.CONNECTION, cause, sent=False))
            await asyncio.sleep(RECONNECT_GAP_S)
        self._connecting.discard(asyncio.current_task())
        self._dispatch()


class _Link(asyncio.Protocol):
    """One connection."""

    def __init__(self, channel: RestChannel) -> None:
        self._channel, self._http = channel, h11.Connection(h11.CLIENT)
        self._number: int | None = None
        self._status, self._body = 0, bytearray()

    def is_open(self) -> bool:
        return not self._transport.is_closing()

    def post(self, number: int, head: h11.Request, body: bytes) -> None:
        self._number, self._body = number, bytearray()
        events = (head, h11.Data(data=body), h11.EndOfMessage())
        self._transport.write(b"".join(self._http.send(each) or b"" for each in events))

    def abort(self) -> None:
        self._number = None
        self._transport.abort()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        number, self._number = self._number, None
        self._channel.lost(self, number, error)

    def eof_received(self) -> None:
        self.data_received(b"")  # it ends a reply that gave no length

    def data_received(self, data: bytes) -> None:
        if (number := self._number) is None:
            self.abort()
            return
        try:
            self._http.receive_data(data)
            is_whole = self._read()
        except h11.RemoteProtocolError as error:
            self.abort()
            self._channel.lost(self, number, ValueError(str(error)[:200]) if data else None)
            return
        if is_whole:
            self._number = None
            if self._http.their_state is h11.DONE and self._http.trailing_data == (b"", False):
                self._http.start_next_cycle()
            else:
                self.abort()
            self._channel.answered(self, number, self._status, bytes(self._body))

    def _read(self) -> bool:
        while True:
            event = self._http.next_event()
            if isinstance(event, h11.Response):
                self._status = event.status_code
            elif isinstance(event, h11.Data):
                self._body += event.data
                if len(self._body) > rest.MAX_REPLY_BYTES:
                    raise h11.RemoteProtocolError("the reply is over 256 MiB")
            elif not isinstance(event, h11.InformationalResponse):
                return isinstance(event, h11.EndOfMessage)
