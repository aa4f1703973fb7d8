import os

import pytest
from support import records
from support.workspace import Workspace

from recqual.core.results.record import append
from recqual.hosts.machine_lock import claim_folder

MIB = 1 << 20


@pytest.fixture
def used(tmp_path):
    """One build that three runs link to. `open` is unfinished, and `brought` has a user's TSV."""
    workspace = Workspace(tmp_path)
    build = workspace.write("modelzoo/wd_dcn/result/0123456789ab/saved_model/1/x", "x" * 5 * MIB)
    for name in "modelzoo/wd_dcn/result/0123456789ab/receipt.json", "tmp/worker-0123456789ab/a":
        workspace.write(name, "")
    for name in "tmp/mine/notes", "modelzoo/wd_dcn/result/mine/a", "modelzoo/wd_dcn/cases/a.toml":
        workspace.write(name, "mine")
    for name in "done", "brought", "open":
        run = tmp_path / "reports/runs" / name
        workspace.write(run / "inputs/wd_dcn/usual/wd_dcn.tsv", "mine" * (name == "brought"))
        (link := run / "inputs/wd_dcn/saved_model/1/x").parent.mkdir(parents=True)
        os.link(build, link)
        data = records.data(origin="supplied" if name == "brought" else "built")
        entries = [records.started(), records.model(), data, records.check(), records.ended()]
        append(run, entries[: -1 if name == "open" else None])
    return workspace


def files(workspace):
    return {str(p.relative_to(workspace.root)) for p in workspace.root.rglob("*") if p.is_file()}


def test_only_what_can_be_made_again_goes(used):
    before = files(used)
    assert "Would free 0 B" in used.recqual("clean", "--dry-run").output  # `open` holds the build
    assert files(used) == before
    assert used.recqual("clean").exit_code == 0
    assert before - files(used) == {
        "modelzoo/wd_dcn/result/0123456789ab/receipt.json",
        "modelzoo/wd_dcn/result/0123456789ab/saved_model/1/x",
        "reports/runs/brought/inputs/wd_dcn/saved_model/1/x",
        "reports/runs/done/inputs/wd_dcn/saved_model/1/x",
        "reports/runs/done/inputs/wd_dcn/usual/wd_dcn.tsv",
        "tmp/worker-0123456789ab/a",
    }
    assert used.recqual("report", "reports/runs/done").exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "left"),
    [(["open", "--older-than=99999"], ["brought", "done"]), (["--older-than=1"], [])],
)
def test_runs_go_by_name_or_age_and_a_linked_file_counts_once(used, arguments, left):
    assert used.recqual("clean", *arguments).exit_code == 0
    assert sorted(os.listdir(used.root / "reports/runs")) == left
    assert "Freed 5.00 MiB" in used.recqual("clean").output  # the build had stayed


def test_nothing_goes_after_a_wrong_name_or_while_a_run_is_going(used):
    before = files(used)
    assert "Did you mean `done`?" in used.recqual("clean", "open", "dome").output
    claim = claim_folder(used.root / "reports/runs/open", "")
    assert "open is still running" in used.recqual("clean").output
    os.close(claim)
    assert files(used) == before
