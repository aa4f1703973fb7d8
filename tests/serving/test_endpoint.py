"""`-m serving --endpoint` against servers with known faults."""

import socket

import pytest
from support.fake_server import FakeServer
from support.modes import own_wd_dcn

LOAD = ["-m", "serving", "--duration=1", "--warmup=0", "--batch=2", "--retries=0"]


def load(workspace, address, *more):
    return workspace.pytest(*LOAD, f"--endpoint=brpc://{address}", *more)


def test_a_running_server_is_loaded_and_no_model_is_built(workspace):
    with FakeServer(delay_ms=20, scores=False) as server:
        run = load(workspace, server.address, "--qps=30", "--timeout-ms=20000")
    assert run.exit_code == 0, run.output
    (point,) = run.report["measurements"]
    assert (point["mode"], point["total"], point["success"]) == ("endpoint", 30, 30)
    assert 20_000 <= point["latency_us"]["p50"] <= point["latency_us"]["p99"]
    assert run.report["models"] == []
    assert (point["cpu"], point["outputs_checked"]) == (None, False)
    assert "outputs not checked" in run.output


def test_a_stall_shows_in_p99_and_misses_the_bound(workspace):
    limits = ["--timeout-ms=20000", "--max-inflight=1000", "--slo-p99-ms=500"]
    with FakeServer(stall_at=60, stall_s=1.4, scores=False) as server:
        run = load(workspace, server.address, "--qps=100", "--duration=3", *limits)
    assert run.report["measurements"][0]["latency_us"]["p99"] > 1_300_000
    assert run.report["measurements"][0]["failure"] == 0
    assert run.exit_code in (1, 10), run.output
    assert run.report["bounds"][0]["over"] >= 85


def test_an_endpoint_that_serves_another_model_fails(workspace):
    with FakeServer() as server:
        run = load(workspace, server.address, "--qps=10")
    (failed,) = run.checks("failed").values()
    assert "name that with --saved-model" in failed["reason"]
    assert run.report["measurements"] == []


@pytest.mark.parametrize(
    ("fault", "more", "cause"),
    [
        ({"fail_every": 25}, ["--timeout-ms=20000"], "fail!"),
        ({"silent_after": 25}, ["--timeout-ms=300"], "timeout"),
        ({"crash_after_requests": 25}, ["--timeout-ms=20000"], "onnection"),
        ({"delay_ms": 100}, ["--max-inflight=1"], "in flight"),
    ],
    ids=["fail", "silence", "crash", "drops"],
)
def test_any_failure_or_drop_fails_with_its_cause(workspace, fault, more, cause):
    with FakeServer(**fault, scores=False) as server:
        run = load(workspace, server.address, "--qps=40", *more)
    assert (run.exit_code, run.report["verdict"]) == (1, "failed"), run.output
    (failed,) = run.checks("failed").values()
    assert cause in failed["reason"]
    point = run.report["measurements"][0]
    assert point["failure"] > 0
    assert point["latency_us"]["p99"] is None


def test_a_dead_port_fails_without_a_traceback(workspace):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        run = load(workspace, f"127.0.0.1:{bound.getsockname()[1]}")
    assert run.exit_code == 1
    assert "refused" in run.output
    assert "Traceback" not in run.output


def test_a_plain_echo_server_does_not_qualify(workspace):
    with FakeServer(echo_only=True) as server:
        run = load(workspace, server.address, "--qps=10")
    assert run.exit_code == 1
    assert "plain echo server" in run.output


def test_scores_that_are_wrong_only_once_in_the_measured_window_fail_it(workspace):
    own_wd_dcn(workspace)
    with FakeServer(scores_from_g=True, wrong_every=260) as server:
        options = ["--qps=100", "--duration=2", "--warmup=0", "--batch=2", "--timeout-ms=20000"]
        run = load(workspace, server.address, *options)
    (failed,) = run.checks("failed").values()
    assert "gave wrong scores under load" in failed["reason"]
    assert run.report["points"][0]["void"]


@pytest.mark.parametrize("asked", [["-m", "serving", "--slo-p99-ms=500"], ["-m", "profile"]])
def test_an_endpoint_without_a_model_is_inconclusive(workspace, asked):
    with FakeServer(scores=False, is_lenient=True, delay_ms=2) as server:
        run = workspace.pytest(*asked, f"--endpoint=brpc://{server.address}")
    assert run.exit_code == 10, run.output
    assert "nothing shows that brpc://" in run.output
    assert run.report["measurements"] == run.report["bounds"] == []


def test_costing_more_for_more_records_is_a_sign_of_a_model(workspace):
    with FakeServer(scores=False, is_lenient=True, cpu_ms_per_record=0.5) as server:
        run = load(workspace, server.address, "--qps=10", "--timeout-ms=20000")
    assert run.exit_code == 0, run.output
