"""Modes alone in turns, on servers whose costs are known."""

import json
import statistics

import pytest
from support.modes import modes, own_wd_dcn

QUICK = (
    *("-m", "profile", "-k", "is_compared", "--profile-batches=2", "--profile-duration=0.05"),
    *("--duration=0.1", "--batch=2"),
)
PLAIN = {"scores_from_g": True, "delay_ms": 5}


@pytest.mark.slow
def test_an_even_cost_and_a_rare_one_are_both_found(workspace):
    own_wd_dcn(workspace)
    slow, rare = PLAIN | {"delay_ms": 30}, PLAIN | {"rare_every": 50, "rare_ms": 1000}
    workspace.configure(modes(plain=PLAIN, slow=slow, rare=rare))
    run = workspace.pytest(*QUICK, "--mode=plain,slow,rare", "--profile-repeats=50", "--repeat=4")
    assert run.exit_code == 0, run.output
    assert [each["candidate"] for each in run.report["comparisons"]] == ["slow", "rare"]
    for each in run.report["comparisons"]:
        assert (each["metric"], each["verdict"], each["pairs"]) == ("call_time", "worse", 4)
        assert (each["schedule"], each["stopped"]) == ("interleaved", "repeats")
        assert each["ratio"] > 2
        assert [look["seconds"] for look in each["looks"]][3:] == [each["seconds"]]
    (file,) = run.folder.glob("*/*/rare/comparison/original-1/timings.json")
    spent_us = json.loads(file.read_text())[0]["latency_us"]
    assert statistics.fmean(spent_us) > 2 * statistics.median(spent_us)
    assert "after 4 repeats" in run.output


@pytest.mark.parametrize("is_asked_for", [True, False])
@pytest.mark.slow
def test_sides_run_one_after_the_other_when_asked_or_short_of_memory(workspace, is_asked_for):
    own_wd_dcn(workspace)
    workspace.configure(modes(plain=PLAIN))
    short = "import recqual.hosts.cgroups as c\nc.free_memory_bytes = lambda *_: {0: 1 << 30}\n"
    workspace.write("conftest.py", short)
    run = workspace.pytest(
        *(*QUICK, "--mode=plain", "--threads=1x1,2x2", "--profile-repeats=10", "--budget=0.1"),
        *["--schedule=windows"] * is_asked_for,
    )
    (found,) = run.report["comparisons"]
    assert (found["baseline_threads"], found["candidate_threads"]) == ("1x1", "2x2")
    assert (found["schedule"], found["stopped"], found["pairs"]) == ("windows", "budget", 3)
    assert ("1.0 are free" in run.notes) != is_asked_for


def test_a_mode_whose_profile_does_not_count_is_not_compared(workspace):
    own_wd_dcn(workspace)
    workspace.configure(modes(plain=PLAIN, wrong=PLAIN | {"wrong_in_batches": True}))
    run = workspace.pytest(*QUICK, "--mode=plain,wrong", "--profile-repeats=10", "--repeat=1")
    (check,) = run.checks("failed", "error").values()
    assert "wrong was not compared: its scores are wrong" in check["reason"]
    assert not run.report["comparisons"]
