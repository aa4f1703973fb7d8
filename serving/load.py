"""Running the load client against a server, in a process of its own."""

import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from recqual.core.errors import ProcessError
from recqual.core.values import batch_range, cpu_list, cpu_set
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.process import Launch
from recqual.hosts.usage import Usage
from recqual.serving.client.result import LoadResult
from recqual.serving.server import Server
from recqual.serving.subject import Subject

REQUESTS_FILE = "requests.npz"
_SAMPLED_REPLIES = 10


@dataclass(frozen=True)
class Load:
    qps: float  # 0 is a closed loop
    duration_s: float
    warmup_s: float
    timeout_ms: int
    prewarm_s: float = 0.0
    max_inflight: int | None = None
    # Windows that are pooled need schedules of their own; the two of a pair share one.
    schedule: int = 0


def client_cpus(subject: Subject) -> set[int]:
    """The same for every mode: those asked for, or else the ones that no server is pinned to."""
    settings, usable = subject.host.settings, os.sched_getaffinity(0)
    if settings.client_cpus:
        return cpu_set(settings.client_cpus)
    pinned = [settings.modes[name].cpus for name in settings.mode if name in settings.modes]
    return usable.difference(*(cpu_set(cpus) for cpus in pinned if cpus)) or usable


def run_load(
    subject: Subject, server: Server, load: Load, folder: Path
) -> tuple[LoadResult, Usage | None]:
    """Failed requests are part of the result. Only a client that gives none is an error."""
    host, cpus = subject.host, client_cpus(subject)
    usage = Usage(server.process) if server.process and not server.process.has_ended() else None
    cores = usage.quota_cores if usage else quota_cores()
    launch = Launch(
        f"the load on {subject.family.name} ({server.mode.label})",
        [
            sys.executable,
            "-P",
            "-m",
            "recqual.serving.client",
            *_flags(subject, server, load, cores, folder),
        ],
        folder / "client.log",
        cpus=None if cpus == os.sched_getaffinity(0) else cpu_list(cpus),
    )
    with host.launcher.start(launch) as client:
        expected_s = load.prewarm_s + load.warmup_s + load.duration_s + 3 * load.timeout_ms / 1000
        client.wait(expected_s + host.settings.step_timeout, usage.sample if usage else None)
        if usage:
            usage.sample()
        if not (folder / REQUESTS_FILE).is_file():
            raise client.failure(client.ending())
    result = LoadResult.load(folder / REQUESTS_FILE)
    if result.unconfirmed:
        raise ProcessError(
            f'{result.unconfirmed} replies ended in neither "success!" nor "fail!", so nothing '
            "shows that a model ran. Is this a plain echo server?"
        )
    return result, usage


def _flags(subject: Subject, server: Server, load: Load, cores: float, folder: Path) -> list[str]:
    settings = subject.host.settings
    least, most = batch_range(settings.batch)
    flags = {
        "server": server.address,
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
        "max_inflight": inflight_limit(load, cores),
        "max_retry": 0,  # a server that turns requests away is overloaded, and must look so
        "sample_scores": _SAMPLED_REPLIES,
        "result_path": folder / REQUESTS_FILE,
    }
    return [f"--{name}={value}" for name, value in flags.items()]


def inflight_limit(load: Load, cores: float) -> int:
    if load.max_inflight:
        return load.max_inflight
    if not load.qps:
        return 2 * math.ceil(cores)  # one waits for each that runs, so that no core idles
    # What can arrive within one timeout, bursts included: no drop comes before a timeout would.
    expected = load.qps * load.timeout_ms / 1000
    return math.ceil(expected + 5 * math.sqrt(expected)) + 1
