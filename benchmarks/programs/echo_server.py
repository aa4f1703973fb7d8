"""Answers as predictor_server does, with no model and as cheaply as Python can.

`echo_server [USUAL_MS SLOW_MS SLOW_EVERY]` holds each reply for a known time.
"""

import contextlib
import heapq
import itertools
import select
import socket
import sys
import time

from benchmarks.programs.wire import HEADER, Inbox
from recqual.worker.brpc.echo import SUCCESS_SUFFIX, encode_reply, message_head
from recqual.worker.brpc.frames import Meta

_SUCCESS = Meta.FromString(encode_reply(Meta(), b"")[HEADER.size : -len(message_head(0))])


def main(*delays: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(f"serving on port={listener.getsockname()[1]}.", file=sys.stderr, flush=True)
        while True:
            with listener.accept()[0] as sock, contextlib.suppress(ConnectionError):
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if delays:
                    _answer_late(sock, *map(int, delays))
                else:
                    _answer_at_once(sock)


def _answer_at_once(sock: socket.socket) -> None:
    inbox = Inbox()
    while received := sock.recv_into(inbox.room()):
        for bounds in inbox.frames(received):
            sock.sendmsg(_reply(inbox.view, *bounds))


def _answer_late(sock: socket.socket, usual_ms: int, slow_ms: int, slow_every: int) -> None:
    inbox, numbers = Inbox(), itertools.count(1)
    held: list[tuple[float, bytes]] = []
    while True:
        wait_s = max(held[0][0] - time.monotonic(), 0) if held else None
        if select.select([sock], [], [], wait_s)[0]:
            arrived = time.monotonic()
            if not (received := sock.recv_into(inbox.room())):
                return
            for bounds in inbox.frames(received):
                delay_ms = usual_ms if next(numbers) % slow_every else slow_ms
                reply = b"".join(_reply(inbox.view, *bounds))
                heapq.heappush(held, (arrived + delay_ms / 1000, reply))
        while held and held[0][0] <= time.monotonic():
            sock.sendall(heapq.heappop(held)[1])


def _reply(view: memoryview, start: int, payload: int, end: int) -> list[bytes | memoryview]:
    asked = Meta.FromString(bytes(view[start:payload]))
    _SUCCESS.correlation_id = asked.correlation_id
    meta = _SUCCESS.SerializeToString()
    message = payload + 2  # after the field's tag and its length
    while view[message - 1] > 127:
        message += 1
    size = end - message + len(SUCCESS_SUFFIX)
    field = message_head(size)
    header = HEADER.pack(b"PRPC", len(meta) + len(field) + size, len(meta))
    return [header + meta + field, view[message:end], SUCCESS_SUFFIX]


if __name__ == "__main__":
    main(*sys.argv[1:])
