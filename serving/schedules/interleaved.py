"""The modes' servers are alive together, and take short turns on the same stretch of one load.

A machine's speed wanders over seconds, so two whole windows never meet the same machine. Turns do.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from recqual.serving.client.result import LoadResult
from recqual.serving.load.clients import Clients
from recqual.serving.load.window import Fleet, load_of, record_window
from recqual.serving.mode_check import check_mode, prime
from recqual.serving.schedules.base import Block, Offer, breakdown
from recqual.serving.schedules.rules import turn_orders
from recqual.serving.subject import Subject

_LEAST_TURN_S = 0.1  # in which waking a server and refilling its caches count for little
_LEAST_REQUESTS_A_TURN = 2
_CLOSED_LOOP_REQUESTS = 64  # of a turn, whose first and last few have less company


def run_interleaved(block: Block) -> None:
    points = list(block.points)
    while points:
        with contextlib.ExitStack() as running:
            fleets = _start(replace(block, points=points), running)
            # A backlog would spoil the next load, which gets new processes.
            while points and _measure(block, fleets, points.pop(0)):
                pass


def turn_s(qps: float, saturation_qps: float, clients: int) -> float:
    """One client ends a turn only while its server is idle. Several cut the queue at each turn,
    which must then outlast the time that a queue takes to form."""
    if not qps:
        return max(_LEAST_TURN_S, _CLOSED_LOOP_REQUESTS / saturation_qps)
    relaxation_s = 1 / (math.sqrt(saturation_qps) - math.sqrt(min(qps, 0.9 * saturation_qps))) ** 2
    return max(_LEAST_TURN_S, _LEAST_REQUESTS_A_TURN / qps, 2 * relaxation_s * (clients > 1))


def _start(block: Block, running: contextlib.ExitStack) -> dict[str, Fleet]:
    """All at once. Each is left paused."""
    subject, began, starting, fleets = block.subject, time.monotonic(), [], {}
    modes = [mode for mode in block.modes if not breakdown(subject, mode, block.step)]
    for mode in (modes[n] for n in next(turn_orders(len(modes), [block.seed]))):
        folder = subject.new_folder(mode.label, block.name)
        with block.guarding(mode):
            starting.append((mode, folder, running.enter_context(subject.launch(mode, folder))))
    for mode, folder, ready in starting:
        with block.guarding(mode):
            prime(subject, servers := ready())
            for server in servers:
                server.pause()
            fleets[mode.label] = Fleet(servers, folder, began)
    return fleets


def _measure(block: Block, fleets: Mapping[str, Fleet], point: Sequence[Offer]) -> bool:
    """Whether every request succeeded."""
    subject = block.subject
    if not (offers := [offer for offer in point if offer.mode.label in fleets]):
        return True
    turns = min(_turns(subject, offer, fleets[offer.mode.label]) for offer in offers)
    loads = [
        replace(load_of(subject, o.qps, o.duration_s, block.seed), turns=turns) for o in offers
    ]
    own = [fleets[offer.mode.label] for offer in offers]
    with contextlib.ExitStack() as running:
        clients = [
            running.enter_context(Clients(subject, fleet.servers, load, fleet.folder_of(load)))
            for fleet, load in zip(own, loads, strict=True)
        ]
        for each in clients:
            each.wait_for_turn()
        warm_ups = bool(loads[0].prewarm_s) + bool(loads[0].warmup_s)
        taken = [-warm_ups] * len(offers)
        orders = turn_orders(len(offers), [subject.host.settings.load_seed, block.seed])
        for order in itertools.islice(orders, warm_ups + turns):
            for n in order:
                taken[n] += _take_turn(own[n], clients[n])
        results: dict[int, LoadResult] = {}
        for n, offer in enumerate(offers):
            with block.guarding(offer.mode):
                results[n] = clients[n].finish()
    spent_s = max(fleet.lap_s() for fleet in own) / len(offers)
    for n, result in results.items():
        usage = clients[n].usage
        for part in usage.parts if usage else ():
            part.join_turns(taken[n], result.started_at, result.started_at + result.elapsed_s)
        record_window(
            subject,
            own[n],
            block.reference,
            loads[n],
            result,
            usage,
            spent_s=spent_s,
            **block.stamp,
        )
    return len(results) == len(offers) and not any(result.causes for result in results.values())


def _turns(subject: Subject, offer: Offer, fleet: Fleet) -> int:
    saturation_qps = check_mode(subject, offer.sized_by or offer.mode).saturation_qps or math.inf
    clients = len(fleet.servers) * subject.host.settings.client_processes
    return max(1, round(offer.duration_s / turn_s(offer.qps, saturation_qps, clients)))


def _take_turn(fleet: Fleet, clients: Clients) -> bool:
    """False if its load was over."""
    if not clients.waiting:
        return False
    if clients.usage:
        clients.usage.sample()
    for server in fleet.servers:
        server.resume()
    clients.start_turn()
    clients.wait_for_turn()
    for server in fleet.servers:
        server.pause()
    if clients.usage:
        clients.usage.sample()
    return True
