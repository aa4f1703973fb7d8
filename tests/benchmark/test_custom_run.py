"""A whole run of a family with a benchmark.py, against two fake servers."""

import numpy as np
import pytest
from support.file_family import READS, benchmark_py, write_family, write_files
from support.modes import modes
from support.workspace import Workspace

HOOKS = """
def _log(self, text):
    with open("hooks.log", "a") as file:
        print(text, file=file)
def before_validation(self): self._log("before validation")
def after_validation(self): self._log("after validation")
def before_benchmarking(self): self._log("before benchmarking")
def after_benchmarking(self):
    self._log("after benchmarking")
    raise RuntimeError("the meter is stuck")
def show_data(self, entry): yield "<script>" + entry.raw.decode()
def show_response(self, entry, response): yield f"{entry.raw.decode()} gave {response['score']}"
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("custom"), small=False)
    write_family(workspace.root, benchmark_py(READS, HOOKS))
    write_files(workspace.root / "load", {"<b>.txt": "0.1", "b.txt": "0.2"})
    write_files(workspace.root / "check", {"x.txt": "1", "y/z.txt": "-1"})
    workspace.configure(modes(one={"scores_from_g": True}, two={"scores_from_g": True}))
    return workspace.pytest(
        *("-m", "serving", "--model=numbers", "--mode=one,two"),
        *("--benchmark-data=load", "--validation-data=check"),
        *("--qps=20", "--duration=0.3", "--warmup=0", "--repeat=1", "--retries=0"),
    )


def test_hooks_run_once_for_all_modes_and_tests(run):
    assert (run.folder.parents[2] / "hooks.log").read_text().splitlines() == [
        "before validation",
        "after validation",
        "before benchmarking",
        "after benchmarking",
    ], run.output


def test_a_hook_that_raises_fails_the_run_and_names_its_line(run):
    assert run.exit_code == 1, run.output
    assert "test_scores_match_the_reference[numbers-usual-two]" in run.checks("passed")
    reasons = {check["reason"] for check in run.checks("error").values()}
    assert reasons == {
        "numbers: modelzoo/numbers/benchmark.py:18: after_benchmarking failed with "
        "RuntimeError: the … is stuck"  # files were supplied, so an unusual word may be of them
    }


def test_responses_are_saved_with_their_files_and_timings_with_the_load(run):
    kept = {each["mode"]: each["responses"] for each in run.report["shown"] if each["responses"]}
    assert list(kept) == ["one", "two"]
    with np.load(run.folder / kept["two"]) as saved:
        assert saved["files"].tolist() == ["x.txt", "y/z.txt"]
        assert saved["outputs/score"].tolist() == [[0.75], [0.25]]
    assert (run.kept / "inputs/numbers/validation+data/raw/y/z.txt").read_text() == "-1"
    assert (run.kept / "inputs/numbers/usual/numbers.tsv").read_text().endswith("1\tg=0.2\n")
    assert list(run.folder.glob("numbers/usual/two/**/requests.npz"))


def test_the_report_shows_text_as_text(run):
    page = (run.folder / "report.html").read_text()
    assert "<p>&lt;script&gt;0.1</p>" in page
    assert "<figcaption>&lt;b&gt;.txt</figcaption>" in page
    assert "<p>-1 gave [0.25]</p>" in page
