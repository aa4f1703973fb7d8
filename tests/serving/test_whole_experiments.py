"""Whole runs against servers that once got a wrong number past the default settings."""

import signal
import time

import pytest
from support.modes import modes, own_wd_dcn
from support.workspace import wait_until

QUICK = ["-m", "serving", "--timeout-ms=30000", "--batch=1"]
ENERGY = '''
from recqual.core.results.metrics import Metric
from recqual.serving.collectors.base import Collector


class Energy(Collector):
    """Thirty watts for each busy core."""

    metrics = [Metric(name="energy", label="energy per request", unit="mJ", scale=0.001)]

    def read(self):
        return [30 * each.tree.cpu_s for each in self.processes]

    def collect(self, window):
        return {"values": {"energy": self.gain(window.span).sum() / len(window.outcome)}}
'''


def serving(workspace, **flags_by_mode):
    own_wd_dcn(workspace)
    right = {name: {"scores_from_g": True} | flags for name, flags in flags_by_mode.items()}
    workspace.configure(modes(**right))
    return [*QUICK, f"--mode={','.join(flags_by_mode)}"]


def by_candidate(run, metric):
    return {c["candidate"]: c for c in run.report["comparisons"] if c["metric"] == metric}


@pytest.mark.parametrize("schedule", ["interleaved", "windows"])
@pytest.mark.slow
def test_work_in_a_child_counts_whenever_it_starts_or_ends(workspace, schedule):
    children = {kind: {"child": kind} for kind in ("lasting", "daemon", "each", "orphan")}
    children["lasting"]["child_mib"] = 200
    costs = {name: flags | {"cpu_ms_per_record": 30} for name, flags in children.items()}
    selected = serving(workspace, plain={"cpu_ms_per_record": 20}, **costs)
    options = ["--qps=8", "--warmup=0.4", "--duration=1.5", "--repeat=1", "--retries=0"]
    run = workspace.pytest(*selected, *options, f"--schedule={schedule}")
    assert run.exit_code == 0, run.output
    points = {each["mode"]: each for each in run.report["points"]}
    for name in children:  # a fork costs something too
        assert 27_000 < points[name]["cpu"]["us_per_record"] < 60_000, (name, run.output)
    assert points["lasting"]["peak_memory_bytes"] > points["plain"]["peak_memory_bytes"] + 190e6


def test_children_whose_time_the_kernel_forgets_give_no_figure(workspace):
    selected = serving(workspace, only={"child": "unwaited", "cpu_ms_per_record": 30})
    run = workspace.pytest(*selected, "--qps=8", "--warmup=0", "--duration=1")
    assert (run.exit_code, run.report["points"]) == (10, [])
    assert "SIGCHLD" in run.output


def test_so_do_those_that_begin_only_in_its_turns(workspace):
    late = {"first_attempt": "child=unwaited", "cpu_ms_per_record": 30}
    options = ["--qps=8", "--warmup=0", "--duration=1.5", "--repeat=1"]
    run = workspace.pytest(*serving(workspace, a={}, b=late), *options)
    point = run.report["points"][1]
    assert (run.exit_code, point["schedule"], "SIGCHLD" in point["void"]) == (
        10,
        "interleaved",
        True,
    )


def test_less_cpu_at_half_the_throughput_fails_the_gate(workspace):
    slow = {"thread_num": 1, "cpu_ms_per_record": 2, "delay_ms": 40}
    selected = serving(workspace, a=slow | {"cpu_ms_per_record": 5, "delay_ms": 10}, b=slow)
    options = ["--qps=0", "--warmup=0.1", "--duration=0.6", "--repeat=4", "--gate=better"]
    run = workspace.pytest(*selected, *options)
    found = by_candidate(run, "records_per_s")["b"]
    assert (run.exit_code, found["headline"], found["gate_verdict"]) == (1, True, "failed")
    assert "cpu_per_record" in [each["metric"] for each in found["trade"]]
    assert all(name in run.report["answer"] for name in ("records a second", "CPU per record"))


def test_a_retry_hides_no_costly_first_attempt(workspace):
    drifting = {"cpu_ms_per_record": 4, "first_attempt": "cpu_ms_per_record=8 slowdown=0.01"}
    selected = serving(workspace, a={"cpu_ms_per_record": 4}, b=drifting)
    options = ["--qps=30", "--warmup=0", "--duration=1.2", "--repeat=3", "--schedule=windows"]
    run = workspace.pytest(*selected, *options, "--gate=not_worse")
    found = by_candidate(run, "cpu_per_record")["b"]
    assert (run.exit_code, found["gate_verdict"], found["pairs"]) == (1, "failed", 3), run.output
    assert found["ratio"] > 1.3
    assert [(p["retried"], p["total"]) for p in run.report["points"]] == [(3, 216)] * 2


def test_a_growing_backlog_fails_and_gives_the_rate_that_was_served(workspace):
    selected = serving(workspace, only={"thread_num": 1, "delay_ms": 20})
    run = workspace.pytest(*selected, "--qps=100", "--warmup=0", "--duration=2")
    (point,) = run.report["points"]
    assert (run.exit_code, point["failure"], run.report["validity"]["state"]) == (1, 0, "not valid")
    assert 30 < point["actual_qps"] <= 50
    assert "of 100 QPS" in run.report["answer"]


@pytest.mark.parametrize("names", ["a", "ab"], ids=["whole window", "turns"])
def test_a_window_in_which_pytest_was_stopped_is_invalid(workspace, names):
    selected = serving(workspace, **{name: {"cpu_ms_per_record": 2} for name in names})
    options = ["--qps=20", "--warmup=0", "--duration=3", "--repeat=1"]
    process = workspace.start("pytest", *selected, *options)

    def has_begun():
        logs = list(workspace.root.glob("reports/**/qps-20/client.log"))
        return any("Starting Load" in log.read_text() for log in logs)

    wait_until(lambda: process.poll() or has_begun())
    time.sleep(0.7)
    process.send_signal(signal.SIGSTOP)
    time.sleep(3)
    process.send_signal(signal.SIGCONT)
    run = workspace.finish(process)
    assert (run.exit_code, run.report["validity"]["state"]) == (10, "not valid"), run.output
    assert all("stopped" in point["void"] for point in run.report["points"])


def test_a_collector_in_one_file_is_compared_gated_and_drawn(workspace):
    selected = serving(workspace, a={"cpu_ms_per_record": 10}, b={"cpu_ms_per_record": 3})
    options = ["--qps=20", "--warmup=0.1", "--duration=0.5", "--repeat=3", "--metric=energy"]
    assert workspace.pytest(*selected, *options).exit_code == 4
    collector = workspace.write("conftest.py", ENERGY)
    run = workspace.pytest(*selected, *options, "--gate=better")
    found = by_candidate(run, "energy")["b"]
    assert (run.exit_code, found["headline"], found["gate_verdict"]) == (0, True, "passed")
    assert 0.25 < found["ratio"] < 0.5
    assert 0.3 < run.report["points"][0]["values"]["energy"] < 0.45  # 30 W for 10 ms and a little

    collector.unlink()  # the record alone must do
    assert "energy per request" in workspace.recqual("report", run.folder).output
    for name in "report.html", "summary.md":
        assert "energy per request" in (run.folder / name).read_text()
    assert "energy per request" in workspace.recqual("history", run.folder).output + "".join(
        page.read_text() for page in workspace.root.glob("reports/**/history*.html")
    )


def test_throughput_cannot_be_the_metric_of_an_open_loop(workspace):
    run = workspace.pytest(*serving(workspace, a={}, b={}), "--qps=20", "--metric=records_per_s")
    assert (run.exit_code, "--qps 0" in run.output) == (4, True)
