import pytest
from support.workspace import Workspace

from recqual.core.errors import InputError
from recqual.core.files import write_new_files
from recqual.tools.starting import new


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_the_printed_command_passes_every_check_beside_upstream_scripts(tmp_path):
    workspace = Workspace(tmp_path / "work space", small=False)
    theirs = workspace.write("modelzoo/my-model/train.py", "raise SystemExit('never run')")
    started = workspace.recqual("new", "my-model")
    assert started.output.endswith("Next: pytest -m contract --model my-model\n")
    run = workspace.pytest("-m", "contract", "--model", "my-model")
    assert run.exit_code == 0, run.output
    assert not run.checks("skipped")
    assert any("numpy_reference" in name for name in run.checks("passed"))
    assert theirs.read_text() == "raise SystemExit('never run')"


def test_outside_a_workspace_the_next_command_is_one_that_works_there(here, capsys):
    new("mine")
    assert capsys.readouterr().out.endswith("Next: recqual qualify -m contract --model mine\n")


def test_it_says_when_it_hides_a_packaged_family(here, capsys):
    new("wd_dcn")
    assert "hides the packaged wd_dcn" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["", "all", "a,b", "a b", "../up", "a/b", ".a", "-a", "a\n", "a" * 65]
)
def test_a_name_that_cannot_be_selected_is_refused(here, name):
    with pytest.raises(InputError, match="cannot name a family"):
        new(name)
    assert not list(here.iterdir())


@pytest.mark.parametrize("name", ["network.py", "reference.py", "model.toml"])
def test_one_file_in_the_way_stops_them_all(here, name):
    mine = here / "modelzoo/mine" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(InputError, match=f"modelzoo/mine already has {name}"):
        new("mine")
    assert [path.read_text() for path in mine.parent.iterdir()] == ["mine"]


def test_a_file_where_the_folder_belongs_is_named(here):
    (here / "modelzoo").write_text("mine")
    with pytest.raises(InputError, match="modelzoo is not a folder"):
        new("mine")


def test_a_write_that_fails_takes_back_the_files_and_folders_before_it(here):
    with pytest.raises(OSError, match="too long"):
        write_new_files(here / "a/b", {"first": b"1", "x" * 300: b"2"})
    assert not list(here.iterdir())
