"""One request at a time, for checks that want a server's scores."""

import socket
import time
from collections.abc import Sequence
from typing import Self

from recqual.analysis.errors import InputError
from recqual.analysis.records import as_bytes
from recqual.serving.client import replies
from recqual.serving.client.replies import Reply, RequestError
from recqual.serving.client.result import Outputs
from recqual.worker.brpc.echo import encode_request
from recqual.worker.brpc.flags import split_address
from recqual.worker.brpc.frames import Frame, FrameError, take_frame
from recqual.worker.brpc.scores import ASK_FOR_SCORES
from recqual.worker.brpc.tensors import pack_tensors
from recqual.worker.named_inputs import NamedInputs


class Connection:
    """Connects at the first request, and again after a timeout or a lost connection."""

    def __init__(self, address: str, timeout_s: float, inputs: NamedInputs | None = None) -> None:
        """With `inputs`, records are sent as their tensors."""
        try:
            self._endpoint = split_address(address)
        except ValueError as error:
            raise InputError(str(error)) from None
        self._address, self._timeout_s, self._inputs = address, timeout_s, inputs
        self._socket: socket.socket | None = None
        self._requests = 0
        self.last_reply: Reply | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    def predict(self, records: Sequence[bytes | str], scores: bool = True) -> Outputs | None:
        """The model's outputs, or None if the server gives none."""
        return self.send(self.prepare(as_bytes(records)), scores)

    def prepare(self, records: Sequence[bytes]) -> bytes:
        if self._inputs:
            return pack_tensors(replies.tensors_of(self._inputs, records))
        if any(not line or b"\n" in line for line in records):
            # The server would drop or split it, and the scores would no longer line up.
            raise RequestError("baidu_std cannot carry a record that is empty or has a line feed")
        return b"\n".join(records)

    def send(self, message: bytes, scores: bool = True) -> Outputs | None:
        self._requests += 1
        try:
            attachment = ASK_FOR_SCORES if scores else b""
            frame = self._exchange(encode_request(self._requests, message, attachment))
        except (OSError, EOFError, FrameError) as error:
            self.close()
            if isinstance(error, TimeoutError):
                reply = replies.timed_out(self._address, self._timeout_s, is_brpc=True)
                raise reply.error() from None
            raise replies.lost(self._address, error).error() from None
        self.last_reply = replies.read_reply(frame)
        return self.last_reply.outputs_or_raise()

    def _exchange(self, request: bytes) -> Frame:
        deadline = time.monotonic() + self._timeout_s
        sock = self._socket = self._socket or self._connect()
        sock.settimeout(_time_left(deadline))
        sock.sendall(request)
        buffer = bytearray()
        while (frame := take_frame(buffer)) is None:
            sock.settimeout(_time_left(deadline))
            if not (data := sock.recv(1 << 16)):
                raise EOFError("it was closed")
            buffer += data
        if frame.meta.correlation_id != self._requests:
            raise FrameError("the reply belongs to another request")
        return frame

    def _connect(self) -> socket.socket:
        try:
            sock = socket.create_connection(self._endpoint, self._timeout_s)
        except OSError as error:
            raise replies.not_connected(self._address, error).error() from None
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock


def _time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left
