"""The first requests of a fresh server, which cost what no later one does."""

import time
from collections.abc import Sequence

import numpy as np

from recqual.analysis.statistics.intervals import mean_and_error
from recqual.analysis.statistics.tails import t_quantile
from recqual.core.errors import Inconclusive
from recqual.serving.engines.server import Server
from recqual.serving.model_under_test import ModelUnderTest

_LEAST_SIZES, _MOST_SIZES, _PROBING_S = 8, 48, 2.0
_DEARER = 0.04  # below this, machine noise would often make a mode pay for priming


def prime(subject: ModelUnderTest, servers: Sequence[Server], by_size: bool | None = False) -> bool:
    """Send each a first request, and one of each batch size if it compiles or `by_size` says so.

    oneDNN, for one, prepares each shape as it first comes, which adds half to a request's cost.
    None finds out whether this mode does. It returns `by_size`, or what it found.
    """
    most = subject.host.settings.batches.most
    for server in servers:
        server.predict(_batch(subject, most))
        if by_size is None and server.mode.compile_log is None:
            by_size = _new_sizes_cost_more(subject, server)
        if by_size or server.mode.compile_log is not None:
            _send_each_size(subject, server)
    return bool(by_size)


def _batch(subject: ModelUnderTest, size: int, back: int = 0) -> list[bytes]:
    """From the far end of the TSV, so as not to cache the rows that are measured first."""
    records, most = subject.records, subject.host.settings.batches.most
    return records.batch(max(0, len(records) - most * (1 + back)), size)


def _new_sizes_cost_more(subject: ModelUnderTest, server: Server) -> bool:
    """Some sizes are each sent twice in a row, so that the machine's drift cancels."""
    sizes = np.random.default_rng(0).permutation(subject.host.settings.batches.sizes[:-1])
    if server.process is None or not len(sizes):
        return False
    if len(sizes) < _LEAST_SIZES:
        return True  # too few to tell, and cheap to send
    tree, until, read_s = server.process.tree, time.monotonic() + _PROBING_S, []
    with server.connect() as client:
        for done, size in enumerate(sizes[:_MOST_SIZES].tolist()):
            if done >= _LEAST_SIZES and time.monotonic() > until:
                break
            for _ in range(2):
                tree.refresh()
                read_s.append(tree.cpu_s)
                client.predict(_batch(subject, size, back=len(read_s)))
    tree.refresh()
    first, second = np.diff([*read_s, tree.cpu_s]).reshape(-1, 2).T
    return is_dearer(first, second)


def is_dearer(first_s: np.ndarray, second_s: np.ndarray) -> bool:
    """A slow server has time for few pairs, and pays most for priming that it does not need."""
    extra_s, error_s = mean_and_error((first_s - second_s).tolist())
    return bool(extra_s > max(_DEARER * second_s.mean(), t_quantile(len(first_s)) * error_s))


def _send_each_size(subject: ModelUnderTest, server: Server) -> None:
    settings = subject.host.settings
    started, others = time.monotonic(), settings.batches.sizes[:-1]
    for done, size in enumerate(others, 1):
        server.predict(_batch(subject, size))
        needed_s = (time.monotonic() - started) / done * len(others)
        if done >= min(3, len(others)) and needed_s > settings.compile_time:
            raise Inconclusive(
                f"it compiles for each batch size, which for {settings.batch} takes about "
                f"{needed_s:.0f} s in every process. Measure one size, such as --batch 40, or "
                "raise --compile-time"
            )
