"""`pytest -m contract` as a user runs it, on exports that are not ours and on a changed family."""

import re
import shlex
import shutil

import pytest
from support.foreign_contract import assert_fails_just, clauses
from support.foreign_faults import IN_THE_FILE, WHEN_TRUNCATED, WITH_A_WRONG_REFERENCE
from support.workspace import REPOSITORY

CONTRACT = ["-m", "contract", "--model", "wd_dcn"]


def reasons(run, verdict):
    """By clause, without the parameters."""
    checks = run.checks(verdict).items()
    return {name.removeprefix("test_").partition("[")[0]: c["reason"] for name, c in checks}


def export_with(fault, exports):
    (name,) = (name for name in IN_THE_FILE if fault in name.split("+"))
    return exports / name


def test_a_correct_export_of_someone_else_qualifies(workspace, exports, tsv):
    run = workspace.pytest(*CONTRACT, "--saved-model", exports / "good", "--tsv", tsv)
    assert (run.exit_code, run.report["verdict"]) == (0, "qualified"), run.output
    for_our_builds = {"scores_match_the_numpy_reference", "bad_records_are_refused"}
    assert reasons(run, "skipped").keys() == for_our_builds
    assert reasons(run, "passed").keys() == clauses().keys() - for_our_builds


@pytest.mark.parametrize("folder", ["saved_model", "saved_model/1"])
@pytest.mark.slow
def test_the_export_may_be_named_by_an_inner_folder(workspace, exports, folder):
    run = workspace.pytest(*CONTRACT, "--saved-model", exports / "good" / folder, "-k", "storage")
    assert run.exit_code == 0, run.output
    assert list(reasons(run, "passed")) == ["storage_adds_up"]


def test_a_failure_is_a_remark_with_a_command_that_reproduces_it(workspace, exports, tsv):
    export = export_with("dead_padding", exports)
    run = workspace.pytest(*CONTRACT, "--saved-model", export, "--tsv", tsv, "-k", "test_ops")
    assert run.exit_code == 1, run.output
    remark = re.search(
        r"^wd_dcn: 6 live MatMul, the contract asks for 7 \(.*model.toml: contract.ops\)\n"
        r"  1 more is in the file but does not reach `score`: pad/MatMul\n"
        r"  reproduce: pytest (.*)\n",
        run.output,
        re.MULTILINE,
    )
    assert remark, run.output
    again = workspace.pytest(*shlex.split(remark[1]))
    assert again.exit_code == 1, again.output
    assert list(again.checks("failed", "error")) == ["test_op_count[wd_dcn-MatMul]"]
    assert reasons(again, "failed") == reasons(run, "failed")


@pytest.mark.slow
def test_a_truncated_export_fails_without_a_traceback(workspace, exports):
    export = export_with("truncated", exports)
    run = workspace.pytest(*CONTRACT, "--saved-model", export, "-k", "storage or loads or batch_eq")
    assert run.exit_code == 1, run.output
    assert_fails_just(reasons(run, "failed"), WHEN_TRUNCATED)
    blocked = reasons(run, "error").values()
    assert ["cannot load this SavedModel" in reason for reason in blocked] == [True, True]
    assert "Traceback" not in run.output
    assert not re.search(r"^E  ", run.output, re.MULTILINE), run.output


@pytest.mark.slow
def test_a_reference_that_disagrees_fails_our_own_build(workspace):
    ours = REPOSITORY / "modelzoo/wd_dcn"
    for name in ("model.toml", "network.py"):
        shutil.copy(ours / name, workspace.root / "modelzoo/wd_dcn")
    reference = (ours / "reference.py").read_text()
    assert "logit / 2" in reference
    workspace.write(
        "modelzoo/wd_dcn/reference.py", reference.replace("logit / 2", "(logit + 0.001) / 2")
    )
    run = workspace.pytest(*CONTRACT, "-k", "numpy_reference or bad_records")
    assert run.exit_code == 1, run.output
    assert_fails_just(reasons(run, "failed"), WITH_A_WRONG_REFERENCE)
    assert list(reasons(run, "passed")) == ["bad_records_are_refused"]
