"""Whole runs over several modes: parity, evidence, comparisons and verdicts."""

import csv
import re
import xml.etree.ElementTree as ET

import pytest
from support.modes import modes, own_wd_dcn

QUICK = ["--duration=0.5", "--warmup=0", "--batch=2", "--timeout-ms=20000", "--retries=0"]
RIGHT = {"scores_from_g": True}


def serve(workspace, *arguments, **flags_by_mode):
    own_wd_dcn(workspace)
    workspace.configure(modes(**flags_by_mode))
    return workspace.pytest("-m", "serving", *QUICK, "--mode", ",".join(flags_by_mode), *arguments)


def test_only_a_right_and_active_mode_gets_figures(workspace):
    run = serve(
        workspace,
        "--qps=20",
        "--repeat=1",
        right=RIGHT | {"toml": 'evidence.log = "is serving"'},
        batches=RIGHT | {"wrong_in_batches": True},
        busy=RIGHT | {"wrong_when_busy": True, "delay_ms": 20},
        silent={"scores": False},
        idle=RIGHT | {"toml": 'evidence.log = "graph rewrite completed"'},
        kdnn=RIGHT | {"enable_kdnn": True},
        untraced=RIGHT | {"toml": 'evidence.ops = ["_Mkl*"]'},
    )
    assert run.exit_code == 1
    reasons = {name: check["reason"] for name, check in run.checks("failed").items()}
    scores, active = "test_scores_match_the_reference", "test_the_mode_was_active"
    assert (
        "at batch 2, 2 of 2 values of `score` are wrong"
        in reasons[f"{scores}[wd_dcn-usual-batches]"]
    )
    assert "requests that overlap" in reasons[f"{scores}[wd_dcn-usual-busy]"]
    assert "nothing in the server's log matches" in reasons[f"{active}[wd_dcn-usual-idle]"]
    assert "--enable_kdnn=true cannot take effect" in reasons[f"{active}[wd_dcn-usual-kdnn]"]
    assert "empty" in reasons[f"{active}[wd_dcn-usual-untraced]"]
    assert not any(name.endswith(("-right]", "-silent]")) for name in reasons)

    points = {point["mode"]: point for point in run.report["points"]}
    assert {mode: p["outputs_checked"] for mode, p in points.items()} == {
        "right": True,
        "silent": False,
    }
    with_a_ratio = {each["candidate"] for each in run.report["comparisons"] if each["ratio"]}
    assert with_a_ratio == {"silent"}
    assert {each["verdict"] for each in run.report["comparisons"]} == {"inconclusive"}


@pytest.mark.slow
def test_a_known_slowdown_is_found_in_alternating_fresh_processes(workspace):
    run = serve(
        workspace,
        *("--qps=20", "--repeat=4", "--schedule=windows", "--gate=not_worse", "-n2"),
        quick=RIGHT | {"cpu_ms_per_record": 2, "toml": 'cpus = "0"'},
        slow=RIGHT | {"cpu_ms_per_record": 10, "toml": 'cpus = "0"'},
    )
    report = run.report
    assert [each["mode"] for each in report["measurements"]] == [
        "quick",
        "slow",
        "slow",
        "quick",
    ] * 2
    servers = [each for each in report["commands"] if "server" in each["purpose"]]
    assert len(servers) == 2 + 2 + 8  # Each mode: its check, its rows, and four repeats.
    assert sum("repeat-" in each["log"] for each in servers) == 8
    assert all(re.search(" (numactl -C|taskset -c) 0 ", each["command"]) for each in servers)
    assert "shared the server's cores" not in run.notes

    (headline,) = (each for each in report["comparisons"] if each["headline"])
    assert (headline["metric"], headline["verdict"]) == ("cpu_per_record", "worse")
    assert 1 < headline["low"] < headline["ratio"] < headline["high"]
    cpu = report["points"][1]["cpu"]
    assert cpu["quota_cores"] == 1
    assert 10_000 <= cpu["us_per_record"] < 14_000
    (failed,) = run.checks("failed").values()
    assert "slow must be at most 5% worse than quick" in failed["reason"]
    with (run.folder / "wd_dcn/results.csv").open() as file:
        assert [(row["mode"], row["total"]) for row in csv.DictReader(file)] == [
            ("quick", "40"),
            ("slow", "40"),
        ]


def test_too_few_requests_are_inconclusive_everywhere_and_say_what_settles_it(workspace):
    run = serve(workspace, "--qps=20", "--slo-p99-ms=15000", only=RIGHT)
    assert (run.exit_code, run.report["verdict"]) == (10, "inconclusive")
    (check,) = run.checks("inconclusive").values()
    assert "p99 ≤ 15000 ms (from --slo-p99-ms)" in check["reason"]
    assert "449 more requests would settle it: --duration 23" in check["reason"]
    assert "1 inconclusive" in run.output
    assert "--duration 23" in run.output
    assert "--duration 23" in (run.folder / "report.html").read_text()
    verdicts = ET.parse(run.folder / "junit.xml").findall(".//property[@name='verdict']")
    assert "inconclusive" in [each.get("value") for each in verdicts]
    assert "shared the server's cores" in run.notes


@pytest.mark.parametrize(("bound_ms", "exit_code"), [(15000, 0), (20, 1)])
def test_a_bound_is_met_or_missed(workspace, bound_ms, exit_code):
    own_wd_dcn(workspace)
    workspace.configure(f"slo_p99_ms = {bound_ms}\n" + modes(only=RIGHT | {"delay_ms": 40}))
    run = workspace.pytest(
        "-m",
        "serving",
        "--mode=only",
        *QUICK,
        "--qps=200",
        "--duration=10" if exit_code == 0 else "--duration=2",
    )
    assert run.exit_code == exit_code, run.output
    assert run.report["bounds"][0]["source"] == "recqual.toml: slo_p99_ms"


@pytest.mark.slow
def test_an_unstable_repeat_is_run_again_and_both_attempts_are_kept(workspace):
    slowing = RIGHT | {"cpu_ms_per_record": 1, "slowdown": 0.1}
    run = serve(workspace, "--qps=40", "--duration=1", "--retries=1", only=slowing)
    assert run.exit_code == 0, run.output
    assert [(m["attempt"], m["stable"]) for m in run.report["measurements"]] == [
        (1, False),
        (2, False),
    ]
    assert (run.report["points"][0]["retried"], "unstable" in run.notes) == (1, True)

    lenient = [
        "--set=*.buckets=2000",
        "--set=*_widths=16,16,16",
        "--set=steps=5",
        "--set=*.rows=300",
        "--set=stability.*_pct=1000",
    ]
    run = serve(workspace, "--qps=40", "--duration=1", "--retries=1", *lenient, only=slowing)
    assert [(m["attempt"], m["stable"]) for m in run.report["measurements"]] == [(1, True)]


@pytest.mark.slow
def test_compiling_inside_the_window_voids_it(workspace):
    compiles = 'compile_log = "Compiled"'
    run = serve(
        workspace,
        *("--qps=20", "--repeat=1", "--batch=1-9", "--compile-time=2"),
        early=RIGHT | {"compile_every": 1000, "toml": compiles},
        late=RIGHT | {"compile_every": 3, "toml": compiles},
        endless=RIGHT | {"delay_ms": 260, "toml": compiles},
    )
    assert run.exit_code == 10, run.output
    late, endless = (check["reason"] for check in run.checks("inconclusive").values())
    assert "inside the measured window" in late
    assert "such as --batch 40" in endless
    assert [bool(point["void"]) for point in run.report["points"]] == [False, True]
    assert not any(each["ratio"] for each in run.report["comparisons"])


def test_a_crash_in_mid_run_fails_with_its_cause(workspace):
    crashing = {"scores": False, "delay_ms": 100, "crash_after_requests": 80}
    run = serve(workspace, "--qps=100", "--duration=1", only=crashing)
    (failed,) = run.checks("failed").values()
    assert "requests failed" in failed["reason"]
    assert "exited with code 70" in failed["reason"]


def test_constant_scores_prove_nothing(workspace):
    own_wd_dcn(workspace)
    workspace.write("same.tsv", "id\tmodel_input\n0\tg=0.5;t=1;w=1;p=1\n1\tg=0.5;t=2;w=1;p=1\n")
    workspace.configure(modes(only=RIGHT))
    run = workspace.pytest("-m", "parity", "--mode=only", "--tsv=same.tsv", *QUICK)
    assert run.exit_code == 10
    assert "a match proves nothing" in run.output


def test_threads_are_ranked_in_a_closed_loop_without_drops(workspace):
    run = serve(
        workspace, "--qps=0", "--threads=1x1,2x2", "--repeat=1", only=RIGHT | {"delay_ms": 5}
    )
    assert run.exit_code == 0, run.output
    assert [(p["threads"], p["dropped"]) for p in run.report["points"]] == [("1x1", 0), ("2x2", 0)]
    assert "The best threads for only at saturation are" in run.notes
    assert "no difference from" in run.notes
    assert any("TF_NUM_INTRAOP_THREADS=2" in each["command"] for each in run.report["commands"])


@pytest.mark.slow
def test_the_built_in_modes_are_active_in_real_tensorflow_and_their_timelines_are_compared(
    workspace,
):
    run = workspace.pytest(
        "-m", "timeline", "--mode=baseline,dnn,xla", "--traces=3", "--qps=2", *QUICK, "--batch=40"
    )
    assert run.checks("passed") == run.checks(), run.output
    assert [(v["active"], v["scores"]) for v in run.report["vetted"]] == [(True, "match")] * 3
    fused = [
        [f["op"] for f in c["fusions"] if f["fused"]] for c in run.report["timeline_comparisons"]
    ]
    assert any("Fused" in op for op in fused[0])
    assert "_XlaRun" in fused[1]
