import gzip

import pytest

from recqual.analysis.errors import InputError
from recqual.analysis.labelled import has_label_column, read_labelled

PLAIN = "model_input\tlabel\ng=0.1\t0\ng=0.9\t1\n"


def read(tmp_path, content, outputs=()):
    path = tmp_path / "labels.tsv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labelled(path, outputs)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode(), mtime=0),
        'My labels\n\n"Label"\tid\tMODEL_INPUT\t\n 0.0 \t7\t"g=0.1"\n\nTRUE\t8\tg=0.9\t\n',
        "seed=1\nModel Input\tlabel\ng=0.1\t0E+00\ng=0.9\t1.000000000000000000e+00\n",
        "7\tg=0.1\t0\n8\tg=0.9\t1\n",
    ],
    ids=["no last newline", "bom", "cr", "utf-16", "gzip", "spreadsheet", "exponent", "no header"],
)
def test_a_file_is_read_as_people_save_it(tmp_path, content):
    found = read(tmp_path, content)
    assert found.records == [b"g=0.1", b"g=0.9"]
    assert found.labels("label", 2).tolist() == [0, 1]


def test_a_quote_within_quotes_is_one_quote(tmp_path):
    assert read(tmp_path, 'model_input\tlabel\n"s=a""b"\t1\n').records == [b's=a"b']


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no column `model_input`"),
        ("model_input\tlabel\n", "no records"),
        ("0\tg=0.1\n1\tg=0.2\n", ":1: with no header, just one column must hold only 0 and 1"),
        ("g=0.1\t0\t1\n", "and 2 do"),
        (PLAIN + PLAIN, ":4: a header among the records"),
        (PLAIN + "g=0.5\t1,000\n", ":4: `label` is `1,000`"),
        ("model_input,label\ng=1,0\n", ":1: the columns are not separated by tabs"),
        ("label\tmodel_input\tLabel\n", ":1: two columns are named `label`"),
        (PLAIN + "\ng=0.5\tmaybe\n", ":5: `label` is `maybe`"),
        (PLAIN + "g=0.5\t0.5\n", ":4: `label` is `0.5`"),
        (PLAIN + "g=0.5\t-1\n", ":4: `label` is `-1`"),
        (PLAIN + "g=0.5\n", ":4: `label` is empty"),
        (PLAIN + "\t1\n", ":4: `model_input` is empty"),
        (PLAIN + "g=0.5\t1\t1\n", ":4: 3 columns under a header of 2"),
        (PLAIN + "g=\0\t1\n", ":4: binary data"),
    ],
)
def test_an_error_names_the_file_and_the_line(tmp_path, content, words):
    with pytest.raises(InputError, match=r"labels\.tsv") as error:
        read(tmp_path, content)
    assert words in str(error.value)


def test_each_output_finds_its_column(tmp_path):
    found = read(tmp_path, "model_input\tCVR\tlabel\tnote\ng=1\t1\t3\tany text\n", ["ctr", "cvr"])
    assert found.columns_for(["ctr", "cvr", "other"]) == {"ctr": "label", "cvr": "cvr"}
    assert has_label_column(found.path)
    with pytest.raises(InputError, match=":2: `label` is `3`: write 0 or 1"):
        found.labels("label", 2)
    unlabelled = read(tmp_path, "id\tmodel_input\n1\tg=1\n")
    assert not has_label_column(unlabelled.path)
    with pytest.raises(InputError, match="has no labels"):
        unlabelled.columns_for(["score"])
