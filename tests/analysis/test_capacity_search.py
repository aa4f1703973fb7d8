"""The capacity search against simulated servers, whose true answers are known."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest
from support.documented import assert_documented
from support.queues import queue_latencies, true_percentile

from recqual.analysis.capacity_curve import Reading, load_interval
from recqual.analysis.capacity_search import Goal, Probe, confirm_duration, first_share, search
from recqual.analysis.statistics import judge_bound

CPU = Goal(60, None)
BOUND = Goal(None, 50)


@dataclass
class Server:
    """CPU rises from `idle` to 100% at `full_qps`, along a power curve."""

    full_qps: float = 1000
    idle: float = 0
    bend: float = 1
    noise: float = 0
    saturates_at: float = np.inf  # QPS
    misses_above: float = np.inf
    faults: dict = field(default_factory=dict)  # Probe's fields, by (number, attempt)
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    asked: list = field(default_factory=list)

    def cpu(self, qps):
        level = self.idle + (100 - self.idle) * (qps / self.full_qps) ** self.bend
        return min(100, level * self.rng.lognormal(0, self.noise))

    def qps_at(self, pct):
        return self.full_qps * ((pct - self.idle) / (100 - self.idle)) ** (1 / self.bend)

    def __call__(self, qps, number, attempt):
        self.asked.append((qps, number, attempt))
        most = min(self.full_qps, self.saturates_at)
        fields = {
            "cpu_pct": self.cpu(min(qps, most)),
            "share_over": float(qps > min(most, self.misses_above)),
            "overload": "timeouts" if qps > most else None,
        }
        return Probe(qps, **fields | self.faults.get((number, attempt), {}))


def without_bound(server):
    def measure(*where):
        probe = server(*where)
        return Probe(probe.qps, probe.cpu_pct, 0.0, probe.overload, probe.fault)

    return measure


def any_server(rng, noise):
    full_qps = 10 ** rng.uniform(1, 4.5)
    return Server(full_qps, rng.uniform(0, 15), rng.uniform(0.7, 1.3), noise, rng=rng)


@pytest.mark.parametrize("start", ["from saturation", "far off"])
@pytest.mark.parametrize(("noise", "least_landed"), [(0.01, 0.99), (0.02, 0.95), (0.05, 0.6)])
def test_the_confirming_run_lands_and_the_interval_covers(start, noise, least_landed):
    rng, seen, trials = np.random.default_rng(1), Counter(), 3400
    for _ in range(trials):
        server, target = any_server(rng, noise), rng.uniform(30, 80)
        goal, full_pct = Goal(target, None), rng.uniform(target + 15, 100)
        first = server.qps_at(target) * rng.uniform(0.3, 1.15)
        if start == "from saturation":
            first = server.qps_at(full_pct) * first_share(goal, full_pct)
        found = search(goal, first, 0.1, without_bound(server))
        probes = len({number for _, number, _ in server.asked})
        assert probes <= 6
        seen.update(three=int(probes <= 3), four=int(probes <= 4))
        if qps := found.answer()[0]:
            confirming = Reading(qps, server.cpu(qps))
            seen["landed"] += abs(confirming.cpu_pct - target) <= 3
            if (interval := load_interval([*found.readings, confirming], target)).low:
                seen["intervals"] += 1
                seen["covered"] += interval.low <= server.qps_at(target) <= interval.high
    assert seen["three" if start == "from saturation" else "four"] >= 0.8 * trials
    assert seen["landed"] >= least_landed * trials
    assert seen["covered"] >= 0.94 * seen["intervals"] > 0.8 * trials
    shares = [seen[name] / trials for name in ("three", "landed", "intervals")]
    covered = seen["covered"] / seen["intervals"]
    assert_documented(start, f"{noise:.0%}", *shares, covered)


def test_the_first_probe_allows_for_the_cpu_at_saturation_and_stays_under_it():
    shares = [first_share(CPU, full_pct) for full_pct in (None, 100, 75, 50)]
    assert shares == pytest.approx([0.54, 0.54, 0.72, 0.9])


def test_a_server_that_saturates_below_the_target_has_no_answer():
    rng = np.random.default_rng(2)
    for _ in range(1000):
        server = any_server(rng, 0.01)
        server.saturates_at = server.qps_at(rng.uniform(25, 54))
        found = search(CPU, 0.54 * server.saturates_at, 0.1, without_bound(server))
        assert found.answer() == (None, None, "not reached")
        assert found.cause == "timeouts"


def test_an_idle_load_above_the_target_ends_at_the_least_load():
    server = Server(idle=70)
    assert search(CPU, 100, 10, server).answer() == (None, None, "not reached")
    assert min(server.asked)[0] == server.asked[-1][0] == 10
    assert len(server.asked) < 6


def test_an_overload_above_a_target_that_was_met_leaves_the_answer():
    found = search(CPU, 590, 1, without_bound(Server(saturates_at=620)))
    assert found.cause == "timeouts"
    assert found.answer() == (600, "cpu", "interpolated")
    assert found.at_cpu_target.low is None


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"fault": "void"}, "void"),
        ({"overload": "drops"}, "drops"),
        ({"cpu_pct": 10}, "CPU fell as the load rose: 30.0% at 300 QPS, 10.0% at 600 QPS"),
    ],
)
def test_an_abnormal_point_runs_once_more_and_a_second_ends_the_search(fault, cause):
    once = Server(faults={(2, 1): fault})
    assert search(CPU, 300, 1, once).answer() == (600, "cpu", "bracketed")
    assert once.asked[1:3] == [(600, 2, 1), (600, 2, 2)]

    twice = Server(faults={(2, 1): fault, (2, 2): fault})
    found = search(CPU, 300, 1, twice)
    assert (found.cause, found.answer()[0], len(twice.asked)) == (cause, None, 3)


def test_an_overload_is_only_a_miss_in_a_latency_search():
    server = Server(misses_above=800)
    found = search(BOUND, 2000, 1, server)
    qps, limit, reach = found.answer()
    assert (limit, reach) == ("latency", "bracketed")
    assert 0.95 * 700 < qps <= 800 < found.missed_above(qps) < 900
    assert {attempt for *_, attempt in server.asked} == {1}


def test_the_lower_of_two_limits_binds():
    rng = np.random.default_rng(3)
    for _ in range(1000):
        server = any_server(rng, 0.01)
        at_target, ratio = server.qps_at(60), rng.choice([0.5, 0.8, 1.2, 2])
        server.misses_above = ratio * at_target
        qps, limit, _ = search(Goal(60, 50), 0.54 * server.full_qps, 0.1, server).answer()
        assert limit == ("cpu" if ratio > 1 else "latency")
        assert 0.95 * 0.85 < qps / min(at_target, server.misses_above) < 1.06
        assert qps <= server.misses_above


def test_a_bound_that_every_load_misses_or_meets_is_not_reached():
    assert search(BOUND, 500, 1, Server(misses_above=0)).answer()[::2] == (None, "not reached")
    assert search(BOUND, 1, 1, Server()).answer() == (32, None, "not reached")


def queue_search(rng, bound, requests):
    """Loads are shares of saturation."""

    def measure(load, *_):
        latencies = queue_latencies(rng, "even", load, 1, requests)[0]
        return Probe(load, 100 * min(load, 1), float(np.mean(latencies > bound)))

    return search(Goal(None, bound), 0.6, 0.01, measure).answer()[0]


@pytest.mark.parametrize("requests", [1000, 3000])
def test_on_a_queue_a_confirmed_load_truly_meets_the_bound(requests):
    rng, trials, confirmed = np.random.default_rng(4), 500, []
    bound = true_percentile("even", 0.7, 0.99)
    for _ in range(trials):
        load = queue_search(rng, bound, requests)
        run = queue_latencies(
            rng, "even", load, 1, round(requests * confirm_duration(BOUND, requests, 1))
        )
        if judge_bound(list(run), bound).verdict == "passed":
            confirmed.append(load / 0.7)
    assert len(confirmed) >= 0.6 * trials
    assert np.median(confirmed) >= 0.75
    assert np.mean(np.array(confirmed) > 1) <= 0.02
