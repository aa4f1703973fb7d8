import pytest

from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.analysis.tsv import Records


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
