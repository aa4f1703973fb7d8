"""The listening socket, and the limits that all connections share."""

from __future__ import annotations

import asyncio
import resource
import socket

from recqual.worker.server.connection import Connection
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.pool import Pool
from recqual.worker.server.predictor import Predictor
from recqual.worker.server.servable import Servable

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
            quietest.abort(f"it is the longest silent of {len(self._held)}, which is the limit")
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
            largest.abort(f"it holds the most of --max_buffer_mb={self.flags.max_buffer_mb:g}")

    async def _close_silent_connections(self) -> None:
        idle_s, stall_s = self.flags.idle_timeout_s, self.flags.stall_timeout_s
        period_s = min(1.0, stall_s / 2, idle_s / 2 if idle_s > 0 else 1.0)
        while True:
            await asyncio.sleep(period_s)
            for connection in list(self._held):
                connection.close_if_silent(idle_s, stall_s)
