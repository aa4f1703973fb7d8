"""One mode's capacity over another's, safe from drift.

Each search met the machine in another state, so their answers must not simply be divided. Here the
modes take turns, each at its own capacity and on the same requests.
"""

import math
from collections.abc import Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Capacity, Comparison
from recqual.core.results.metrics import METRICS
from recqual.serving import estimates
from recqual.serving.reference import reference_of
from recqual.serving.schedules.base import Offer
from recqual.serving.schedules.rounds import Rounds, run_rounds
from recqual.serving.subject import Subject, stage

_SOURCE = "its capacity"


def compare_capacities(
    subject: Subject, modes: tuple[Mode, Mode], found: tuple[Capacity, Capacity]
) -> Comparison:
    """`modes` are the baseline and the candidate. Both capacities lie at the CPU target."""
    settings, metric = subject.host.settings, METRICS["capacity"]

    def at(loads: Sequence[float], purpose: str, is_compared: bool) -> Rounds:
        requests = math.ceil(min(loads) * estimates.duration_s(settings, len(modes)))
        before, after = (Offer(m, q, requests / q) for m, q in zip(modes, loads, strict=True))
        pairs = [(before, after, None)] * is_compared
        return Rounds(subject, [before, after], pairs, 1, purpose, metric)

    def run() -> None:
        with reference_of(subject) as reference, stage(subject, "benchmarking"):
            # One block first, to find loads at which both use the same CPU at the same time.
            pilot = at([each.qps or 0 for each in found], "pilot", is_compared=False)
            run_rounds([pilot], reference, _SOURCE)
            rounds = at([_at_target(pilot, n, found[n]) for n in (0, 1)], "ratio", is_compared=True)
            run_rounds([rounds], reference, _SOURCE)
        comparison = rounds.at_load(rounds.pairs[0]).ratio(metric, settings.margin)
        comparison.headline = True
        rounds.complete(comparison, rounds.pairs[0])
        subject.host.record(comparison)

    subject.once("capacities", modes[1], run)
    wanted = (metric.name, modes[1].name, modes[1].threads)
    every = subject.recorded(Comparison)
    return next(c for c in every if (c.metric, c.candidate, c.candidate_threads) == wanted)


def _at_target(pilot: Rounds, side: int, capacity: Capacity) -> float:
    offer = pilot.offers[side]
    per_pct = pilot.side(offer).mean(offer.qps, METRICS["capacity"])
    qps = (
        typable(per_pct * capacity.cpu_target_pct)
        if per_pct and capacity.cpu_target_pct
        else offer.qps
    )
    if pilot.subject.uses_brpc_client:  # which takes a whole QPS at each instance
        step = len(pilot.subject.engine(offer.mode).instances())
        return float(max(1, round(qps / step)) * step)
    return qps
