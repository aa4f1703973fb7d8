"""What release 0.1.0 drew of the stored runs, and the names that its manual imports.

tests/data/released-reports was written by that release. Never edit it to get a pass.
"""

import json
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from support.stored import STORED, holds

from recqual.core.results.record import Record
from recqual.reports.answer import answer
from recqual.reports.draw import draw, summary

RELEASED = STORED.parent / "released-reports"
# The only words that have changed since: the released phrase, and today's.
REWORDED = {"No latency bound ": "No latency SLO "}
DOCUMENTED = {
    "recqual": "Benchmark DataEntry",
    # These four are imported by the families that it wrote or shipped, which users copy.
    "recqual.core.family": "Family",
    "recqual.serving.predictor": "Predictor Refused",
    "recqual.analysis.graph": "Graph",
    "recqual.analysis.storage": "storage",
    "recqual.serving.client.blocking": "Connection",
    "recqual.serving.client.result": "LoadResult Outcome",
    "recqual.worker.model.parser": "Input",
    "recqual.worker.model.inputs": "padded mask pooled by_slot flat_slots densified table",
    "recqual.worker.model.layers": "linear mlp add_bias scaled cross_network",
    "recqual.worker.model.interactions": "pairwise_dots factorisation_machine cosine",
    "recqual.worker.model.attention": "masked_mean target_attention transformer_block",
    "recqual.worker.model.experts": "mmoe",
    "recqual.worker.model.variables": "normal",
}


@pytest.fixture(scope="module", params=sorted(path.name for path in RELEASED.iterdir()))
def run(request, tmp_path_factory):
    folder = shutil.copytree(STORED / request.param, tmp_path_factory.mktemp("run") / request.param)
    draw(folder)
    return folder


def released(run, name):
    text = (RELEASED / run.name / name).read_text()
    for old, new in REWORDED.items():
        text = text.replace(old, new)
    return text


def test_report_json_keeps_every_key_and_value(run):
    now = json.loads((run / "report.json").read_text())
    for key, value in json.loads(released(run, "report.json")).items():
        assert holds(now[key], value), f"{key} was {value}, and is {now[key]}"


def test_results_csv_is_the_same(run):
    now = [path.read_text() for path in run.glob("*/results.csv")]
    assert now == [path.read_text() for path in (RELEASED / run.name).glob("results.csv")]


def test_junit_xml_is_the_same(run):
    now = ET.canonicalize(from_file=run / "junit.xml", strip_text=True)
    assert now == ET.canonicalize(released(run, "junit.xml"), strip_text=True)


def test_the_terminal_shows_the_same(run):
    *lines, _ = summary(Record.read(run), 120, colour=False).splitlines()
    then = re.sub(r"([\d.,]+)(–| to )\?", r"≥ \1", released(run, "terminal.txt")).replace(
        "? to ?", "no interval"
    )
    then = then.replace("?–?", "no interval")
    now = " ".join(" ".join(lines).split()).replace(answer(Record.read(run)), "")
    # How a table's cells are spaced and wrapped may change.
    assert sorted(re.findall(r"[^\s─]+", now)) == sorted(re.findall(r"[^\s─]+", then))


def test_what_the_manual_imports_is_there():
    lines = [f"from {name} import {', '.join(each.split())}" for name, each in DOCUMENTED.items()]
    # In a process of its own, since some of them bring TensorFlow.
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
