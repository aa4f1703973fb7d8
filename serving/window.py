"""One measured window: a load on a ready server, and all that is read from it."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from recqual.analysis.statistics.stability import judge_stability
from recqual.core.entries import Measurement
from recqual.core.modes import Mode
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.usage import Usage
from recqual.serving import figures
from recqual.serving.client.result import LoadResult
from recqual.serving.load import REQUESTS_FILE, Load, client_cpus, inflight_limit, run_load
from recqual.serving.priming import prime
from recqual.serving.reference import Reference
from recqual.serving.server import Server, serve
from recqual.serving.subject import Subject


@contextlib.contextmanager
def fresh_server(subject: Subject, mode: Mode, step: str) -> Iterator[Server]:
    """A new process that is ready to be measured."""
    folder = subject.new_folder(mode.label, step)
    with serve(subject.host, subject.family.name, subject.saved_model, mode, folder) as server:
        prime(subject, server)
        yield server


def measure_window(
    subject: Subject,
    server: Server,
    reference: Reference,
    qps: float,
    duration_s: float,
    step: str,
    schedule: int,
    **fields: Any,
) -> Measurement:
    """Measure and record a window. `fields` go into the entry, and must give `load_source`."""
    host, settings = subject.host, subject.host.settings
    folder = subject.new_folder(server.mode.label, step, f"qps-{qps:g}")
    load = Load(
        qps,
        duration_s,
        settings.warmup,
        settings.timeout_ms,
        settings.prewarm,
        settings.max_inflight,
        schedule,
    )
    result, usage = run_load(subject, server, load, folder)
    replies = reference.sampled_replies(result)
    measurement = Measurement(
        **subject.key(server.mode),
        **figures.load_figures([result]),
        **(_server_figures(result, usage) if usage else {}),
        **_stability(subject, result, usage),
        **fields,
        arrivals=settings.arrivals if qps else "closed loop",
        batch=settings.batch,
        max_inflight=inflight_limit(load, usage.quota_cores if usage else quota_cores()),
        outputs_checked=bool(replies),
        wrong_outputs=reference.compare(replies).problem,
        void=_void(server.mode, result, usage),
        client_limit=figures.client_limit(result),
        server_said=server.diagnosis().strip() if result.causes or result.warmup_failures else "",
        requests_file=host.evidence(folder / REQUESTS_FILE),
    )
    host.record(measurement)
    if result.warmup_failures and not result.causes:
        subject.note(
            f"{server.mode.label}: {result.warmup_failures} requests failed in the warm-up before "
            f"{qps:g} QPS. {measurement.server_said}".strip()
        )
    if usage and usage.cpus & client_cpus(subject):
        host.note(
            "The client shared the server's cores, which can add to latency. "
            "Give each mode its own `cpus` to keep them apart."
        )
    return measurement


def stored_requests(subject: Subject, measurement: Measurement) -> LoadResult:
    return LoadResult.load(subject.host.folder / str(measurement.requests_file))


def _server_figures(result: LoadResult, usage: Usage) -> dict[str, Any]:
    peak = usage.peak_memory_bytes(result.started_at, result.started_at + result.elapsed_s)
    return {"cpu": figures.cpu_figures(result, usage), "peak_memory_bytes": peak}


def _stability(subject: Subject, result: LoadResult, usage: Usage | None) -> dict[str, Any]:
    if (samples := figures.stability_samples(result, usage)) is None:
        return {}
    rule = subject.family.declaration.stability
    judged = judge_stability(samples, rule.drift_pct / 100, rule.spread_pct / 100, rule.within)
    return {"stable": judged.stable, "movement": judged.movement}


def _void(mode: Mode, result: LoadResult, usage: Usage | None) -> str | None:
    if mode.compile_log and usage:
        logged = usage.logged(result.started_at, result.started_at + result.elapsed_s)
        if count := len(re.findall(mode.compile_log, logged, re.MULTILINE)):
            return (
                f"the server compiled {count} time{'s' * (count > 1)} inside the measured window. "
                "Use a longer --warmup, or records of one shape"
            )
    if remark := figures.shortfall(result):
        return f"{remark}. Lower --qps, or give the client a core of its own with --client-cpus"
    return None
