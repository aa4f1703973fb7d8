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
from recqual.serving import estimates
from recqual.serving.activity import missing_in_logs
from recqual.serving.arms.base import Arm, Pace, Repeat, Running
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.collectors.latency import client_values
from recqual.serving.engines.server import diagnosis
from recqual.serving.load import figures, turns
from recqual.serving.load.brpc_client import in_whole_seconds
from recqual.serving.load.clients import Clients, client_container, client_cpus
from recqual.serving.load.plan import REQUESTS_FILE, Load
from recqual.serving.mode_check import check_mode
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.under_load import check_replies
from recqual.serving.priming import prime

SERVING = "serving"
_MOST_OF_SATURATION = 0.8
_UNLIKE_IDLE_SHARE, _MOST_IDLE_SHARE = 0.0025, 0.05
_WARM_UP_OF_TURNS, _SIZING_S = 1 / 10, 0.2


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

    @property
    def primed_by_size(self) -> bool | None:
        """None if no process of this mode has shown yet whether it must be."""
        if self.sized_by is None:
            return self.checked.primed_by_size
        return next((each.primed_by_size for each in self.samples()), None)

    def start(self, repeat: Repeat) -> Running:
        return _Servers(self, repeat)

    def samples(self) -> list[Measurement]:
        made = self.subject.recorded(Measurement, self.mode)
        return [w for w in made if (w.purpose, w.target_qps) == (self.purpose, self.qps)]

    def windows(self) -> list[Measurement]:
        """The unbroken ones, which alone give its own figures."""
        return [each for each in self.samples() if not each.is_for_ratio]

    def side(self, repeats: float = math.inf) -> Side:
        side = replace(super().side(repeats), target_qps=self.qps)
        if windows := [window for window in self.windows() if window.repeat <= repeats]:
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

    def obstacle_to_turns(self, arms: Sequence[Arm]) -> str | None:
        if self.subject.uses_brpc_client:
            return "brpc_client cannot take turns"
        least = min(arm.idle_share for arm in arms if isinstance(arm, ServerArm))
        if self.idle_share <= min(least + _UNLIKE_IDLE_SHARE, _MOST_IDLE_SHARE):
            return None
        return (
            f"{self.label} does about {min(self.idle_share, 1):.1%} of its work with no request "
            "open, and short turns would overstate such background work"
        )

    @property
    def idle_share(self) -> float:
        """Of the CPU time that it takes at this load."""
        idle_pct, busy_pct = self.checked.idle_cpu_pct or 0, self.checked.saturation_cpu_pct or 0
        load = min(1, (self.qps or math.inf) / (self.checked.saturation_qps or 1))
        return idle_pct / (idle_pct + load * max(0, busy_pct - idle_pct)) if idle_pct else 0.0

    @property
    def turns_s(self) -> float:
        """How long its turns of one repeat last together."""
        own_s = estimates.turns_s(self.subject.host.settings, self.duration_s)
        return own_s if self.purpose == SERVING else self.duration_s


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
        self._by_size = prime(self._subject, self._servers, self._arm.primed_by_size)

    def prepare(self, arm: Arm, in_turns: bool) -> Pace:
        """Turns are sized by an unbroken load: its window, or else a short warm-up."""
        assert isinstance(arm, ServerArm)
        self._arm, self._in_turns = arm, in_turns
        self._unbroken: tuple[LoadResult, Clients] | None = None
        self._turn_taker: Clients | None = None
        if not in_turns:
            return Pace(0, 1)
        load = self._load(arm.duration_s)
        if not self._repeat.has_window:
            if earlier := [each for each in arm.samples() if each.is_for_ratio]:
                return turns.pace_of(earlier, arm.turns_s)
            load = replace(load, duration_s=_SIZING_S, warmup_s=0, prewarm_s=0)
        with self.awake():
            result, clients = self._run_unbroken(load)
        cpu = clients.watch.get(CpuCollector)
        cores = cpu.figures(result).cores_mean if cpu else 0.0
        return turns.pace(result, cores, turns.pause_cost(self.processes), arm.turns_s)

    def begin(self, pace: Pace, in_turns: bool) -> int:
        if not in_turns:
            return 1
        seconds = self._arm.turns_s if self._arm.qps else pace.turns * pace.slowness
        load = replace(self._load(seconds, _WARM_UP_OF_TURNS), turns=pace.turns)
        if self._unbroken and self._repeat.has_window:
            if self._unbroken[0].causes or figures.is_overloaded(self._unbroken[0]):
                return 0  # it has its answer, and perhaps a backlog
            load = replace(load, warmup_s=0, prewarm_s=0)
        self._pace = pace
        self._turn_taker = self._loading.enter_context(self._clients(load, "turns"))
        return pace.turns

    def await_turn(self) -> None:
        if self._turn_taker:
            self._turn_taker.warm_up(self.awake)

    def take_turn(self) -> None:
        if self._turn_taker:
            self._turn_taker.take_turn(self.awake)
        elif not self._in_turns:
            self._run_unbroken(self._load(self._arm.duration_s))

    def finish(self) -> Sequence[Measurement]:
        made = []
        if self._unbroken and (self._repeat.has_window or not self._in_turns):
            made.append(self._window(*self._unbroken))
        if self._turn_taker:
            with self._loading:
                made.append(self._turns(self._turn_taker.finish(), self._turn_taker))
            made[0].turns = made[-1].turns
        return made

    def _clients(self, load: Load, suffix: str = "") -> Clients:
        name = "-".join(filter(None, ["qps", f"{load.qps:g}", suffix]))
        return Clients(self._subject, self._servers, load, self._folder / name)

    def _run_unbroken(self, load: Load) -> tuple[LoadResult, Clients]:
        if not self._in_turns:
            words = f"{load.qps:g} QPS" if load.qps else "a closed loop"
            for_s = f"for {load.duration_s:.3g} s"
            self._subject.say(self._arm.label, f"{words} {for_s}{self._repeat.title}")
        with self._clients(load) as clients:
            self._unbroken = clients.finish(), clients
        return self._unbroken

    def _load(self, duration_s: float, most_warm_up: float = 1 / 4) -> Load:
        arm, settings = self._arm, self._subject.host.settings
        warmup_s = estimates.warm_up_s(settings, duration_s, most_warm_up)
        seed = self._repeat.seed if arm.seed is None else arm.seed
        limits = settings.timeout_ms, settings.prewarm, settings.max_inflight
        load = Load(arm.qps, duration_s, warmup_s, *limits, seed)
        if not self._subject.uses_brpc_client:
            return load
        # Its summary can show neither a bound, nor several servers together, nor a backlog.
        needs = bool(settings.slo_p99_ms or self._servers[1:]) or arm.purpose != SERVING
        needs |= arm.qps > _MOST_OF_SATURATION * (arm.checked.saturation_qps or math.inf)
        return replace(in_whole_seconds(load), from_brpc_client=True, needs_each_latency=needs)

    def _window(self, result: LoadResult, clients: Clients) -> Measurement:
        found, cpu = clients.watch.collect(result), clients.watch.get(CpuCollector)
        parts = figures.by_instance(result, len(self._servers))
        each_cpu = [cpu.figures(part, n) if cpu else None for n, part in enumerate(parts)]
        places = [server.mode for server in self._servers]
        found["instances"] = figures.instance_figures([result], places, each_cpu)
        found["has_latencies"] = result.printed_us is None
        # Sides that take turns share the machine's drift, so it cannot bend their ratio.
        cpu_s = cpu.cpu_s if cpu else None
        if not self._in_turns and (samples := figures.stability_samples(result, cpu_s)):
            rule = self._subject.family.declaration.stability
            limits = rule.drift_pct / 100, rule.spread_pct / 100, rule.within
            judged = judge_stability(samples, *limits)
            found |= {"stable": judged.stable, "movement": judged.movement}
        return self._measurement(result, clients, found)

    def _turns(self, result: LoadResult, clients: Clients) -> Measurement:
        threads = turns.threads_of(self.processes)
        pause_cpu_s = threads * self._pace.pause_cpu_s
        if cpu := clients.watch.get(CpuCollector):
            cpu.deduct(clients.turns * pause_cpu_s)
        found = turns.fields(result, clients, len(self._servers))
        found |= {"pause_cpu_s": pause_cpu_s, "process_threads": threads}
        sample = self._measurement(result, clients, found)
        sample.cpu = None
        return sample

    def _measurement(
        self, result: LoadResult, clients: Clients, found: dict[str, Any]
    ) -> Measurement:
        arm, subject, servers = self._arm, self._subject, self._servers
        settings, checked = subject.host.settings, arm.checked
        has_scores = checked.scores_from == "replies" and not clients.load.from_brpc_client
        found |= check_replies(subject, arm.mode, arm.reference, result, has_scores)
        # A server that only logs its scores, or brpc_client, leaves the search to vouch for them.
        is_checked = found["replies_checked"] or (checked.is_right and not arm.sized_by)
        if inactive := missing_in_logs(arm.mode, servers):
            found["void"] = f"this server was not active: {inactive}"
        if arm.purpose in ("pilot", "ratio") and "cpu" in found:
            busy_pct = found["cpu"].pct_mean
            found["values"][CAPACITY.name] = found["actual_qps"] / busy_pct if busy_pct else None
        has_ended = any(each.has_ended() for each in self.processes)
        has_failed = has_ended or result.causes or result.warmup_failures
        sample = Measurement(
            **subject.key(arm.mode),
            **found,
            primed_by_size=self._by_size,
            purpose=arm.purpose,
            repeat=self._repeat.number,
            attempt=self._repeat.attempt,
            load_source=arm.load_source,
            arrivals=settings.arrivals if arm.qps else "closed loop",
            batch=settings.batch,
            max_inflight=clients.max_inflight,
            client="brpc_client" if clients.load.from_brpc_client else "recqual",
            outputs_checked=bool(is_checked),
            is_inactive=bool(inactive),
            server_said=diagnosis(servers).strip() if has_failed else "",
            requests_file=subject.host.evidence(clients.folder / REQUESTS_FILE),
            process=subject.host.evidence(self._folder),
            server_ended=has_ended,
        )
        self._note_doubts(sample, result, clients)
        return sample

    def _note_doubts(self, window: Measurement, result: LoadResult, clients: Clients) -> None:
        subject, host, load = self._subject, self._subject.host, clients.load
        if result.warmup_failures and not result.causes:
            subject.note(
                f"{window.label}: {result.warmup_failures} requests failed in the warm-up before "
                f"{load.qps:g} QPS. {window.server_said}".strip()
            )
        cpu = clients.watch.get(CpuCollector)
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
            "The load came from brpc_client, which seeds its batches from the clock, so batches "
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
