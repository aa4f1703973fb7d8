import bz2
import gzip
import lzma
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recqual.analysis import tsv, tsv_text
from recqual.analysis.errors import InputError
from recqual.analysis.tsv import Records

RECORDS = [b"g=1;t=2,3", b"t=", "s=中 文".encode()]
CLEAN = "id\tmodel_input\n0\tg=1;t=2,3\n1\tt=\n2\ts=中 文\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": CLEAN.replace("\n", "\n\n\t \n"),
    "trailing blanks": CLEAN.replace("\n", " \t\n"),
    "title": "Sample, seed=1\n\n" + CLEAN,
    "no header": CLEAN.partition("\n")[2],
    "no header, bom": "\ufeff" + CLEAN.partition("\n")[2],
    "quoted": '"id"\t"model_input"\n"0"\t"g=1;t=2,3"\n1\t"t="\n2\t"s=中 文"\n',
    "swapped": "model_input\tid\ng=1;t=2,3\t0\nt=\t1\ns=中 文\t2\n",
    "extra": 'id\tnote\tmodel_input\tx\n0\t"a\t""b"""\tg=1;t=2,3\ty=1\n1\t\tt=\n2\t5"\ts=中 文\t\n',
    "header in words": CLEAN.replace("model_input", "Model Input") + "\n",
    "title with a comma": "Columns: id, model_input\n" + CLEAN,
    "no header, rounded ids": CLEAN.partition("\n")[2].replace("0\t", "1.2E+05\t"),
    "no header, swapped": "g=1;t=2,3\t0\nt=\t1\ns=中 文\t2\n",
    "no header, extra": "0\tg=1;t=2,3\t1\n1\tt=\t0\n2\ts=中 文\t1\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "gzip with a bom": gzip.compress(CLEAN.partition("\n")[2].encode("utf-8-sig")),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


def records(folder, content, **options):
    (folder / "data.tsv").write_bytes(content.encode() if isinstance(content, str) else content)
    return Records(folder / "data.tsv", **options)


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    found = records(tmp_path, SAVED[form])
    assert list(found) == RECORDS
    assert not found.is_canonical


@pytest.mark.parametrize(
    "text",
    [CLEAN, CLEAN[:-1], "\ufeff" + CLEAN, CLEAN.replace("model_input", "Model_Input")],
    ids=["clean", "no last line end", "bom", "header case"],
)
def test_files_that_brpc_client_reads_alike(tmp_path, text):
    found = records(tmp_path, text)
    assert list(found) == RECORDS
    assert found.is_canonical


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ["data.tsv", "data.tsv.gz"])
def test_the_content_decides_and_bytes_that_are_no_utf8_are_kept(tmp_path, name, packed):
    (tmp_path / name).write_bytes(packed(CLEAN.encode("gbk")))
    found = Records(tmp_path / name)
    assert (found[2], found.is_canonical) == ("s=中 文".encode("gbk"), packed is bytes)


def test_the_header_can_be_stated(tmp_path):
    assert list(records(tmp_path, SAVED["no header"], has_header=True)) == RECORDS[1:]
    assert records(tmp_path, SAVED["no header"], has_header=False).is_canonical
    assert records(tmp_path, CLEAN, has_header=False)[0] == b"model_input"


def test_a_quote_within_quotes_is_one_quote(tmp_path):
    found = records(tmp_path, 'id\tmodel_input\n0\ts=a""b\n1\t"s=a""b"\n2\t"s=c"\n')
    assert list(found) == [found[0], found[-2], found[2]] == [b's=a""b', b's=a"b', b"s=c"]


def test_a_stray_quote_stays_and_leaves_the_other_cells_alone(tmp_path):
    found = records(tmp_path, 'note\tmodel_input\n"5 inch\t"g=1,2"\n"a"b\t"s=""c"""\nx\t"s"=d\n')
    assert list(found) == [b"g=1,2", b's="c"', b'"s"=d']


def test_a_quoted_record_may_be_longer_than_csv_allows_by_default(tmp_path):
    record = b"b=" + b"A" * 200_000
    assert list(records(tmp_path, b'id\tmodel_input\n0\t"%s"\n' % record)) == [record]


def test_a_link_shares_the_index_and_a_copy_does_not(tmp_path, monkeypatch):
    original = records(tmp_path, SAVED["gzip"])
    (tmp_path / "link").hardlink_to(original.path)
    (tmp_path / "other").write_text(CLEAN + "3\tg=2\n")
    assert len(original.reopened(tmp_path / "other")) == 4
    monkeypatch.delattr(Records, "_index")
    link = original.reopened(tmp_path / "link")
    del original
    assert (list(link), link.place(2)) == (RECORDS, f"{tmp_path / 'link'}:4")


@pytest.mark.parametrize(("filler", "cause"), [(b"\0", "binary"), (b"1", "the line is over")])
def test_unpacking_stops_at_what_cannot_be_records(tmp_path, monkeypatch, filler, cause):
    monkeypatch.setattr(tsv_text, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(InputError, match=cause):
        records(tmp_path, SAVED["gzip"] + gzip.compress(filler * (1 << 20), 1) * 200)
    with tsv_text.open_as_utf8(tmp_path / "data.tsv")[0] as copy:
        assert copy.seek(0, 2) < 4 << 20


def test_batches_wrap_round(tmp_path):
    found = records(tmp_path, CLEAN)
    assert found.batch(5, 7) == (RECORDS * 4)[5:12]
    assert (len(found), found[-1], found.batch(0, 0)) == (3, RECORDS[-1], [])


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_rows_and_lines_across_chunks(tmp_path, monkeypatch, end):
    monkeypatch.setattr(tsv, "_READ_BYTES", 50)
    lines = ["id\tmodel_input"] + [f"{i}\tt={i}" if i % 40 else "\t" for i in range(2, 200)]
    found = records(tmp_path, end.join(lines) + end)
    assert list(found) == [b"t=%d" % i for i in range(2, 200) if i % 40]
    assert [found[row] for row in found.rows_with(b"=7")] == [r for r in found if b"=7" in r]
    assert all(found[row] == b"t=%d" % found.line_number(row) for row in range(len(found)))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("id\tmodel_input\n\n", "no records"),
        ("id,model_input\n0,g=1\n", "not separated by tabs"),
        ("hello\nworld\n", "neither the header"),
        (CLEAN + "3 g=1\n", r"tsv:5: the record should be in column 2"),
        (CLEAN + "3\tg=1;\tt=2\n", r"tsv:5: a tab splits the record"),
        (CLEAN + "3\tg=1\n" * 99 + "\0", r"tsv:104: binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "binary"),
        (SAVED["gzip"][:-9], "damaged gzip"),
        (SAVED["gzip"][:12] + b"\xff" * 40, "damaged gzip"),
        (SAVED["xz"][:30] + b"\xff" * 40, "or other compressed file"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "is a spreadsheet"),
        (SAVED["utf-16"][:-1], "damaged UTF-16"),
        (CLEAN + "3\t\n", "tsv:5: the `model_input` cell is empty or missing"),
        ("id\n0\n1\n", "the `model_input` cell is empty or missing"),
        ("id,model_input,label\n0,g=1,0\n", "tsv:1: the columns are not separated by tabs"),
        ('0,"g=1;t=2,3"\n1,g=2\n', "tsv:1: the columns are not separated by tabs"),
        ("Sample, seed=1\n0\tg=1\n1\tg=2\n", "tsv:1: the record should be in column 2"),
        (CLEAN + CLEAN, "tsv:5: a header among the records"),
        ("model_input\tModel_Input\ng=1\tg=2\n", "tsv:1: two columns are named"),
        (CLEAN + "3\tt=12\t34\n", "tsv:5: a tab splits the record"),
        (CLEAN + "3\ta\r4\tb\n", "tsv:5: a carriage return"),
        ('model_input\tid\n"g=1;\nt=2"\t0\n', "tsv:2: a quote is not closed"),
        (CLEAN + "3" + "\t" * 70_000 + "\n", "tsv:5: over 65,536 columns"),
        (b"PK\3\4\x14\0", "is a spreadsheet"),
    ],
    ids=range(25),
)
def test_unusable_files(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        records(tmp_path, content)


def test_an_endless_line(tmp_path):
    with pytest.raises(InputError, match="over 16 MB"):
        records(tmp_path, CLEAN + "3\t" + "1" * tsv_text.MAX_LINE_BYTES)


def test_a_missing_or_shrinking_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        Records(tmp_path / "absent")
    found = records(tmp_path, CLEAN)
    found.path.write_text("")
    with pytest.raises(InputError, match="became shorter"):
        found.batch(0, 2)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["\t", "\n", "\r\n", " ", '"', "0", "g=1", "7\tt=1\n"])))
def test_canonical_means_that_brpc_client_reads_the_same(tmp_path_factory, pieces):
    body = "".join(pieces).encode()
    with suppress(InputError):
        found = records(tmp_path_factory.getbasetemp(), b"id\tmodel_input\n" + body)
        theirs = [line.partition(b"\t")[2] for line in body.removesuffix(b"\n").split(b"\n")]
        assert list(found) == theirs or not found.is_canonical
        assert list(found) == [found[row] for row in range(len(found))]
