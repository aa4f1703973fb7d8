"""recqual's own client."""

import contextlib
import dataclasses
import select
import sys
import time
from collections.abc import Sequence

from recqual.core.errors import ProcessError
from recqual.hosts.process import Process
from recqual.serving.client import tensor_file
from recqual.serving.client.replies import NO_SUFFIX
from recqual.serving.client.result import LoadResult
from recqual.serving.client.schedule import EVERY_REPLY
from recqual.serving.load.plan import REQUESTS_FILE, Share
from recqual.serving.model_under_test import ModelUnderTest

_NOTICE_S = 0.004  # for each process to wake before the start


def command(subject: ModelUnderTest, share: Share) -> list[str]:
    settings, load = subject.host.settings, share.load
    flags = {
        "server": share.server.mode.url or share.server.address,
        "input_data_path": subject.records.path,
        "max_qps": f"{load.qps:.10g}",
        "arrivals": settings.arrivals,
        "seed": settings.load_seed + load.seed,
        "request_min_batch_size": settings.batches.least,
        "request_max_batch_size": settings.batches.most,
        "prewarm_duration_s": f"{load.prewarm_s:g}",
        "prewarm_qps": f"{load.qps / 10:g}",
        "warmup_duration_s": f"{load.warmup_s:g}",
        "pause_s": 0,
        "test_duration_s": f"{load.duration_s:g}",
        "timeout_ms": load.timeout_ms,
        "max_inflight": share.max_inflight,
        "max_retry": 0,  # a server that turns requests away is overloaded, and must look so
        "sample_scores": EVERY_REPLY,
        "result_path": share.folder / REQUESTS_FILE,
    }
    if inputs := subject.family.inputs:
        flags["tensors_path"] = tensor_file.beside(subject.records, inputs)
    if settings.batches.weights:
        flags["request_batch_sizes"] = settings.batch
    if (target := share.server.target).scheme != "brpc":
        flags["model_name"] = target.name
        flags["model_version"] = -1 if target.version is None else target.version
    if share.count > 1:
        flags |= {"share_count": share.count, "share_index": share.index}
    if share.count > 1 or load.turns:
        flags |= {"start_on_signal": "true", "turns": load.turns or 0}
    program = [sys.executable, "-P", "-m", "recqual.serving.client"]
    return program + [f"--{name}={value}" for name, value in flags.items()]


def are_ready(clients: Sequence[Process], within_s: float = 0) -> bool:
    """Whether each waits for its next phase or turn, or has ended."""
    deadline = time.monotonic() + within_s
    for pipe in filter(None, (client.popen.stdout for client in clients)):
        waiting = select.poll()
        waiting.register(pipe, select.POLLIN)
        if not waiting.poll(max(0.0, deadline - time.monotonic()) * 1000):
            return False
    return True


def waiting(clients: Sequence[Process]) -> list[Process]:
    """Of clients that are ready, those whose load is not over."""
    return [c for c in clients if c.popen.stdout and c.popen.stdout.readline() == b"ready\n"]


def start_together(clients: Sequence[Process], notice_s: float = _NOTICE_S) -> None:
    start = f"{time.monotonic() + notice_s * len(clients)}\n".encode()
    for client in clients:
        assert client.popen.stdin
        with contextlib.suppress(BrokenPipeError):  # its end is reported with its log
            client.popen.stdin.write(start)
            client.popen.stdin.flush()


def result(share: Share, client: Process) -> LoadResult:
    if not (share.folder / REQUESTS_FILE).is_file():
        raise client.failure(client.ending())
    found = LoadResult.load(share.folder / REQUESTS_FILE)
    if found.samples:  # they are checked at once, and are too many to keep
        dataclasses.replace(found, samples=[]).save(share.folder / REQUESTS_FILE)
    if found.unconfirmed:
        raise ProcessError(f"{found.unconfirmed} replies {NO_SUFFIX}")
    return found
