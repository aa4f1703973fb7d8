"""`-m capacity` against servers with a known cost, delay or fault."""

import dataclasses
import json

import pytest
from support import fake_server
from support.fake_server import FakeServer
from support.workspace import wait_until

QUICK = ["-m", "capacity", "--duration=0.5", "--warmup=0", "--batch=2", "--timeout-ms=20000"]


def with_server(workspace, *options, **flags):
    server = json.dumps(fake_server.command(scores=False, **flags))
    workspace.configure(f'[modes.fake]\nserver = {server}\ncpus = "0"\n')
    return workspace.pytest(*QUICK, "--mode=fake", *options)


def with_endpoint(workspace, *options, **flags):
    with FakeServer(scores=False, **flags) as server:
        return workspace.pytest(*QUICK, f"--endpoint=brpc://{server.address}", *options)


def windows(run, purpose):
    return [each for each in run.report["measurements"] if each["purpose"] == purpose]


def test_a_cpu_target_is_found_and_confirmed(workspace):
    run = with_server(workspace, "--cpu-target=15", "--qps=10", cpu_ms_per_record=2.5)
    (found,) = run.report["capacities"]
    assert len({each["repeat"] for each in windows(run, "probe")}) == found["probes"] <= 6
    assert windows(run, "probe")[0]["target_qps"] == 10
    if found["qps"] is None:  # a busy machine can starve the server or the client
        assert (run.exit_code, "abnormal twice" in found["reason"]) == (10, True), run.output
        return
    confirming = windows(run, "confirmation")[-1]
    assert (confirming["duration_s"], confirming["target_qps"]) == (1.5, found["qps"])
    # The model alone takes 5 ms a request, so it would use 15% at 30 QPS.
    assert 12 < found["qps"] < 36
    assert found["cpu_pct"] == confirming["cpu"]["pct_mean"]
    assert run.exit_code == (0 if abs(found["cpu_pct"] - 15) <= 3 else 10), run.output
    assert f"{found['qps']:g} QPS" in run.output
    assert found["certainty"] in run.output


def test_a_bound_that_no_load_meets_fails(workspace):
    run = with_endpoint(workspace, "--slo-p99-ms=10", "--qps=40", delay_ms=30)
    (found,) = run.report["capacities"]
    assert (found["search"], found["qps"]) == ("not reached", None)
    if "abnormal twice" not in found["reason"]:
        assert run.exit_code == 1, run.output
        assert "no load met the SLO" in found["reason"]


@pytest.mark.slow
def test_a_confirming_run_that_cannot_prove_the_bound_says_so_as_it_starts(workspace):
    options = ("--slo-p99-ms=5000", "--qps=5", "--duration=0.2", "--confirm-duration=0.2")
    run = with_endpoint(workspace, *options)
    assert run.exit_code == 10, run.output
    if "abnormal twice" not in run.output:
        assert "too short to prove the SLO, which takes" in run.output


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [({"fail_every": 25}, "fail!", [1, 2]), ({"crash_after_requests": 25}, "70", [1])],
    ids=["fail", "crash"],
)
@pytest.mark.slow
def test_failing_requests_and_a_crash_fail(workspace, fault, cause, attempts):
    # Slow enough that the closed loop of the vetting ends before the fault.
    run = with_server(workspace, "--qps=80", **fault, delay_ms=100)
    assert run.exit_code == 1, run.output
    (found,) = run.report["capacities"]
    assert (found["verdict"], found["qps"]) == ("failed", None)
    assert cause in found["reason"]
    assert [each["attempt"] for each in windows(run, "probe")] == attempts


def test_an_endpoint_has_no_cpu_target(workspace):
    run = with_endpoint(workspace)
    assert run.exit_code == 1
    assert "cannot read an endpoint's CPU" in run.output
    assert "Traceback" not in run.output


def test_scores_that_go_wrong_during_the_search_fail(workspace):
    with FakeServer(scores=False) as server:
        options = [f"--endpoint=brpc://{server.address}", "--slo-p99-ms=5000", "--qps=20"]
        process = workspace.start("pytest", *QUICK, *options)
        wait_until(lambda: len(server.messages) > 3)  # past the vetting
        predictor = server._predictor
        predictor._flags = dataclasses.replace(predictor._flags, scores=True)
        run = workspace.finish(process)
    assert run.exit_code == 1, run.output
    assert "it gave wrong scores under load" in run.report["capacities"][0]["reason"]
