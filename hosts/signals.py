"""Turning SIGINT, SIGTERM and SIGHUP into one exception, so that clean-up always runs."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Ctrl-C reaches an xdist worker twice, and the second must not cut its clean-up short.
_CLEAN_UP_S = 15.0

_holds = 0
_pending: list[int] = []


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        cause = "--run-timeout" if number == signal.SIGALRM else signal.Signals(number).name
        super().__init__(f"Stopped by {cause}")


@contextmanager
def interruptible(time_limit_s: float | None = None) -> Iterator[None]:
    """Raise Interrupted in the main thread when one of the signals arrives, or time is up."""
    quiet_until = 0.0

    def handle(number: int, _frame: FrameType | None) -> None:
        nonlocal quiet_until
        if time.monotonic() < quiet_until:
            return
        quiet_until = time.monotonic() + _CLEAN_UP_S
        if not _holds:
            raise Interrupted(number)
        _pending.append(number)

    signals = (*_SIGNALS, signal.SIGALRM) if time_limit_s else _SIGNALS
    wanted = signals if threading.current_thread() is threading.main_thread() else ()
    # nohup's choice to ignore SIGHUP stands.
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    before = {n: signal.signal(n, handle) for n in wanted if n != signal.SIGHUP or not under_nohup}
    try:
        if time_limit_s:
            signal.setitimer(signal.ITIMER_REAL, time_limit_s)
        yield
    finally:
        if time_limit_s:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def held() -> Iterator[None]:
    """Put off an interruption until the block ends. A signal mask would pass on to children."""
    global _holds
    _holds += 1
    try:
        yield
    finally:
        _holds -= 1
        if _pending and not _holds:
            raise Interrupted(_pending.pop())
