"""One measured window: a load on a ready server, and all that is read from it."""

import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recqual.analysis.statistics.stability import judge_stability
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Cpu, Figures, Measurement
from recqual.serving.activity import missing_in_logs
from recqual.serving.client.result import LoadResult
from recqual.serving.engines.server import Server, diagnosis
from recqual.serving.load import figures
from recqual.serving.load.brpc_client import in_whole_seconds
from recqual.serving.load.clients import client_container, client_cpus, inflight_limit, run_load
from recqual.serving.load.figures import instance_figures
from recqual.serving.load.instances import TotalUsage, part_of
from recqual.serving.load.plan import REQUESTS_FILE, Load
from recqual.serving.mode_check import prime
from recqual.serving.reference import Reference
from recqual.serving.subject import Subject

_LEAST_OVERLAP = 0.9


@dataclass
class Fleet:
    """One mode's servers, and the folder of their logs and windows."""

    servers: list[Server]
    folder: Path
    began: float

    def folder_of(self, load: Load) -> Path:
        return self.folder / f"qps-{load.qps:g}"

    def lap_s(self) -> float:
        """Since they were started, or since this was last asked."""
        before, self.began = self.began, time.monotonic()
        return self.began - before


@contextlib.contextmanager
def fresh_servers(subject: Subject, mode: Mode, step: str) -> Iterator[Fleet]:
    """A new process for each instance, ready to be measured."""
    folder, began = subject.new_folder(mode.label, step), time.monotonic()
    with subject.serve(mode, folder) as servers:
        prime(subject, servers)
        yield Fleet(servers, folder, began)


def measure_window(
    subject: Subject,
    fleet: Fleet,
    reference: Reference,
    qps: float,
    duration_s: float,
    seed: int,
    **fields: Any,
) -> Measurement:
    """Measure and record a window. `fields` go into the entry, and must give `load_source`."""
    load = load_of(subject, qps, duration_s, seed)
    if load.from_brpc_client:
        needs = bool(subject.host.settings.slo_p99_ms or fleet.servers[1:] or "purpose" in fields)
        load = replace(in_whole_seconds(load), needs_each_latency=needs)
    result, usage = run_load(subject, fleet.servers, load, fleet.folder_of(load))
    return record_window(
        subject, fleet, reference, load, result, usage, spent_s=fleet.lap_s(), **fields
    )


def load_of(subject: Subject, qps: float, duration_s: float, seed: int) -> Load:
    settings = subject.host.settings
    # A warm-up that was not asked for must not take longer than what it prepares.
    warmup_s = settings.warmup
    if not (settings.is_given("warmup") or settings.is_given("duration")):
        warmup_s = min(warmup_s, duration_s / 4)
    return Load(
        qps,
        duration_s,
        warmup_s,
        settings.timeout_ms,
        settings.prewarm,
        settings.max_inflight,
        seed,
        from_brpc_client=subject.uses_brpc_client,
    )


def record_window(
    subject: Subject,
    fleet: Fleet,
    reference: Reference,
    load: Load,
    result: LoadResult,
    usage: TotalUsage | None,
    **fields: Any,
) -> Measurement:
    host, settings, servers = subject.host, subject.host.settings, fleet.servers
    mode, folder, qps = servers[0].mode, fleet.folder_of(load), load.qps
    replies = reference.sampled_replies(result)
    has_ended = any(each.process and each.process.has_ended() for each in servers)
    inactive = missing_in_logs(subject, mode, servers)
    measurement = Measurement(
        **subject.key(mode),
        **figures.load_figures([result]),
        **(_server_figures(result, usage) if usage else {}),
        # Sides that take turns share the machine's drift, so it cannot bend their ratio.
        **(
            {"schedule": "interleaved", "turns": load.turns}
            if load.turns
            else _stability(subject, result, usage)
        ),
        **fields,
        arrivals=settings.arrivals if qps else "closed loop",
        batch=settings.batch,
        max_inflight=inflight_limit(load, usage, len(servers)),
        client="brpc_client" if load.from_brpc_client else "recqual",
        instances=instance_figures(
            [result], [each.mode for each in servers], _each_cpu(result, usage, len(servers))
        ),
        outputs_checked=bool(replies),
        wrong_outputs=reference.compare(replies).problem,
        void=f"this server was not active: {inactive}"
        if inactive
        else why_invalid(mode, result, usage),
        is_inactive=bool(inactive),
        client_limit=figures.client_limit(result),
        server_said=diagnosis(servers).strip()
        if has_ended or result.causes or result.warmup_failures
        else "",
        requests_file=host.evidence(folder / REQUESTS_FILE),
        process=host.evidence(fleet.folder),
        server_ended=has_ended,
        compiled=bool(_compilations(mode, result, usage)),
        has_latencies=result.printed_us is None,
    )
    host.record(measurement)
    if result.warmup_failures and not result.causes:
        subject.note(
            f"{mode.label}: {result.warmup_failures} requests failed in the warm-up before "
            f"{load.qps:g} QPS. {measurement.server_said}".strip()
        )
    if usage and usage.cpus & client_cpus(subject, client_container(load, servers[0])):
        host.note(
            "The client shared the server's cores, which can add to latency. "
            "Give each mode `cpus` that leave some for the client."
        )
    _note_client(subject, measurement)
    if measurement.purpose == "confirmation":
        note_memory_growth(subject, measurement)
    return measurement


def note_memory_growth(subject: Subject, found: Figures) -> None:
    if (growth := found.memory_growth) and growth.value and growth.high:
        subject.note(
            f"its memory grew with every request, by {growth.value / 1024:,.0f} KiB "
            f"(95%: {max(0, growth.low or 0) / 1024:,.0f} to {growth.high / 1024:,.0f}), or "
            f"{growth.value * found.actual_qps * 60 / 2**20:,.0f} MiB a minute. "
            "A longer --duration tells a leak from a cache that fills.",
            f"{found.label} at {found.target_qps:g} QPS" if found.target_qps else found.label,
        )


def stored_requests(subject: Subject, measurement: Measurement) -> LoadResult:
    return LoadResult.load(subject.host.folder / str(measurement.requests_file))


def _server_figures(result: LoadResult, usage: TotalUsage) -> dict[str, Any]:
    peak = usage.peak_memory_bytes(result.started_at, result.started_at + result.elapsed_s)
    return {
        "cpu": figures.cpu_figures(result, usage),
        "peak_memory_bytes": peak,
        "memory_growth": figures.memory_growth(result, usage),
    }


def _each_cpu(result: LoadResult, usage: TotalUsage | None, count: int) -> Sequence[Cpu | None]:
    if usage is None or count == 1:
        return [None] * count
    return [
        figures.cpu_figures(part_of(result, number, count), TotalUsage([own]))
        for number, own in enumerate(usage.parts)
    ]


def _note_client(subject: Subject, window: Measurement) -> None:
    host = subject.host
    if window.client == "recqual":
        if host.settings.client:
            host.note(
                "The load came from recqual's client: brpc_client takes a failed inference for a "
                "success, and an endpoint's log cannot be read to tell them apart."
            )
        return
    host.note(
        "The load came from brpc_client, which draws its batches by the clock, so batches "
        "differed between modes and repeats. Its latency runs from when a request was sent."
    )
    if window.records_per_s is None:
        host.note(
            "brpc_client does not print batch sizes, so nothing is known per record, and modes "
            "are compared by CPU per request. A fixed size, such as --batch 40, gives both."
        )
    if not window.has_latencies:
        host.note(
            "brpc_client printed only the mean and p99, and over several repeats the highest p99 "
            "is shown. Add --log_each_latency to `client` for p50, p95 and their intervals."
        )


def _stability(subject: Subject, result: LoadResult, usage: TotalUsage | None) -> dict[str, Any]:
    if (samples := figures.stability_samples(result, usage)) is None:
        return {}
    rule = subject.family.declaration.stability
    judged = judge_stability(samples, rule.drift_pct / 100, rule.spread_pct / 100, rule.within)
    return {"stable": judged.stable, "movement": judged.movement}


def _compilations(mode: Mode, result: LoadResult, usage: TotalUsage | None) -> int:
    if not (mode.compile_log and usage):
        return 0
    logged = usage.logged(result.started_at, result.started_at + result.elapsed_s)
    return len(re.findall(mode.compile_log, logged, re.MULTILINE))


def why_invalid(mode: Mode, result: LoadResult, usage: TotalUsage | None) -> str | None:
    if count := _compilations(mode, result, usage):
        return (
            f"the server compiled {count} time{'s' * (count > 1)} inside the measured window. "
            "Use a longer --warmup, or records of one shape"
        )
    if remark := figures.shortfall(result):
        more = "a higher --thread_num in `client`" if result.wraps is None else "--client-processes"
        return f"{remark}. Lower --qps, or use {more} and --client-cpus"
    if result.start_spread_s > (1 - _LEAST_OVERLAP) * result.duration_s:
        return (
            f"the clients began {result.start_spread_s:.1f} s apart, so the instances were not "
            "loaded over the same window. Use a longer --duration, or recqual's own client"
        )
    return None
