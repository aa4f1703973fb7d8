"""Profiles of servers with known faults."""

import numpy as np
import pytest
from support.fake_server import FakeServer
from support.file_family import READS, benchmark_py, write_family, write_files
from support.modes import modes, own_wd_dcn
from support.workspace import SMALL, Workspace

from recqual.builders.tsv import draw_records
from recqual.core.config.family import PACKAGED_ZOO, load_family

QUICK = (
    *("-m", "profile", "--profile-batches", "1,4"),
    *("--profile-repeats", "10", "--profile-duration", "0.05"),
)


@pytest.fixture
def labelled(workspace):
    """Labels that are the opposite of what the fake server's scores say."""
    own_wd_dcn(workspace)
    records = draw_records(load_family(PACKAGED_ZOO / "wd_dcn", SMALL), "usual", 200)
    rows = (f"{int(float(r.split(b';')[0][2:]) < 0.5)}\t{r.decode()}\r\n" for r in records)
    return workspace.write("labels.tsv", "Label\tmodel_input\r\n" + "".join(rows))


def test_each_endpoint_has_its_own_result(workspace, labelled):
    with (
        FakeServer(scores_from_g=True, delay_ms=2) as sound,
        FakeServer(scores_from_g=True, wrong_in_batches=True) as wrong,
        FakeServer(scores=False) as mute,
        FakeServer(fail_every=7) as failing,
    ):
        urls = [f"brpc://{each.address}" for each in (sound, wrong, mute, failing)]
        run = workspace.pytest(*QUICK, "--endpoint", ",".join(urls), "--labelled", labelled)
    found = run.report["profiles"]
    assert [each["server"] for each in found] == urls
    assert [each["fault"] for each in found] == [None, "wrong scores", None, "not measured"]
    assert [bool(each["latencies"]) for each in found] == [True, False, True, False]
    assert [bool(each["accuracy"]) for each in found] == [True, False, False, False]
    assert found[0]["latencies"][0]["p50_us"]["value"] >= 2000
    assert [found[0][key] for key in ("peak_memory_bytes", "load_s", "size_bytes")] == [None] * 3
    assert (found[0]["labels"], found[2]["unchecked"]) == (
        "supplied",
        "the server returns no scores",
    )
    counts, accuracy = run.checks("failed").values()
    assert "at batch 4" in counts["reason"]
    assert "the AUC of `score` is 0.000" in accuracy["reason"]
    assert "no better than chance" in accuracy["reason"]
    assert run.report["targets"]["state"] == "not met"
    assert f"#1 is {urls[0]}" in run.output


@pytest.mark.slow
def test_responses_to_files_without_labels_are_shown_within_the_hooks(tmp_path):
    workspace = Workspace(tmp_path, small=False)
    own = """
    def before_validation(self): self._stage = "within"
    def after_validation(self): self._stage = "after"
    def show_response(self, entry, response): return f"{self._stage} {response['score']}"
    """
    write_family(workspace.root, benchmark_py(READS, own))
    write_files(workspace.root / "check", {"x.txt": "1", "y.txt": "-1", "z.txt": "0"})
    with FakeServer(scores_from_g=True) as server:
        run = workspace.pytest(
            *(*QUICK, "--model=numbers", "--validation-data=check", "--batch=2"),
            f"--endpoint=brpc://{server.address}",
        )
    assert [each["verdict"] for each in run.checks().values()] == ["passed", "skipped"], run.output
    (shown,) = run.report["shown"]
    with np.load(run.folder / shown["responses"]) as saved:
        assert saved["files"].tolist() == ["x.txt", "y.txt", "z.txt"]
        assert saved["outputs/score"].tolist() == [[0.75], [0.25], [0.5]]
    assert "<p>within [0.25]</p>" in (run.folder / "report.html").read_text()


@pytest.mark.slow
def test_a_mode_that_is_inactive_or_compiling_gets_no_figures(workspace):
    own_wd_dcn(workspace)
    idle = {"scores_from_g": True, "toml": 'evidence = { log = "never said" }'}
    compiling = {"scores_from_g": True, "compile_every": 5, "toml": 'compile_log = "Compiled"'}
    workspace.configure(modes(idle=idle, compiling=compiling))
    run = workspace.pytest(
        *QUICK, "-k", "counts", "--mode", "idle,compiling", "--duration", "0.1", "--batch", "2"
    )
    found = [(each["fault"], each["throughput"]) for each in run.report["profiles"]]
    assert found == [("not active", None), ("void", None)]
    assert [each["verdict"] for each in run.checks().values()] == ["failed", "inconclusive"]
    assert run.report["validity"]["state"] == "not valid"
    assert "compiling states no evidence" in run.output
    assert "idle states no evidence" not in run.output
