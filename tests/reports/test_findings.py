"""Validity and targets are separate answers, and neither is ever good by accident."""

import pytest
from support.records import (
    bound,
    capacity,
    check,
    comparison,
    measurement,
    note,
    point,
    served,
    settings,
    vetted,
    write_run,
)

from recqual.analysis.statistics.intervals import Interval
from recqual.core.results.entries import BaselineJudged
from recqual.reports.findings import targets, validity
from recqual.reports.sections import caveats

DOUBTS = "valid, with doubts"


def of_suite(test, verdict="passed", mode="baseline"):
    return check(verdict=verdict, id=f"qualification/test_serving.py::{test}[wd_dcn-{mode}]")


GATE = "test_the_mode_passes_the_gate"
OVERLOADED = measurement(purpose="probe", failure=90)


def confirming(**changes):
    return [OVERLOADED, measurement(purpose="confirmation", **changes), capacity()]


def against_baseline(verdict):
    judged = {"target_qps": 120, "verdict": verdict, "reason": "", "comparisons": [comparison()]}
    return BaselineJudged(**served("wd_dcn", "baseline"), **judged)


@pytest.mark.parametrize(
    ("entries", "state", "words"),
    [
        ([check(), vetted()], "nothing measured", "says nothing about speed"),
        ([point(), bound(verdict="failed")], "valid", "1 result: outputs checked"),
        ([measurement(stable=False), point(retried=1)], "valid", "stable"),
        ([point(void="It compiled.")], "not valid", "Invalid window: baseline."),
        (
            [point(), point(mode="b", failure=1)],
            "not valid",
            "In 1 of 2 results. Failed requests: b.",
        ),
        ([vetted(scores="wrong")], "not valid", "Wrong scores"),
        ([vetted(active=False)], "not valid", "not active"),
        ([measurement(wrong_outputs="NaN"), point()], "not valid", "Wrong scores"),
        (
            [point(), check("t", "error", mode="b", case="usual", marker="serving")],
            "not valid",
            "Could not be measured: wd_dcn-b.",
        ),
        ([point(client_limit="Late.")], DOUBTS, "Limited by the client"),
        ([point(mode=each, stable=False) for each in "abc"], DOUBTS, "Unstable: all 3 results."),
        ([point(outputs_checked=False)], DOUBTS, "Outputs not checked"),
        ([point(stable=None)], DOUBTS, "to judge stability"),
        ([point(intervals={"p99": Interval(low=1)})], DOUBTS, "for a p99"),
        ([measurement()], DOUBTS, "Unfinished"),
        (confirming(), "valid", "1 result"),
        (confirming(failure=1), "not valid", "Failed requests: the capacity of baseline."),
        (confirming(void="It compiled."), "not valid", "Invalid"),
        (confirming(stable=False), DOUBTS, "Unstable"),
        ([OVERLOADED, capacity(verdict="failed")], DOUBTS, "No confirming run"),
        ([OVERLOADED], DOUBTS, "Unfinished"),
    ],
)
def test_validity(tmp_path, entries, state, words):
    found = validity(write_run(tmp_path, entries))
    assert found.state == state
    assert words in " ".join(found.details)


@pytest.mark.parametrize(
    ("entries", "options", "state", "words"),
    [
        ([point()], {}, "none set", "observations"),
        ([point(stable=False), bound()], {}, "met", "p99 ≤ 20 ms: met."),
        (
            [bound(), bound(mode="b", verdict="failed")],
            {},
            "not met",
            "not met for b; met by 1 of 2",
        ),
        ([bound(verdict="inconclusive")], {}, "undecided", "20 ms: undecided."),
        ([point(void="It compiled."), bound()], {}, "undecided", "20 ms: undecided."),
        ([check()], {"slo_p99_ms": 9}, "undecided", "9 ms: set, but nothing was judged"),
        (
            [
                bound(),
                of_suite("test_p99_meets_the_bound"),
                of_suite("test_p99_meets_the_bound", "error", mode="b"),
            ],
            {},
            "undecided",
            "undecided for wd_dcn-b; met by 1 of 2",
        ),
        (
            [of_suite(GATE)],
            {"gate": "not_worse"},
            "met",
            "Gate, not worse than the first mode: met.",
        ),
        (
            [of_suite(GATE, "failed"), bound()],
            {"gate": "better"},
            "not met",
            "first mode: not met.",
        ),
        ([check("test_the_gate_weights_exist")], {"gate": "better"}, "undecided", "nothing was"),
        ([check("test_mine_beats_chance")], {}, "none set", "was asked for"),
        (confirming(), {}, "met", "A capacity at 30% CPU: met."),
        ([capacity(verdict="failed", slo_p99_ms=9)], {"slo_p99_ms": 9}, "not met", "9 ms"),
        ([OVERLOADED], {}, "undecided", "A capacity: undecided."),
        ([against_baseline("passed")], {}, "met", "No regression against the baseline run: met."),
        ([against_baseline("failed")], {}, "not met", "baseline run: not met."),
        ([point()], {"baseline_run": "old"}, "undecided", "nothing was judged"),
    ],
)
def test_targets(tmp_path, entries, options, state, words):
    found = targets(write_run(tmp_path, entries, start=settings(**options)))
    assert found.state == state
    assert words in " ".join(found.details)


def test_one_note_on_many_models_and_loads_is_one_line(tmp_path):
    notes = [note(f"{mode} at 3.7 QPS: too few.", model) for model in "xy" for mode in "ab"]
    record = write_run(tmp_path, [*notes, note("a at 9 QPS: too few.", "z")])
    assert caveats.notes(record) == ["x, y: a at 3.7 QPS, b at 3.7 QPS; z: a at 9 QPS: too few."]


@pytest.mark.parametrize(("schedule", "stable"), [("windows", True), ("interleaved", None)])
def test_only_what_was_judged_is_called_stable(tmp_path, schedule, stable):
    found = validity(write_run(tmp_path, [point(schedule=schedule, stable=stable)]))
    assert (found.state, "stable" in found.details[0]) == ("valid", bool(stable))
