"""Builds through `recqual build` and pytest: once, repeatably, and never half done."""

import filecmp
import json
import shutil

import psutil
import pytest
from support.workspace import REPOSITORY, Workspace, is_alive, wait_until

from recqual.builders import model
from recqual.builders.cache import made_once
from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.hosts.host import Host


def finished_builds(workspace):
    return sorted(workspace.root.glob("modelzoo/wd_dcn/result/[!.]*/saved_model/1"))


def own_copy_of_wd_dcn(workspace):
    folder = workspace.root / "modelzoo/wd_dcn"
    shutil.copytree(REPOSITORY / "modelzoo/wd_dcn", folder, ignore=shutil.ignore_patterns("result"))
    return folder


@pytest.mark.slow
def test_a_killed_build_is_made_again_once_and_gives_the_same_bytes(tmp_path, workspace):
    fresh = Workspace(tmp_path / "fresh")
    killed = fresh.start("recqual", "build", "--model=wd_dcn")
    wait_until(lambda: list(fresh.root.glob("modelzoo/wd_dcn/result/.*.partial-*/checkpoint-*")))
    workers = psutil.Process(killed.pid).children(recursive=True)
    killed.kill()
    fresh.finish(killed)
    wait_until(lambda: not any(map(is_alive, workers)))
    assert finished_builds(fresh) == []

    both = [
        fresh.start("pytest", "--model=wd_dcn", "-k", "op_count", *more) for more in (["-n2"], [])
    ]
    runs = [fresh.finish(process) for process in both]
    assert [run.exit_code for run in runs] == [0, 0], runs
    purposes = [command["purpose"] for run in runs for command in run.report["commands"]]
    assert purposes.count("the build of wd_dcn") == 1
    assert not list(fresh.root.glob("modelzoo/wd_dcn/result/.*.partial-*"))

    elsewhere = workspace.recqual("build", "--model=wd_dcn", "--out=out")
    assert "id by slot" in elsewhere.output
    (build,) = finished_builds(fresh)
    files = [str(path.relative_to(build)) for path in build.rglob("*") if path.is_file()]
    same, *_ = filecmp.cmpfiles(build, workspace.root / "out/saved_model/1", files, shallow=False)
    assert len(same) == len(files) == 3


@pytest.fixture
def version(tmp_path, monkeypatch):
    """The folder that a build would get, without building it."""
    workspace = Workspace(tmp_path, small=False)
    folder = own_copy_of_wd_dcn(workspace)
    monkeypatch.setattr(model, "made_once", lambda *_: {})

    def find(*overrides, **options):
        host = Host(configure(tmp_path, options), tmp_path / "run", lambda _: None)
        return model.build_model(
            host, load_family(folder, overrides), host.settings.build_python
        ).saved_model

    return find


def test_a_build_is_reused_until_its_settings_or_sources_change(tmp_path, version):
    first = version()
    (tmp_path / "modelzoo/wd_dcn/test_more.py").write_text("# not a source of the build")
    assert version("usual.fill.t=3", "contract.batch=2", "t.role=other") == first
    changed = [version(each) for each in ("seed=1", "steps=1", "t.dim=3", "training.fill.t=3")]
    with (tmp_path / "modelzoo/wd_dcn/network.py").open("a") as network:
        network.write("# edited\n")
    assert len({first, version(), *changed}) == 6


def test_a_build_is_not_reused_by_another_or_a_patched_tensorflow(tmp_path, version):
    library = tmp_path / "site/tensorflow/libtensorflow_framework.so.2"
    library.parent.mkdir(parents=True)
    library.with_name("__init__.py").touch()
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH={tmp_path}/site exec {shutil.which("python3")} "$@"')
    python.chmod(0o755)
    versions = {version()}
    for content in ("stock", "patched"):
        library.write_text(content)
        versions.add(version(build_python=str(python)))
    assert len(versions) == 3


def test_a_damaged_artifact_is_made_again_and_a_failed_one_leaves_nothing(tmp_path):
    def make(out):
        (out / "data").write_text("whole")
        return {}

    def fail(out):
        make(out)
        raise RuntimeError

    folder = tmp_path / "artifact"
    with pytest.raises(RuntimeError):
        made_once(folder, fail)
    assert not any(path.is_dir() for path in tmp_path.iterdir())
    made_once(folder, make)
    assert made_once(folder, fail) == json.loads((folder / "receipt.json").read_text())
    for damaged in "cut", "wh\0le":
        (folder / "data").write_text(damaged)
        made_once(folder, make)
        assert (folder / "data").read_text() == "whole"


def test_an_error_in_the_network_names_its_line(tmp_path):
    workspace = Workspace(tmp_path)
    (own_copy_of_wd_dcn(workspace) / "network.py").write_text("def build(*a, **k):\n    1 / 0\n")
    run = workspace.pytest("--model=wd_dcn", "-k", "op_count")
    assert (run.exit_code, run.report["verdict"]) == (1, "failed")
    assert "network.py:2: ZeroDivisionError" in run.output
    assert "Traceback" not in run.output
    assert len(run.checks("error")) == len(run.checks()) == 7
    assert finished_builds(workspace) == []


def test_a_copy_of_a_family_with_its_builds_writes_its_own_tsv(workspace):
    assert workspace.recqual("new", "first").exit_code == 0
    assert workspace.recqual("build", "--model=first").exit_code == 0
    shutil.copytree(workspace.root / "modelzoo/first", workspace.root / "modelzoo/second")
    done = workspace.recqual("build", "--model=second", "--out=out")
    assert (done.exit_code, (workspace.root / "out/second.tsv").is_file()) == (0, True), done.output
