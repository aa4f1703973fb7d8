"""The rules on cases with a known answer. test_statistics_simulated.py has their error rates."""

import json
from collections import Counter
from dataclasses import asdict, astuple

import numpy as np
import pytest
from support.queues import queue_latencies

from recqual.analysis.statistics import (
    BoundVerdict,
    Interval,
    Stability,
    judge_bound,
    judge_ratio,
    judge_stability,
    least_requests,
    mean_interval,
    paired_ratio,
    percentile_interval,
    repeats_to_settle,
    welch_ratio,
)

UNKNOWN = Interval(None, None, None)
LEAST = {
    0.9: {0: 44, 1: 64, 2: 81, 5: 127, 10: 197, 100: 1246},
    0.99: {0: 459, 1: 662, 2: 838, 5: 1307, 10: 2010, 100: 12571},
}


def spaced(requests, over):
    """Latencies of 1, but for evenly spaced ones of 3."""
    latencies = np.ones(requests)
    latencies[np.arange(over) * requests // max(over, 1)] = 3
    return latencies


@pytest.mark.parametrize("percentile", LEAST)
def test_the_least_requests_pass_and_one_fewer_does_not(percentile):
    for over, least in LEAST[percentile].items():
        assert least_requests(over, percentile) == least
        assert judge_bound([spaced(least, over)], 2, percentile).verdict == "passed"
        assert judge_bound([spaced(least - 1, over)], 2, percentile).verdict == "inconclusive"


def test_an_inconclusive_bound_says_what_would_settle_it():
    assert judge_bound([np.ones(100)], 1) == BoundVerdict("inconclusive", 100, 0, 1.0, 359)
    assert judge_bound([], 1) == BoundVerdict("inconclusive", 0, 0, 1.0, 459)
    assert judge_bound([spaced(1000, 10)], 2).more_requests is None
    for over, settled in (5, "passed"), (15, "failed"):
        times = 1 + judge_bound([spaced(1000, over)], 2).more_requests // 1000
        assert judge_bound([spaced(1000, over)] * times, 2).verdict == "inconclusive"
        assert judge_bound([spaced(1000, over)] * (times + 1), 2).verdict == settled


@pytest.mark.parametrize("failure", [np.inf, np.nan])
@pytest.mark.parametrize("failures", [140, 500, 1000])
def test_a_stall_or_a_crash_fails_although_it_is_one_burst(failure, failures):
    latencies = np.ones(1000)
    latencies[-failures:] = failure
    result = judge_bound([latencies], 2)
    assert (result.verdict, result.over, result.more_requests) == ("failed", failures, None)


def test_bursts_hold_back_a_pass_only_near_the_bound():
    latencies = np.ones(600)
    latencies[100:130] = 9
    near = judge_bound([latencies], 10)
    assert (near.verdict, near.over) == ("inconclusive", 0)
    assert near.dispersion > 10
    assert judge_bound([latencies], 20).verdict == "passed"


def test_one_slow_process_among_several_is_not_averaged_away():
    runs = [spaced(3000, 0)] * 4 + [spaced(3000, 100)]
    assert judge_bound([spaced(15000, 100)], 2).verdict == "passed"
    assert judge_bound(runs, 2).verdict == "inconclusive"


@pytest.mark.parametrize("repeats", [1, 2, 5, 10])
@pytest.mark.parametrize("requests", [100, 1000, 30_000])
def test_a_stall_over_an_eighth_of_the_requests_fails_in_any_repeat(repeats, requests):
    stall = requests * 12 // 100
    for start in range(0, requests - stall, requests // 23):
        latencies = np.full(requests, 10.0)
        latencies[start : start + stall] = np.linspace(1400, 201, stall)
        runs = np.split(latencies, repeats)
        assert judge_bound(runs, 200).verdict == "failed"
        assert percentile_interval(runs, 0.99).low > 200


def any_run(rng):
    """A queue of any length and load, perhaps with a stall or with failures."""
    requests = round(10 ** rng.uniform(1, 3.6))
    latencies = queue_latencies(rng, "Poisson", rng.uniform(0.05, 0.9), 1, requests)[0]
    stalled = latencies[rng.integers(requests) :][: round(requests * 10 ** rng.uniform(-3, -0.5))]
    stalled += rng.choice([0, 0, 0, 100, np.inf]) * np.linspace(1, 0.1, len(stalled))
    return latencies


def test_a_verdict_agrees_with_the_interval_beside_it():
    rng, seen = np.random.default_rng(6), Counter()
    for _ in range(300):
        runs = [any_run(rng) for _ in range(rng.integers(1, 4))]
        p99 = percentile_interval(runs, 0.99)
        ends = [end for end in astuple(p99) if end]
        for slo in *ends, *np.nextafter(ends, 0), *10 ** rng.uniform(0, 2.5, 3):
            judged = judge_bound(runs, slo)
            seen[judged.verdict] += 1
            assert (judged.verdict == "passed") == (p99.high is not None and p99.high <= slo)
            if p99.low is not None:
                assert (judged.verdict == "failed") == (p99.low > slo)
            assert judged.more_requests != 0
    assert min(seen.values()) > 200


def test_a_percentile_is_a_share():
    with pytest.raises(ValueError, match="not 99"):
        judge_bound([np.ones(9)], 2, 99)
    with pytest.raises(ValueError, match="not 99"):
        percentile_interval([np.ones(9)], 99)


def test_a_percentiles_limits_are_order_statistics():
    latencies = np.random.default_rng(0).permutation(100) + 1.0
    # Of 100 fair coins, 37 or fewer are heads 0.6% of the time, and 38 or fewer 1.05%.
    assert percentile_interval([latencies[:30], latencies[30:]], 0.5) == Interval(50, 38, 63)
    assert percentile_interval([latencies], 0.99) == Interval(99, 96, None)
    latencies[latencies > 60] = np.inf
    assert percentile_interval([latencies], 0.5) == Interval(50, 38, None)
    assert percentile_interval([latencies], 0.99) == UNKNOWN
    assert percentile_interval([np.empty(0)], 0.5) == UNKNOWN


def test_means():
    # The standard error is 1/√3, and t is 4.303 below and 9.925 above.
    assert astuple(mean_interval([9, 10, 11])) == pytest.approx((10, 7.516, 15.730), abs=1e-3)
    assert mean_interval([1, 1, 100]).low == 0
    assert mean_interval([1, 2]) == Interval(1.5, None, None)
    assert mean_interval([]) == mean_interval([1, 2, np.nan]) == UNKNOWN


def test_pairing_removes_what_the_pairs_share():
    baseline, candidate = [10, 20, 40], [5, 10, 20]
    assert astuple(paired_ratio(baseline, candidate)) == pytest.approx((0.5, 0.5, 0.5))
    separate = welch_ratio(baseline, candidate)
    assert separate.low < separate.value == pytest.approx(0.5)
    assert separate.high > 1
    with pytest.raises(ValueError, match="cannot pair"):
        paired_ratio([1, 2], [1])


@pytest.mark.parametrize("ratio", [paired_ratio, welch_ratio])
def test_ratios_of_degenerate_samples(ratio):
    assert ratio([7] * 3, [7] * 3) == Interval(1, 1, 1)
    assert ratio([1, 1], [2, 2]) == Interval(pytest.approx(2), None, None)
    assert ratio([], []) == ratio([1, 0], [1, 1]) == ratio([1, 1], [np.inf, 1]) == UNKNOWN


@pytest.mark.parametrize(
    ("low", "high", "as_cost", "as_rate"),
    [
        (0.8, 0.99, "better", "worse"),
        (1.01, 1.06, "worse", "better"),
        (0.95, 1.05, "no_difference", "no_difference"),
        (1.01, 1.04, "no_difference", "no_difference"),
        (0.94, 1.0, "inconclusive", "inconclusive"),
        (None, None, "inconclusive", "inconclusive"),
    ],
)
def test_ratio_verdicts(low, high, as_cost, as_rate):
    assert judge_ratio(Interval(1, low, high), 0.05, lower_is_better=True) == as_cost
    assert judge_ratio(Interval(1, low, high), 0.05, lower_is_better=False) == as_rate


def test_the_repeats_that_are_asked_for_settle_it():
    def ratio(repeats):
        noise = np.linspace(-1, 1, repeats)
        return paired_ratio([1] * repeats, np.exp(0.06 + 0.1 * noise / noise.std(ddof=1)))

    def is_settled(interval):
        return judge_ratio(interval, 0.05) != "inconclusive"

    needed = repeats_to_settle(ratio(3), 3, is_settled)
    assert judge_ratio(ratio(needed - 1), 0.05, True) == "inconclusive"
    assert judge_ratio(ratio(needed), 0.05, True) == "worse"
    assert repeats_to_settle(ratio(needed), needed, is_settled) == needed
    assert repeats_to_settle(Interval(1, 0.1, 10), 5, is_settled) is None
    assert repeats_to_settle(Interval(1, None, None), 1, is_settled) == 3
    assert repeats_to_settle(UNKNOWN, 5, is_settled) is None


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([1] * 5 + [1.05] * 5, Stability(True, 0.05, 10, 0.05)),
        ([100] * 5 + [106] * 5, Stability(False, 0.06, 10, 0.06)),
        ([200, 101] + [100] * 7 + [50], Stability(True, 0, 8, 0.01)),
        ([200, 110] + [100] * 7 + [50], Stability(False, 0, 7, 0.1)),
        ([np.nan] + [100] * 9, Stability(True, 0, 9, 0)),
        ([100] * 7 + [np.inf] * 3, Stability(False, None, 7, None)),
        ([0] * 10, Stability(True, 0, 10, 0)),
        ([100] * 7, Stability(False, 0, 7, None)),
        ([], Stability(False, None, 0, None)),
    ],
)
def test_stability(samples, expected):
    assert judge_stability(samples) == expected


def test_stability_takes_a_familys_thresholds():
    assert judge_stability([100] * 5 + [106] * 5, drift=0.1).stable
    scattered = [200, 110] + [100] * 7 + [50]
    assert judge_stability(scattered, spread=0.1).stable
    assert judge_stability(scattered, within=7).stable


def test_results_hold_only_plain_finite_values():
    values = np.arange(1.0, 1001)
    for result in (
        judge_bound([values], np.float64(995)),
        percentile_interval([values], 0.5),
        mean_interval(values),
        paired_ratio(values, values[::-1]),
        welch_ratio(values, values),
        judge_stability(values),
    ):
        assert {type(value) for value in astuple(result)} <= {int, float, bool, str, type(None)}
        json.dumps(asdict(result), allow_nan=False)
