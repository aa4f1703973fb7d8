"""Running load clients against a mode's servers, each in a process of its own."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from recqual.core.config.values import cpu_list, cpu_set
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.process import Launch, Process
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Watch
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.collectors.log import LogCollector
from recqual.serving.engines.server import Server
from recqual.serving.load import brpc_client as brpc
from recqual.serving.load import own_client as own
from recqual.serving.load.figures import merge
from recqual.serving.load.plan import REQUESTS_FILE, Load, Share
from recqual.serving.model_under_test import ModelUnderTest

# brpc_client rests for 1 s after its warm-up, so what is logged this near belongs to the window.
_LOG_MARGIN_S = 0.5
_LOOK_S = 0.005  # for children that the kernel will forget

Awake = Callable[[], contextlib.AbstractContextManager[None]]


def client_cpus(subject: ModelUnderTest, container: str | None = None) -> set[int]:
    """The same for every mode: those asked for, or else the ones that no server is pinned to."""
    settings, usable = subject.host.settings, subject.host.usable_cpus(container)
    if settings.client_cpus:
        return cpu_set(settings.client_cpus)
    pinned = [settings.modes[name].cpus for name in settings.mode if name in settings.modes]
    return usable.difference(*(cpu_set(cpus) for cpus in pinned if cpus)) or usable


def client_container(load: Load, server: Server) -> str | None:
    """brpc_client lies beside its server; recqual's own client needs recqual."""
    return server.mode.container if load.from_brpc_client else None


class Clients(contextlib.ExitStack):
    """The processes that send one load to one mode's servers, and the watch over those."""

    def __init__(
        self, subject: ModelUnderTest, servers: Sequence[Server], load: Load, folder: Path
    ) -> None:
        super().__init__()
        self._subject, self._servers, self.load, self.folder = subject, servers, load, folder
        self.watch = Watch(servers)
        cpu = self.watch.get(CpuCollector)
        cores = cpu.quota_cores / len(servers) if cpu else quota_cores()
        self.max_inflight = load.inflight_limit(cores, len(servers))
        self._shares = _shares(subject, servers, load, self.max_inflight, folder)
        self._results: dict[int, LoadResult] = {}
        self._began, self.turns = time.monotonic(), 0  # those that were taken
        expected_s = load.prewarm_s + load.warmup_s + load.duration_s + 3 * load.timeout_ms / 1000
        self._patience_s = expected_s + subject.host.settings.step_timeout

    def __enter__(self) -> Self:
        launches = [_launch(self._subject, share) for share in self._shares]
        started = self._subject.host.launcher.start_all(launches)
        self._processes = list(map(self.enter_context, started))
        self._waiting = self._processes  # those that have a turn left
        return self

    def wait_for_turn(self) -> None:
        """Until they can begin one, or their load is over. Asleep, so as not to disturb them."""
        deadline = time.monotonic() + self._patience_s
        trees = [
            s.process.tree for s in self._servers if s.process and s.process.tree.forgets_children
        ]
        while not own.are_ready(self._waiting, _LOOK_S if trees else self._patience_s):
            if time.monotonic() >= deadline:
                raise self._waiting[0].timed_out(f"did not finish in {self._patience_s:g} s")
            for tree in trees:
                tree.refresh()
        self._waiting = own.waiting(self._waiting)

    def warm_up(self, awake: Awake) -> None:
        """Each phase before the turns runs unbroken."""
        self.wait_for_turn()
        for _ in filter(None, (self.load.prewarm_s, self.load.warmup_s)):
            self.take_turn(awake)
        self.turns = 0

    def take_turn(self, awake: Awake) -> None:
        if self._waiting:
            self.watch.take_readings(has_run=False)
            with awake():
                own.start_together(self._waiting, notice_s=0)
                self.wait_for_turn()
            self.watch.take_readings()
            self.turns += 1

    def wait(self) -> None:
        """Until all have ended. A whole window is watched meanwhile."""

        def look() -> None:
            if not self.load.turns:
                self.watch.take_readings()
                if own.are_ready(self._processes):
                    own.start_together(own.waiting(self._processes))
            for share, client in zip(self._shares, self._processes, strict=True):
                if share.index not in self._results and client.has_ended():
                    self._results[share.index] = _result(self._subject, share, client)

        if self.load.turns:
            own.start_together(self._processes)  # they wait for the word to leave
        for client in self._processes:
            client.wait(self._patience_s, look)
        look()

    def finish(self) -> LoadResult:
        """Failed requests are part of the result. Only a client that gives none is an error."""
        self.wait()
        results = [self._results[share.index] for share in self._shares]
        if self.load.from_brpc_client and (log := self.watch.get(LogCollector)):
            now = time.monotonic()
            results = [
                brpc.with_logged_failures(
                    found,
                    log.logged(instance, found.started_at - _LOG_MARGIN_S, now),
                    log.logged(instance, self._began, now),
                )
                for instance, found in enumerate(results)
            ]
        result = merge(results, len(self._servers))
        if len(self._shares) > 1 or self.load.from_brpc_client:
            dataclasses.replace(result, samples=[]).save(self.folder / REQUESTS_FILE)
        for collector in self.watch.collectors if self.turns else ():
            collector.join_turns(self.turns, result)
        return result


def run_load(
    subject: ModelUnderTest, servers: Sequence[Server], load: Load, folder: Path
) -> tuple[LoadResult, Watch]:
    with Clients(subject, servers, load, folder) as clients:
        return clients.finish(), clients.watch


def _shares(
    subject: ModelUnderTest, servers: Sequence[Server], load: Load, max_inflight: int, folder: Path
) -> list[Share]:
    """Requests are dealt out in turn, so that together the processes send one client's load."""
    processes = 1 if load.from_brpc_client else subject.host.settings.client_processes
    if not load.qps:
        processes = min(processes, max_inflight)
    count = processes * len(servers)
    return [
        Share(
            load,
            servers[index % len(servers)],
            index,
            count,
            max(1, math.ceil((max_inflight - index // len(servers)) / processes)),
            folder / f"client-{index + 1}" if count > 1 else folder,
        )
        for index in range(count)
    ]


def _launch(subject: ModelUnderTest, share: Share) -> Launch:
    is_theirs, container = share.load.from_brpc_client, client_container(share.load, share.server)
    cpus = client_cpus(subject, container)
    mode = share.server.mode
    which = f", client {share.index + 1}" if share.count > 1 else ""
    return Launch(
        f"the load on {subject.family.name} ({mode.url or mode.label}{which})",
        (brpc if is_theirs else own).command(subject, share),
        share.folder / "client.log",
        cpus=None if cpus == subject.host.usable_cpus(container) else cpu_list(cpus),
        pipes=bool(share.count > 1 or share.load.turns) and not is_theirs,
        container=container,
    )


def _result(subject: ModelUnderTest, share: Share, client: Process) -> LoadResult:
    if share.load.from_brpc_client:
        return brpc.result(subject, share, client)
    found = own.result(share, client)
    if "," not in (subject.host.settings.endpoint or ""):
        return found
    # One of several endpoints, which is named wherever it is at fault.
    url, origin = share.server.target.url, share.server.origin
    return dataclasses.replace(
        found,
        causes={c if url in c else f"{url}: {c}": count for c, count in found.causes.items()},
        samples=[dataclasses.replace(each, origin=origin) for each in found.samples],
    )
