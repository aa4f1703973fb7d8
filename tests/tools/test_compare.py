"""Two made-up runs, set against each other."""

import contextlib
import math
import shutil
import sys

import pytest
from support import records as r

from recqual.core.config.configuration import configure
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError
from recqual.core.results import entries as e
from recqual.core.results.baseline import accepted_run, counterparts, judge_against, unlike_load
from recqual.core.results.judge import Rules
from recqual.core.results.points import by_mode
from recqual.core.results.runs import compare_runs
from recqual.reports import side_by_side
from recqual.tools.main import main

STEADY = (100, 101, 99, 100, 100)


def windows(cpu_us=STEADY, mode="baseline", quota=2.0, **changes):
    cpu = r.figures("", "")["cpu"]
    return [
        r.measurement(
            mode=mode,
            repeat=repeat,
            **{"cpu": cpu.model_copy(update={"us_per_record": us, "quota_cores": quota})} | changes,
        )
        for repeat, us in enumerate(cpu_us, 1)
    ]


def scaled(factor):
    return [us * factor for us in STEADY]


@pytest.fixture
def run(tmp_path):
    """Later entries take the place of the usual machine, mode, model and data."""

    def write(name, *entries, settings=None, format=1, **how):
        usual = [r.machine(), r.mode(), r.model(work="m1"), r.data(work="d1"), r.check()]
        loaded = any(isinstance(each, e.Measurement) for each in entries)
        given = {k: e.Setting(value=v, source="option") for k, v in (settings or {}).items()}
        start = {"run_id": name, "format": format, "settings": r.started().settings | given}
        entries = [*usual, *entries, *([] if loaded else windows())]
        return r.write_run(tmp_path / name, entries, start=start, **how)

    return write


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def call(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("COLUMNS", "200")
        monkeypatch.setattr(sys, "argv", ["recqual", "compare", *arguments])
        code = main()
        said = capsys.readouterr()
        return code, " ".join((said.out + said.err).split())

    return call


def gate(run, before, after, metric="cpu_per_record", margin=5):
    (point,) = compare_runs(run("a", *before), run("b", *after)).points
    return judge_against(*point, Rules(margin, metric), Settings(margin=margin))


@pytest.mark.parametrize(
    ("after", "margin", "verdict", "remark"),
    [
        (windows(scaled(1.2)), 5, "failed", "1.200"),
        (windows(scaled(1.2)), 30, "passed", "at most 30% worse"),
        (windows(scaled(1.03)), 5, "passed", "1.030"),
        (windows(scaled(0.5)), 5, "passed", "0.500"),
        (windows(scaled(1.05)), 5, "inconclusive", "1.050"),
        (windows([80, 130, 110, 150]), 5, "inconclusive", "in both runs would settle it"),
        (windows([300, 300]), 5, "inconclusive", "run b has 2. Make it again with --repeat 5"),
        (windows(scaled(1.1), stable=False, movement=0.2), 5, "inconclusive", "drift of 10%"),
        (windows(stable=False, movement=0.2), 5, "inconclusive", "drift of 10%"),
        (
            windows(scaled(3), stable=False, movement=0.2),
            5,
            "failed",
            "3.000",
        ),
    ],
)
def test_the_gate_fails_only_on_a_regression_that_is_shown(run, after, margin, verdict, remark):
    judged = gate(run, windows(), after, margin=margin)
    assert judged.verdict == verdict
    assert remark in judged.reason


def test_the_interval_is_unpaired_and_over_all_attempts(run):
    before = [*windows([150, 110, 121]), *windows([50], attempt=2)]
    found = gate(run, before, windows([220] * 4)).headline
    reach = 4.302653 * math.log(1.1) / math.sqrt(3)  # Student's t at 2 degrees of freedom
    expected = [2 / math.exp(reach), 2, 2 * math.exp(reach)]
    assert [found.low, found.ratio, found.high] == pytest.approx(expected)
    assert (found.baseline_run, found.pairs) == ("a", 3)


@pytest.mark.parametrize(
    ("spoiler", "remark"),
    [
        (windows([100], void="it compiled"), "it compiled"),
        (windows([100], failure=3), "3 of 1200 requests failed"),
        (windows([100], wrong_outputs="in row 1"), "its scores were wrong under load"),
        ([r.vetted(scores="wrong")], "its scores were wrong"),
        ([r.vetted(active=False)], "it was not active"),
    ],
)
def test_a_spoiled_repeat_leaves_no_ratio(run, spoiler, remark):
    judged = gate(run, windows(), windows() + spoiler)
    assert judged.verdict == "inconclusive"
    assert f"no result in run b: {remark}" in judged.reason
    assert {each.ratio for each in judged.comparisons} == {None}


def test_a_first_attempt_that_regressed_is_not_retried_away(run):
    after = [*windows(scaled(1.8)), *windows(scaled(1.019), attempt=2)]
    judged = gate(run, windows(), after)
    assert (judged.verdict, round(judged.headline.ratio, 2)) == ("failed", 1.41)


def test_a_slower_reply_fails_the_gate_although_the_cpu_is_the_same(run):
    slow = windows(latency_us=e.Latency(mean=9000.0, p99=14_260.0))
    judged = gate(run, windows(), slow)
    assert (judged.verdict, judged.headline.verdict) == ("failed", "no_difference")
    assert [each.metric for each in judged.headline.trade] == ["mean_latency"]


@pytest.mark.parametrize("is_bent", [False, True])
def test_only_figures_that_were_taken_in_turns_are_unlike_a_whole_windows(run, tmp_path, is_bent):
    turns = windows(schedule="interleaved", values={"cpu_per_record": 100})
    a, b = run("a", *turns, format=1 if is_bent else 2), run("b")
    with pytest.raises(InputError, match="short turns") if is_bent else contextlib.nullcontext():
        compare_runs(a, b)
    unlike = unlike_load(a, by_mode(a), configure(tmp_path, {"baseline_run": "a"}))
    assert any("short turns" in each for each in unlike) == is_bent


def test_closed_loops_with_other_numbers_of_open_requests_are_unlike_work(run):
    a, b = (run(f"r{n}", settings={"qps": [0.0], "max_inflight": n}) for n in (1, 16))
    with pytest.raises(InputError, match="--max-inflight is 1 against 16"):
        compare_runs(a, b)


def test_a_figure_is_that_of_the_runs_own_report(run):
    stalled = r.point(latency_us=e.Latency(mean=20_000.0, p99=668_000.0))
    (loaded,) = side_by_side.of_runs(compare_runs(run("a"), run("b", *windows(), stalled)), 1)
    shown = {
        line.judged.metric: [*line.cells[1:], line.ratio] for line in loaded.lines if line.judged
    }
    assert shown["p99_latency"] == ["14.3", "668", "46.844"]
    assert shown["mean_latency"][1] == "20.0"


def test_an_endpoint_is_judged_by_latency_unless_the_client_was_the_limit(run):
    judged = gate(run, windows(cpu=None), windows(cpu=None, client_limit="it was late"))
    assert (judged.headline.metric, judged.verdict) == ("mean_latency", "inconclusive")
    assert "The client was the limit" in judged.reason


def supplied(size=10, time=1, work=None, held_at=0):
    file = {"host": r.HOST, "model": "wd_dcn", "role": "data", "bytes": size}
    return [
        r.data(origin="supplied", work=work),
        e.InputFile(**file, path="/data/x.tsv", modified_ns=time),
        e.InputFile(**file, path="inputs/x.tsv", modified_ns=held_at),
    ]


@pytest.mark.parametrize(
    ("before", "after", "settings", "remark"),
    [
        ([], [r.model(work="m2")], {}, "Model wd_dcn: made from other settings"),
        ([], [r.model(work="m2", overrides=["steps=5"])], {}, "--set has nothing against steps=5"),
        ([], [r.data(work="d2", rows=5)], {}, "Data wd_dcn, usual: 50,000 records against 5"),
        ([r.model()], [r.model()], {}, "does not record what it was made from"),
        ([], supplied(), {}, "built against supplied"),
        (supplied(), supplied(time=2), {}, "have different timestamps. With --hash"),
        (supplied(), supplied(size=11), {}, "differ in size"),
        (supplied(work="x"), supplied(work="y"), {}, "differ in their contents"),
        (supplied(), supplied(held_at=5), {}, None),
        (supplied(work="x"), supplied(work="x", time=2), {}, None),
        ([], [], {"batch": "40"}, "--batch is 1-100 against 40"),
        ([], [], {"duration": 5.0}, "--duration is 10 against 5"),
        ([], [], {"load_seed": 1}, "--load-seed is not set against 1"),
        ([], windows(target_qps=90), {}, "calibrated its own load. Make B again with --qps 120"),
        ([], [], {"timeout_ms": 5}, None),
    ],
)
def test_unlike_work_is_refused_by_name(run, before, after, settings, remark):
    a, b = run("a", *before), run("b", *after, settings=settings)
    if remark is None:
        assert compare_runs(a, b).unlike == []
        return
    with pytest.raises(InputError, match=remark):
        compare_runs(a, b)
    (allowed,) = compare_runs(a, b, allow_unlike=True).unlike
    assert remark in allowed


def test_modes_match_by_name_or_by_being_alone(run):
    two = run("two", *windows(), *windows(mode="dnn"), *windows(mode="dnn", target_qps=7))
    dnn, other = run("dnn", *windows(mode="dnn")), run("other", *windows(mode="other"))
    found = compare_runs(two, dnn)
    assert [(a.label, b.target_qps) for a, b in found.points] == [("dnn", 120)]
    assert found.left_out == [
        "Only A has wd_dcn, usual, baseline (120 QPS).",
        "Only A has wd_dcn, usual, dnn (7 QPS).",
    ]
    assert [b.label for _, b in compare_runs(dnn, other).points] == ["other"]
    with pytest.raises(InputError, match="nothing in common"):
        compare_runs(two, other)


def capacity(qps, verdict="passed", cpu_target_pct=60):
    return e.Capacity(
        **r.served("wd_dcn", "baseline"),
        cpu_target_pct=cpu_target_pct,
        slo_p99_ms=None,
        verdict=verdict,
        reason="it drifted",
        qps=qps,
        records_per_s=qps * 50,
    )


def test_twice_the_cores_for_half_as_much_again_is_worse_per_core(run):
    a = run("a", *windows(target_qps=0, records_per_s=1000), capacity(100))
    b = run("b", *windows(target_qps=0, records_per_s=1500, quota=4), capacity(150))
    loaded, searched = side_by_side.of_runs(compare_runs(a, b), 5)
    assert [(*x.cells[1:], x.ratio, x.judged.verdict) for x in loaded.lines[-2:]] == [
        ("1,000", "1,500", "1.500", "better"),
        ("500", "375", "0.750", "worse"),
    ]
    assert [line.ratio for line in searched.lines] == ["1.500", "0.750"] * 2

    unsure = run("c", *windows(target_qps=0), capacity(150, "inconclusive"))
    searched = side_by_side.of_runs(compare_runs(a, unsure), 5)[1]
    assert {line.ratio for line in searched.lines} == {"–"}
    assert "B has no confirmed capacity: it drifted" in searched.remarks
    with pytest.raises(InputError, match="--cpu-target is 60 against 40"):
        compare_runs(a, run("d", *windows(target_qps=0), capacity(70, cpu_target_pct=40)))


def test_the_command_compares_moved_folders_and_leaves_them_alone(run, command, tmp_path):
    def python(numpy):
        facts = {"python": r.mode().runtime.python, "python_version": "3", "tensorflow_build": "b"}
        return e.Interpreter(host=r.HOST, packages={"numpy": numpy, "same": "1"}, **facts)

    name = "<b>[red]new"
    changed = r.mode(name, env={"OPT": "1"}, flags=["--fast"], cpus="0-1", server="binary")
    bigger = r.machine().model_copy(update={"quota_cores": 8.0})
    run("a", python("1.26"))
    run("b", python("2.1"), changed, bigger, *windows(scaled(2), name, threads="1x4"))
    shutil.move(tmp_path / "b", tmp_path / "moved")
    files = {path: path.read_bytes() for path in tmp_path.glob("*/*")}

    code, said = command("a", "moved", "--out", "page.html")
    assert code == 0
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == files
    for line in (
        *("quota cores 2 8", "server embedded binary", "$OPT – 1", "flags – --fast"),
        *("pinned to CPUs – 0-1", "threads default 1x4", "package numpy 1.26 2.1"),
        f"baseline → {name}@1x4",
        "CPU per record, µs 100 200 2.000 1.975 to 2.025 worse",
    ):
        assert line in said
    assert "package same" not in said
    page = (tmp_path / "page.html").read_text()
    assert "1.975 to 2.025" in page
    assert "&lt;b&gt;[red]new" in page
    assert not any(each in page for each in (name, "<script", "http"))


def test_the_command_refuses_with_exit_4_and_writes_nothing(run, command, tmp_path):
    run("a"), run("b", settings={"batch": "40", "warmup": 0.0})
    r.write_run(tmp_path / "contract", [r.check()], start={"run_id": "contract"})
    for arguments, remark in (
        (["a", "b"], "--batch is 1-100 against 40. Load: --warmup is 2 against 0."),
        (["a", "a"], "the same run"),
        (["a", "nowhere"], "Name the folder of a run"),
        (["a", "contract"], "measured nothing"),
        (["a", "b", "--margin=0"], "--margin"),
        (["a", "b", "--out=a/report.html"], "must stay as it is"),
        (["a", "b", "--out=notes.txt"], "End it in .html or .md"),
    ):
        code, said = command(*arguments)
        assert (code, remark in said) == (4, True), said
    assert not list(tmp_path.rglob("*.html"))

    code, said = command("a", "b", "--allow-unlike")
    assert (code, "Different work" in said) == (0, True)
    assert "--batch is 1-100 against 40" in (tmp_path / "reports/runs/a-vs-b.html").read_text()


def test_a_gated_run_takes_the_load_settings_that_the_user_left_alone(run, tmp_path):
    run("a", settings={"qps": [120.0], "batch": "40", "duration": 30.0})
    found = configure(tmp_path, {"baseline_run": "a", "duration": "10"})
    assert (found.settings.qps, found.settings.batch, found.settings.duration) == ([120], "40", 10)
    assert [found.source(name) for name in ("batch", "duration")] == ["baseline run", "option"]


def test_a_baseline_must_have_qualified_with_the_same_mode(run, tmp_path):
    run("failed", r.check(verdict="failed")), run("incomplete", killed=True)
    for name in ("failed", "incomplete"):
        with pytest.raises(InputError, match=f"is {name}"):
            accepted_run(configure(tmp_path, {"baseline_run": name}))
    accepted, place = run("a"), ("elsewhere", "wd_dcn", "usual")
    threaded = Mode(name="baseline", label="baseline", threads="1x4")
    assert len(counterparts(accepted, place, [threaded], "")["baseline"].at(120).samples) == 5
    with pytest.raises(InputError, match="did not serve wd_dcn, usual, dnn"):
        counterparts(accepted, place, [Mode(name="dnn", label="dnn")], "")
    with pytest.raises(InputError, match="did not serve wd_dcn, long, baseline"):
        counterparts(accepted, ("elsewhere", "wd_dcn", "long"), [threaded], "")
