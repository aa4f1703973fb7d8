"""A load that means something on this machine: a share of what the server can take."""

import math
from pathlib import Path

from recqual.core.errors import ProcessError
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.host import Host
from recqual.serving.client.result import Outcome
from recqual.serving.load import Load, run_load
from recqual.serving.server import Server

SHARE_OF_SATURATION = 1 / 3
_LONGEST_S = 3.0
# Saturation makes requests wait, which is no failure here.
_TIMEOUT_MS = 30_000


def saturation_qps(host: Host, server: Server, tsv: Path, folder: Path, model: str) -> float:
    """What the server answers in a second with one request open for each core."""
    duration_s = min(_LONGEST_S, host.settings.duration)
    timeout_ms = (
        max(_TIMEOUT_MS, host.settings.timeout_ms) if server.process else host.settings.timeout_ms
    )
    load = Load(tsv, 0, duration_s, duration_s / 3, timeout_ms, math.ceil(quota_cores()))
    result = run_load(host, server, load, folder, f"the calibration of {model}")
    if result.causes:
        causes = "".join(f"\n{count} × {cause}" for cause, count in result.causes.items())
        raise ProcessError(f"requests failed during calibration:{causes}{server.diagnosis()}")
    return int((result.outcome == Outcome.SUCCESS).sum()) / result.elapsed_s


def default_qps(saturation: float) -> float:
    """At most the share, in two digits, so that it can be typed as `--qps`."""
    qps = saturation * SHARE_OF_SATURATION
    step = 10.0 ** (math.floor(math.log10(qps)) - 1)
    return float(f"{math.floor(qps / step) * step:.2g}")
