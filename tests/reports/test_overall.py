"""One answer over many models, the last line, and problems and notes that are said once."""

import json
import math
import re

import pytest
from support import records
from support.records import check, comparison, qualification, write_run

from recqual.analysis.quoting import shortened
from recqual.core.results.entries import BaselineJudged
from recqual.core.results.verdict import verdict_of
from recqual.reports.answer import answer
from recqual.reports.draw import draw, summary
from recqual.reports.sections.caveats import notes, unchecked

MODELS = ["a_net", "b_net", "c_net", "d_net"]
BOTH = ["baseline", "dnn"]


def pair(model, ratio, reach=0.02, **changes):
    low, high = ratio / (1 + reach), ratio * (1 + reach)
    verdict = "better" if high < 1 else "worse" if low > 1 else "inconclusive"
    found = {"ratio": ratio, "low": low, "high": high, "verdict": verdict, "margin_pct": 1}
    return comparison(model, **found | changes)


def drawn(folder, pairs, models=MODELS):
    record = write_run(folder, [*qualification(models, BOTH), *pairs])
    draw(folder)
    return record, json.loads((folder / "report.json").read_text())


def test_a_candidate_gets_one_figure_and_its_worst_model(tmp_path):
    ratios = dict(zip(MODELS, (0.5, 0.9, 1.04, 0.99), strict=True))
    memory = [pair(model, 0.75, metric="peak_memory", headline=False) for model in MODELS]
    record, report = drawn(tmp_path, [*map(pair, ratios, ratios.values()), *memory])
    (found,) = report["overall"]
    mean = math.prod(ratios.values()) ** (1 / 4)
    assert (found["baseline"], found["candidate"], found["metric"]) == (*BOTH, "cpu_per_record")
    assert (found["models"], found["worst"], found["verdict"]) == (MODELS, "c_net", "better")
    expected = [mean, mean / 1.02**0.5, mean * 1.02**0.5]
    assert [found[key] for key in ("ratio", "low", "high")] == pytest.approx(expected)
    assert found["peak_memory"]["ratio"] == pytest.approx(0.75)
    assert re.findall(r"[−+][\d.]+%", answer(record))[::3] == ["−17.5%", "−25.0%", "+4.0%"]
    table = [line for line in (tmp_path / "summary.md").read_text().splitlines() if line[:1] == "|"]
    firsts = [line.split("|")[1].strip(" *") for line in table[:7]]
    assert firsts == ["Model", "---", "a_net", "b_net", "c_net (worst)", "d_net", "Geometric mean"]


def test_the_forest_plot_has_one_scale(tmp_path):
    drawn(tmp_path, [pair(m, r) for m, r in zip(MODELS, (0.25, 0.5, 1, 2), strict=True)])
    plot = re.search(r'id="overall".*?</table>', (tmp_path / "report.html").read_text(), re.S)[0]
    first, second, third, fourth, mean = map(float, re.findall(r'circle cx="([\d.]+)', plot))
    assert [second - first, third - second] == pytest.approx([fourth - third] * 2, abs=0.02)
    assert mean == pytest.approx((second + third) / 2, abs=0.02)
    assert set(map(float, re.findall(r'class="one" x1="([\d.]+)', plot))) == {third}


def test_the_worst_in_throughput_is_the_lowest(tmp_path):
    faster = [
        pair(m, r, metric="records_per_s", verdict="better") for m, r in [("a", 2), ("b", 1.1)]
    ]
    record = write_run(tmp_path, [check(model="a"), *faster])
    draw(tmp_path)
    (found,) = json.loads((tmp_path / "report.json").read_text())["overall"]
    assert (found["worst"], found["verdict"], "worst model is b" in answer(record)) == (
        "b",
        "better",
        True,
    )


def test_a_good_mean_passes_no_gate_that_one_model_fails(tmp_path):
    pairs = [pair(model, 0.5, gate_verdict="passed") for model in MODELS[:3]]
    record, report = drawn(tmp_path, [*pairs, pair("d_net", 1.1, gate_verdict="failed")])
    assert (report["exit_code"], report["overall"][0]["gate_verdict"]) == (1, "failed")
    assert answer(record).endswith("The gate failed on d_net.")
    assert verdict_of(record).reason.startswith("The gate failed on d_net.")


def test_a_model_without_a_result_is_not_left_out_of_the_mean(tmp_path):
    none = {"ratio": None, "low": None, "high": None, "verdict": "inconclusive"}
    _, report = drawn(tmp_path, [comparison("b_net", **none, reason="Its scores were wrong.")])
    (found,) = report["overall"]
    assert (found["ratio"], found["verdict"], found["worst"]) == (None, "inconclusive", "b_net")


@pytest.mark.parametrize(("other", "verdict"), [(1.0, "inconclusive"), (0.7, "better")])
def test_a_doubted_model_cannot_carry_the_mean(tmp_path, other, verdict):
    pairs = [pair("a_net", 0.8, verdict="inconclusive", reason="It aged."), pair("b_net", other)]
    assert drawn(tmp_path, pairs, MODELS[:2])[1]["overall"][0]["verdict"] == verdict


@pytest.mark.parametrize(
    "absent",
    [
        check("test_load", "error", "c_net", marker="serving", case="usual", reason="No op Foo."),
        check("test_load", "error", "b_net", marker="serving", case="long", reason="No op Foo."),
        records.model("c_net"),
    ],
    ids=["its build failed", "one case failed", "the run stopped before it"],
)
def test_what_was_never_compared_leaves_no_mean_and_no_passed_gate(tmp_path, absent):
    pairs = [pair(model, 0.5, gate_verdict="passed") for model in MODELS[:2]]
    (found,) = drawn(tmp_path, [*pairs, absent], MODELS[:2])[1]["overall"]
    assert (found["ratio"], found["gate_verdict"]) == (None, "inconclusive")
    assert (found["worst"], absent.model in found["models"]) == (absent.model, True)
    assert "no result" in (tmp_path / "summary.md").read_text()


def test_the_worst_candidate_is_never_cut_from_the_answer(tmp_path):
    ratios = {"x": 0.9, "y": 0.95, "z": 1.5}
    pairs = [pair(m, ratio, candidate=name) for name, ratio in ratios.items() for m in "ab"]
    assert answer(write_run(tmp_path, [check(model="a"), *pairs])).startswith("z is worse")
    loads = [pair("a", ratio, target_qps=100 * ratio) for ratio in ratios.values()]
    assert "+50.0%" in answer(write_run(tmp_path / "loads", [check(model="a"), *loads]))


def test_an_overruled_interval_is_not_called_no_difference(tmp_path):
    record, _ = drawn(tmp_path, [pair("a_net", 1.2, verdict="inconclusive")], MODELS[:1])
    assert answer(record).startswith("A doubt leaves it undecided")


def test_a_passed_gate_does_not_hide_a_loss_that_was_not_gated(tmp_path):
    pairs = [pair("a_net", 1, gate_verdict="passed"), pair("a_net", 1.5, metric="call_time")]
    reason = verdict_of(drawn(tmp_path, pairs, MODELS[:1])[0]).reason
    assert ("The gate passed" in reason, "does not approve dnn (worse)" in reason) == (True, True)


def test_a_control_that_differs_is_a_doubt(tmp_path):
    for ratio in 1.0, 0.95:
        control = pair("a_net", ratio, is_control=True)
        report = drawn(tmp_path / str(ratio), [control], MODELS[:1])[1]
        assert any("control" in each for each in report["validity"]["details"]) == (ratio < 1)


def test_a_model_with_more_loads_counts_once(tmp_path):
    pairs = [*(pair("a_net", 0.25, target_qps=qps) for qps in (120, 240, 360)), pair("b_net", 1)]
    (found,) = drawn(tmp_path, pairs, MODELS[:2])[1]["overall"]
    assert (found["ratio"], found["high"]) == pytest.approx((0.5, 0.5 * 1.02 ** (0.5**0.5)))
    assert "its worst" in (tmp_path / "summary.md").read_text()


def test_one_model_has_no_mean_and_its_memory_is_remarked(tmp_path):
    for name, ratio, is_said in ("large", 0.75, True), ("small", 0.975, False):
        memory = pair("a_net", ratio, metric="peak_memory", headline=False)
        record, report = drawn(tmp_path / name, [memory], MODELS[:1])
        assert (report["overall"], "Peak memory" in answer(record)) == ([], is_said)


def test_a_baseline_run_is_judged_over_its_models_too(tmp_path):
    def judged(model, ratio, verdict):
        against = pair(model, ratio, baseline="dnn", baseline_run="old")
        fields = {"target_qps": 120, "verdict": verdict, "reason": "", "comparisons": [against]}
        return BaselineJudged(**records.served(model, "dnn"), **fields)

    write_run(tmp_path, [check(model="a"), judged("a", 0.5, "passed"), judged("b", 1.2, "failed")])
    draw(tmp_path)
    (found,) = json.loads((tmp_path / "report.json").read_text())["overall"]
    assert (found["baseline_run"], found["worst"], found["gate_verdict"]) == ("old", "b", "failed")


def test_a_model_that_was_changed_is_named_beside_the_answer(tmp_path):
    record, _ = drawn(tmp_path, [records.model("a_net", overrides=["buckets=100"])])
    assert answer(record).endswith("--set changed a_net: buckets=100.")
    assert "buckets=100" in (tmp_path / "summary.md").read_text().split("\n\n")[1]


@pytest.mark.parametrize(
    ("changes", "start", "is_green"),
    [
        ({"ratio": 1.1}, "Nothing was gated, so", False),
        ({"ratio": 1.0}, "Nothing was gated, so", False),
        ({"ratio": 0.9}, "Nothing was gated. ", True),
        ({"ratio": 0.9, "gate_verdict": "passed"}, "The gate passed. ", True),
    ],
)
def test_the_last_line_says_whether_a_change_was_gated(tmp_path, changes, start, is_green):
    record, _ = drawn(tmp_path, [pair("a_net", **changes)], MODELS[:1])
    assert summary(record, 200, colour=False).splitlines()[-2].startswith(f"QUALIFIED  {start}")
    banner = re.search(
        r'id="verdict"[^>]*>\s*<div class="([^"]*)', (tmp_path / "report.html").read_text()
    )
    assert (banner[1] == "is-qualified") == is_green


def test_each_problem_gives_its_cause_once(tmp_path):
    build = "the build failed\n  Op type not registered 'MyLookup'\n  log: logs/{}.log"
    checks = [check(f"test_{n}", "error", reason=build.format(n)) for n in range(35)]
    inactive = "dnn was not active, so it was not measured\nFused ran 4 times a request, not 2"
    record = write_run(tmp_path, [*checks, check("test_active", "failed", reason=inactive)])
    problems = summary(record, 300, colour=False).partition("Problems")[2].split("\n\n")[0]
    assert (problems.count("MyLookup"), "34 more" in problems) == (1, True)
    assert "ran 4 times a request, not 2" in problems
    assert "ran 4 times" in records.vetted(active=False, evidence="it ran 4 times").objection


@pytest.mark.parametrize("most", range(12, 60))
def test_no_word_is_cut(most):
    words = ["the", "op-type", "SparseTensorDenseMatMul", "needs", "--max-inflight", "and", "more"]
    *kept, last = shortened(" ".join(words * 2), most).split()
    assert (kept, last) == (words[: len(kept)], "…")


def test_notes_that_differ_only_in_numbers_become_one(tmp_path):
    moved = "dnn2 at {} QPS moved by {}% within 3 s."
    said = [("a", 120, 7), ("b", 80.5, 9), ("a", 240, 6), ("b", 161, 6)]
    entries = [records.note(moved.format(*numbers), model) for model, *numbers in said]
    entries += [records.note(f"The best threads are {n}x{n}.", m) for m, n in [("a", 1), ("b", 2)]]
    assert notes(write_run(tmp_path, entries)) == [
        "a / b: dnn2 at 120 / 80.5 QPS moved by 7% / 9% within 3 s.",
        "a / b: dnn2 at 240 / 161 QPS moved by 6% within 3 s.",
        "a: The best threads are 1x1.",
        "b: The best threads are 2x2.",
    ]


def test_a_run_with_a_reference_says_what_would_have_used_it(tmp_path):
    start = records.settings(reference="graph.pb")
    record = write_run(tmp_path, [records.model(), check(marker="serving")], start=start)
    assert "--reference" in unchecked(record, [])[-1]
