"""recqual as a wheel and from a git URL. Its dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from support.workspace import REPOSITORY, SMALL

OFFLINE = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "PYTHON"))}


def run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the files of this one, and a build and a run that no wheel may hold."""
    if not (REPOSITORY / ".git").exists():
        pytest.skip("this copy of recqual is not a git repository")
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-coz", "--exclude-standard", cwd=REPOSITORY).split("\0"):
        if name and os.path.lexists(REPOSITORY / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, copy / name, follow_symlinks=False)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-qmall",
        cwd=copy,
    )
    for stray in ("modelzoo/wd_dcn/result/abc/stray.toml", "reports/runs/one/stray.py"):
        (copy / stray).parent.mkdir(parents=True)
        (copy / stray).touch()
    return copy


def install(requirement, folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    run(*pip, "install", *OFFLINE, "--ignore-installed", requirement, cwd=folder)
    return site


@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_copy_qualifies_in_an_empty_folder(source, tmp_path, form):
    requirement = f"git+{source.as_uri()}"
    if form == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *OFFLINE, source, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
        names = zipfile.ZipFile(requirement).namelist()
        assert all(name.startswith("recqual") and "stray" not in name for name in names)
    site = install(requirement, tmp_path / "venv")
    before = sorted(site.rglob("*"))

    empty = tmp_path / "empty"
    empty.mkdir()
    selection = ["--model=wd_dcn", *(f"--set={each}" for each in SMALL), "--lock-dir=locks"]
    if form == "git":  # the wheel has run every clause
        selection += ["-k", "op_count"]
    output = run(tmp_path / "venv/bin/recqual", "qualify", "-m", "contract", *selection, cwd=empty)
    assert "QUALIFIED" in output
    assert "warning" not in output
    assert sorted(site.rglob("*")) == before
    where = run(tmp_path / "venv/bin/python", "-c", "import recqual; print(recqual)", cwd=empty)
    assert str(site) in where
    if form == "wheel":  # in a checkout, the suite is then found in two places
        listed = run(tmp_path / "venv/bin/python", "-B", "-m", "pytest", "--co", "-q", cwd=source)
        assert listed.count("test_op_count[wd_dcn-MatMul]") == 1


def test_another_projects_pytest_is_not_disturbed(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser):\n    parser.addoption('--model')\n"
    )
    (tmp_path / "test_theirs.py").write_text(
        "import sys\n"
        "def test_it(pytestconfig):\n"
        "    assert pytestconfig.getoption('--model') == 'theirs'\n"
        "    assert pytestconfig.pluginmanager.has_plugin('recqual')\n"
        "    assert 'recqual.fixtures.plugin' not in sys.modules\n"
    )
    assert "1 passed" in run(sys.executable, "-B", "-m", "pytest", "--model=theirs", cwd=tmp_path)
    assert not (tmp_path / "reports").exists()
