"""What a run holds, and the guards around its inputs."""

import os
import sysconfig
from types import SimpleNamespace

import pytest

from recqual.builders import run_inputs as holding
from recqual.builders.environment import family_interpreters
from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.core.errors import InputError
from recqual.core.results import resuming
from recqual.core.results.entries import CheckSelection, RunStarted
from recqual.core.results.input_files import changes
from recqual.core.results.record import Record
from recqual.hosts.host import Host
from recqual.serving.model_under_test import ModelUnderTest


def host_in(folder, **options):
    return Host(configure(folder, options), folder / "run", lambda _: None)


def held(tmp_path, is_supplied):
    original = tmp_path / "a.tsv"
    original.write_text("first")
    (own,) = holding.hold([original], tmp_path, tmp_path / "run/inputs", is_supplied)
    return original, own


def test_a_rebuild_or_an_overwrite_does_not_reach_the_runs_own_file(tmp_path):
    original, own = held(tmp_path, is_supplied=True)
    original.write_text("overwritten in place")
    assert own.read_text() == "first"

    own.unlink()
    original, own = held(tmp_path, is_supplied=False)
    assert own.samefile(original)
    original.unlink()
    original.write_text("rebuilt")
    assert own.read_text() == "first"


def test_a_large_linked_file_that_changes_spoils_the_step(tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "_COPIED_UP_TO", 1)
    original, own = held(tmp_path, is_supplied=True)
    host = host_in(tmp_path)
    inputs = holding.record_files(host, "m", "data", [own])
    subject = ModelUnderTest(
        host, SimpleNamespace(name="m", benchmark=None, inputs=None), "c", None, None, inputs
    )
    with pytest.raises(InputError, match=r"changed during the run: .*a\.tsv has 7 bytes, not 5"):
        subject.once("step", None, lambda: original.write_text("changed"))
    with pytest.raises(InputError, match="changed during the run"):
        subject.once("step", None, pytest.fail)


@pytest.mark.parametrize(("hashed", "touched"), [(False, 1), (True, 0)])
def test_a_hash_tells_a_touched_file_from_a_changed_one(tmp_path, hashed, touched):
    original, _ = held(tmp_path, is_supplied=True)
    inputs = holding.record_files(host_in(tmp_path, hash=hashed), "m", "data", [original])
    os.utime(original, (1, 1))
    assert len(changes(inputs, tmp_path)) == touched
    original.write_text("other")
    os.utime(original, (2, 2))
    assert "a.tsv was modified" in changes(inputs, tmp_path)[0]


def test_resume_names_another_mode_or_workspace_and_a_switch_of_the_baseline(tmp_path):
    def configured(value, onednn):
        baseline = f"modes.baseline.env.TF_ENABLE_ONEDNN_OPTS = {onednn}"
        (tmp_path / "recqual.toml").write_text(f'mode = "a"\nmodes.a.env.A = {value}\n{baseline}')
        return configure(tmp_path, {})

    started = RunStarted(
        **dict.fromkeys(["run_id", "time", "command", "recqual_version"], ""),
        workspace="/elsewhere",
        settings={},
        asked=CheckSelection(modes=resuming.declared_modes(configured(1, 0))),
    )
    record = Record(tmp_path, [started])
    (place,) = resuming.changed_settings(record, configured(1, 0))
    assert place.endswith("not /elsewhere")
    for changed in (2, 0), (1, 1):
        _, mode = resuming.changed_settings(record, configured(*changed))
        assert mode.startswith("modes.a.env ")


def test_a_script_that_installs_into_the_common_environment_is_an_error(tmp_path, monkeypatch):
    """The common environment is a stand-in, since the real one must not be touched."""
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(tmp_path))
    (tmp_path / "model.toml").write_text('features.x.type = "float"\ncases.usual = {}')
    installs = f"import os; os.mkdir({str(tmp_path / 'stray-1.0.dist-info')!r})"
    (tmp_path / "prepare_environment.py").write_text(installs)
    with pytest.raises(InputError, match=r"changed the common environment: stray-1\.0"):
        family_interpreters(host_in(tmp_path), load_family(tmp_path))
