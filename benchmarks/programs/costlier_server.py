"""recqual-server with a known extra cost: `none`, `even` or `rare`, then the server's own flags."""

import itertools
import sys
import threading
import time
import zlib

from recqual.worker.server import main as server

EXTRA = 0.02


class Costlier:
    """After every nth request it burns 2% of all the CPU time that the process has used since."""

    def __init__(self, answer, every):
        self._answer, self._every = answer, every
        self._numbers, self._lock, self._paid_up_to = itertools.count(), threading.Lock(), None

    def __call__(self, *request):
        reply = self._answer(*request)
        if next(self._numbers) % self._every == 0:
            with self._lock:
                now, began = time.process_time(), time.thread_time()
                owed_s = EXTRA * (now - (self._paid_up_to or now))
                while time.thread_time() - began < owed_s:
                    zlib.crc32(bytes(16384))  # releases the GIL, as Session.run does
                self._paid_up_to = now + time.thread_time() - began
        return reply


def main():
    every, serve = {"none": 0, "even": 1, "rare": 50}[sys.argv[1]], server.serve

    def serve_costlier(sock, predictor, flags):
        if every:
            predictor.answer = Costlier(predictor.answer, every)
        return serve(sock, predictor, flags)

    server.serve = serve_costlier
    return server.main(sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
