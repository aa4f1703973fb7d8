"""Running load clients against a mode's servers, each in a process of its own."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from recqual.core.config.values import cpu_list, cpu_set
from recqual.hosts.cgroups import quota_cores
from recqual.hosts.process import Launch, Process
from recqual.hosts.usage import Usage
from recqual.serving.client.result import LoadResult
from recqual.serving.engines.server import Server
from recqual.serving.load import brpc_client as brpc
from recqual.serving.load import own_client as own
from recqual.serving.load.instances import TotalUsage, merge
from recqual.serving.load.plan import REQUESTS_FILE, Load, Share
from recqual.serving.subject import Subject

# brpc_client rests for 1 s after its warm-up, so what is logged this near belongs to the window.
_LOG_MARGIN_S = 0.5


def client_cpus(subject: Subject, container: str | None = None) -> set[int]:
    """The same for every mode: those asked for, or else the ones that no server is pinned to."""
    settings, usable = subject.host.settings, subject.host.usable_cpus(container)
    if settings.client_cpus:
        return cpu_set(settings.client_cpus)
    pinned = [settings.modes[name].cpus for name in settings.mode if name in settings.modes]
    return usable.difference(*(cpu_set(cpus) for cpus in pinned if cpus)) or usable


def client_container(load: Load, server: Server) -> str | None:
    """brpc_client lies beside its server; recqual's own client needs recqual."""
    return server.mode.container if load.from_brpc_client else None


def inflight_limit(load: Load, usage: TotalUsage | None, instances: int) -> int:
    return load.inflight_limit(usage.quota_cores / instances if usage else quota_cores(), instances)


class Clients:
    """The processes that send one load to one mode's servers, and what those use meanwhile."""

    def __init__(
        self, subject: Subject, servers: Sequence[Server], load: Load, folder: Path
    ) -> None:
        self._subject, self._servers, self._load, self._folder = subject, servers, load, folder
        running = [
            each.process for each in servers if each.process and not each.process.has_ended()
        ]
        self.usage = TotalUsage(list(map(Usage, running))) if len(running) == len(servers) else None
        limit = inflight_limit(load, self.usage, len(servers))
        self._shares = _shares(subject, servers, load, limit, folder)
        self._results: dict[int, LoadResult] = {}
        self._began = time.monotonic()
        expected_s = load.prewarm_s + load.warmup_s + load.duration_s + 3 * load.timeout_ms / 1000
        self._patience_s = expected_s + subject.host.settings.step_timeout

    def __enter__(self) -> Self:
        launches = [_launch(self._subject, share) for share in self._shares]
        self._processes = self._subject.host.launcher.start_all(launches)
        self.waiting = self._processes  # those that have a turn left
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.ExitStack() as running:
            for process in self._processes:
                running.push(process)

    def wait_for_turn(self) -> None:
        """Until they can begin one, or their load is over. Asleep, so as not to disturb them."""
        if not own.are_ready(self.waiting, self._patience_s):
            raise self.waiting[0].timed_out(f"did not finish in {self._patience_s:g} s")
        self.waiting = own.waiting(self.waiting)

    def start_turn(self) -> None:
        own.start_together(self.waiting)

    def finish(self) -> LoadResult:
        """Failed requests are part of the result. Only a client that gives none is an error."""
        load, usage = self._load, self.usage

        def look() -> None:
            if usage and not load.turns:
                usage.sample()
            if not load.turns and own.are_ready(self._processes):
                own.start_together(own.waiting(self._processes))
            for share, client in zip(self._shares, self._processes, strict=True):
                if share.index not in self._results and client.has_ended():
                    self._results[share.index] = _result(self._subject, share, client)

        if load.turns:
            own.start_together(self._processes)  # they wait for the word to leave
        for client in self._processes:
            client.wait(self._patience_s, look)
        look()
        results = [self._results[share.index] for share in self._shares]
        if load.from_brpc_client and usage:
            now = time.monotonic()
            results = [
                brpc.with_logged_failures(
                    found,
                    part.logged(found.started_at - _LOG_MARGIN_S, now),
                    part.logged(self._began, now),
                )
                for found, part in zip(results, usage.parts, strict=True)
            ]
        result = merge(results, len(self._servers))
        if len(self._shares) > 1 or load.from_brpc_client:
            result.save(self._folder / REQUESTS_FILE)
        return result


def run_load(
    subject: Subject, servers: Sequence[Server], load: Load, folder: Path
) -> tuple[LoadResult, TotalUsage | None]:
    with Clients(subject, servers, load, folder) as clients:
        return clients.finish(), clients.usage


def _shares(
    subject: Subject, servers: Sequence[Server], load: Load, max_inflight: int, folder: Path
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


def _launch(subject: Subject, share: Share) -> Launch:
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


def _result(subject: Subject, share: Share, client: Process) -> LoadResult:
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
