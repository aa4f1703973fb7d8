"""The inference threads and their bounded queue."""

from __future__ import annotations

import asyncio
import queue
import threading
import time
from typing import Any, Callable, NamedTuple

from recqual.worker.brpc import echo, log
from recqual.worker.server.flags import ServerFlags

Deliver = Callable[[Any], None]  # takes a job's reply, whose type is up to its protocol


class Job(NamedTuple):
    size: int
    run: Callable[[], Any]  # makes the reply, on an inference thread
    refuse: Callable[[int, str], Any]  # makes an error reply from a code and a text


class Pool:
    """Everything but `_work` runs on the event loop, so the counts need no lock."""

    def __init__(self, flags: ServerFlags) -> None:
        self._flags = flags
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._requests = self._bytes = 0
        self._closing = False
        self._threads = [
            threading.Thread(target=self._work, daemon=True) for _ in range(flags.threads())
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Job, deliver: Deliver, abandoned: Callable[[], bool]) -> None:
        """`deliver` is called once. A job whose client has left is not run."""
        if self._closing:
            deliver(job.refuse(echo.SHUTTING_DOWN, "Server is stopping"))
        elif self._requests >= self._flags.max_queue_requests:
            limit = f"--max_queue_requests={self._flags.max_queue_requests}"
            deliver(job.refuse(echo.OVER_LIMIT, f"Reached server's {limit}"))
        elif self._bytes + job.size > self._flags.max_queue_mb * 2**20:
            limit = f"--max_queue_mb={self._flags.max_queue_mb:g}"
            deliver(job.refuse(echo.OVER_LIMIT, f"Reached server's {limit}"))
        else:
            self._requests += 1
            self._bytes += job.size
            self._queue.put(lambda: self._execute(job, deliver, abandoned))

    async def close(self, grace_s: float) -> bool:
        """Refuse what waits and let what runs finish. False if a thread is still busy."""
        self._closing = True
        for _ in self._threads:
            self._queue.put(None)
        deadline = time.monotonic() + grace_s
        while self._requests or any(thread.is_alive() for thread in self._threads):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.005)
        return True

    def _work(self) -> None:
        for task in iter(self._queue.get, None):
            task()
            del task  # or an idle thread would keep its last request alive

    def _execute(self, job: Job, deliver: Deliver, abandoned: Callable[[], bool]) -> None:
        try:
            if self._closing or abandoned():
                reply = job.refuse(echo.SHUTTING_DOWN, "Server is stopping")
            else:
                reply = job.run()
        except Exception as error:  # the thread must outlive any one request
            log.error(f"Cannot answer a request: {error!r}")
            reply = job.refuse(echo.INTERNAL, f"Cannot answer: {error}")
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._finish, job.size, deliver, reply)

    def _finish(self, size: int, deliver: Deliver, reply: Any) -> None:
        self._requests -= 1
        self._bytes -= size
        deliver(reply)
