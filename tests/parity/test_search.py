"""Whole runs against servers that are wrong in one known way."""

import shlex
import zlib

import pytest
from support.fake_server import FakeServer
from support.modes import modes, own_wd_dcn
from support.workspace import SEARCHING, SMALL

from recqual.analysis.tsv import Records

RIGHT = {"scores_from_g": True}
LOGGING = RIGHT | {"scores": False, "logs_scores": True, "is_excused": False}
SILENT = {"scores": False, "is_excused": False}
QUICK = ["--duration=0.5", "--warmup=0", "--timeout-ms=20000", "--retries=0", "--qps=20"]
GATE = ["-m", "serving", "--batch=2", "--repeat=3", "--schedule=windows", "--gate=better"]


def check(workspace, *arguments, **flags_by_mode):
    own_wd_dcn(workspace)
    workspace.configure(modes(**flags_by_mode))
    marker = [] if "-m" in arguments else ["-m", "parity"]
    marker += SEARCHING if marker else []
    return workspace.pytest(*marker, *QUICK, "--mode", ",".join(flags_by_mode), *arguments)


def by_mode(run, key):
    assert run.folder, run.output
    return {each["mode"]: each for each in run.report[key]}


def traffic(workspace, rows):
    done = workspace.recqual("data", "--model=wd_dcn", f"--rows={rows}", "--out=mine.tsv")
    assert done.exit_code == 0, done.output
    return Records(workspace.root / "mine.tsv")


def test_each_fault_is_shrunk_to_what_it_needs(workspace):
    run = check(
        workspace,
        right=RIGHT,
        always=RIGHT | {"score_offset": 0.1},
        batches=RIGHT | {"wrong_in_batches": True},
        busy=RIGHT | {"wrong_when_busy": True, "delay_ms": 2},
        seldom=RIGHT | {"wrong_every": 40},
        lenient=RIGHT | {"is_lenient": True},
        unchecked=RIGHT | {"checks_batches": False},
        one_user=RIGHT | {"wrong_for_one_user": True},
        short_queue=RIGHT | {"thread_num": 1, "max_queue_requests": 1},
        anything=RIGHT | {"toml": "accept = { atol = 5 }"},
    )
    found = by_mode(run, "divergences")
    assert run.exit_code == 1
    assert {m: (d["needs"], d["batch"], d["needs_concurrency"]) for m, d in found.items()} == {
        "always": ("any request", 1, False),
        "batches": ("a size", 2, False),
        "busy": ("overlap", 1, True),
        "seldom": ("earlier requests", 1, False),
        "lenient": ("a record", 1, False),
        "unchecked": ("records together", 2, False),
        "one_user": ("records together", 2, False),
    }
    assert "w" in found["one_user"]["features"]
    vetted = by_mode(run, "vetted")
    assert [vetted[mode]["scores"] for mode in ("short_queue", "anything")] == [
        "match",
        "not checked",
    ]
    assert found["seldom"]["after_requests"] == 39
    assert found["always"]["largest_difference"] == pytest.approx(0.1, rel=1e-3)
    assert "malformed" in found["lenient"]["about"]

    right = vetted["right"]
    assert (right["scores"], right["distinct_records"], right["of_records"]) == ("match", 300, 300)
    assert set(right["batch_sizes"]) == {*range(1, 101), 127, 128, 129, 255, 256, 257} | {
        *(511, 512, 513, 1023, 1024)
    }
    assert right["smallest_fault"] == pytest.approx(6e-4, rel=0.2)
    # The pretend model reads nothing but `g`.
    assert (right["weakest_feature"], right["smallest_feature_fault"]) == ("t", 1)


def test_one_wrong_row_of_supplied_traffic_is_found_named_and_kept_out_of_the_run(workspace):
    records = traffic(workspace, 20_000)
    flags = RIGHT | {"wrong_record": zlib.crc32(records[19_876])}
    run = check(workspace, "--tsv=mine.tsv", "--model=wd_dcn", wrong=flags)
    (found,) = run.report["divergences"]
    assert (found["rows"], found["lines"], found["needs"]) == ([19_876], [19_878], "a record")
    assert run.report["vetted"][0]["of_records"] == 20_000
    files = (each for each in run.folder.rglob("*") if each.is_file())
    assert not any(records[19_876][-40:] in each.read_bytes() for each in files)
    again = workspace.pytest(*shlex.split(found["reproduce"])[1:])
    assert (again.exit_code, again.report["divergences"][0]["rows"]) == (1, [19_876])


def test_a_generated_row_that_only_the_load_reaches_is_checked_before_it_is_timed(workspace):
    row = 38_000  # of the warm-up, which neither the search nor a brief calibration reaches
    flags = RIGHT | {"wrong_record": zlib.crc32(traffic(workspace, row + 1)[row])}
    load = [
        *(f"--set={each}" for each in [*SMALL, "*.rows=60000"]),
        "--qps=200",
        "--duration=0.1",
        "--warmup=1",
        "--repeat=1",
    ]
    run = check(workspace, "-m", "serving", *load, wrong=flags)
    (found,) = run.report["divergences"]
    assert (run.exit_code, found["rows"], run.report["measurements"]) == (1, [row], [])
    assert (len(run.checks("failed")), run.checks("error")) == (1, {})
    again = workspace.pytest(*shlex.split(found["reproduce"])[1:])
    assert (again.exit_code, again.report["divergences"][0]["batch"]) == (1, 1)


def test_every_reply_under_load_is_checked(workspace):
    load = ["-m", "serving", "--batch=2", "--qps=200", "--repeat=1", "--schedule=windows"]
    run = check(
        workspace, *load, "--client-processes=2", right=RIGHT, once=RIGHT | {"wrong_in_window": 57}
    )
    windows = by_mode(run, "measurements")
    assert [windows[mode]["replies_checked"] for mode in ("right", "once")] == [100, 100]
    assert (run.exit_code, bool(windows["once"]["wrong_outputs"])) == (1, True)
    assert windows["right"]["wrong_outputs"] is None
    assert by_mode(run, "vetted")["right"]["replies_under_load"] == 100
    assert by_mode(run, "divergences")["once"]["needs"] == "unknown"


def test_an_endpoint_that_is_wrong_once_in_forty_fails(workspace):
    own_wd_dcn(workspace)
    with FakeServer(**RIGHT) as right, FakeServer(**RIGHT, wrong_every=40) as wrong:
        endpoints = f"--endpoint=brpc://{right.address},http://{wrong.address}"
        run = workspace.pytest("-m", "serving", "--model=wd_dcn", endpoints, *QUICK)
    assert (run.exit_code, run.report["measurements"]) == (1, [])
    assert wrong.address in run.report["vetted"][0]["remark"]


def test_scores_come_from_the_log_of_a_server_that_returns_none(workspace):
    run = check(
        workspace,
        "--batch=1-8",
        right=LOGGING,
        cut_beyond_the_load=LOGGING | {"log_line_bytes": 15_000},
        cut=LOGGING | {"log_line_bytes": 150},
        wrong=LOGGING | {"wrong_in_batches": True},
        busy=LOGGING | {"wrong_when_busy": True, "delay_ms": 2},
        exact=SILENT | {"toml": "exact = true"},
    )
    vetted = by_mode(run, "vetted")
    assert {mode: each["scores"] for mode, each in vetted.items()} == {
        **dict.fromkeys(["right", "cut_beyond_the_load"], "match"),
        **dict.fromkeys(["cut", "exact"], "not checked"),
        **dict.fromkeys(["wrong", "busy"], "wrong"),
    }
    largest = [vetted[mode]["batch_sizes"][-1] for mode in ("right", "cut_beyond_the_load")]
    assert (largest, vetted["right"]["scores_from"]) == ([1024, 513], "log")
    assert {each["mode"] for each in run.checks("inconclusive").values()} == {"cut", "exact"}
    assert not list(workspace.root.glob("tmp/**/scores-*"))


@pytest.mark.parametrize(
    ("flags", "exit_code", "said"),
    [
        (SILENT, 10, "scores unchecked"),
        (SILENT | {"is_excused": True}, 0, "`unchecked_scores` in mine"),
        (LOGGING, 0, "the same scores"),
        (RIGHT | {"score_offset": 2e-4}, 0, "beyond rounding"),
        (RIGHT | {"wrong_by": 2e-4}, 10, "suggests a fault"),
    ],
)
def test_a_gate_passes_only_with_scores_that_were_checked(workspace, flags, exit_code, said):
    if "wrong_by" in flags:
        flags = flags | {"wrong_record": zlib.crc32(traffic(workspace, 8)[7])}
    run = check(
        workspace, *GATE, "--batch=40", first=RIGHT | {"cpu_ms_per_record": 0.1}, mine=flags
    )
    (pair,) = (each for each in run.report["comparisons"] if each["headline"])
    assert (run.exit_code, pair["verdict"], said in run.report["answer"]) == (
        exit_code,
        "better",
        True,
    )
    remedy = "accept = " if "wrong_by" in flags else "unchecked_scores = true"
    assert (remedy in pair["gate_reason"]) == (exit_code == 10)
    assert len(run.report["divergences"]) == ("wrong_by" in flags)
    assert ("rounding" in str(run.report["validity"])) == (
        said in ("beyond rounding", "suggests a fault")
    )


@pytest.mark.slow
def test_a_tuning_of_flags_does_not_pass_unchecked(workspace):
    mine = SILENT | {"toml": 'vary = { "--cpu_ms_per_record" = [0, 3] }', "cpu_ms_per_record": 3}
    run = check(workspace, "-m", "tune", "--batch=2", "--budget=6", mine=mine)
    assert (run.exit_code, run.report["tunings"][0]["verdict"]) == (10, "inconclusive"), run.output


@pytest.mark.slow
def test_a_baseline_run_does_not_pass_other_flags_unchecked(workspace):
    load = ["-m", "serving", "--batch=2", "--repeat=3"]
    before = check(workspace, *load, mine=SILENT | {"cpu_ms_per_record": 5})
    run = check(workspace, *load, f"--baseline-run={before.folder}", mine=SILENT)
    (judged,) = run.report["baseline_checks"]
    assert (run.exit_code, "unchecked_scores" in judged["reason"]) == (10, True), run.output


def test_accept_judges_its_own_mode_alone(workspace):
    lossy = RIGHT | {"noise": 0.004}
    ranking = "top_k = 10, agreement = 0.9"
    run = check(
        workspace,
        *("-m", "serving", "--repeat=1", "--schedule=windows"),
        right=RIGHT,
        fine=lossy | {"toml": f"accept = {{ rtol = 0.02, {ranking} }}"},
        undeclared=lossy,
        far=lossy | {"toml": "accept = { rtol = 0.002 }"},
        reordered=RIGHT | {"noise": 0.2, "toml": f"accept = {{ {ranking} }}"},
        undecided=lossy | {"toml": "accept = { top_k = 100, agreement = 0.9 }"},
    )
    vetted = by_mode(run, "vetted")
    assert [each["scores"] for each in vetted.values()] == [
        *("match", "accepted", "wrong", "wrong", "wrong", "not checked")
    ]
    assert set(by_mode(run, "points")) == {"right", "fine", "undecided"}
    top = vetted["fine"]["criteria"][1]["value"]
    assert 0.9 < top["low"] < top["value"] < top["high"] <= 1
    assert vetted["reordered"]["criteria"][0]["value"]["high"] < 0.9


def test_a_reference_that_was_not_written_for_edges_still_serves(workspace):
    narrow = 'def scores(w, records, f):\n import numpy\n return {"score": numpy.array('
    own_wd_dcn(workspace, narrow + '[[0.5 + each["g"][0] / 4] for each in records])}\n')
    workspace.configure(modes(right=RIGHT))
    run = workspace.pytest("-m", "parity", "--mode=right", *QUICK, *SEARCHING)
    assert (run.exit_code, "no finite score" in run.notes) == (0, True), run.output
