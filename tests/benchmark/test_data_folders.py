"""Folders of files become entries."""

import pytest
from support.file_family import READS, family_with, host_in, write_files
from typer.testing import CliRunner

from recqual.analysis.tsv import Records
from recqual.builders.entries import validation_tsv
from recqual.builders.used_records import prepare_records
from recqual.core.config.configuration import configure
from recqual.core.config.data_entries import entry_reader
from recqual.core.config.selection import select
from recqual.core.errors import InputError
from recqual.core.results.entries import DataUsed, InputFile, Note
from recqual.core.results.input_files import changes
from recqual.tools.main import make_app

LABELS = "def label(self, name, raw): return int(name[0]) if name[0].isdigit() else None"


def prepared(root, family, run="run", **options):
    recorded = []
    records = prepare_records(host_in(root, recorded, run, **options), family, "usual")
    return records, lambda kind: [each for each in recorded if isinstance(each, kind)]


def test_each_entry_keeps_its_raw_data_beside_its_request(tmp_path):
    files = {"b/c/2.TXT": "2", "a.txt": "1", ".a.txt": "x", ".git/a.txt": "x", "notes.md": "x"}
    folder = write_files(tmp_path / "in", files)
    (folder / "b/circle").symlink_to(folder)
    records, recorded = prepared(tmp_path, family_with(tmp_path, READS), benchmark_data="in")
    entries = map(entry_reader(records), range(len(records)))
    assert [(e.name, e.raw, e.request) for e in entries] == [
        ("a.txt", b"1", b"g=1.0"),
        ("b/c/2.TXT", b"2", b"g=2.0"),
    ]
    assert records.is_canonical
    assert "left out: 1, such as notes.md" in recorded(Note)[0].text


def test_the_cache_and_the_receipts_follow_the_contents(tmp_path):
    family = family_with(tmp_path, READS)
    for name in ("in", "copy"):
        write_files(tmp_path / name, {"a.txt": "1"})
    first, recorded = prepared(tmp_path, family, benchmark_data="in")
    assert prepared(tmp_path, family, "second", benchmark_data="copy")[0].path == first.path
    assert not changes(recorded(InputFile), tmp_path / "run")

    write_files(tmp_path / "in", {"a.txt": "2"})
    assert "a.txt was modified" in changes(recorded(InputFile), tmp_path / "run")[0]
    changed, again = prepared(tmp_path, family, "third", benchmark_data="in")
    assert list(changed) == [b"g=2.0"]
    assert again(DataUsed)[0].work != recorded(DataUsed)[0].work

    write_files(tmp_path / "copy", {"joined.txt": "3"})
    with pytest.raises(InputError, match="changed during the run"):
        prepared(tmp_path, family, "second", benchmark_data="copy")


def test_generated_validation_data_is_not_the_benchmark_data(tmp_path):
    family = family_with(tmp_path, READS)
    validation = set(Records(validation_tsv(host_in(tmp_path), family)))
    assert len(validation) == 6
    assert not validation & set(prepared(tmp_path, family)[0])


def test_validation_files_are_all_labelled_or_none_is(tmp_path):
    family = family_with(tmp_path, READS, LABELS)
    folder = write_files(tmp_path / "in", {"0/a.txt": "1", "7/b.txt": "2"})
    tsv = validation_tsv(host_in(tmp_path, validation_data="in"), family)
    assert tsv.read_text() == "id\tmodel_input\tlabel\n0\tg=1.0\t0\n1\tg=2.0\t7\n"
    write_files(folder, {"c.txt": "3"})
    with pytest.raises(InputError, match=r"a\.txt has a label, but .*c\.txt has none"):
        validation_tsv(host_in(tmp_path, run="second", validation_data="in"), family)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": "1", "b.txt": "x"}, r"in/b\.txt cannot become .*\n.*benchmark\.py:6: request"),
        ({"b.txt": "nan"}, r"in/b\.txt: the record .* is not a finite"),
        ({"b.md": "1"}, r"holds no file that ends in \.txt"),
    ],
)
def test_an_unfit_file_is_named(tmp_path, files, message):
    write_files(tmp_path / "in", files)
    with pytest.raises(InputError, match=message):
        prepared(tmp_path, family_with(tmp_path, READS), benchmark_data="in")


def test_a_family_that_generates_nothing_asks_for_a_folder(tmp_path):
    with pytest.raises(InputError, match="Name their folder in --benchmark-data"):
        prepared(tmp_path, family_with(tmp_path, "def request(self, raw): return raw"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation_data": "in"}, "same folder"),
        ({"validation_data": "in/sub"}, "one inside the other"),
        ({"validation_data": "link"}, "same folder"),
        ({"validation_data": "in/sub/a.txt"}, "is not a folder"),
        ({"tsv": "in/sub/a.txt"}, "each give the load's records"),
        ({"model": ["numbers", "wd_dcn"]}, "wd_dcn cannot use a folder"),
    ],
)
def test_folders_that_cannot_be_used_are_refused(tmp_path, options, message):
    family_with(tmp_path, READS)
    (tmp_path / "link").symlink_to(write_files(tmp_path / "in", {"sub/a.txt": "1"}))
    configuration = configure(tmp_path, {"model": ["numbers"], "benchmark_data": "in"} | options)
    with pytest.raises(InputError, match=message):
        select(configuration, contract_alone=False)


def test_the_commands_write_and_check_such_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    family_with(tmp_path, READS)
    write_files(tmp_path / "in", {"a.txt": "1", "b.txt": "2"})

    def run(command):
        return CliRunner().invoke(make_app(), [*command.split(), "--model", "numbers"])

    assert "9 records" in run("data --rows 9 --out out.tsv").output
    assert run("check-data out.tsv").output.startswith("9 records")
    run("data --benchmark-data in --rows 1 --out out.tsv")
    assert list(Records("out.tsv")) == [b"g=1.0"]
    assert "only 2 files" in str(run("data --benchmark-data in --rows 3 --out out.tsv").exception)
    assert run("check-data in").exit_code == 0
    write_files(tmp_path / "in", {"c.txt": "x"})
    checked = run("check-data in")
    assert checked.exit_code == 1
    assert "in/c.txt cannot become a request" in checked.output
