"""Serving one family's case in one mode, at each load."""

import math
from collections.abc import Iterator
from pathlib import Path

from recqual.analysis.tsv import Records
from recqual.core.entries import Measurement
from recqual.core.modes import Mode
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.host import Host, progress
from recqual.serving.calibration import default_qps, saturation_qps
from recqual.serving.figures import load_figures
from recqual.serving.load import REQUESTS_FILE, Load, run_load
from recqual.serving.server import serve


def measure(
    host: Host, model: str, case: str, saved_model: Path | None, records: Records, mode: Mode
) -> Iterator[tuple[Measurement, str]]:
    """Each load's measurement, with what the server's side shows of its failures."""
    settings = host.settings
    progress.info("%s: starting the server (%s)", model, mode.name)
    with serve(host, model, saved_model, mode, host.new_folder(model, case, mode.name)) as server:
        server.predict(records.batch(0, 1))
        loads, source = settings.qps, host.configuration.place("qps")
        if loads is None:
            progress.info("%s: calibrating the load", model)
            folder = host.new_folder(model, case, mode.name, "calibration")
            saturation = saturation_qps(host, server, records.path, folder, model)
            loads, source = (
                [default_qps(saturation)],
                f"a third of saturation ({saturation:.0f} QPS)",
            )
        for qps in loads:
            progress.info("%s: %g QPS for %g s", model, qps, settings.duration)
            folder = host.new_folder(model, case, mode.name, f"qps-{qps:g}")
            inflight = settings.max_inflight or (None if qps else math.ceil(quota_cores()))
            load = Load(
                records.path, qps, settings.duration, settings.warmup, settings.timeout_ms, inflight
            )
            result = run_load(host, server, load, folder, f"the load on {model} ({mode.name})")
            measurement = Measurement(
                host=host.name,
                model=model,
                case=case,
                mode=mode.name,
                load_source=source,
                batch=settings.batch,
                requests_file=host.evidence(folder / REQUESTS_FILE),
                **load_figures(result),
            )
            host.record(measurement)
            yield measurement, server.diagnosis()
