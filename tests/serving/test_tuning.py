"""`-m tune`, and the one ranking, against servers with known costs and faults."""

import json
import signal
import time
import tomllib

import pytest
from support.modes import modes, own_wd_dcn
from support.workspace import wait_until

RIGHT = {"scores_from_g": True, "cpu_ms_per_record": 4}
QUICK = ["--batch=1", "--timeout-ms=20000", "--warmup=0.1", "--duration=0.4"]


def declare(workspace, **flags_by_mode):
    own_wd_dcn(workspace)
    workspace.configure(modes(**{name: RIGHT | own for name, own in flags_by_mode.items()}))
    return [*QUICK, f"--mode={','.join(flags_by_mode)}"]


def test_the_winner_is_right_confirmed_and_can_be_pasted(workspace):
    vary = 'vary = { "--cpu_ms_per_record" = [4, 1], "--wrong_in_batches" = [false, true], '
    vary += '"--crash_after_requests" = [-1, 3] }'
    selected = declare(workspace, m={"toml": f'description = "mine"\n{vary}'})
    run = workspace.pytest("-m", "tune", *selected, "--batch=2", "--qps=20", "--budget=60")
    assert run.exit_code == 0, run.output
    (tuned,) = run.report["tunings"]
    assert list(tuned["winner"].values()) == [1, False, -1]
    reasons = {tuple(c["settings"].values()): c["reason"] for c in tuned["candidates"]}
    assert "wrong scores" in reasons[1, True, -1]
    assert "exited with code 70" in reasons[1, False, 3]
    assert "exited with code 70" in run.output
    assert (tuned["confirmation"]["verdict"], tuned["confirmation"]["pairs"] >= 3) == (
        "better",
        True,
    )
    assert 0.2 < tuned["switches"][0]["ratio"]["value"] < 0.6
    assert [each["mode"] for each in run.report["vetted"]] == ["m"]
    assert run.report["measurements"] == []

    printed = run.output[run.output.index("[modes.m_tuned]") :].split("\n\n")[0]
    table = tomllib.loads(printed)["modes"]["m_tuned"]
    assert ("--cpu_ms_per_record=1" in table["flags"], table["description"]) == (True, "mine")
    workspace.configure(printed)
    assert workspace.pytest("-m", "parity", "--mode=m_tuned", *QUICK).exit_code == 0


@pytest.mark.slow
def test_the_cheapest_threads_do_not_win_if_they_miss_the_slo(workspace):
    slow = 'env.FAKE_THREADS_1 = "--cpu_ms_per_record=0 --rare_every=4 --rare_ms=700"'
    selected = declare(workspace, m={"toml": slow, "cpu_ms_per_record": 1})
    options = [*selected, "--threads=1x1,2x2", "--slo-p99-ms=600", "--qps=100"]
    served = workspace.pytest("-m", "serving", *options, "--repeat=1")
    assert "The best threads for m at 100 QPS are 2x2" in served.notes
    best, cheapest = served.report["rankings"][0]["places"]
    assert (best["threads"], cheapest["value"] < best["value"]) == ("2x2", True)
    assert "requests were over the SLO of 600 ms" in cheapest["out"]

    run = workspace.pytest("-m", "tune", *options, "--duration=2.5", "--repeat=3", "--budget=20")
    assert run.exit_code == 0, run.output
    assert run.report["tunings"][0]["winner"] == {"threads": "2x2"}
    assert run.report["targets"]["state"] == "met"


def test_where_no_setting_meets_the_slo_the_run_fails(workspace):
    selected = declare(workspace, m={"delay_ms": 30, "toml": "vary.A = [0, 1]"})
    run = workspace.pytest("-m", "tune", *selected, "--slo-p99-ms=10", "--qps=40")
    assert (run.exit_code, run.report["tunings"][0]["winner"]) == (1, None)
    assert "requests were over the SLO of 10 ms" in run.output
    assert "[modes." not in run.output


@pytest.mark.slow
def test_a_winner_that_fails_its_confirmation_gives_way_even_after_a_stop(workspace):
    # Requests of one record hide this fault from the search. The full check sends batches.
    faulty = 'env.FAKE_THREADS_2 = "--cpu_ms_per_record=0 --wrong_in_batches"\n'
    faulty += 'env.FAKE_THREADS_3 = "--cpu_ms_per_record=2"\nvary.threads = ["1x1", "2x1", "3x1"]'
    selected = declare(workspace, m={"toml": faulty})
    options = ["-m", "tune", *selected, "--qps=20", "--repeat=3", "--run-dir=run"]
    options += ["--set=parity.seconds=5", "--set=parity.requests=50"]
    process, record = workspace.start("pytest", *options), workspace.root / "run/record.jsonl"
    wait_until(lambda: record.exists() and '"purpose": "tuning"' in record.read_text())
    process.send_signal(signal.SIGTERM)
    assert workspace.finish(process).exit_code == 2
    run = workspace.pytest("--resume=run")
    assert run.exit_code == 0, run.output
    (tuned,) = run.report["tunings"]
    assert tuned["winner"] == {"threads": "3x1"}
    assert "in the confirmation, its scores were wrong" in json.dumps(tuned["candidates"])


@pytest.mark.slow
def test_a_mode_that_beats_all_its_settings_is_kept_and_ranked_with_the_others(workspace):
    dearer = {"cpu_ms_per_record": 1, "toml": 'vary."--cpu_ms_per_record" = [8]'}
    run = workspace.pytest(
        "-m", "tune", *declare(workspace, m=dearer, other={}), "--qps=20", "--repeat=3"
    )
    assert (run.exit_code, run.report["tunings"][0]["winner"]) == (0, None), run.output
    assert [p["mode"] for p in run.report["rankings"][0]["places"]] == ["m", "other", "m_tuned"]
    assert "No setting was shown to beat m" in run.notes
    assert "[modes." not in run.output


@pytest.mark.slow
def test_several_modes_get_one_ranking(workspace):
    costs = {"a": {}, "b": {"cpu_ms_per_record": 1}, "c": {"cpu_ms_per_record": 9}}
    run = workspace.pytest("-m", "serving", *declare(workspace, **costs), "--qps=20", "--repeat=3")
    (ranked,) = run.report["rankings"]
    assert [place["mode"] for place in ranked["places"]] == ["b", "a", "c"]
    assert "b is best by CPU per record" in run.output


def test_a_mode_with_nothing_to_vary_is_refused(workspace):
    run = workspace.pytest("-m", "tune", *declare(workspace, m={}))
    assert (run.exit_code, "mode m has nothing to vary" in run.output) == (4, True)


def test_the_log_of_every_measured_server_is_checked(workspace):
    selected = declare(workspace, m={"log_in_repeat": 2, "toml": 'evidence.no_log = "compile_f"'})
    run = workspace.pytest("-m", "serving", *selected, "--qps=20", "--repeat=3")
    assert [each["active"] for each in run.report["vetted"]] == [True]
    (failed,) = run.checks("failed").values()
    assert "this server was not active: the server logged `compile_f`" in failed["reason"]
    assert not (run.folder / "wd_dcn/results.csv").read_text().splitlines()[1:]


@pytest.mark.slow
def test_a_closed_loop_is_tuned_for_throughput_and_a_pause_rejects_no_setting(workspace):
    vary = {"thread_num": 1, "toml": 'vary = { "--delay_ms" = [60, 10, 30] }'}
    selected = declare(workspace, m=vary | {"cpu_ms_per_record": 0, "delay_ms": 60})
    process = workspace.start("pytest", "-m", "tune", *selected, "--qps=0", "--budget=20")
    wait_until(lambda: process.poll() or list(workspace.root.glob("reports/**/m.1/*/qps-0")))
    time.sleep(0.1)
    process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    process.send_signal(signal.SIGCONT)
    run = workspace.finish(process)
    (tuned,) = run.report["tunings"]
    assert '"is_unwatched": true' in (run.folder / "record.jsonl").read_text()
    assert (tuned["metric"], tuned["winner"]) == ("records_per_s", {"--delay_ms": 10}), run.output
    assert tuned["confirmation"]["ratio"] > 2
    assert all(each["ratio"]["value"] > 1.5 for each in tuned["switches"])
