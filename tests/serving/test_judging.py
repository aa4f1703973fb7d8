"""The rules that turn figures into verdicts, on made-up windows."""

from dataclasses import astuple, replace
from types import SimpleNamespace

import numpy as np
import pytest

from recqual.analysis.statistics import Interval, least_requests
from recqual.core.config.configuration import configure
from recqual.core.config.declaration import Parity
from recqual.core.config.modes import Mode
from recqual.core.results.compare import Gate, compare
from recqual.core.results.entries import Comparison, Cpu, Measurement, ModeChecked, Note
from recqual.core.results.metrics import METRICS, Metric
from recqual.hosts.host import Host
from recqual.serving.capacity.search import _backlog
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.load import figures
from recqual.serving.load.conclusions import conclude, summarise
from recqual.serving.load.measuring import calibrated_qps
from recqual.serving.load.slo import judge_slo
from recqual.serving.reference import differences
from recqual.serving.schedules.base import Offer
from recqual.serving.schedules.rounds import Rounds
from recqual.serving.subject import Subject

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
    return Subject(host, SimpleNamespace(name="m", benchmark=None), "c", None, None)


def window(of, mode, loaded, cpu_us=100.0, **fields):
    name = f"{len(list(of.host.folder.iterdir()))}.npz"
    loaded.save(of.host.folder / name)
    shares = dict.fromkeys(["quota_cores", "cores_mean", "cores_max", "pct_mean", "pct_max"], 1)
    return Measurement(
        **of.key(mode),
        **figures.load_figures([loaded]),
        cpu=Cpu(**shares, us_per_record=cpu_us, throttled_s=None),
        load_source="",
        batch="1",
        requests_file=name,
        **fields,
    )


@pytest.mark.parametrize(
    ("loaded", "fields", "verdict", "remark"),
    [
        (result([9_000] * 500), {}, "passed", "0 of 500"),
        (result([9_000] * 500), {"stable": False, "movement": 0.06}, "passed", "is met"),
        (result([9_000] * 500), {"stable": False, "movement": 0.2}, "passed", "drift of 20%"),
        (result([11_000] * 500), {}, "failed", "500 of 500"),
        (result([11_000] * 500), {"stable": False, "movement": 0.2}, "failed", "is missed"),
        (result([11_000] * 500, lateness_us=5_000), {}, "inconclusive", "late sending"),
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
    found = {"active": None, "evidence": "", "scores": "match", "remark": ""}
    return summarise(of, windows, ModeChecked(**of.key(A), **found))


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


@pytest.mark.parametrize("enough", [False, True])
def test_p999_is_given_once_it_has_an_interval(tmp_path, enough):
    of, count = subject(tmp_path), least_requests(0, 0.999) - 1 + enough
    point = point_of(of, [window(of, A, result(np.random.default_rng(0).permutation(count) + 1))])
    assert point.latency_us.max == count
    assert point.latency_us.p999 == (count - 4 if enough else None)
    assert point.intervals.get("p99.9", Interval()).high == (count if enough else None)


def test_a_timeout_stretches_neither_the_rates_nor_the_cpu_per_record():
    loaded = replace(result([9_000] * 200), elapsed_s=8.0)
    loaded.outcome[-10:] = Outcome.TIMEOUT
    found = figures.load_figures([loaded])
    assert (found["actual_qps"], found["records_per_s"], found["latency_us"].max) == (95, 95, None)
    assert figures.load_figures([replace(loaded, target_qps=0)])["actual_qps"] == 190 / 8
    one_core = SimpleNamespace(cpu_s=np.diff, quota_cores=1, throttled_s=lambda *_: None)
    cpu = figures.cpu_figures(loaded, one_core)
    assert (cpu.pct_mean, cpu.us_per_record) == (100, 8e6 / 190)


def test_a_backlog_is_seen_although_every_request_was_answered(tmp_path):
    loaded = replace(result(np.linspace(0, 2e6, 200)), elapsed_s=4.0)
    assert "only 50 of 100 QPS" in _backlog(window(subject(tmp_path), A, loaded), loaded)


def compare_modes(of, windows):
    for each in windows:
        of.host.record(each)
    for mode in (A, B):
        found = {"active": None, "evidence": "", "scores": "match", "remark": ""}
        of.host.record(ModeChecked(**of.key(mode), **found, saturation_qps=1))
    conclude(
        Rounds(of, [Offer(A, 100, 1), Offer(B, 100, 1)], []), [A, B], 100, {"a": None, "b": None}
    )
    return {each.metric: each for each in of.recorded(Comparison)}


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
    assert [Gate(rule, 5).holds(found) for rule in ("not_worse", "better")] == [not_worse, better]


@pytest.mark.parametrize(
    ("ratio", "gate", "verdict"),
    [(0.95, None, "better"), (0.95, "better", "inconclusive"), (0.5, "better", "better")],
)
def test_instability_counts_only_at_a_gate_that_it_could_turn(tmp_path, ratio, gate, verdict):
    ratios = [ratio, ratio * 1.001, ratio * 1.002]
    found = compared(tmp_path, ratios, {"gate": gate}, stable=False, movement=0.1)
    assert found["cpu_per_record"].verdict == verdict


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
    of = subject(tmp_path, gate=gate)
    windows = [
        window(of, mode, result([us + repeat] * 9), repeat=repeat, client_limit=limit)
        for repeat in (1, 2, 3)
        for mode, us in ((A, 1_000), (B, 995))
    ]
    found = compare_modes(of, windows)
    verdict, doubt = Gate(gate, 5).judge(found[metric], windows)
    assert verdict == ("passed" if holds else "inconclusive")
    assert holds or "it was late" in doubt


def test_the_client_is_named_when_it_was_the_limit():
    assert figures.client_limit(result([5_000] * 200, lateness_us=100)) is None
    assert "30% of the mean" in figures.client_limit(result([5_000] * 200, lateness_us=1_500))
    behind = np.linspace(0, 500_000, 200)
    assert "offered only 80% of 100 QPS" in figures.shortfall(result(behind + 5_000, behind))
    assert "95% of a core" in figures.client_limit(result([100] * 200, qps=0, client_cpu_s=1.9))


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


def test_sides_are_paired_by_their_blocks_and_never_by_position():
    before = {1: 100, 2: 200, 3: 400}
    paired = compare(before, {3: 440, 1: 110, 2: 220, 4: 9000}, 5)
    assert (paired.verdict, paired.blocks) == ("worse", 3)
    assert astuple(paired.interval) == pytest.approx((1.1, 1.1, 1.1))
    apart = compare(before, {"x": 110, "y": 220, "z": 440}, 5)
    assert (apart.verdict, apart.is_paired) == ("inconclusive", False)


def test_a_metric_is_one_declaration(tmp_path, monkeypatch):
    flow = Metric("flow", "flow", lambda w: 1 / w.cpu.us_per_record, lower_is_better=False)
    monkeypatch.setitem(METRICS, flow.name, flow)
    found = compared(tmp_path, [0.80, 0.81, 0.82])["flow"]
    assert (found.verdict, round(found.ratio, 2)) == ("better", 1.23)
    assert Gate("better", 5).holds(found) is True


@pytest.mark.parametrize(
    ("ratio", "gate", "verdict", "gate_verdict"),
    [
        (1.02, None, "worse", None),
        (1.005, None, "no_difference", None),
        (0.98, "not_worse", "better", "passed"),
        (1.02, "not_worse", "no_difference", "passed"),
        (1.06, "not_worse", "worse", "failed"),
        (0.995, "better", "better", "passed"),
        (1.005, "better", "no_difference", "failed"),
    ],
)
def test_one_percent_is_a_difference_and_no_verdict_contradicts_its_gate(
    tmp_path, ratio, gate, verdict, gate_verdict
):
    found = compared(
        tmp_path, [ratio, ratio * 1.0001, ratio * 1.0002], {"gate": gate, "margin": None}
    )["cpu_per_record"]
    assert (found.verdict, found.gate_verdict) == (verdict, gate_verdict)
