import os
import shutil

import pytest
from support import records
from support.modes import modes
from support.workspace import Workspace, wait_until

from recqual.core.config.workspace import RUN_POINTER, SCRATCH_MARK
from recqual.core.results.record import append
from recqual.hosts.machine_lock import claim_folder

MIB = 1 << 20
SCRATCH = "tmp/recqual-scratch"
MINE = (
    *("tmp/uploads/a", "tmp/builds/a", "tmp/hypothesis/a", "tmp/worker-0123456789ab/a"),
    *("modelzoo/wd_dcn/result/mine/a", "modelzoo/wd_dcn/result/fetched/mine/a"),
    *("modelzoo/wd_dcn/result/ba9876543210/a", "modelzoo/wd_dcn/cases/a.toml"),
)


@pytest.fixture
def used(tmp_path):
    """One build that three runs link to. `open` is unfinished."""
    workspace = Workspace(tmp_path)
    build = workspace.write("modelzoo/wd_dcn/result/0123456789ab/saved_model/1/x", "x" * 5 * MIB)
    workspace.write("modelzoo/wd_dcn/result/0123456789ab/receipt.json", "")
    for name in SCRATCH_MARK, "worker-0123456789ab/a", "ops-killed/weights", "profile-killed/pool":
        workspace.write(f"{SCRATCH}/{name}", "")
    for name in MINE:
        workspace.write(name, "mine")
    for name in "done", "brought", "open":
        run, kept = tmp_path / "reports/runs" / name, tmp_path / SCRATCH / "runs" / f"{name}-id"
        workspace.write(kept / RUN_POINTER, str(run))
        os.link(build, kept / "x")
        run.mkdir(parents=True)
        entries = [records.started(run_id=kept.name), records.check(), records.ended()]
        append(run, entries[: -1 if name == "open" else None])
    return workspace


def files(workspace):
    return {str(p.relative_to(workspace.root)) for p in workspace.root.rglob("*") if p.is_file()}


def test_only_what_can_be_made_again_goes(used):
    before = files(used)
    assert "MiB" not in used.recqual("clean", "--dry-run").output  # `open` holds the build
    assert files(used) == before
    assert used.recqual("clean").exit_code == 0
    assert before - files(used) == {
        "modelzoo/wd_dcn/result/0123456789ab/receipt.json",
        "modelzoo/wd_dcn/result/0123456789ab/saved_model/1/x",
        *(
            f"{SCRATCH}/runs/{run}-id/{name}"
            for run in ("done", "brought")
            for name in ("x", RUN_POINTER)
        ),
        *(
            f"{SCRATCH}/{name}"
            for name in ("worker-0123456789ab/a", "ops-killed/weights", "profile-killed/pool")
        ),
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


def test_a_folder_that_is_no_workspace_loses_nothing(tmp_path):
    folder = Workspace(tmp_path)
    (tmp_path / "recqual.toml").unlink()
    for name in (*MINE, f"{SCRATCH}/unmarked/a"):
        folder.write(name, "mine")
    before = files(folder)
    assert (folder.recqual("clean").exit_code, files(folder)) == (0, before)


def test_a_run_in_a_folder_of_its_own_is_left_alone_until_that_folder_is_gone(workspace):
    workspace.configure(modes(fake={}))
    options = ["-m", "serving", "--mode=fake", "--qps=5", "--duration=60", "--run-dir=accepted"]
    process = workspace.start("pytest", *options)
    wait_until(lambda: process.poll() or list(workspace.root.glob("accepted/**/server.log")))
    assert workspace.recqual("clean").exit_code == 4
    process.kill()
    workspace.finish(process)

    (workspace.root / "modelzoo/wd_dcn/result").unlink()  # other tests share those builds
    assert workspace.recqual("clean").exit_code == 0
    assert len(list(workspace.root.glob(f"{SCRATCH}/runs/*/inputs"))) == 1
    shutil.rmtree(workspace.root / "accepted")
    workspace.recqual("clean")
    assert [name for name in files(workspace) if "tmp/" in name] == [f"{SCRATCH}/{SCRATCH_MARK}"]


def test_what_lay_in_a_linked_scratch_folder_stays(tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    mine = workspace.write(tmp_path / "large disk/mine/notes", "mine")
    (workspace.root / "tmp").mkdir()
    (workspace.root / SCRATCH).symlink_to(tmp_path / "large disk")
    marking = "from recqual.core.config.workspace import *; use_scratch(Workspace(Path()).tmp)"
    workspace.finish(workspace.start("python", "-c", marking))
    ours = workspace.write(f"{SCRATCH}/ops-killed/weights", "")
    assert workspace.recqual("clean").exit_code == 0
    assert (mine.exists(), ours.exists()) == (True, False)
