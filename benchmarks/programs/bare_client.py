"""A bare asyncio loop: it sends a ready frame for each reply, and keeps only a count.

`bare_client PORT TSV BATCH INFLIGHT SECONDS`
"""

import asyncio
import itertools
import json
import sys
import time
from typing import Any

from benchmarks.programs.wire import Inbox, ready_frames
from recqual.worker.brpc.echo import SUCCESS_SUFFIX


class Loop(asyncio.BufferedProtocol):
    def __init__(self, frames: list[bytes], inflight: int, seconds: float) -> None:
        self._frames, self._inbox = itertools.cycle(frames), Inbox()
        self._inflight, self._seconds = inflight, seconds
        self.sent = self.successes = 0
        self.done = asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self._transport, self.started = transport, time.monotonic()
        for _ in range(self._inflight):
            transport.write(next(self._frames))
        self.sent = self._inflight

    def connection_lost(self, error: Exception | None) -> None:
        self.done.set()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._inbox.room()

    def buffer_updated(self, nbytes: int) -> None:
        view, goes_on = self._inbox.view, time.monotonic() < self.started + self._seconds
        for _, _, end in self._inbox.frames(nbytes):
            self.successes += view[end - len(SUCCESS_SUFFIX) : end] == SUCCESS_SUFFIX
            if goes_on:
                self._transport.write(next(self._frames))
                self.sent += 1
            else:
                self._inflight -= 1
        if not self._inflight:
            self._transport.close()


async def main(port: str, tsv: str, batch: str, inflight: str, seconds: str) -> None:
    loop = Loop(ready_frames(tsv, int(batch)), int(inflight), float(seconds))
    cpu_s = time.process_time()
    await asyncio.get_running_loop().create_connection(lambda: loop, "127.0.0.1", int(port))
    await loop.done.wait()
    rate = loop.successes / (time.monotonic() - loop.started)
    if loop.successes != loop.sent:
        sys.exit(f"{loop.successes} of {loop.sent} requests succeeded")
    print(json.dumps({"rate": rate, "cpu_us": (time.process_time() - cpu_s) / loop.sent * 1e6}))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
