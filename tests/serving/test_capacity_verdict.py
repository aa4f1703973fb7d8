"""The verdict on a search and its confirming run, from windows with chosen figures."""

import numpy as np
import pytest
from support.foreign_contract import FAMILY

from recqual.analysis.capacity_search import Goal, Probe, search
from recqual.core.config.configuration import configure
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Measurement
from recqual.hosts.host import Host
from recqual.serving.capacity.verdict import Outcomes, judge_capacity
from recqual.serving.client.result import LoadResult
from recqual.serving.load.figures import load_figures
from recqual.serving.model_under_test import ModelUnderTest

MODE = Mode(name="fake", label="fake")


def judged(folder, goal, *, cpu_pct=60, requests=1000, over=0, misses_above=np.inf, **more):
    """A server that uses 1% CPU for each 10 QPS, and a confirming run as described."""

    def measure(qps, *_):
        full = more.get("saturates_at", np.inf)
        overload = "timeouts" if qps > full else None
        return Probe(qps, min(qps, full) / 10, float(qps > misses_above), overload)

    found = search(goal, more.get("start", 300), 1, measure)
    host = Host(configure(folder, {"slo_p99_ms": goal.p99_ms}), folder, [].append)
    subject, qps = ModelUnderTest(host, FAMILY, "usual", None, None), found.answer()[0] or 1
    latency_us, zeros = np.full(requests, 1000.0), np.zeros(requests)
    latency_us[np.linspace(0, requests - 1, over).astype(int)] = 1e6
    result = LoadResult(
        *(zeros, zeros, latency_us, zeros.astype(np.uint8), zeros.astype(int) + 1, zeros),
        *(0.0, 0.0, requests / qps, requests / qps, qps, 1, 0, 0.0, {}, 0, []),
    )
    result.save(folder / "requests.npz")
    cpu = dict.fromkeys(["quota_cores", "cores_mean", "cores_max", "pct_max", "us_per_record"], 1)
    window = Measurement(
        **subject.key(MODE),
        **load_figures([result]),
        cpu=cpu | {"pct_mean": cpu_pct, "throttled_s": None},
        load_source="",
        batch="1",
        purpose="confirmation",
        requests_file="requests.npz",
    )
    return judge_capacity(subject, MODE, Outcomes(found, [window], more.get("abnormal")))


CPU, BOUND, BOTH = Goal(60, None), Goal(None, 50), Goal(60, 50)


@pytest.mark.parametrize(
    ("goal", "run", "verdict", "words"),
    [
        (CPU, {"cpu_pct": 62.9}, "passed", "at 600 QPS, CPU was 62.9%"),
        (CPU, {"cpu_pct": 63.2}, "inconclusive", "3.2 points off"),
        (CPU, {"cpu_pct": 56.8}, "inconclusive", "3.2 points off"),
        (CPU, {"abnormal": "drops"}, "inconclusive", "was abnormal twice: drops"),
        (CPU, {"saturates_at": 500}, "inconclusive", "fell behind at 50.0% CPU, short of 60%"),
        (CPU, {"start": 0.01}, "inconclusive", "60% CPU was not reached"),
        (BOUND, {"misses_above": 500}, "passed", "is met: 0 of 1,000"),
        (BOUND, {"misses_above": 500, "requests": 400}, "inconclusive", "--confirm-duration 1"),
        (BOUND, {"misses_above": 500, "over": 50}, "inconclusive", "is missed"),
        (BOUND, {"start": 1}, "inconclusive", "Start higher: --qps 64"),
        (BOTH, {"over": 50}, "inconclusive", "is missed"),
        (BOTH, {"misses_above": 400, "cpu_pct": 39}, "passed", "CPU was 39.0%"),
        (BOTH, {"misses_above": 400, "cpu_pct": 64}, "inconclusive", "4.0 points off"),
    ],
)
def test_only_a_confirming_run_that_holds_passes(tmp_path, goal, run, verdict, words):
    capacity = judged(tmp_path, goal, **run)
    assert capacity.verdict == verdict, capacity.reason
    assert words in capacity.reason


def test_a_bound_names_the_higher_load_that_missed(tmp_path):
    capacity = judged(tmp_path, BOUND, misses_above=500)
    assert 0.95 * 450 < capacity.qps <= 500 < capacity.missed_qps < 550
    assert f"{capacity.missed_qps:g} QPS missed" in capacity.certainty


def test_the_confirming_run_is_a_reading_of_the_interval(tmp_path):
    agrees, differs = (judged(tmp_path, CPU, start=540, cpu_pct=pct) for pct in (60, 62))
    assert (agrees.probes, agrees.qps_interval.low) == (3, pytest.approx(600))
    assert differs.qps_interval.low < 580 < 600 < differs.qps_interval.high
