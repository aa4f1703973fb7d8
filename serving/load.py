"""Running the load client against a server, in a process of its own."""

import sys
from dataclasses import dataclass
from pathlib import Path

from recqual.core.values import batch_range
from recqual.hosts.host import Host
from recqual.hosts.process import Launch
from recqual.serving.client.result import LoadResult
from recqual.serving.server import Server

REQUESTS_FILE = "requests.npz"


@dataclass(frozen=True)
class Load:
    tsv: Path
    qps: float  # 0 is a closed loop
    duration_s: float
    warmup_s: float
    timeout_ms: int
    max_inflight: int | None


def run_load(host: Host, server: Server, load: Load, folder: Path, purpose: str) -> LoadResult:
    """Failed requests are part of the result. Only a client that gives none is an error."""
    settings = host.settings
    least, most = batch_range(settings.batch)
    flags = {
        "server": server.address,
        "input_data_path": load.tsv,
        "max_qps": f"{load.qps:g}",
        "request_min_batch_size": least,
        "request_max_batch_size": most,
        "warmup_duration_s": f"{load.warmup_s:g}",
        "test_duration_s": f"{load.duration_s:g}",
        "pause_s": 0,
        "timeout_ms": load.timeout_ms,
        "max_inflight": load.max_inflight or 0,
        "max_retry": 0,  # a server that turns requests away is overloaded, and must look so
        "seed": settings.load_seed,
        "result_path": folder / REQUESTS_FILE,
    }
    argv = [sys.executable, "-P", "-m", "recqual.serving.client"]
    argv += [f"--{name}={value}" for name, value in flags.items()]
    with host.launcher.start(Launch(purpose, argv, folder / "client.log")) as client:
        expected_s = load.warmup_s + load.duration_s + 2 * load.timeout_ms / 1000
        client.wait(expected_s + settings.step_timeout)
        if not (folder / REQUESTS_FILE).is_file():
            raise client.failure(client.ending())
    return LoadResult.load(folder / REQUESTS_FILE)
