"""Getting a fresh server past the work that it does only once."""

import time
from collections.abc import Sequence

from recqual.core.config.values import batch_range
from recqual.core.errors import Inconclusive
from recqual.serving.server import Server
from recqual.serving.subject import Subject


def prime(subject: Subject, servers: Sequence[Server]) -> None:
    """Send each a first request. A mode that compiles gets one of each batch size."""
    for server in servers:
        _prime(subject, server)


def _prime(subject: Subject, server: Server) -> None:
    settings = subject.host.settings
    least, most = batch_range(settings.batch)
    # From the far end of the TSV, so as not to cache the rows that are measured first.
    row = max(0, len(subject.records) - most)
    server.predict(subject.records.batch(row, most))
    if server.mode.compile_log is None:
        return
    started = time.monotonic()
    for done, size in enumerate(range(least, most), 1):
        server.predict(subject.records.batch(row, size))
        needed_s = (time.monotonic() - started) / done * (most - least)
        if done >= min(3, most - least) and needed_s > settings.compile_time:
            raise Inconclusive(
                f"it compiles for each batch size, which for {settings.batch} takes about "
                f"{needed_s:.0f} s in every process. Measure one size, such as --batch 40, or "
                "raise --compile-time"
            )
