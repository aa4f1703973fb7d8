"""Whether recqual itself ran all through a measurement. Ctrl-Z stops it, and not its servers."""

import threading
import time
from typing import Self

_BEAT_S, _LONGEST_GAP_S = 0.1, 0.5


class Heartbeat:
    def __enter__(self) -> Self:
        self._last, self._longest_s, self._ended = time.monotonic(), 0.0, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._thread.join()

    @property
    def lapse(self) -> str | None:
        """After the block, why what was measured in it is invalid."""
        if self._longest_s <= _LONGEST_GAP_S:
            return None
        return (
            f"recqual was stopped for {self._longest_s:.1f} s while it measured, such as by Ctrl-Z "
            "or a paused machine. Run it again"
        )

    def _run(self) -> None:
        has_ended = False
        while not has_ended:
            has_ended, now = self._ended.wait(_BEAT_S), time.monotonic()
            self._last, self._longest_s = now, max(self._longest_s, now - self._last)
