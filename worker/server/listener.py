"""The listening socket, each client's connection to it, and the limits that they all share."""

from __future__ import annotations

import asyncio
import resource
import socket
import time
from typing import Any

from recqual.worker.brpc import log
from recqual.worker.brpc.frames import MAGIC, FrameError
from recqual.worker.server.baidu_std import BaiduStd
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.http_api import Http
from recqual.worker.server.pool import Job, Pool
from recqual.worker.server.predictor import Predictor, Servable

_BACKLOG = 128
_SHUTDOWN_GRACE_S = 3.0


def bind(flags: ServerFlags) -> socket.socket:
    """Take the port without listening, so that nobody connects before the model is loaded."""
    host, port = flags.address()
    sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM)
    try:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Accepted sockets inherit this; without it a small reply can wait 40 ms.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.bind((host, port))
    except OSError:
        sock.close()
        raise
    return sock


class Listener:
    """Made and used on the event loop."""

    def __init__(self, sock: socket.socket, predictor: Predictor, flags: ServerFlags) -> None:
        self._socket, self.predictor, self.flags = sock, predictor, flags
        host, self.port = sock.getsockname()[:2]
        self.address = f"{host}:{self.port}"
        self.pool = Pool(flags)
        self.servable = Servable(predictor, flags)
        self.scratch = memoryview(bytearray(256 << 10))  # every read lands here first
        self._held: dict[Connection, int] = {}
        self._held_total = 0
        # Files are left for a burst of accepts, and for TensorFlow.
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._max_connections = min(flags.max_connections, max(open_files - 4 * _BACKLOG, 16))

    async def start(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self), sock=self._socket, backlog=_BACKLOG
        )
        self._watch = asyncio.ensure_future(self._close_silent_connections())

    async def stop(self, grace_s: float = _SHUTDOWN_GRACE_S) -> bool:
        """False if an inference is still running when the grace is over."""
        self._server.close()
        self._watch.cancel()
        finished = await self.pool.close(grace_s)
        for connection in list(self._held):
            connection.abort()
        await asyncio.sleep(0)  # lets the transports close their sockets
        return finished

    def add(self, connection: Connection) -> None:
        if len(self._held) >= self._max_connections:
            quietest = min(self._held, key=lambda other: other.active_at)
            quietest.abort(f"it was idle for longest of {len(self._held)}, which is the limit")
        self._held[connection] = 0

    def remove(self, connection: Connection) -> None:
        self._held_total -= self._held.pop(connection, 0)

    def account(self, connection: Connection) -> None:
        """Note what a connection holds. Over the budget, those that hold the most are closed."""
        if connection not in self._held:
            return
        held = connection.held_bytes()
        self._held_total += held - self._held[connection]
        self._held[connection] = held
        budget = self.flags.max_buffer_mb * 2**20
        if self._held_total > budget:
            # Replies drain without notice, so the figures may be too high.
            self._held = {other: other.held_bytes() for other in self._held}
            self._held_total = sum(self._held.values())
        while self._held_total > budget:
            largest = max(self._held, key=self._held.__getitem__)
            largest.abort(
                f"it uses the largest part of --max_buffer_mb={self.flags.max_buffer_mb:g}"
            )

    async def _close_silent_connections(self) -> None:
        idle_s, stall_s = self.flags.idle_timeout_s, self.flags.stall_timeout_s
        period_s = min(1.0, stall_s / 2, idle_s / 2 if idle_s > 0 else 1.0)
        while True:
            await asyncio.sleep(period_s)
            for connection in list(self._held):
                connection.close_if_silent(idle_s, stall_s)


_PAUSE_ABOVE_BYTES = 1 << 20


class Connection(asyncio.BufferedProtocol):
    """Its first bytes pick the protocol."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._buffer = bytearray()
        self._protocol: BaiduStd | Http | None = None
        self._running = 0
        self._reply_backlog = self._taking = False
        self._unsent_at_last_check = 0
        self.active_at = time.monotonic()

    def connection_made(self, transport: Any) -> None:
        self._transport: asyncio.Transport = transport
        transport.set_write_buffer_limits(_PAUSE_ABOVE_BYTES)
        self._listener.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._buffer = bytearray()
        self._listener.remove(self)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._listener.scratch

    def buffer_updated(self, nbytes: int) -> None:
        self._buffer += self._listener.scratch[:nbytes]
        self.active_at = time.monotonic()
        self._take_requests()
        self._listener.account(self)

    def pause_writing(self) -> None:
        # A client that does not read its replies is not read from.
        self._reply_backlog = True
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._reply_backlog = False
        self._transport.resume_reading()
        asyncio.get_running_loop().call_soon(self._take_requests)

    def held_bytes(self) -> int:
        return len(self._buffer) + self._transport.get_write_buffer_size()

    def close_if_silent(self, idle_s: float, stall_s: float) -> None:
        unsent = self._transport.get_write_buffer_size()
        if self._running or unsent != self._unsent_at_last_check:
            self.active_at = time.monotonic()
        self._unsent_at_last_check = unsent
        silent_s = time.monotonic() - self.active_at
        if silent_s > stall_s and (self.held_bytes() or self._protocol is None):
            self.abort(f"it has been stuck for --stall_timeout_s={stall_s:g}")
        elif 0 < idle_s < silent_s:
            self.abort()

    def abort(self, reason: str = "") -> None:
        if reason:
            host, port = (self._transport.get_extra_info("peername") or ("?", 0))[:2]
            log.warning(f"Closing the connection from {host}:{port}: {reason}")
        self._transport.abort()
        self._listener.remove(self)

    def _take_requests(self) -> None:
        self._taking = True
        try:
            while not (self._reply_backlog or self._transport.is_closing()) and self._take_one():
                pass
        except FrameError as error:
            self.abort(str(error))
        finally:
            self._taking = False

    def _take_one(self) -> bool:
        protocol = self._protocol or self._choose_protocol()
        if protocol is None:
            return False
        if isinstance(protocol, Http):
            if self._running:  # HTTP replies must leave in order
                return False
            if protocol.finished:
                self._transport.close()
                return False
        request = protocol.take(self._buffer)
        if isinstance(request, Job):
            self._running += 1
            self._listener.pool.submit(request, self._deliver, self._transport.is_closing)
        elif request is not None:
            self._transport.write(request)
        return request is not None

    def _choose_protocol(self) -> BaiduStd | Http | None:
        listener = self._listener
        if self._buffer.startswith(MAGIC):
            checksum = listener.flags.enable_checksum
            self._protocol = BaiduStd(listener.predictor, listener.address, checksum)
        elif not MAGIC.startswith(self._buffer):
            self._protocol = Http(listener.predictor, listener.servable, listener.address)
        return self._protocol

    def _deliver(self, reply: bytes) -> None:
        self._running -= 1
        if self._transport.is_closing():
            return
        self._transport.write(reply)
        self.active_at = time.monotonic()
        if isinstance(self._protocol, Http) and not self._taking:
            self._take_requests()
        self._listener.account(self)
