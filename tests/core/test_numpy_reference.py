import pytest

from recqual.core.config import family_code as module
from recqual.core.config.family import load_family
from recqual.core.errors import InputError
from recqual.tools.starting import new


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new("mine")
    return tmp_path / "modelzoo/mine"


def test_a_reference_that_cannot_load_names_its_line(folder):
    (folder / "reference.py").write_text("\ndef scores(:\n")
    with pytest.raises(InputError, match=r"mine/reference\.py:2: loading it failed with SyntaxE"):
        module.numpy_reference(load_family(folder, ()))


def test_a_reference_that_raises_names_its_line(folder, monkeypatch):
    (folder / "reference.py").write_text("def scores(weights, *_):\n    return weights['lost']\n")
    monkeypatch.setattr(module, "read_weights", lambda _: {})
    reference = module.numpy_reference(load_family(folder, ()))
    with pytest.raises(InputError, match=r"reference\.py:2: `scores` failed with KeyError: 'lost'"):
        reference.scores(folder, [])


def test_a_family_needs_no_reference(folder):
    (folder / "reference.py").unlink()
    assert module.numpy_reference(load_family(folder, ())) is None
