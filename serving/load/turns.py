"""How long a server's turns are, what pausing it costs, and what its turns show.

The shorter the turns, the more alike is the machine that the sides meet. An open loop is cut
anywhere, with its queue kept, so its turns are as short at any width.
"""

import math
import statistics
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recqual.core.results import metrics
from recqual.core.results.entries import Latency, Measurement
from recqual.hosts.process import Process
from recqual.serving.arms.base import Pace
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.load import figures
from recqual.serving.load.clients import Clients

_LEAST_TURN_S = 0.007  # where refilling its caches adds about 2% to a server's CPU time
# The most of a turn's CPU time, and of its length, that a pause may take.
_PAUSE_OF_CPU, _PAUSE_OF_TURN = 0.03, 0.2
# A closed loop's turn lasts so many latencies. At each end of it the loop is not yet, or no longer,
# full for some of a request's life.
_LATENCIES_A_TURN, _EDGE = 8, 0.2
_LATENCIES_A_STALL = 3
_MOST_OPEN = 0.1  # of the first half's requests, when the second half begins
_LEAST_PAUSES, _PAUSING_S = 3, 0.12
_LEAST_AWAKE_S, _AWAKE_S_A_THREAD = 0.001, 0.00002  # until each has woken, and gone back to sleep


class PauseCost(NamedTuple):
    """Of one stop and continue. The kernel wakes every thread for each."""

    cpu_s: float
    wall_s: float
    threads: int = 1


def threads_of(processes: Sequence[Process]) -> int:
    return max(1, sum(each.tree.threads for each in processes))


def pause_cost(processes: Sequence[Process]) -> PauseCost:
    """Of idle, paused processes. They are woken for two lengths of time, so that work which they do
    in the background is not taken for the cost of the pause."""
    awake_s = _LEAST_AWAKE_S + _AWAKE_S_A_THREAD * threads_of(processes)

    def cpu_s() -> float:
        for process in processes:
            process.tree.refresh()
        return sum(process.tree.cpu_s for process in processes)

    def wake(seconds: float) -> PauseCost:
        before, began = cpu_s(), time.monotonic()
        for process in processes:
            process.resume()
        time.sleep(seconds)
        for process in processes:
            process.pause()
        wall_s = time.monotonic() - began - seconds
        time.sleep(awake_s)  # its other threads stop a moment after the first
        return PauseCost(cpu_s() - before, wall_s)

    until, pairs = time.monotonic() + _PAUSING_S, list[tuple[PauseCost, PauseCost]]()
    while len(pairs) < _LEAST_PAUSES or time.monotonic() < until:
        pairs.append((wake(awake_s), wake(2 * awake_s)))
    # The lower quartile, since a busy machine only adds.
    short, long = (PauseCost(*each) for each in np.quantile(pairs, 0.25, axis=0).tolist())
    cost_s = max(0.0, min(short.cpu_s, 2 * short.cpu_s - long.cpu_s))
    return PauseCost(cost_s, short.wall_s, threads_of(processes))


def pace(unbroken: LoadResult, cores: float, pause: PauseCost, duration_s: float) -> Pace:
    """From a load that kept so many cores busy. Its slowness is the length of a turn."""
    turn_s = max(pause.cpu_s / _PAUSE_OF_CPU / max(cores, 1e-6), pause.wall_s / _PAUSE_OF_TURN)
    turn_s = min(max(turn_s, _LEAST_TURN_S), duration_s / 2)
    answered_us = unbroken.latency_us[unbroken.outcome == Outcome.SUCCESS]
    if not unbroken.target_qps and len(answered_us):
        # A rare, long request would end on an idle server, so each weighs as much as it lasts.
        plain_s, weighted_s = (
            _LATENCIES_A_TURN * float(np.average(answered_us, weights=weights)) / 1e6
            for weights in (None, answered_us)
        )
        turn_s = max(turn_s, plain_s, min(weighted_s, duration_s / 2))
    return _evenly(turn_s, duration_s, pause.cpu_s / pause.threads)


def pace_of(earlier: Sequence[Measurement], duration_s: float) -> Pace:
    """That of the same arm's earlier turns."""
    turn_s = statistics.median_low(each.duration_s / each.turns for each in earlier)
    costs_s = [(each.pause_cpu_s or 0) / (each.process_threads or 1) for each in earlier]
    return _evenly(turn_s, duration_s, statistics.median(costs_s))


def _evenly(turn_s: float, duration_s: float, pause_cpu_s: float) -> Pace:
    """An even number of turns, so that each order has its reverse."""
    return Pace(turn_s, 2 * math.ceil(round(duration_s / turn_s, 6) / 2), 0, pause_cpu_s)


def full_loop(result: LoadResult, turns: int, inflight: int, instances: int) -> tuple[float, float]:
    """A closed loop's requests and records a second, by Little's law from the middle of its turns.

    `inflight` is at each instance.
    """
    requests_per_s = records_per_s = 0.0
    for own in figures.by_instance(result, instances) or [result]:
        place = own.due_s * turns / own.duration_s % 1
        is_answered = own.outcome == Outcome.SUCCESS
        if not (is_counted := is_answered & (np.abs(place - 0.5) < 0.5 - _EDGE)).any():
            continue
        # A stall counts wherever it falls, since one that is due in a pause begins with a turn.
        most_us = _LATENCIES_A_STALL * np.median(own.latency_us[is_counted])
        stalled_us = np.maximum(own.latency_us[is_answered] - most_us, 0).mean()
        mean_s = float(np.minimum(own.latency_us[is_counted], most_us).mean() + stalled_us) / 1e6
        requests_per_s += inflight / mean_s
        records_per_s += inflight / mean_s * float(own.batch_size[is_counted].mean())
    return requests_per_s, records_per_s


def fields(result: LoadResult, clients: Clients, instances: int) -> dict[str, Any]:
    """Of the turns' Measurement. It has values for ratios, and no latency or memory of its own."""
    found = clients.watch.collect(result)
    for name in "peak_memory_bytes", "memory_growth", "client_limit":
        found.pop(name, None)
    for metric in metrics.P99_LATENCY, metrics.PEAK_MEMORY:
        found["values"].pop(metric.name, None)
    if not result.target_qps:
        rates = full_loop(result, clients.turns, clients.max_inflight, instances)
        found["actual_qps"], found["records_per_s"] = rates
        found["values"][metrics.RECORDS_PER_S.name] = rates[1]
    if cpu := clients.watch.get(CpuCollector):
        found["ageing"] = ageing(result, cpu.cpu_s(np.linspace(*result.span, 3).tolist()).tolist())
    own = {"is_for_ratio": True, "turns": clients.turns, "has_latencies": False}
    return found | own | {"latency_us": Latency(), "send_lateness_p99_us": None}


def ageing(result: LoadResult, cpu_s: Sequence[float]) -> float | None:
    """CPU per record in the second half ÷ in the first, from the CPU time of each half."""
    middle_s = result.duration_s / 2
    is_late = result.due_s >= middle_s
    early, late = (int(result.batch_size[half].sum()) for half in (~is_late, is_late))
    # A stall at the middle moves work into the second half. One such repeat would hide a trend
    # that all the others show.
    is_open = ~is_late & (result.due_s + result.latency_us / 1e6 > middle_s)
    if not (early and late and cpu_s[0]) or is_open.sum() > max(1, _MOST_OPEN * (~is_late).sum()):
        return None
    return cpu_s[1] / late / (cpu_s[0] / early)
