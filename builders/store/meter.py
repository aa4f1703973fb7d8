"""Progress of a transfer, in lines that suit a terminal and a log alike."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from recqual.hosts.host import progress

_EVERY_S = 2.0


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else f"{count:,} bytes"


@contextlib.contextmanager
def meter(what: str, total: int, done: Callable[[], int]) -> Iterator[None]:
    """A line now, and another whenever the block has come a twentieth further."""
    ended = threading.Event()

    def watch() -> None:
        shown = 0
        while not ended.wait(_EVERY_S):
            if (now := min(done(), total)) - shown > total / 20:
                progress.info("    %.0f%% of %s", 100 * (shown := now) / total, megabytes(total))

    progress.info("  %s (%s)", what, megabytes(total))
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
