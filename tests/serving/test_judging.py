"""The rules that turn figures into verdicts, on made-up windows."""

import itertools
from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pytest

from recqual.analysis.statistics import Interval, least_requests
from recqual.core.config.configuration import configure
from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import Parity
from recqual.core.results.entries import (
    Comparison,
    Cpu,
    Measurement,
    ModeChecked,
    Note,
    Planned,
    Point,
    Ranked,
)
from recqual.core.results.metrics import CPU_PER_RECORD
from recqual.core.results.migration import values_of
from recqual.core.results.pairs import Gate, ratio_of
from recqual.hosts.host import Host
from recqual.serving.arms.server import ServerArm
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.collectors import latency
from recqual.serving.load import figures
from recqual.serving.load.conclusions import conclude, summarise
from recqual.serving.load.measuring import calibrated_qps, experiment_of
from recqual.serving.load.slo import judge_slo
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import differences

A, B = Mode(name="a", label="a"), Mode(name="b", label="b")


def result(latency_us, lateness_us=0.0, qps=100.0, client_cpu_s=0.0):
    count = len(latency_us)
    return LoadResult(
        due_s=np.arange(count) / 100,
        lateness_us=np.zeros(count) + lateness_us,
        latency_us=np.asarray(latency_us, float),
        outcome=np.zeros(count, np.uint8),
        batch_size=np.ones(count, np.int64),
        first_row=np.zeros(count, np.int64),
        **dict.fromkeys(["started_at", "started_epoch", "rows", "wraps", "warmup_failures"], 0),
        **dict.fromkeys(["duration_s", "elapsed_s"], count / 100),
        target_qps=qps,
        client_cpu_s=client_cpu_s,
        causes={},
        samples=[],
    )


def subject(folder, **options):
    host = Host(configure(folder, {"repeat": 3, "margin": 5} | options), folder, lambda _: None)
    declaration = SimpleNamespace(stability=SimpleNamespace(drift_pct=5))
    family = SimpleNamespace(name="m", benchmark=None, inputs=None, declaration=declaration)
    of = ModelUnderTest(host, family, "c", None, None, modes=[A, B])
    for mode in (A, B):
        found = {"active": None, "evidence": "", "scores": "match", "remark": ""}
        host.record(ModeChecked(**of.key(mode), **found, saturation_qps=1))
    return of


def window(of, mode, loaded, cpu_us=100.0, **fields):
    name = f"{len(list(of.host.folder.iterdir()))}.npz"
    loaded.save(of.host.folder / name)
    shares = dict.fromkeys(["quota_cores", "cores_mean", "cores_max", "pct_mean", "pct_max"], 1)
    made = Measurement(
        **of.key(mode),
        **figures.load_figures([loaded]),
        cpu=Cpu(**shares, us_per_record=cpu_us, throttled_s=None),
        load_source="",
        batch="1",
        requests_file=name,
        **fields,
    )
    made.values = values_of(made)
    return made


def arms_of(of, windows):
    for each in windows:
        of.host.record(each)
    qps = windows[0].target_qps
    return [ServerArm(of, mode, "serving", None, qps, 1, "") for mode in (A, B)]


@pytest.mark.parametrize(
    ("loaded", "fields", "verdict", "remark"),
    [
        (result([9_000] * 500), {}, "passed", "0 of 500"),
        (result([9_000] * 500), {"stable": False, "movement": 0.06}, "passed", "is met"),
        (result([9_000] * 500), {"stable": False, "movement": 0.2}, "passed", "drift of 20%"),
        (result([11_000] * 500), {}, "failed", "500 of 500"),
        (result([11_000] * 500), {"stable": False, "movement": 0.2}, "failed", "is missed"),
        (result([11_000] * 500, lateness_us=5_000), {}, "inconclusive", "client sent late"),
        (result([9_000] * 500, qps=0), {}, "inconclusive", "closed loop"),
        (result([9_000] * 500), {"void": "it compiled"}, "inconclusive", "invalid: it compiled"),
        (result([11_000] * 500, qps=0), {}, "failed", "500 of 500"),
    ],
)
def test_only_a_valid_measurement_settles_an_slo(tmp_path, loaded, fields, verdict, remark):
    of = subject(tmp_path, slo_p99_ms=10)
    judged = judge_slo(of, A, [window(of, A, loaded, **fields)])
    assert judged.verdict == verdict
    assert remark in judged.reason


def point_of(of, windows):
    return summarise(arms_of(of, windows)[0])


def test_a_retry_wipes_a_stall_from_neither_the_verdict_nor_the_figures(tmp_path):
    of = subject(tmp_path, slo_p99_ms=200)
    stalled = [9_000] * 200 + list(np.linspace(1_400_000, 201_000, 120)) + [9_000] * 180
    attempts = [window(of, A, result(stalled)), window(of, A, result([9_000] * 500), attempt=2)]
    judged, point = judge_slo(of, A, attempts), point_of(of, attempts)
    assert (judged.verdict, judged.over, judged.requests, point.total) == (
        "failed",
        120,
        1000,
        1000,
    )
    assert 200_000 < point.intervals["p99"].low < point.latency_us.p99 == pytest.approx(1.3e6, 0.01)


def stalled(requests, slow):
    """The slow requests are those that were due while the server stood still."""
    return result(
        [9_000] * 50
        + list(np.linspace(1_400_000, 201_000, slow))
        + [9_000] * (requests - slow - 50)
    )


@pytest.mark.parametrize("repeats", [1, 3, 20])
def test_an_attempt_that_misses_the_slo_by_itself_stays_failed(tmp_path, repeats):
    of = subject(tmp_path, slo_p99_ms=200)
    first = window(of, A, stalled(1000, 120))
    assert judge_slo(of, A, [first]).verdict == "failed"
    good = [
        window(of, A, result([9_000] * 1000), repeat=n + 1, attempt=2 - bool(n))
        for n in range(repeats)
    ]
    assert judge_slo(of, A, [first, *good]).verdict == "failed"


def test_one_slow_moment_among_many_repeats_misses_no_slo(tmp_path):
    of = subject(tmp_path, slo_p99_ms=200)
    good = [window(of, A, result([9_000] * 1000), repeat=n) for n in range(2, 30)]
    assert judge_slo(of, A, [window(of, A, stalled(60, 6)), *good]).verdict != "failed"


def test_an_overload_misses_any_slo(tmp_path):
    of = subject(tmp_path, slo_p99_ms=30_000)
    overloaded = window(of, A, result([9_000] * 500), overload="overloaded")
    assert judge_slo(of, A, [overloaded]).verdict == "failed"


@pytest.mark.parametrize("enough", [False, True])
def test_p999_is_given_once_it_has_an_interval(tmp_path, enough):
    of, count = subject(tmp_path), least_requests(0, 0.999) - 1 + enough
    point = point_of(of, [window(of, A, result(np.random.default_rng(0).permutation(count) + 1))])
    assert point.latency_us.max == count
    assert point.latency_us.p999 == (count - 4 if enough else None)
    assert point.intervals.get("p99.9", Interval()).high == (count if enough else None)


def test_a_timeout_does_not_stretch_the_rates():
    loaded = replace(result([9_000] * 200), elapsed_s=8.0)
    loaded.outcome[-10:] = Outcome.TIMEOUT
    found = figures.load_figures([loaded])
    assert (found["actual_qps"], found["records_per_s"], found["latency_us"].max) == (95, 95, None)
    assert figures.load_figures([replace(loaded, target_qps=0)])["actual_qps"] == 190 / 8


@pytest.mark.parametrize(
    ("latency_us", "is_overloaded"),
    [
        (np.linspace(0, 2e6, 200), True),
        (np.r_[np.full(100, 9e3), np.linspace(9e3, 1e6, 100)], True),
        (np.r_[np.full(170, 9e3), np.linspace(9e3, 2e6, 30)], True),
        (np.full(200, 3e6), False),
        (np.r_[np.full(140, 9e3), np.linspace(1.4e6, 0.8e6, 60)], False),
        (np.r_[np.full(199, 9e3), 2e6], False),
    ],
    ids=[
        "throughout",
        "from halfway",
        "near the end",
        "slow and level",
        "a late stall",
        "one slow request",
    ],
)
def test_only_a_growing_backlog_is_an_overload(latency_us, is_overloaded):
    loaded = replace(result(latency_us), elapsed_s=4.0)
    assert figures.is_overloaded(loaded) is is_overloaded
    assert figures.load_figures([loaded])["actual_qps"] == (50 if is_overloaded else 100)


def test_one_overloaded_instance_among_many_is_seen():
    loaded = replace(result([9_000] * 1600), instance=np.arange(1600) % 16)
    assert not figures.is_overloaded(loaded)
    loaded.latency_us[5::16] = np.linspace(9_000, 8e6, 100)
    assert figures.is_overloaded(loaded)


def compare_modes(of, windows):
    conclude(experiment_of(of, arms := arms_of(of, windows)), arms)
    return {each.metric: each for each in of.recorded(Comparison)}


def holds(rule, found):
    return Gate(rule, 5).holds(found.interval, CPU_PER_RECORD)


def compared(folder, ratios, options=None, **fields):
    of = subject(folder, **(options or {}))
    windows = []
    for repeat, ratio in enumerate(ratios, 1):
        windows.append(window(of, A, result([1_000] * 9), repeat=repeat, **fields))
        windows.append(window(of, B, result([1_000] * 9), 100 * ratio, repeat=repeat, **fields))
    return compare_modes(of, windows)


@pytest.mark.parametrize(
    ("ratios", "verdict", "remark", "not_worse", "better"),
    [
        ([0.80, 0.81, 0.82], "better", "", True, True),
        ([1.20, 1.21, 1.22], "worse", "", False, False),
        ([0.99, 1.00, 1.01], "no_difference", "", True, None),
        ([0.90, 1.05, 1.20], "inconclusive", "--repeat", None, None),
        ([0.5, 0.5], "inconclusive", "at least 3 repeats", None, None),
    ],
)
def test_ratios_and_gates(tmp_path, ratios, verdict, remark, not_worse, better):
    found = compared(tmp_path, ratios)["cpu_per_record"]
    assert (found.verdict, found.headline) == (verdict, True)
    assert remark in found.reason
    assert [holds(rule, found) for rule in ("not_worse", "better")] == [not_worse, better]


@pytest.mark.parametrize(
    ("ratio", "gate", "verdict"),
    [(0.95, None, None), (0.95, "better", "inconclusive"), (0.5, "better", "passed")],
)
def test_instability_counts_only_at_a_gate_that_it_could_turn(tmp_path, ratio, gate, verdict):
    ratios = [ratio, ratio * 1.001, ratio * 1.002]
    found = compared(tmp_path, ratios, {"gate": gate}, stable=False, movement=0.1)
    main = found["cpu_per_record"]
    assert (main.verdict, main.gate_verdict) == ("better", verdict)


@pytest.mark.parametrize(
    ("movements", "costs", "is_a_doubt"),
    [
        ([0.07, 0.02, 0.06], [100, 100, 100], False),
        ([0.07, 0.08, 0.07], [100, 102, 98], False),  # the interval is wider than that
        ([0.07, 0.08, 0.07], [100, 100.1, 99.9], True),
        ([0.07], [100], True),
        ([0.6, 0.02, 0.02], [100, 130, 70], True),
    ],
)
def test_instability_is_a_doubt_only_where_no_interval_covers_it(
    tmp_path, movements, costs, is_a_doubt
):
    of, loaded = subject(tmp_path), result([1_000] * 9)
    windows = [
        window(of, A, loaded, cost, repeat=repeat, stable=moved < 0.05, movement=moved)
        for repeat, (moved, cost) in enumerate(zip(movements, costs, strict=True), 1)
    ]
    arms = arms_of(of, windows)[:1]
    conclude(experiment_of(of, arms), arms)
    (point,) = of.recorded(Point)
    noted = any("unstable" in each.text for each in of.host.recorded().all(Note))
    assert (point.stable, point.has_drift_that_matters, noted) == (False, is_a_doubt, is_a_doubt)


def test_a_client_at_its_limit_cannot_show_that_latencies_are_alike(tmp_path):
    found = compared(tmp_path, [1, 1.001, 0.999], client_limit="it was late")
    assert found["cpu_per_record"].verdict == "no_difference"
    assert found["mean_latency"].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("metric", "gate", "limit", "holds"),
    [
        ("mean_latency", "not_worse", None, True),
        ("mean_latency", "not_worse", "it was late", None),
        ("cpu_per_record", "not_worse", "it was late", True),
        ("mean_latency", "better", "it was late", True),
    ],
)
def test_a_client_at_its_limit_opens_no_gate_by_hiding_a_loss(tmp_path, metric, gate, limit, holds):
    of = subject(tmp_path, gate=gate, metric=metric)
    windows = [
        window(of, mode, result([us + repeat] * 9), repeat=repeat, client_limit=limit)
        for repeat in (1, 2, 3)
        for mode, us in ((A, 1_000), (B, 995))
    ]
    found = compare_modes(of, windows)[metric]
    assert found.gate_verdict == ("passed" if holds else "inconclusive")
    assert holds or "it was late" in found.gate_reason


def test_the_client_is_named_when_it_was_the_limit():
    assert latency.client_limit(result([5_000] * 200, lateness_us=100)) is None
    assert "30% of the mean" in latency.client_limit(result([5_000] * 200, lateness_us=1_500))
    behind = np.linspace(0, 500_000, 200)
    assert "offered only 80% of 100 QPS" in latency.shortfall(result(behind + 5_000, behind))
    assert "95% of a core" in latency.client_limit(result([100] * 200, qps=0, client_cpu_s=1.9))


@pytest.mark.parametrize(
    ("found", "remark"),
    [
        ([0.5004], None),
        ([0.5006], "0.5006, not 0.5"),
        ([np.nan], "nan"),
        ([0.5, 0.5], "is [2], not [1]"),
    ],
)
def test_scores_are_equal_within_the_users_bound(found, remark):
    _, said = differences({"s": np.array(found)}, {"s": np.array([0.5])}, Parity())
    assert said == remark or remark in said


def test_the_calibrated_load_is_at_most_a_third_of_saturation():
    assert list(map(calibrated_qps, [0.5, 10, 100, 29_999])) == [0.16, 3.3, 33, 9900]


def test_a_metric_that_disagrees_with_the_headline_is_said(tmp_path):
    of = subject(tmp_path)
    windows = [
        window(of, mode, result([latency_us + repeat] * 9), cpu_us + repeat, repeat=repeat)
        for repeat in (1, 2, 3)
        for mode, latency_us, cpu_us in ((A, 1_000, 100), (B, 9_000, 50))
    ]
    compare_modes(of, windows)
    note = of.host.recorded().all(Note)[-2]
    assert "Unlike its primary metric, b is worse in mean latency (×8.98)" in note.text


def test_sides_are_paired_by_their_repeats_and_never_by_position():
    before = {1: 100, 2: 200, 3: 400}
    assert astuple(ratio_of(before, {3: 440, 1: 110, 2: 220, 4: 9000})) == pytest.approx([1.1] * 3)
    apart = ratio_of(before, {"x": 110, "y": 220, "z": 440})
    assert apart.low < 1 < apart.high


@pytest.mark.parametrize(
    ("ratio", "gate", "verdict", "gate_verdict"),
    [
        (1.02, None, "worse", None),
        (1.005, None, "no_difference", None),
        (0.98, "not_worse", "better", "passed"),
        (1.04, None, "worse", None),
        (1.04, "not_worse", "worse", "passed"),
        (1.06, "not_worse", "worse", "failed"),
        (0.995, "better", "no_difference", "passed"),
        (1.005, "better", "no_difference", "failed"),
    ],
)
def test_one_percent_is_a_difference_whatever_gate_is_set(
    tmp_path, ratio, gate, verdict, gate_verdict
):
    found = compared(
        tmp_path, [ratio, ratio * 1.0001, ratio * 1.0002], {"gate": gate, "margin": None}
    )["cpu_per_record"]
    assert (found.verdict, found.gate_verdict) == (verdict, gate_verdict)


def traded(folder, options, qps=100, cpu=0.86, slower=(1, 1, 1), tail=1):
    """The candidate has `cpu` times the CPU per record, and takes `slower` times as long."""
    of, windows = subject(folder, **{"margin": None} | options), []
    for repeat, factor in enumerate(slower, 1):
        own = result([1_000 * factor] * 196 + [2_000 * factor * tail] * 4, qps=qps)
        own = own if qps else replace(own, elapsed_s=own.elapsed_s * factor)
        windows.append(window(of, A, result([1_000] * 196 + [2_000] * 4, qps=qps), repeat=repeat))
        windows.append(window(of, B, own, 100 * cpu + repeat / 100, repeat=repeat))
    main = next(each for each in compare_modes(of, windows).values() if each.headline)
    return of, main, {each.metric for each in main.trade}


@pytest.mark.parametrize("gate", ["better", "not_worse"])
def test_a_closed_loop_is_judged_by_its_throughput(tmp_path, gate):
    of, main, trade = traded(tmp_path, {"gate": gate}, qps=0, slower=(2, 2.01, 2.02))
    assert (main.metric, main.verdict, main.gate_verdict) == ("records_per_s", "worse", "failed")
    assert (round(main.ratio, 2), trade) == (0.5, {"cpu_per_record", "mean_latency", "p99_latency"})
    places = of.recorded(Ranked)[0].places
    assert [(each.mode, each.is_beaten) for each in places] == [("a", False), ("b", True)]


def test_more_throughput_is_better_and_ranks_first(tmp_path):
    of, main, _ = traded(tmp_path, {"gate": "better"}, qps=0, slower=(0.8, 0.801, 0.802))
    assert (main.verdict, main.gate_verdict) == ("better", "passed")
    assert [each.mode for each in of.recorded(Ranked)[0].places] == ["b", "a"]


@pytest.mark.parametrize(
    ("change", "gate_verdict", "named"),
    [
        ({}, "passed", set()),
        ({"slower": (1.03, 1.031, 1.032)}, "passed", {"mean_latency", "p99_latency"}),
        ({"slower": (1.2, 1.21, 1.22)}, "failed", {"mean_latency", "p99_latency"}),
        ({"tail": 1.2}, "failed", {"p99_latency"}),
        (
            {"qps": 0, "slower": (2, 2.01, 2.02)},
            "failed",
            {"records_per_s", "mean_latency", "p99_latency"},
        ),
        ({"cpu": 1, "slower": (1.3, 1.4, 1.5)}, "inconclusive", {"mean_latency", "p99_latency"}),
    ],
)
def test_no_gate_passes_on_a_trade_beyond_its_margin(tmp_path, change, gate_verdict, named):
    options = {"gate": "not_worse", "metric": "cpu_per_record"}
    _, main, trade = traded(tmp_path, options, **change)
    assert (main.gate_verdict, trade) == (gate_verdict, named)


@pytest.mark.parametrize(("first", "ratio"), [(1.8, 1.41), (1.07, 1.045)])
def test_a_retry_drops_no_attempt_from_a_gate(tmp_path, first, ratio):
    of, windows = subject(tmp_path, gate="not_worse", repeat=5), []
    for repeat in range(1, 6):
        for attempt, cost in (1, first), (2, 1.02):
            own = {"repeat": repeat, "attempt": attempt}
            windows.append(window(of, A, result([1_000] * 9), **own))
            windows.append(window(of, B, result([1_000] * 9), 100 * cost + repeat / 100, **own))
    found = compare_modes(of, windows)["cpu_per_record"]
    assert (found.ratio, found.pairs) == (pytest.approx(ratio, 0.001), 5)
    assert found.gate_verdict == "failed"


def test_a_retry_hides_no_trade(tmp_path):
    of, windows = subject(tmp_path, gate="not_worse", margin=30), []
    for repeat, (attempt, latency_us) in itertools.product((1, 2, 3), [(1, 1500), (2, 1000)]):
        own = {"repeat": repeat, "attempt": attempt}
        windows.append(window(of, A, result([1_000] * 9), **own))
        windows.append(window(of, B, result([latency_us] * 8 + [latency_us + repeat]), 70, **own))
    found = compare_modes(of, windows)
    assert (found["mean_latency"].high < 1.3, found["cpu_per_record"].gate_verdict) == (
        True,
        "failed",
    )
    assert "latency" in found["cpu_per_record"].gate_reason.splitlines()[0]


def test_the_ratio_of_p99_is_that_of_the_pooled_figures(tmp_path):
    of = subject(tmp_path)
    windows = [window(of, A, result([9_000] * 500), repeat=n) for n in (1, 2, 3)]
    windows += [window(of, B, result([9_000] * 500), repeat=n) for n in (1, 2)]
    found = compare_modes(of, [*windows, window(of, B, stalled(500, 60), repeat=3)])["p99_latency"]
    p99 = summarise(arms_of(of, windows[:1])[1]).latency_us.p99
    assert p99 > 1e6
    assert found.low < found.ratio == pytest.approx(p99 / 9_000)


def test_the_risk_is_shared_among_all_the_experiments_of_a_run(tmp_path):
    widths = []
    for experiments in 1, 4:
        (folder := tmp_path / str(experiments)).mkdir()
        of = subject(folder)
        of.host.record(Planned(host="h", checks=[], experiments=experiments))
        windows = [
            window(of, mode, result([1_000] * 9), 100 + repeat * (mode is B), repeat=repeat)
            for repeat in range(1, 6)
            for mode in (A, B)
        ]
        found = compare_modes(of, windows)["cpu_per_record"]
        widths.append((found.among, found.low > 1))
    assert widths == [(1, True), (4, False)]
