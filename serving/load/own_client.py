"""recqual's own client."""

import select
import sys
import time
from collections.abc import Sequence

from recqual.core.config.values import batch_range
from recqual.core.errors import ProcessError
from recqual.hosts.process import Process
from recqual.serving.client.result import LoadResult
from recqual.serving.load.plan import REQUESTS_FILE, Share
from recqual.serving.subject import Subject

_SAMPLED_REPLIES = 10
_NOTICE_S = 0.03  # enough for every process to wake before the start


def command(subject: Subject, share: Share) -> list[str]:
    settings, load = subject.host.settings, share.load
    least, most = batch_range(settings.batch)
    flags = {
        "server": share.server.mode.url or share.server.address,
        "input_data_path": subject.records.path,
        "max_qps": f"{load.qps:.10g}",
        "arrivals": settings.arrivals,
        "seed": settings.load_seed + load.schedule,
        "request_min_batch_size": least,
        "request_max_batch_size": most,
        "prewarm_duration_s": f"{load.prewarm_s:g}",
        "prewarm_qps": f"{load.qps / 10:g}",
        "warmup_duration_s": f"{load.warmup_s:g}",
        "pause_s": 0,
        "test_duration_s": f"{load.duration_s:g}",
        "timeout_ms": load.timeout_ms,
        "max_inflight": share.max_inflight,
        "max_retry": 0,  # a server that turns requests away is overloaded, and must look so
        "sample_scores": max(2, _SAMPLED_REPLIES // share.count),
        "result_path": share.folder / REQUESTS_FILE,
    }
    if (target := share.server.target).scheme != "brpc":
        flags["model_name"] = target.name
        flags["model_version"] = -1 if target.version is None else target.version
    if share.count > 1:
        flags |= {"share_count": share.count, "share_index": share.index, "start_on_signal": "true"}
    program = [sys.executable, "-P", "-m", "recqual.serving.client"]
    return program + [f"--{name}={value}" for name, value in flags.items()]


def start_together(clients: Sequence[Process]) -> None:
    """Call this often. Once all are ready for their next phase, it gives them one start time."""
    said = [client.popen.stdout for client in clients if client.popen.stdout]
    waiting = select.poll()
    for pipe in said:
        waiting.register(pipe, select.POLLIN)
    if not said or len(waiting.poll(0)) < len(said) or not all(p.readline() for p in said):
        return
    start = f"{time.monotonic() + _NOTICE_S}\n".encode()
    for client in clients:
        assert client.popen.stdin
        try:
            client.popen.stdin.write(start)
            client.popen.stdin.flush()
        except BrokenPipeError:
            continue  # its end is reported with its log


def result(share: Share, client: Process) -> LoadResult:
    if not (share.folder / REQUESTS_FILE).is_file():
        raise client.failure(client.ending())
    found = LoadResult.load(share.folder / REQUESTS_FILE)
    if found.unconfirmed:
        raise ProcessError(
            f'{found.unconfirmed} replies ended in neither "success!" nor "fail!", so nothing '
            "shows that a model ran. Is this a plain echo server?"
        )
    return found
