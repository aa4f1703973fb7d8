"""What format 1 stored must go on opening, whole. Never edit tests/data/format-1 to get a pass.

Its runs are real ones, with their paths replaced and their logs, traces and inputs left out.
The same holds for the files in tests/data/356c763, whose runs test_released_reports.py opens.
"""

import json
import shutil
import tomllib

import pytest
from support.stored import STORED, holds

from recqual.builders.cache import intact_receipt
from recqual.builders.variant_label import read_label
from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.core.results.record import Record
from recqual.reports.draw import draw

RELEASED = STORED.parent / "356c763"
TWIN = RELEASED / "workspace/modelzoo/mine"


@pytest.mark.parametrize(
    ("name", "verdict", "checks", "windows"),
    [("serving-run", "inconclusive", 18, 6), ("capacity-run", "qualified", 3, 7)],
)
def test_a_stored_run_is_read_whole_and_drawn(tmp_path, name, verdict, checks, windows):
    run = shutil.copytree(STORED / name, tmp_path / "moved")
    stored = list(map(json.loads, (run / "record.jsonl").read_text().splitlines()))
    assert holds([entry.model_dump(mode="json") for entry in Record.read(run).entries], stored)

    assert draw(run).name == verdict
    report = json.loads((run / "report.json").read_text())
    assert (len(report["checks"]), len(report["measurements"])) == (checks, windows)
    assert "<svg" in (run / "report.html").read_text()


def test_a_stored_run_can_be_compared(workspace):
    record = (STORED / "serving-run/record.jsonl").read_text()
    workspace.write("other/record.jsonl", record.replace('"run_id": "', '"run_id": "other-', 1))
    compared = workspace.recqual("compare", STORED / "serving-run", "other")
    assert compared.exit_code == 0, compared.output
    assert "dnn" in compared.output


def test_a_stored_declaration_and_settings_load(tmp_path):
    assert load_family(STORED).declaration.contract.ops["MatMul"] == 7
    settings = configure(tmp_path, {}, STORED / "settings.toml").settings
    assert (settings.qps, settings.timeout_ms) == ([100, 350], 500)
    assert settings.modes["patched"].evidence.ops == ["KP*"]


def written(path):
    """A TOML file's values. Its format is checked on reading, and is not kept."""
    values = tomllib.loads(path.read_text("utf-8"))
    assert values.pop("format") == 1
    return values


@pytest.fixture
def configuration(tmp_path):
    root = shutil.copytree(RELEASED / "workspace", tmp_path / "moved")
    for name in "fused/saved_model.pb", "distilled/saved_model.pb", "fused.pbtxt", "libfused.so":
        (root / "exports" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "exports" / name).touch()
    return configure(root, {})


def test_settings_with_every_table_and_every_key_of_a_mode_open_whole(configuration):
    read = configuration.settings.model_dump_json().replace(f"{configuration.workspace.root}/", "")
    assert holds(json.loads(read), written(RELEASED / "workspace/recqual.toml"))


def test_a_twins_declaration_opens_whole():
    stored = written(TWIN / "model.toml")
    # It only asks that records reach the graph, which a later release may ask of every family.
    assert stored["contract"].pop("reach") is True
    read = load_family(TWIN).declaration.model_dump(mode="json")
    assert holds(read, stored)
    assert read["contract"].get("reach", True) is True


def test_a_fitted_case_opens_whole(configuration):
    workspace = configuration.workspace
    family = load_family(workspace.modelzoo / "mine", workspace=workspace)
    read = family.declaration.cases["real"].model_dump(mode="json")
    assert holds(read, written(TWIN / "cases/real.toml"))


def test_a_receipt_opens_whole_and_vouches_for_its_files(tmp_path):
    build = shutil.copytree(RELEASED / "build", tmp_path / "moved")
    assert holds(intact_receipt(build), json.loads((build / "receipt.json").read_text()))
    tsv = build / "wd_dcn.tsv"
    tsv.write_bytes(tsv.read_bytes()[::-1])
    assert intact_receipt(build) is None


def test_a_variants_label_opens_whole():
    stored = json.loads((RELEASED / "variant/assets.extra/recqual_variant.json").read_text())
    assert holds(read_label(RELEASED / "variant").model_dump(mode="json"), stored)
