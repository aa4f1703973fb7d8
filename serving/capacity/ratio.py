"""One mode's capacity over another's, safe from drift.

Each search met the machine in another state, so their answers must not simply be divided. Here the
modes take turns, each at its own capacity and on the same requests.
"""

import math
from collections.abc import Sequence

from recqual.analysis.capacity_search import typable
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Capacity, Comparison
from recqual.core.results.judge import primary_of
from recqual.core.results.metrics import CAPACITY
from recqual.serving import estimates, experiment
from recqual.serving.arms.server import ServerArm
from recqual.serving.capacity.search import traffic_for_capacity
from recqual.serving.experiment import Experiment, Match
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.reference import Reference

_SOURCE = "its capacity"


def compare_capacities(
    subject: ModelUnderTest, modes: tuple[Mode, Mode], found: tuple[Capacity, Capacity]
) -> Comparison:
    """`modes` are the baseline and the candidate. Both capacities lie at the CPU target."""

    def arms(
        subject: ModelUnderTest, reference: Reference, loads: Sequence[float], purpose: str
    ) -> list[ServerArm]:
        requests = math.ceil(min(loads) * estimates.duration_s(subject.host.settings, len(modes)))
        return [
            ServerArm(subject, mode, purpose, reference, qps, requests / qps, _SOURCE)
            for mode, qps in zip(modes, loads, strict=True)
        ]

    def run() -> None:
        with traffic_for_capacity(subject, *modes) as (fed, reference):
            # One repeat first, to find loads at which both use the same CPU at the same time.
            pilots = arms(fed, reference, [each.qps or 0 for each in found], "pilot")
            experiment.run(Experiment(subject, pilots, least_repeats=1, has_figures=False))
            both = arms(fed, reference, list(map(_at_target, pilots, found)), "ratio")
            match, others = Match(both[0], both[1]), len(subject.modes) - 1
            ratio = Experiment(subject, both, [match], 1, CAPACITY.name, others)
            experiment.run(ratio)
        comparison = primary_of(ratio.findings(match))
        comparison.trade = []  # each has a load of its own, so no other metric compares
        subject.host.record(comparison)

    subject.once("capacities", modes[1], run)
    wanted = (CAPACITY.name, modes[1].name, modes[1].threads)
    every = subject.recorded(Comparison)
    return next(c for c in every if (c.metric, c.candidate, c.candidate_threads) == wanted)


def _at_target(pilot: ServerArm, capacity: Capacity) -> float:
    per_pct, target = pilot.side().figure(CAPACITY), capacity.cpu_target_pct
    qps = typable(per_pct * target) if per_pct and target else pilot.qps
    if pilot.subject.uses_brpc_client:  # which takes a whole QPS at each instance
        step = len(pilot.subject.engine(pilot.mode).instances())
        return float(max(1, round(qps / step)) * step)
    return qps
