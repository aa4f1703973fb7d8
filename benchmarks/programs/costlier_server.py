"""recqual-server with a known change: `none`, `even`, `rare` or `held`, then its own flags."""

import itertools
import os
import sys
import threading
import time
import zlib

from recqual.worker.server import main as server

EXTRA, HELD_S = 0.01, 0.5


class Costlier:
    """After every nth request it burns 1% of all the CPU time that the process has used since."""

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


def held(answer):
    """The same work, with each request kept open for longer."""

    def answer_late(*request):
        reply = answer(*request)
        time.sleep(HELD_S)
        return reply

    return answer_late


def main():
    change, serve = sys.argv[1], server.serve
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

    def serve_changed(sock, predictor, flags):
        if every := {"even": 1, "rare": 50}.get(change):
            predictor.answer = Costlier(predictor.answer, every)
        elif change == "held":
            predictor.answer = held(predictor.answer)
        return serve(sock, predictor, flags)

    server.serve = serve_changed
    return server.main([*sys.argv[2:], *(["--thread_num=32"] if change == "held" else [])])


if __name__ == "__main__":
    sys.exit(main())
