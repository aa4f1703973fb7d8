"""A mode's servers under one load."""

import contextlib
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from recqual.analysis.statistics.stability import judge_stability
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Measurement, ModeChecked
from recqual.core.results.metrics import CAPACITY, PEAK_MEMORY
from recqual.core.results.sample import Side
from recqual.serving.activity import missing_in_logs
from recqual.serving.arms.base import Arm, Pace, Repeat, Running
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.collectors.latency import client_values
from recqual.serving.engines.server import diagnosis
from recqual.serving.load import figures
from recqual.serving.load.brpc_client import in_whole_seconds
from recqual.serving.load.clients import Clients, client_container, client_cpus
from recqual.serving.load.plan import REQUESTS_FILE, Load
from recqual.serving.mode_check import check_mode, prime
from recqual.serving.reference import Reference

SERVING = "serving"
_MOST_OF_SATURATION = 0.8
_LEAST_TURN_S = 0.1  # in which waking a server and refilling its caches count for little
_LEAST_REQUESTS_A_TURN = 2


@dataclass(frozen=True, eq=False)
class ServerArm(Arm):
    reference: Reference
    qps: float  # 0 is a closed loop
    duration_s: float
    load_source: str
    seed: int | None = None  # by default that of the repeat
    # The mode whose check gives its saturation and memory, if it has had no check of its own.
    sized_by: Mode | None = None
    objection: str | None = None  # why it is not to be measured

    @property
    def checked(self) -> ModeChecked:
        return check_mode(self.subject, self.sized_by or self.mode)

    def start(self, repeat: Repeat) -> Running:
        return _Servers(self, repeat)

    def samples(self) -> list[Measurement]:
        made = self.subject.recorded(Measurement, self.mode)
        return [w for w in made if (w.purpose, w.target_qps) == (self.purpose, self.qps)]

    def side(self, repeats: float = math.inf) -> Side:
        side = replace(super().side(repeats), target_qps=self.qps)
        if windows := [window for window in self.samples() if window.repeat <= repeats]:
            results = figures.stored_requests(self.subject.host.folder, windows)
            for name in windows[0].values:
                if all(read := [window.values.get(name) or 0.0 for window in windows]):
                    pool = max if name == PEAK_MEMORY.name else statistics.fmean
                    side.pooled[name] = pool(read)
            side.pooled |= client_values(figures.load_figures(results))
        return side

    def breakdown(self) -> str | None:
        return self.objection or super().breakdown()

    def memory_bytes(self) -> int:
        return self.checked.peak_memory_bytes or 0

    def obstacle_to_turns(self) -> str | None:
        if self.subject.uses_brpc_client:
            return "brpc_client cannot take turns"
        if not self.qps:
            return "a closed loop would stand half idle while each turn waits for its last replies"
        if self.share_of_saturation <= _MOST_OF_SATURATION:
            return None
        return (
            f"{self.qps:g} QPS is {self.share_of_saturation:.0%} of {self.label}'s saturation, "
            "where a queue takes longer to form than a turn lasts"
        )

    @property
    def share_of_saturation(self) -> float:
        return self.qps / (self.checked.saturation_qps or math.inf)


def turn_s(qps: float, saturation_qps: float, clients: int) -> float:
    """One client ends a turn only while its server is idle. Several cut the queue at each turn,
    which must then outlast the time that a queue takes to form."""
    relaxation_s = 1 / (math.sqrt(saturation_qps) - math.sqrt(min(qps, 0.9 * saturation_qps))) ** 2
    return max(_LEAST_TURN_S, _LEAST_REQUESTS_A_TURN / qps, 2 * relaxation_s if clients > 1 else 0)


class _Servers(Running):
    """A new process for each instance."""

    def __init__(self, arm: ServerArm, repeat: Repeat) -> None:
        super().__init__()
        self._arm, self._repeat, self._subject = arm, repeat, arm.subject
        name = "repeat" if arm.purpose == SERVING else arm.purpose
        step = f"{name}-{repeat.number}-attempt-{repeat.attempt}"
        self._folder = arm.subject.new_folder(arm.label, step)

    def __enter__(self) -> Self:
        self._ready = self.enter_context(self._subject.launch(self._arm.mode, self._folder))
        self._loading = self.enter_context(contextlib.ExitStack())
        return self

    def await_ready(self) -> None:
        self._servers = self._ready()
        self.processes = [each.process for each in self._servers if each.process]
        prime(self._subject, self._servers)

    def prepare(self, arm: Arm) -> Pace:
        assert isinstance(arm, ServerArm)
        self._arm = arm
        clients = len(self._servers) * self._subject.host.settings.client_processes
        seconds = turn_s(arm.qps or 1, arm.checked.saturation_qps or math.inf, clients)
        turns = max(1, round(arm.duration_s / seconds))
        return Pace(1 / turns, turns)

    def begin(self, pace: Pace, in_turns: bool) -> int:
        arm, load = self._arm, self._load(pace.turns if in_turns else None)
        if not in_turns:
            words = f"{arm.qps:g} QPS" if arm.qps else "a closed loop"
            self._subject.say(arm.label, f"{words} for {load.duration_s:.3g} s{self._repeat.title}")
        clients = Clients(self._subject, self._servers, load, self._folder / f"qps-{arm.qps:g}")
        self._clients = self._loading.enter_context(clients)
        return load.warm_ups + (load.turns or 1)

    def await_turn(self) -> None:
        self._clients.wait_for_turn()

    def take_turn(self) -> None:
        if self._clients.load.turns:
            self._clients.take_turn(self.awake)
        else:
            self._clients.wait()

    def finish(self) -> Sequence[Measurement]:
        with self._loading:
            result = self._clients.finish()
        window = self._measurement(result)
        self._note_doubts(window, result)
        return [window]

    def _load(self, turns: int | None) -> Load:
        arm, settings = self._arm, self._subject.host.settings
        warmup_s = settings.warmup
        # A warm-up that was not asked for must not take longer than what it prepares.
        if not (settings.is_given("warmup") or settings.is_given("duration")):
            warmup_s = min(warmup_s, arm.duration_s / 4)
        seed = self._repeat.seed if arm.seed is None else arm.seed
        limits = settings.timeout_ms, settings.prewarm, settings.max_inflight
        load = Load(arm.qps, arm.duration_s, warmup_s, *limits, seed, turns=turns)
        if not self._subject.uses_brpc_client:
            return load
        # Its summary can show neither a bound, nor several servers together, nor a backlog.
        needs = bool(settings.slo_p99_ms or self._servers[1:]) or arm.purpose != SERVING
        needs |= arm.share_of_saturation > _MOST_OF_SATURATION
        return replace(in_whole_seconds(load), from_brpc_client=True, needs_each_latency=needs)

    def _measurement(self, result: LoadResult) -> Measurement:
        arm, subject, servers, clients = self._arm, self._subject, self._servers, self._clients
        settings, cpu = subject.host.settings, clients.watch.get(CpuCollector)
        found, replies = clients.watch.collect(result), arm.reference.sampled_replies(result)
        if inactive := missing_in_logs(arm.mode, servers):
            found["void"] = f"this server was not active: {inactive}"
        if arm.purpose in ("pilot", "ratio") and cpu:
            busy_pct = found["cpu"].pct_mean
            found["values"][CAPACITY.name] = found["actual_qps"] / busy_pct if busy_pct else None
        has_ended = any(each.has_ended() for each in self.processes)
        has_failed = has_ended or result.causes or result.warmup_failures
        parts = figures.by_instance(result, len(servers))
        each_cpu = [cpu.figures(part, n) if cpu else None for n, part in enumerate(parts)]
        return Measurement(
            **subject.key(arm.mode),
            **found,
            # Sides that take turns share the machine's drift, so it cannot bend their ratio.
            **({"turns": clients.load.turns} if clients.load.turns else self._stability(result)),
            purpose=arm.purpose,
            repeat=self._repeat.number,
            attempt=self._repeat.attempt,
            load_source=arm.load_source,
            arrivals=settings.arrivals if arm.qps else "closed loop",
            batch=settings.batch,
            max_inflight=clients.max_inflight,
            client="brpc_client" if clients.load.from_brpc_client else "recqual",
            instances=figures.instance_figures([result], [s.mode for s in servers], each_cpu),
            outputs_checked=bool(replies),
            wrong_outputs=arm.reference.compare(replies).problem,
            is_inactive=bool(inactive),
            server_said=diagnosis(servers).strip() if has_failed else "",
            requests_file=subject.host.evidence(clients.folder / REQUESTS_FILE),
            process=subject.host.evidence(self._folder),
            server_ended=has_ended,
            has_latencies=result.printed_us is None,
        )

    def _stability(self, result: LoadResult) -> dict[str, Any]:
        cpu = self._clients.watch.get(CpuCollector)
        if (samples := figures.stability_samples(result, cpu.cpu_s if cpu else None)) is None:
            return {}
        rule = self._subject.family.declaration.stability
        judged = judge_stability(samples, rule.drift_pct / 100, rule.spread_pct / 100, rule.within)
        return {"stable": judged.stable, "movement": judged.movement}

    def _note_doubts(self, window: Measurement, result: LoadResult) -> None:
        subject, host, load = self._subject, self._subject.host, self._clients.load
        if result.warmup_failures and not result.causes:
            subject.note(
                f"{window.label}: {result.warmup_failures} requests failed in the warm-up before "
                f"{load.qps:g} QPS. {window.server_said}".strip()
            )
        cpu = self._clients.watch.get(CpuCollector)
        if cpu and cpu.cpus & client_cpus(subject, client_container(load, self._servers[0])):
            host.note(
                "The client shared the server's cores, which can add to latency. "
                "Give each mode `cpus` that leave some for the client."
            )
        if not load.from_brpc_client:
            if host.settings.client:
                host.note(
                    "The load came from recqual's client: brpc_client takes a failed inference for "
                    "a success, and an endpoint's log cannot be read to tell them apart."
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
                "brpc_client printed only the mean and p99, and over several repeats the highest "
                "p99 is shown. Add --log_each_latency to `client` for p50, p95 and their intervals."
            )
