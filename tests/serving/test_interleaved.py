"""Modes that take turns, against servers with a known cost."""

import shutil
import signal
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from support.modes import modes, own_wd_dcn
from support.records import vetted
from support.workspace import is_alive, wait_until

from recqual.core.config.settings import Settings
from recqual.serving.arms import server
from recqual.serving.arms.server import ServerArm
from recqual.serving.client.result import LoadResult
from recqual.serving.experiment import Experiment
from recqual.serving.priming import is_dearer

RIGHT = {"scores_from_g": True}
QUICK = ["-m", "serving", "--warmup=0.1", "--timeout-ms=20000"]


def costing(workspace, **flags_by_mode):
    own_wd_dcn(workspace)
    workspace.configure(modes(**{name: RIGHT | flags for name, flags in flags_by_mode.items()}))
    return [*QUICK, f"--mode={','.join(flags_by_mode)}"]


def primary(run):
    return {each["candidate"]: each for each in run.report["comparisons"] if each["headline"]}


def test_three_modes_take_the_same_requests_and_stop_once_the_answer_is_plain(workspace):
    cost = {name: {"cpu_ms_per_record": ms} for name, ms in {"a": 1, "b": 2, "c": 0.2}.items()}
    run = workspace.pytest(*costing(workspace, **cost), "--qps=20", "--batch=1-4", "--duration=1")
    assert run.exit_code == 0, run.output
    found = primary(run)
    assert [found[name]["verdict"] for name in "bc"] == ["worse", "better"]
    assert {(each["schedule"], each["stopped"]) for each in found.values()} == {
        ("interleaved", "settled")
    }
    assert 1.5 < found["b"]["ratio"] < 2.05
    looks = found["b"]["looks"]
    assert (len(looks), looks[-1]["ratio"]["low"]) == (found["b"]["pairs"], found["b"]["low"])
    assert looks[-1]["seconds"] == found["b"]["seconds"] < 300
    assert "after 3 repeats" in run.output

    windows = run.report["measurements"]
    assert len({each["process"] for each in windows}) == len(windows)
    first = [LoadResult.load(run.folder / w["requests_file"]) for w in windows if w["repeat"] == 1]
    assert len({(tuple(r.due_s), tuple(r.batch_size), tuple(r.first_row)) for r in first}) == 1
    assert min(each["turns"] for each in windows) > 1
    assert {(w["total"], w["actual_qps"]) for w in windows} == {(20, 20)}
    taken = [each["turns"] for each in run.report["turns"] if each["mode"] == "b"]
    assert (len(taken), sum(taken)) == (found["b"]["pairs"], found["b"]["turns"])
    assert {each["latency_us"]["mean"] for each in run.report["turns"]} == {None}


@pytest.mark.slow
def test_a_rare_cost_is_seen_in_a_closed_loop_on_instances(workspace):
    selected = costing(
        workspace, a={"cpu_ms_per_record": 1}, b={"cpu_ms_per_record": 1, "costly_every": 50}
    )
    run = workspace.pytest(
        *selected, "--qps=0", "--batch=1", "--instances=2", "--repeat=3", "--duration=1"
    )
    found = primary(run)["b"]
    assert (found["stopped"], found["pairs"]) == ("repeats", 3)
    before, after = (each["records_per_s"] for each in run.report["turns"][:2])
    for ratio in 1 / found["ratio"], before / after:  # every 50th request costs 51 ms, not 1
        assert 1.5 < ratio < 2.1, run.output


def test_the_budget_ends_a_comparison_and_the_control_shows_the_noise(workspace):
    selected = costing(workspace, a={}, b={})
    run = workspace.pytest(
        *selected, "--qps=20", "--batch=2", "--budget=3", "--precision=0.001", "--control"
    )
    assert run.exit_code == 0, run.output
    found = primary(run)
    assert {name: (c["stopped"], c["is_control"]) for name, c in found.items()} == {
        "b": ("budget", False),
        "a-control": ("budget", True),
    }
    assert "The noise floor at 20 QPS: a against itself is" in run.notes
    assert "a and b have the same set-up" in run.notes
    assert "a and a-control" not in run.notes


@pytest.mark.slow
def test_an_unsettled_model_gets_the_budget_that_a_later_one_leaves(workspace):
    selected = costing(workspace, a={}, b={"cpu_ms_per_record": 10, "costly_model": "z_clear"})
    shutil.copytree(workspace.root / "modelzoo/wd_dcn", workspace.root / "modelzoo/z_clear")
    options = "--qps=20", "--batch=2", "--budget=40", "--duration=0.5", "--precision=0.001"
    run = workspace.pytest(*selected, "--model=wd_dcn,z_clear", *options)
    assert run.exit_code == 0, run.output
    found = {each["model"]: each for each in run.report["comparisons"] if each["headline"]}
    assert (found["wd_dcn"]["stopped"], found["z_clear"]["stopped"]) == ("budget", "settled")
    assert 40 < found["wd_dcn"]["seconds"] < 85 - found["z_clear"]["seconds"]
    assert len(run.report["points"]) == 4
    (overall,) = run.report["overall"]
    assert (overall["worst"], overall["verdict"]) == ("z_clear", "worse")


@pytest.mark.slow
def test_a_server_that_dies_in_its_turn_fails_alone(workspace):
    selected = costing(workspace, a={"delay_ms": 20}, b={"delay_ms": 20, "crash_in_window": 9})
    run = workspace.pytest(*selected, "--qps=20", "--batch=2", "--duration=1")
    (failed,) = run.checks("failed").values()
    assert (failed["mode"], "exited with code 70" in failed["reason"]) == ("b", True)
    assert [(w["mode"], w["total"], bool(w["failure"])) for w in run.report["measurements"]] == [
        ("a", 20, False),
        ("b", 20, True),
    ]


@pytest.mark.slow
def test_a_server_with_many_open_requests_takes_every_turn(workspace):
    held = {"delay_ms": 100, "cpu_ms_per_record": 2}
    selected = costing(workspace, a=held, b=held | {"cpu_ms_per_record": 3})
    options = ["--qps=100", "--batch=1", "--duration=1", "--repeat=1", "--client-processes=2"]
    run = workspace.pytest(*selected, *options)
    found = primary(run)["b"]
    assert (found["schedule"], found["turns"] >= 10) == ("interleaved", True), run.output
    assert 1.2 < found["ratio"] < 1.5
    assert {each["success"] for each in run.report["turns"]} == {100}
    # In turns a held reply comes early, since its timer runs on through the pauses.
    assert all(point["latency_us"]["p50"] > 100_000 for point in run.report["points"])


@pytest.mark.slow
def test_a_stall_fails_the_slo_and_shows_in_the_comparison(workspace):
    selected = costing(workspace, a={}, b={"stall_every": 100, "stall_s": 0.3})
    options = ["--qps=130", "--batch=1", "--duration=1.5", "--repeat=3", "--client-processes=2"]
    run = workspace.pytest(*selected, *options, "--slo-p99-ms=150")
    bound, point = (run.report[name][1] for name in ("bounds", "points"))
    assert (run.exit_code, bound["verdict"], point["latency_us"]["p99"] > 250_000) == (
        1,
        "failed",
        True,
    )
    found = {each["metric"]: each for each in run.report["comparisons"]}
    assert [found[name]["schedule"] for name in ("cpu_per_record", "p99_latency")] == [
        "interleaved",
        "windows",
    ]
    assert found["mean_latency"]["ratio"] > 2


@pytest.mark.slow
def test_a_closed_loop_takes_turns_and_keeps_its_throughput(workspace):
    selected = costing(workspace, a={"delay_ms": 40}, b={"delay_ms": 60})
    options = ["--qps=0", "--max-inflight=16", "--batch=1", "--duration=2", "--repeat=1"]
    run = workspace.pytest(*selected, *options, "--client-processes=2")
    found = primary(run)["b"]
    assert (found["schedule"], found["ratio"]) == ("interleaved", pytest.approx(2 / 3, abs=0.04))
    own, in_turns = (run.report[name][0]["records_per_s"] for name in ("points", "turns"))
    assert (own <= 16 / 0.04, in_turns) == (True, pytest.approx(own, rel=0.07))


@pytest.mark.slow
def test_pauses_are_not_charged_to_a_server(workspace):
    work = {"cpu_ms_per_record": 20}
    selected = costing(workspace, plain=work, threads=work | {"idle_threads": 960})
    run = workspace.pytest(*selected, "--qps=20", "--batch=1", "--duration=3", "--repeat=1")
    plain, threads = run.report["turns"]
    assert threads["pause_cpu_s"] > 5 * plain["pause_cpu_s"] > 0
    assert primary(run)["threads"]["ratio"] == pytest.approx(1, abs=0.04)


def test_work_on_a_timer_is_measured_in_whole_windows(workspace):
    """In turns its timer would run on through the pauses, and the candidate would win."""
    work = {"cpu_ms_per_record": 10}
    selected = costing(workspace, timer=work | {"timer_ms": 10}, b={"cpu_ms_per_record": 17})
    run = workspace.pytest(*selected, "--qps=20", "--batch=1", "--duration=1", "--repeat=1")
    found = primary(run)["b"]
    assert (found["schedule"], found["ratio"] > 1, run.report["turns"]) == ("windows", True, [])
    assert "no request open" in run.notes


def test_an_overload_in_the_turns_alone_fails_the_mode(workspace):
    selected = costing(workspace, a={}, b={"first_attempt": "thread_num=1 slow_after=22"})
    run = workspace.pytest(*selected, "--qps=20", "--batch=1", "--duration=1", "--repeat=1")
    window, point = (run.report[name][1] for name in ("measurements", "points"))
    assert (run.exit_code, window["overload"], bool(point["overload"])) == (1, None, True)


@pytest.mark.parametrize(("dearer", "least", "most"), [(1, 0, 0.04), (1.5, 0.97, 1)])
def test_noise_in_a_few_pairs_does_not_make_a_slow_server_pay_for_priming(dearer, least, most):
    rng = np.random.default_rng(0)
    pairs = rng.uniform(1, 100, (1000, 1, 8)) * rng.lognormal(0, 0.1, (1000, 2, 8))
    assert least <= np.mean([is_dearer(dearer * first, second) for first, second in pairs]) <= most


@pytest.mark.slow
def test_what_a_batch_size_costs_only_the_first_time_is_not_measured(workspace):
    work = {"cpu_ms_per_record": 0.3}
    selected = costing(workspace, a=work, b=work | {"new_size_ms": 10})
    run = workspace.pytest(*selected, "--qps=30", "--batch=1-40", "--duration=0.7", "--repeat=1")
    assert run.report["vetted"][1]["primed_by_size"], run.output
    figures = [point["cpu"]["us_per_record"] for point in run.report["points"]]
    assert [primary(run)["b"]["ratio"], figures[1] / figures[0]] == pytest.approx([1, 1], abs=0.15)


@pytest.mark.slow
def test_a_ratio_that_moves_as_the_servers_age_passes_no_gate(workspace):
    selected = costing(
        workspace, a={"cpu_ms_per_record": 10}, b={"cpu_ms_per_record": 4, "slowdown": 0.015}
    )
    options = ["--qps=30", "--batch=1", "--duration=1.5", "--repeat=5", "--gate=better"]
    found = primary(workspace.pytest(*selected, *options))["b"]
    assert found["high"] < 1
    assert (found["gate_verdict"], found["drift_matters"]) == ("inconclusive", True)


def test_a_request_that_fails_only_in_the_turns_fails_the_mode(workspace):
    selected = costing(workspace, a={}, b={"first_attempt": "fail_every=20"})
    run = workspace.pytest(*selected, "--qps=20", "--batch=1", "--duration=0.6", "--repeat=1")
    assert [each["failure"] for each in run.report["measurements"]] == [0, 0]
    assert (run.exit_code, [each["failure"] for each in run.report["points"]]) == (1, [0, 1])
    assert (run.report["validity"]["state"], primary(run)["b"]["ratio"]) == ("not valid", None)
    assert run.report["points"][1]["latency_us"]["p99"] is None


@pytest.mark.parametrize(("brpc", "why"), [(True, "brpc_client"), (False, "")])
def test_a_client_that_cannot_take_turns_gets_windows(monkeypatch, brpc, why):
    notes, checked = [], vetted(saturation_qps=100)
    monkeypatch.setattr(server, "check_mode", lambda *_: checked)
    host = SimpleNamespace(settings=Settings())
    subject = SimpleNamespace(host=host, uses_brpc_client=brpc, note=notes.append)
    arms = [ServerArm(subject, None, "serving", None, 10, 1, "")] * 2
    assert Experiment(subject, []).schedule_for(arms) == ("windows" if why else "interleaved")
    assert [why in each for each in notes] == [True] * bool(why)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_idle_server_is_paused_and_none_stays_so_after_a_signal(workspace, number):
    selected = costing(workspace, a={}, b={})
    process = workspace.start("pytest", *selected, "--qps=20", "--batch=2", "--duration=60")
    wait_until(lambda: process.poll() or list(workspace.root.glob("reports/**/qps-20/client.log")))
    servers = [
        p for p in psutil.Process(process.pid).children() if "fake_server" in str(p.cmdline())
    ]
    assert len(servers) == 2
    wait_until(lambda: sum(each.status() == psutil.STATUS_STOPPED for each in servers) == 1)
    process.send_signal(number)
    workspace.finish(process)
    wait_until(lambda: not any(map(is_alive, servers)), seconds=10)


@pytest.mark.slow
def test_capacities_get_a_ratio_with_an_interval(workspace):
    pinned = {"toml": 'cpus = "0"'}
    cost = {"a": {"cpu_ms_per_record": 10} | pinned, "b": {"cpu_ms_per_record": 5} | pinned}
    options = ["-m", "capacity", "--cpu-target=30", "--batch=1", "--duration=1", "--repeat=3"]
    run = workspace.pytest(*costing(workspace, **cost), *options)
    found = primary(run)["b"]
    assert (found["metric"], found["schedule"], found["verdict"]) == (
        "capacity",
        "interleaved",
        "better",
    )
    assert 1.6 < found["ratio"] < 2.05
    assert "capacity +" in run.output


@pytest.mark.slow
def test_a_first_run_has_a_curve_and_an_interval_for_each_figure(workspace):
    run = workspace.pytest(*costing(workspace, only={"delay_ms": 10}), "--batch=1")
    assert run.exit_code == 0, run.output
    points = run.report["points"]
    assert [(p["repeats"], p["retried"], p["total"] >= 459) for p in points] == [(3, 0, True)] * 3
    assert all(p["intervals"][name]["high"] for p in points for name in ("mean", "cpu_per_record"))
    assert "% CPU" in points[0]["load_source"]
