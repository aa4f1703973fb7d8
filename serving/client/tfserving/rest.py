"""The REST API: its requests and replies, sent one at a time or under load."""

import asyncio
import http.client
import select
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

import h11
from google.protobuf import json_format

from recqual.analysis.quoting import shortened
from recqual.analysis.tsv import Records
from recqual.serving.client import replies
from recqual.serving.client.load import RECONNECT_GAP_S, Channel
from recqual.serving.client.replies import Reply, RequestError
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.serving.client.tensor_file import TensorFile
from recqual.serving.client.tfserving.signature import (
    Prepared,
    Signature,
    read_signature,
    unreadable,
)
from recqual.worker.brpc.flags import split_address
from recqual.worker.named_inputs import Arrays
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import SIGNATURE_FIELD, message

MAX_CONNECTIONS = 512  # fits the usual limit of 1,024 open files
_READY_AHEAD = 8
MAX_REPLY_BYTES = 256 << 20
_OUTCOMES = {400: Outcome.INFERENCE_FAILED, 500: Outcome.INFERENCE_FAILED, 504: Outcome.TIMEOUT}
_WRONG_PORT = "Is this the REST port? For gRPC, write grpc://"


def model_path(target: Target) -> str:
    version = "" if target.version is None else f"/versions/{target.version}"
    return f"/v1/models/{quote(target.name, safe='')}{version}"


def request_body(inputs: Arrays) -> bytes:
    """Several inputs go by column, since a sparse one's parts have no row for each record."""
    values = {key: tensors.input_to_json(array) for key, array in inputs.items()}
    first, *others = values.values()
    return tensors.dump_json({"inputs": values} if others else {"instances": first})


def read_reply(signature: Signature, status: int, body: bytes, rows: int, scores: bool) -> Reply:
    if status != 200:
        return _refusal(status, body)
    try:
        keys, is_by_column = list(signature.outputs), len(signature.inputs) > 1
        found = tensors.load_json(body)["outputs" if is_by_column else "predictions"]
        if not keys[1:]:
            found = {keys[0]: found}
        elif not is_by_column:
            found = {key: [row[key] for row in found] for key in keys}
        outputs = {key: tensors.from_json(found[key], signature.outputs[key]) for key in keys}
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
        return self.send(self.prepare(records))

    def prepare(self, records: Sequence[bytes]) -> Prepared:
        signature = self._signature = self._signature or read_signature(self, self._target)
        inputs = signature.of_records(records, self._target.inputs)
        return Prepared(request_body(inputs), len(records))

    def send(self, request: Prepared) -> Outputs | None:
        assert self._signature
        status, body = self._exchange("POST", ":predict", request.body)
        return read_reply(self._signature, status, body, request.rows, True).outputs_or_raise()

    def channel(self, timeout_s: float, records: Records | TensorFile) -> Channel:
        return RestChannel(self._target, read_signature(self, self._target), timeout_s, records)

    def status(self) -> Any:
        return self._get("", "GetModelStatusResponse")

    def signatures(self) -> Any:
        return self._get("/metadata", "SignatureDefMap", "metadata", SIGNATURE_FIELD)

    def _get(self, call: str, kind: str, *keys: str) -> Any:
        status, body = self._exchange("GET", call, None)
        if status != 200:
            raise _refusal(status, body).error()
        try:
            found = tensors.load_json(body)
            for key in keys:
                found = found[key]
            return json_format.ParseDict(found, message(kind)(), ignore_unknown_fields=True)
        except (ValueError, TypeError, KeyError, json_format.ParseError):
            raise RequestError(
                f"{self._target.url}{model_path(self._target)}{call} does not answer as TensorFlow "
                f"Serving does: {replies.one_line(body, 200)}. Check the host and the port"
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
            raise replies.timed_out(url, self._timeout_s).error() from None
        except (OSError, http.client.HTTPException) as error:
            self.close()
            is_garbage = type(error) is http.client.BadStatusLine
            reply = replies.lost(url, ValueError("it sent no HTTP") if is_garbage else error)
            raise reply.error("" if self._signature else f". {_WRONG_PORT}") from None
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
            raise replies.not_connected(self._target.url, error).error() from None


class RestChannel(Channel):
    """Each open request has a connection to itself, so none waits behind another."""

    def __init__(
        self, target: Target, signature: Signature, timeout_s: float, records: Records | TensorFile
    ) -> None:
        self._records = records
        self._target, self._signature, self._timeout_s = target, signature, timeout_s
        self._path = f"{model_path(target)}:predict"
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
        inputs = self._signature.of_rows(self._records, first_row, size)
        return Prepared(request_body(inputs), size, scores)

    def send(self, number: int, request: Prepared) -> None:
        self._waiting[number] = request
        self._dispatch()

    def time_out(self, number: int) -> Reply:
        late = replies.timed_out(self._target.url, self._timeout_s)
        if self._waiting.pop(number, None) is None:
            self._busy.pop(number)[0].abort()  # its late reply would be taken for the next one's
            asyncio.get_running_loop().call_soon(self._dispatch)
            return late
        if not self._busy:
            return replies.not_connected(self._target.url, TimeoutError())
        return late._replace(cause=f"{late.cause}, while waiting for a free connection", sent=False)

    def close(self) -> None:
        self._waiting.clear()
        for task in self._connecting:
            task.cancel()
        for link in [*self._idle, *(link for link, _ in self._busy.values())]:
            link.abort()

    def answered(self, link: "_Link", number: int, status: int, body: bytes) -> None:
        request = self._busy.pop(number)[1]
        reply = read_reply(self._signature, status, body, request.rows, request.scores)
        self._on_reply(number, reply)
        if link.is_open():
            self._idle.append(link)
        self._dispatch()

    def lost(self, link: "_Link", number: int | None, error: Exception | None) -> None:
        if link in self._idle:
            self._idle.remove(link)
        if number is not None:
            del self._busy[number]
            self._on_reply(number, replies.lost(self._target.url, error))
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
                _, link = await loop.create_connection(lambda: _Link(self), host, port)
                self._idle.append(link)
        except OSError as error:
            # A request that came later has an attempt of its own.
            if self._waiting and not isinstance(error, TimeoutError):
                number = self._waiting.popitem(last=False)[0]
                self._on_reply(number, replies.not_connected(self._target.url, error))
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
            self._channel.lost(
                self, number, ValueError(shortened(str(error), 200)) if data else None
            )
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
                if len(self._body) > MAX_REPLY_BYTES:
                    raise h11.RemoteProtocolError("the reply is over 256 MiB")
            elif not isinstance(event, h11.InformationalResponse):
                return isinstance(event, h11.EndOfMessage)
