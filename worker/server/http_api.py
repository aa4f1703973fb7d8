"""The HTTP side of the server's port: a few fixed pages, Echo in JSON, and the REST API."""

from __future__ import annotations

import http.client
import io
import json
from typing import NamedTuple

from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import MAX_BODY_BYTES, FrameError
from recqual.worker.server import rest_api
from recqual.worker.server.pool import Job
from recqual.worker.server.predictor import Predictor, Servable

_METHODS = (b"GET ", b"HEAD ", b"POST ", b"PUT ", b"DELETE ", b"OPTIONS ", b"PATCH ")
_MAX_HEAD_BYTES = 64 << 10
_ECHO_PATHS = ("/EchoService/Echo", "/example.EchoService/Echo")
_PAGES = {
    "/health": "OK",
    "/version": "example::EchoServiceImpl",
    "/protobufs/example.EchoRequest": "message EchoRequest {\n  required string message = 1;\n}\n",
    "/protobufs/example.EchoService": (
        "service EchoService {\n"
        "  rpc Echo(.example.EchoRequest) returns (.example.EchoResponse);\n}\n"
    ),
}
_STATUSES = {echo.NO_METHOD: 404, echo.BAD_REQUEST: 400, echo.INTERNAL: 500}


class _Head(NamedTuple):
    method: str
    path: str
    body_size: int


class Http:
    """One connection's requests. `finished` is set by the last one that it may carry."""

    def __init__(self, predictor: Predictor, servable: Servable, address: str) -> None:
        self._predictor, self._servable, self._address = predictor, servable, address
        self._head: _Head | None = None
        self._closes = self.finished = False

    def take(self, buffer: bytearray) -> Job | bytes | None:
        """Remove one request: a job, a ready reply, or None while it is incomplete."""
        if self._head is None:
            if not any(method.startswith(buffer[: len(method)]) for method in _METHODS):
                raise FrameError(f"expected baidu_std or HTTP, got {bytes(buffer[:16])!r}")
            end = buffer.find(b"\r\n\r\n", 0, _MAX_HEAD_BYTES)
            if end < 0 and len(buffer) < _MAX_HEAD_BYTES:
                return None
            try:
                self._head, waits = self._read_head(bytes(buffer[: max(end, 0)]))
            except (ValueError, http.client.HTTPException) as error:
                self.finished = True
                return self._refuse(echo.BAD_REQUEST, f"Bad HTTP request: {error}")
            del buffer[: end + 4]
            if waits:
                return b"HTTP/1.1 100 Continue\r\n\r\n"
        head = self._head
        if len(buffer) < head.body_size:
            return None
        body = bytes(memoryview(buffer)[: head.body_size])
        del buffer[: head.body_size]
        self._head, self.finished = None, self._closes
        return self._route(head, body)

    def _read_head(self, text: bytes) -> tuple[_Head, bool]:
        """The head, and whether the client waits for leave to send the body."""
        line, _, rest = text.partition(b"\r\n")
        words = line.decode("latin-1").split(" ")
        if len(words) != 3:
            raise ValueError("expected METHOD PATH VERSION and at most 64 KiB of headers")
        headers = http.client.parse_headers(io.BytesIO(rest))
        size = int(headers.get("Content-Length", "0"))
        if "Transfer-Encoding" in headers or not 0 <= size <= MAX_BODY_BYTES:
            raise ValueError("a body needs a Content-Length of at most 64 MiB")
        self._closes = words[2] != "HTTP/1.1" or headers.get("Connection", "").lower() == "close"
        waits = headers.get("Expect", "").lower() == "100-continue"
        return _Head(words[0], words[1].partition("?")[0], size), waits

    def _route(self, head: _Head, body: bytes) -> Job | bytes:
        if head.path in _ECHO_PATHS and head.method != "HEAD":
            return Job(len(body), lambda: self._echo(body), self._refuse)
        if head.path.lower().startswith("/v1/") and head.method != "HEAD":
            return rest_api.route(self._servable, head.method, head.path, body, _json_response)
        if head.path in _PAGES:
            reply = _response(200, "text/plain", _PAGES[head.path])
        else:
            reply = self._refuse(echo.NO_METHOD, f"Fail to find method on `{head.path}'")
        return reply[: reply.index(b"\r\n\r\n") + 4] if head.method == "HEAD" else reply

    def _echo(self, body: bytes) -> bytes:
        try:
            request = json.loads(body)
            if not isinstance(request, dict) or not isinstance(request.get("message"), str):
                raise ValueError("Missing required field: example.EchoRequest.message")
            message = request["message"].encode()
        except (ValueError, RecursionError) as error:
            text = f"Fail to parse http json body as example.EchoRequest: {error}"
            return self._refuse(echo.BAD_REQUEST, text)
        reply = {"message": self._predictor.answer(message)[0].decode()}
        text = json.dumps(reply, separators=(",", ":"), ensure_ascii=False)
        return _response(200, "application/json", text)

    def _refuse(self, code: int, text: str) -> bytes:
        text = f"[{self._address}][E{code}]{text}"
        return _response(_STATUSES.get(code, 503), "text/plain", text, code)


def _json_response(status: int, body: bytes) -> bytes:
    return _response(status, "application/json", body)


def _response(status: int, content_type: str, text: str | bytes, error_code: int = 0) -> bytes:
    body = text.encode() if isinstance(text, str) else text
    lines = [
        f"HTTP/1.1 {status} {http.client.responses[status]}",
        f"Content-Length: {len(body)}",
        f"Content-Type: {content_type}",
    ]
    if error_code:
        lines.append(f"x-bd-error-code: {error_code}")
    return "\r\n".join(lines).encode() + b"\r\n\r\n" + body
