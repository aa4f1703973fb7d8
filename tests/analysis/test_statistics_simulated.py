"""Seeded simulations. Each builds a row of error_rates.md, which must hold it as it is."""

import heapq

import numpy as np
import pytest
from support.documented import PAGE, assert_documented
from support.queues import queue_latencies, true_percentile

from recqual.analysis.statistics import (
    judge_bound,
    least_requests,
    mean_interval,
    paired_ratio,
    percentile_interval,
    welch_ratio,
)
from recqual.analysis.statistics.ratios import geometric_mean
from recqual.analysis.statistics.stability import has_growing_backlog
from recqual.analysis.statistics.tails import chance_of_at_most

QUEUES = [("even", 0.3), ("even", 0.6), ("Poisson", 0.3), ("Poisson", 0.6)]
TRIALS = 10_000
TRUE_RATIO = 1.2


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


def coverage(intervals, truth):
    """A side that is None claims nothing, so it cannot miss."""
    return np.mean([(each.low or 0) <= truth <= (each.high or np.inf) for each in intervals])


def shares(runs, bound):
    verdicts = [judge_bound([run], bound).verdict for run in runs]
    return verdicts.count("passed") / len(runs), verdicts.count("failed") / len(runs)


def test_the_table_of_least_requests():
    for percentile in 0.9, 0.99:
        least = [f"{least_requests(over, percentile):,}" for over in (0, 1, 2, 5, 10, 100)]
        assert_documented(f"p{percentile * 100:.0f}", *least)


@pytest.mark.parametrize(("arrivals", "load"), QUEUES)
def test_the_simulated_queue_has_its_theoretical_percentiles(rng, arrivals, load):
    latencies = queue_latencies(rng, arrivals, load, 100, 5000)
    for share in 0.5, 0.99:
        truth = true_percentile(arrivals, load, share)
        assert np.quantile(latencies, share) == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize(
    ("arrivals", "load", "requests"),
    [(*queue, requests) for queue in QUEUES for requests in (500, 3000)]
    + [("Poisson", 0.6, 10_000), ("Poisson", 0.8, 500)],
)
def test_the_bounds_error_rates(rng, arrivals, load, requests):
    runs = queue_latencies(rng, arrivals, load, 1000, requests)
    p99 = true_percentile(arrivals, load, 0.99)
    passed, failed = shares(runs, p99)
    uncorrected = [chance_of_at_most(t, requests, 0.01) <= 0.01 for t in (runs > p99).sum(axis=1)]
    power = [shares(runs[:100], p99 * room)[0] for room in (1.5, 3)]
    power.append(shares(runs[:100], p99 / 2)[1])
    if load <= 0.6:
        assert max(passed, failed) <= 0.03
        assert min(power[1:]) >= 0.75
    setting = arrivals, f"{load:.0%}", f"{requests:,}"
    assert_documented(*setting, np.mean(uncorrected), passed, failed, *(f"{x:.0%}" for x in power))


def test_independent_requests_are_not_held_back(rng):
    passed, _ = shares(rng.uniform(0.9, 1, (1000, 459)), 1)
    assert passed >= 0.99
    assert f"passes {passed:.1%} of 1,000 runs" in PAGE.read_text()


@pytest.mark.parametrize(("share", "requests"), [(0.5, 500), (0.99, 2000)])
def test_a_percentiles_coverage(rng, share, requests):
    cells = []
    for queue in QUEUES:
        runs = queue_latencies(rng, *queue, TRIALS // len(QUEUES), requests)
        intervals = [percentile_interval([run], share) for run in runs]
        covered = coverage(intervals, true_percentile(*queue, share))
        assert covered >= 0.94, queue
        cells.append(f"{covered:.1%} ({np.mean([each.high is None for each in intervals]):.0%})")
    assert_documented(f"p{share * 100:.0f}", f"{requests:,}", *cells)


def normal(rng, repeats):
    return rng.normal(1, 0.05, (TRIALS, repeats))


def lognormal(rng, repeats, sigma=0.3):
    return rng.lognormal(0, sigma, (TRIALS, repeats))


def slowdowns(rng, repeats):
    return 1 + rng.exponential(0.1, (TRIALS, repeats))


def steady(rng, repeats):
    """As `slowdowns` in its geometric mean, without the noise."""
    quantiles = -0.1 * np.log((np.arange(TRIALS) + 0.5) / TRIALS)
    return np.full((TRIALS, repeats), np.exp(np.log1p(quantiles).mean()))


def calm(rng, repeats):
    return lognormal(rng, repeats, 0.06)


@pytest.mark.parametrize(
    ("name", "noise", "truth"),
    [("normal", normal, 1), ("lognormal", lognormal, np.exp(0.045)), ("slowdowns", slowdowns, 1.1)],
)
def test_a_means_coverage(rng, name, noise, truth):
    covered = [coverage(map(mean_interval, noise(rng, n).tolist()), truth) for n in (3, 5, 10)]
    assert min(covered) >= 0.94
    assert_documented("mean", name, *covered)


def ratio_coverage(ratio, baseline, candidate):
    return coverage(map(ratio, baseline.tolist(), (TRUE_RATIO * candidate).tolist()), TRUE_RATIO)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("slowdowns", slowdowns, slowdowns), ("unequal", calm, lognormal)],
)
def test_a_paired_ratios_coverage_under_shared_drift(rng, name, before, after):
    covered = []
    for n in 3, 5, 10:
        drift = lognormal(rng, n).cumprod(axis=1)
        covered.append(ratio_coverage(paired_ratio, drift * before(rng, n), drift * after(rng, n)))
    assert min(covered) >= 0.94
    assert_documented("paired ratio", f"{name}, drift", *covered)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("slowdowns", slowdowns, slowdowns), ("unequal", calm, lognormal)],
)
def test_a_separate_ratios_coverage(rng, name, before, after):
    covered = [ratio_coverage(welch_ratio, before(rng, 5), after(rng, n)) for n in (3, 5, 10)]
    assert min(covered) >= 0.94
    assert_documented("separate ratio", name, *covered)


def test_a_geometric_means_coverage(rng):
    """One of four models is far noisier than the others, and has `repeats` pairs."""
    covered = []
    for repeats in 3, 5, 10:
        noises = [(lognormal, repeats), (calm, 3), (slowdowns, 5), (slowdowns, 10)]
        models = [
            list(map(paired_ratio, noise(rng, n).tolist(), (TRUE_RATIO * noise(rng, n)).tolist()))
            for noise, n in noises
        ]
        means = [geometric_mean(each, is_independent=True) for each in zip(*models, strict=True)]
        covered.append(coverage(means, TRUE_RATIO))
    assert min(covered) >= 0.95
    assert_documented("mean of four models", "unequal", *covered)


def test_the_known_shortfall_when_only_one_mode_has_skewed_noise(rng):
    covered = ratio_coverage(paired_ratio, steady(rng, 5), slowdowns(rng, 5))
    assert f"covers {covered:.1%} with 5 pairs" in PAGE.read_text()


def is_called_an_overload(draw, workers, requests, load):
    due_s, free_at, latency_s = np.sort(draw.uniform(0, requests, requests)), [0.0] * workers, []
    for due, service in zip(due_s, draw.exponential(load * workers, requests), strict=True):
        heapq.heapreplace(free_at, done := max(due, free_at[0]) + service)
        latency_s.append(done - due)
    return has_growing_backlog(due_s, np.array(latency_s))


@pytest.mark.parametrize(("workers", "requests"), [(1, 100), (1, 1000), (16, 1000), (80, 1000)])
def test_an_overload_is_found_and_a_busy_queue_is_none(workers, requests):
    draw = np.random.default_rng(2026)
    shares = [
        np.mean([is_called_an_overload(draw, workers, requests, load) for _ in range(500)])
        for load in (0.6, 0.9, 1.1, 2)
    ]
    assert shares[0] <= 0.002
    assert shares[-1] >= 0.95
    assert_documented(str(workers), f"{requests:,}", *shares)
