"""What format 1 stored must go on opening, whole. Never edit tests/data/format-1 to get a pass.

Its runs are real ones, with their paths replaced and their logs, traces and inputs left out.
"""

import json
import shutil

import pytest
from support.stored import STORED, holds

from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.core.results.record import Record
from recqual.reports.draw import draw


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
