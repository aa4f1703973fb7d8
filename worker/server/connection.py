"""One client's socket: its first bytes pick the protocol, and its buffers are accounted for."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

from recqual.worker.brpc import log
from recqual.worker.brpc.frames import MAGIC, FrameError
from recqual.worker.server.baidu_std import BaiduStd
from recqual.worker.server.http_api import Http
from recqual.worker.server.pool import Job

if TYPE_CHECKING:
    from recqual.worker.server.listener import Listener

_PAUSE_ABOVE_BYTES = 1 << 20


class Connection(asyncio.BufferedProtocol):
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
