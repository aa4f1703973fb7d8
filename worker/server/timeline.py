"""Which requests are traced, and the files that their traces go to."""

from __future__ import annotations

import contextlib
import os
import threading
import time

from recqual.worker.brpc import log
from recqual.worker.server.flags import ServerFlags


class Timeline:
    def __init__(self, flags: ServerFlags) -> None:
        self._flags = flags
        self._limit = flags.tf_timeline_max_dumps if flags.enable_tf_timeline else 0
        self._dumps = 0
        self._lock = threading.Lock()

    def wants(self, request: int) -> bool:
        """Tracing ends with the last dump, so that it slows no later request."""
        return (
            self._dumps < self._limit
            and request % self._flags.tf_timeline_every_n == 0
            and (request > 0 or self._flags.tf_timeline_dump_warmup)
        )

    def dump(self, request: int, run_metadata: bytes) -> None:
        with self._lock:
            if self._dumps >= self._limit:
                return
            name = (
                f"tf_timeline_req_{request}_dump_{self._dumps}_sig_serving_default"
                f"_pid_{os.getpid()}_tid_{threading.get_ident()}_{time.time_ns() // 1000}"
                ".runmeta.pb"
            )
            self._dumps += 1
        path = os.path.join(self._flags.tf_timeline_dir, name)
        partial = os.path.join(self._flags.tf_timeline_dir, f".{os.getpid()}-{request}.partial")
        try:
            with open(partial, "wb") as file:
                file.write(run_metadata)
            os.replace(partial, path)
        except OSError as error:
            log.error(f"Cannot write the timeline {path}: {error.strerror}")
            with contextlib.suppress(OSError):
                os.remove(partial)
        else:
            log.info(f"Wrote the timeline {path}")
