"""`-m ops` and `--flame`, as a user runs them."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from support import records
from support.modes import modes, own_wd_dcn
from support.needs import need

from recqual.core.results.entries import Flame, NodeRow, OpsProfiled, Peak
from recqual.core.results.record import Record
from recqual.reports.answer import answer
from recqual.reports.findings import validity
from recqual.reports.renderers import html
from recqual.reports.sections import flames
from recqual.serving.ops.timing import _with_times, why_too_little

QUICK = ["--qps=5", "--duration=1", "--warmup=0", "--traces=3", "--timeout-ms=20000", "--budget=6"]


def test_two_modes_nodes_are_timed_compared_and_saved(workspace):
    node = "network/SparseTensorDenseMatMul"
    options = ["--mode=baseline,dnn", "--repeat=3", f"--save-op={node}"]
    run = workspace.pytest("-m", "ops", *options, *QUICK)
    assert (run.exit_code, run.checks("passed")) == (0, run.checks()), run.output
    row = next(row for row in run.report["ops"] if node in row["nodes"])
    (entries, _), _, _, (_, width) = row["input_shapes"]
    assert (row["mode"], row["flops"]) == ("baseline", 2 * entries * width)
    assert row["low_us"] <= row["time_us"] <= row["high_us"]
    assert all(row["flops"] is None for row in run.report["ops"] if "String" in row["op"])
    ratio = next(each for each in run.report["op_comparisons"] if each["node"] == row["node"])
    assert (ratio["baseline"], ratio["candidate"], ratio["schedule"]) == (
        "baseline",
        "dnn",
        "interleaved",
    )
    assert ratio["low"] < ratio["ratio"] < ratio["high"]

    profile = run.report["op_profiles"][0]
    least_s = (
        row["flops"] / profile["flops_per_s"]["best"],
        row["bytes"] / profile["bytes_per_s"]["best"],
    )
    assert row["roof_us"] == 1e6 * max(least_s)
    assert "embedding look-up" in {each["pattern"] for each in profile["fusions"]}
    saved = run.folder / profile["saved"][node]
    assert (saved / "saved_model.pb").is_file()
    assert np.load(saved / "inputs.npz")["input_0"].shape == (entries, 2)
    assert not list(workspace.root.glob("tmp/*/ops-*"))

    assert "chart roofline" in (run.folder / "report.html").read_text()
    assert "Time in dnn ÷ baseline" in run.output


@pytest.fixture
def binary(workspace):
    own_wd_dcn(workspace)
    workspace.configure(modes(busy={"scores_from_g": True, "cpu_ms_per_record": 2}))
    return workspace


def test_perf_samples_a_server_in_any_run(binary):
    need(shutil.which("perf"), "install Linux perf")
    run = binary.pytest("-m", "parity", "--flame", "--mode=busy", "--batch=20", *QUICK)
    assert run.exit_code == 0, run.output
    (flame,) = run.report["flames"]
    assert flame["records"] == 5 * 20
    stacks = (run.folder / flame["stacks_file"]).read_text().splitlines()
    assert sum(int(line.rpartition(" ")[2]) for line in stacks) == flame["samples"] > 20
    assert 'class="flame"' in (run.folder / "report.html").read_text()


def test_what_cannot_be_done_says_why_and_is_not_green(binary):
    def run_with(path, marker):
        arguments = "-m", marker, "--mode=busy", "--flame", "--batch=2", *QUICK
        run = binary.finish(binary.start("pytest", *arguments, env={"PATH": path}))
        assert run.exit_code == 10, run.output
        return run.output

    refusing = binary.write("bin/perf", "#!/bin/sh\necho 'Access is limited.' >&2\nexit 255\n")
    refusing.chmod(0o755)
    output = run_with(f"{refusing.parent}:{os.environ['PATH']}", "ops")
    for said in "inside its server", "Access is limited.", "kernel.perf_event_paranoid":
        assert said in output
    assert "Install `linux-perf`" in run_with("", "parity")


def test_saving_a_node_needs_its_marker(workspace):
    run = workspace.pytest("-m", "contract", "--save-op=x")
    assert (run.exit_code, "Select -m ops" in run.output) == (4, True)
    run = workspace.pytest("-m", "ops", "--save-real-data")
    assert (run.exit_code, "name the nodes to save" in run.output) == (4, True)


@pytest.mark.slow
def test_an_unknown_node_is_answered_with_the_known_ones(workspace):
    run = workspace.pytest("-m", "ops", "--save-op=x", *QUICK)
    assert run.exit_code == 1
    assert "runs no node `x`. Those that take longest are network/" in run.output


def test_only_a_kernels_own_time_can_be_gained_and_a_poor_sum_is_doubted(tmp_path):
    def row(node, traced_us):
        work = {"op": "MatMul", "input_shapes": [], "flops": 10**5, "bytes": 10, "runs": 2}
        return NodeRow(node=node, nodes=[node], traced_us=traced_us, share=traced_us / 1000, **work)

    peak = Peak(best=1e10, median=1e10)
    cut = OpsProfiled(
        **records.served("wd_dcn", "baseline"),
        **{"batch": 1, "requests": 2, "request_us": 1, "traced_us": 1000, "fusions": []},
        **{
            "flops_per_s": peak,
            "bytes_per_s": peak,
            "rows": [row("a", 200), row("b", 100), row("waits", 700)],
        },
    )
    timed = _with_times(cut, {n: {"a": 50, "b": 25, "waits": 20} for n in (1, 2, 3)})
    assert [r.saving for r in timed.rows] == pytest.approx([0.16, 0.06, 0.04])
    timed.rows[1].saving, timed.rows[1].share = None, 0.1  # it has no formula
    assert [r.node for r in timed.ranked] == ["a", "b", "waits"]
    timed.rows[1].share = 0.5
    assert answer(
        Record(tmp_path, [records.started(), records.check(), timed, records.ended()])
    ).startswith("Optimise b ")
    found = validity(Record(tmp_path, [records.started(), timed]))
    assert (found.state, "the ranking is uncertain" in found.details[0]) == (
        "valid, with doubts",
        True,
    )


def test_a_run_that_could_time_little_is_inconclusive():
    def rows(share):
        cluster = SimpleNamespace(node="cluster_0", share=share, remark="it is a compiled cluster")
        return SimpleNamespace(label="xla", rows=[cluster, SimpleNamespace(share=0.3, remark="")])

    assert why_too_little(rows(0.4)) is None
    none_timed = SimpleNamespace(label="xla", rows=rows(0.4).rows[:1])
    assert "no row of xla can run alone" in why_too_little(none_timed)
    assert "60% of xla's time is in nodes that cannot run alone" in why_too_little(rows(0.6))


def test_the_page_says_which_functions_changed_and_what_was_counted(tmp_path):
    def flame(mode, functions, **counters):
        about = {
            "host": "h",
            "model": "m",
            "case": "c",
            "mode": mode,
            "target_qps": 5,
            "records": 100,
        }
        frames = [(0, 0, samples, name) for name, samples in functions.items()]
        sizes = {"samples": sum(functions.values()), "sample_us": 1000, "frames": frames}
        return Flame(**about, **sizes, functions=functions, stacks_file="f", counters=counters)

    before = flame("a", {"same": 1000, "<script>": 2000, "rare": 2})
    after = flame("b", {"same": 1050, "<script>": 500, "rare": 6}, cycles=100, instructions=150)
    assert {name: cost.us for name, cost in flames._changes(before, after).items()} == {
        "<script>": -15000
    }
    assert not flames._changes(before, flame("slow hour", {"same": 1500, "<script>": 3000}))
    page = html.render([flames._tables(before, after, False), flames._graph(before, after)])
    assert ("1.50 instructions per cycle" in page, "<script>" in page) == (True, False)
    assert "no counters" in html.render(flames._tables(before, before, False))
    counted = flame("a", {"same": 1}, **{"cache-misses": 500})
    for architecture, words in ("aarch64", "L1 data cache refills"), ("x86_64", "cache misses"):
        machine = records.machine("h").model_copy(update={"architecture": architecture})
        record = Record(tmp_path, [records.started(), machine, counted])
        assert f"5.00 {words} a record" in html.render(flames.section(record))
