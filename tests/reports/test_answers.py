"""The first sentence, summary.md, and that no file hides a failed gate."""

import re
import shutil

import pytest
from markdown_it import MarkdownIt
from support import records
from support.records import check, comparison, qualification, write_run
from support.stored import STORED
from support.workspace import Workspace

from recqual.core.results.entries import BaselineJudged
from recqual.core.results.record import Record
from recqual.reports.answer import answer
from recqual.reports.draw import draw, summary
from recqual.reports.notes.sections import sections

BOTH = qualification(modes=["baseline", "dnn"])
WORSE = {"ratio": 2.53, "low": 2.4, "high": 2.7, "verdict": "worse"}
FAILED_GATES = [
    comparison(**WORSE, gate_verdict="failed"),
    BaselineJudged(
        **records.served("wd_dcn", "dnn"),
        target_qps=120,
        verdict="failed",
        reason="",
        comparisons=[comparison(**WORSE, baseline="dnn", baseline_run="old")],
    ),
]
STORED_RUNS = sorted(path.name for path in STORED.glob("*-run"))


@pytest.mark.parametrize(
    ("entries", "sentence"),
    [
        ([check()], "Every contract check that was made of wd_dcn passed."),
        (
            qualification(),
            "wd_dcn in baseline serves 120 QPS with a p99 of 14.3 ms (13.1 to 16.0), on 0.61 cores",
        ),
        (
            BOTH,
            "dnn is better than baseline: CPU per record −12.3% (95% confidence interval −15.0% to "
            "−9.4%), with the same scores.",
        ),
        ([*BOTH, check("test_a", "failed")], "It does not qualify: The reason why it is failed."),
        ([*BOTH, records.bound(verdict="failed")], "baseline misses the SLO of p99 ≤ 20 ms at 120"),
        ([check(), records.capacity()], "The capacity of wd_dcn in baseline: 120 QPS at 30.5% CPU"),
        (qualification(modes="abcd"), "Of 3 comparisons in CPU per record: 3 better."),
        ([], "There is no answer, since the run is incomplete."),
    ],
)
def test_the_answer_fits_the_question(tmp_path, entries, sentence):
    assert answer(write_run(tmp_path, entries)).startswith(sentence)


@pytest.mark.parametrize("gate", FAILED_GATES, ids=["of modes", "against a run"])
def test_no_file_hides_a_failed_gate(tmp_path, gate):
    record = write_run(tmp_path, [*BOTH, gate])
    draw(tmp_path)
    files = [(tmp_path / name).read_text() for name in ("summary.md", "wd_dcn/results.md")]
    for text in *files, sections(record)["wd_dcn"]:
        assert "+153.0%" in text
        assert "gate failed" in text
    assert "so it fails the gate" in answer(record)


def test_the_summary_has_all_that_a_reviewer_needs_and_keeps_text_as_text(tmp_path):
    mode = records.mode("dnn", description="<img> *a* | [b](c)", env={"X": "`1`"})
    first = records.mode(description="")
    write_run(tmp_path, [*BOTH, first, mode], start=records.settings(mode=["baseline", "dnn"]))
    draw(tmp_path)
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "summary.md").read_text())
    wanted = ["recqual: qualified", "$X: `1`", "0.850 to 0.906", "Scores: equal", "Example CPU"]
    wanted += ["SparseTensorDenseMatMul", "pytest --model wd_dcn", "&lt;img&gt; *a* | [b](c)"]
    assert [each for each in wanted if each not in page] == []


def test_two_runs_are_compared_in_markdown(tmp_path):
    runs = [records.daily_run(tmp_path, day).folder for day in (0, 1)]
    assert Workspace(tmp_path).recqual("compare", *runs, "--out=x.md").exit_code == 0
    assert re.search(
        r"(?m)^\| \*\*CPU per record, µs\*\* \|( [\d.,]+ \|){3}", (tmp_path / "x.md").read_text()
    )


@pytest.mark.parametrize("name", STORED_RUNS)
def test_eighty_columns_break_no_word_and_nothing_is_a_question_mark(tmp_path, name):
    draw(folder := shutil.copytree(STORED / name, tmp_path / name))
    narrow, wide = (summary(Record.read(folder), n, False).rpartition("\n")[0] for n in (80, 5000))
    assert max(map(len, narrow.splitlines())) <= 80
    assert {w for w in narrow.split() if "─" not in w} <= {*wide.split(), "run:"}  # a header
    assert not re.search(r"\? to|to \?|–\?", wide + (folder / "report.html").read_text())
