import pytest
from support.workspace import Workspace


def test_data_writes_what_check_data_accepts_and_a_bad_record_is_placed(workspace):
    assert workspace.recqual("data", "--model=wd_dcn", "--rows=12", "--out=a.tsv").exit_code == 0
    good = workspace.recqual("check-data", "a.tsv", "--model", "wd_dcn")
    assert good.exit_code == 0
    assert "12 records\n  g: 1 value\n  t: 49 values" in good.output
    with (workspace.root / "a.tsv").open("a") as tsv:
        tsv.write("12\tg=0.5;t=1,,2\n")
    bad = workspace.recqual("check-data", "a.tsv", "--model", "wd_dcn")
    assert bad.exit_code == 1
    assert "a.tsv:14: " in bad.output


def test_data_keeps_a_file_that_is_no_tsv(workspace):
    mine = workspace.write("notes.txt", "mine")
    assert workspace.recqual("data", "--model=wd_dcn", "--out", mine).exit_code == 4
    assert mine.read_text() == "mine"


def test_build_replaces_another_build_only_when_forced(workspace):
    mine = workspace.write("out/wd_dcn.tsv", "mine")
    refused = workspace.recqual("build", "--model=wd_dcn", "--out=out")
    assert (refused.exit_code, mine.read_text()) == (4, "mine")
    assert workspace.recqual("build", "--model=wd_dcn", "--out=out", "--force").exit_code == 0
    assert mine.read_text().startswith("id\tmodel_input\n0\tg=")
    assert workspace.recqual("build", "--model=wd_dcn", "--out=out").exit_code == 0


def test_init_makes_plain_pytest_work_and_keeps_what_is_there(tmp_path):
    folder = Workspace(tmp_path)
    for name in ("recqual.toml", "pytest.ini"):
        (tmp_path / name).unlink()
    folder.write(".gitignore", "mine")
    assert "unrecognized arguments" in folder.pytest("--model=wd_dcn").output
    assert folder.recqual("init").exit_code == 0
    assert (tmp_path / ".gitignore").read_text() == "mine"
    listed = folder.pytest("-m", "contract", "--collect-only", "-q")
    assert "qualification/test_ops.py::test_op_count[wd_dcn-MatMul]" in listed.output
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "--model=nope"], "Known: "),
        (["build"], "--model"),
        (["timeline", "recqual.toml"], "recqual.toml"),
        (["check-data", "gone.tsv", "--model=wd_dcn"], "gone.tsv"),
    ],
)
def test_wrong_usage_exits_4_with_a_message(workspace, arguments, message):
    run = workspace.recqual(*arguments)
    assert run.exit_code == 4
    assert message in run.output
    assert "Traceback" not in run.output
