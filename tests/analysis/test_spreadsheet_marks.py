from types import SimpleNamespace

import pytest
from support.fake_server import FakeServer
from support.workspace import REPOSITORY

from recqual.analysis.errors import InputError
from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.analysis.tsv import Records
from recqual.builders.used_records import check_supplied_records
from recqual.core.config.family import load_family
from recqual.serving.client.main import main
from recqual.worker.features import Feature


def marks(folder, rows):
    (folder / "a.tsv").write_text("id\tmodel_input\n" + "".join(f"0\t{row}\n" for row in rows))
    return [mark.removeprefix(str(folder)) for mark in spreadsheet_marks(Records(folder / "a.tsv"))]


@pytest.mark.parametrize(
    ("rows", "start"),
    [
        (
            ["t=1,2"] * 2000 + ["g=0.5;t=7,1.2E+05"],
            ":2002: t has the value 1.2E+05. If it is an id",
        ),
        (["t=1", "t=1,23457E+11"], ":3: t has the value 1,23457E+11"),
        (["g=0.5", "g=0,25"], ":3: g=0,25 counts as two values"),
        (["g=3", "g=-1,5"], ":3: g=-1,5 counts"),
        (["g=12,05"], ":2: g=12,05 counts"),
        (["g=0,5", "g=0,25", "g=0,731"], ":2: g=0,5 counts"),
    ],
    ids=range(6),
)
def test_a_mark_is_named_with_its_line(tmp_path, rows, start):
    [mark] = marks(tmp_path, rows)
    assert mark.startswith("/a.tsv" + start)


@pytest.mark.parametrize(
    "rows",
    [
        ["t=1,2", "t=0,5", "t=7"],
        ["g=0.5,1.2E+05"],
        ["g=1.200000E+05", "g=1.2E+00"],
        ["g=1.2e+05"],
        ["g=0.5,0.25", "g=0,1"],
        ["free text, E+"],
    ],
)
def test_good_records_have_none(tmp_path, rows):
    assert marks(tmp_path, rows) == []


def test_a_declaration_leaves_doubt_only_about_lists_of_floats(tmp_path):
    assert len(marks(tmp_path, ["t=0,05;g=1.2E+05;v=-1,5"])) == 2
    declared = [Feature("t", "id", slots=2), Feature("g", "float"), Feature("v", "float", slots=2)]
    [mark] = spreadsheet_marks(Records(tmp_path / "a.tsv"), declared)
    assert ":2: v=-1,5 counts as two values" in mark


def test_the_client_warns_before_it_sends(tmp_path, capsys):
    marks(tmp_path, ["g=0.5;t=1", "g=0,5;t=1.2E+05"])
    flags = [f"--input_data_path={tmp_path}/a.tsv", "--warmup_duration_s=0", "--max_qps=10"]
    with FakeServer() as server:
        main([*flags, f"--server={server.address}", "--test_duration_s=0.1"])
    said = capsys.readouterr().err
    assert "a.tsv:3: t has the value 1.2E+05" in said
    assert "a.tsv:3: g=0,5 counts as two values" in said


def test_a_model_that_was_brought_may_take_what_the_family_would_not(tmp_path):
    marks(tmp_path, ["t=1", "t=1.2E+05"])
    family, records = load_family(REPOSITORY / "modelzoo/wd_dcn"), Records(tmp_path / "a.tsv")
    notes, settings = [], SimpleNamespace(saved_model=None, endpoint=None)
    host = SimpleNamespace(settings=settings, note=lambda text, _: notes.append(text))
    with pytest.raises(InputError, match=r"a\.tsv:3: .*spreadsheet"):
        check_supplied_records(host, family, records)
    settings.saved_model = tmp_path
    check_supplied_records(host, family, records)
    check_supplied_records(
        host,
        SimpleNamespace(is_declared=False, name="theirs"),
        records,
    )
    assert ["a.tsv:3: " in note and "spreadsheet" in note for note in notes] == [True, True]


def test_a_serving_run_names_the_lines_before_any_server_starts(workspace):
    workspace.write("记 录.tsv", "id\tmodel_input\n0\tg=0.5\n1\tg=0,5\n2\tt=1.2E+05\n")
    arguments = "-m", "serving", "--tsv=记 录.tsv", "--run-dir=运 行"
    run = workspace.finish(workspace.start("pytest", *arguments, env={"LC_ALL": "C"}))
    assert (run.exit_code, run.report["measurements"]) == (1, []), run.output
    [reason] = {check["reason"] for check in run.checks("error", "failed").values()}
    assert "记 录.tsv:3: g has 2 values" in reason
    assert "记 录.tsv:4: value 1 of t" in reason
    assert ("spreadsheet" in reason, "1.2E+05" in reason) == (True, False)
