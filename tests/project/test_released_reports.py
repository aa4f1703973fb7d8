"""What earlier releases stored and drew of their runs, and the names that their manual gives.

Keys, numbers and verdicts are pinned, and sentences are not. tests/data/released-reports was drawn
from tests/data/format-1. Each run in tests/data/356c763 is a real one of that commit, with its
paths replaced, beside what that commit drew of the record alone. Never edit them to get a pass.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

import pytest
import typer
from support.stored import STORED, holds
from typer.testing import CliRunner

from recqual.core.config.settings import Settings
from recqual.core.results.record import Record
from recqual.reports.draw import draw, summary
from recqual.tools.main import make_app

OLDER_REPORTS, RUNS = STORED.parent / "released-reports", STORED.parent / "356c763/runs"
OLDER, NEWER = (sorted(path.name for path in each.iterdir()) for each in (OLDER_REPORTS, RUNS))
# `compare` takes runs that measured under a load, and `history` those that finished with a figure.
UNDER_LOAD = {*NEWER} - {"compression", "fidelity", "flame", "killed-in-compression", "ops"}
UNDER_LOAD -= {"profile", "timeline", "tuning"}
IN_HISTORY = UNDER_LOAD - {"killed-in-windows"} | {"profile"}

# How the paths of report.json's free text end. Such a key must stay, whatever it holds.
FREE_TEXT = (
    *(".answer", ".reason", ".gate_reason", ".details", ".notes", ".not_checked", ".remark"),
    *(".note", ".claim", ".certainty", ".description", ".deviations", ".load_source", ".run_by"),
    *(".commands.purpose", ".vetted.evidence", ".profiles.evidence", ".vetted.reference"),
    *(".profiles.reference", ".set_up_differences.name"),
)
# These say why in free text, and it is a verdict that they are set at all.
SET_OR_NOT = (".void", ".out", ".client_limit", ".unchecked", ".interruption")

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
# From docs/settings.md of 356c763. Each of these options is also a key of recqual.toml.
OPTIONS = """
    --model --case --set --saved-model --tsv --benchmark-data --validation-data --reference
    --reference-outputs --build-python --build-container --validate-container --legacy-python
    --legacy-container --mode --threads --client-cpus --client --client-processes --instances
    --endpoint --served-name --served-version --qps --batch --duration --warmup --timeout-ms
    --max-inflight --arrivals --prewarm --compile-time --repeat --retries --load-seed
    --timeline-batch --traces --flame --save-op --save-real-data --profile-batches
    --profile-warmup --profile-repeats --profile-duration --labelled --variants --prune --variant
    --slo-p99-ms --cpu-target --confirm-duration --metric --margin --precision --budget --schedule
    --control --gate --baseline-run --allow-unlike --fetch --store --store-models --store-datasets
    --store-part-mb --plan --prepare-only --resume --hash --run-timeout --run-dir --host-name
    --lock-dir --step-timeout
"""
OPTIONS_WITHOUT_A_KEY = "--config --no-fetch --suite-only --dist --tx"
MARKERS = "preflight contract parity serving timeline flame ops capacity profile compression tune"
TABLES = {
    "modes": "base description saved_model session_config op_libraries exact python server"
    " container env flags threads cpus memory_nodes evidence compile_log vary",
    "containers": "image python user optional cpus memory_nodes quota_cores mounts",
    "binaries": "command folder container env timeout_s",
    "own_variants": "",
    "hosts": "python folder",
}
COMMANDS = {
    "qualify": "",
    "init": "",
    "build": "--model --out --variant --prune --force --set --config --case",
    "data": "--model --out --rows --benchmark-data --force --set --config --case",
    "check-data": "--model --set --config",
    "inspect": "--json --outputs",
    "twin": "--name --outputs --keep-bias-add --map --config",
    "fit": "--model --case --force",
    "new": "",
    "report": "",
    "notes": "--into",
    "compare": "--out --margin --allow-unlike",
    "history": "--out --json",
    "clean": "--older-than --dry-run",
    "store": "--model-name --store --root --source --dry-run --force --prune --store-part-mb"
    " --set --config",
    "timeline": "--out",
}


@dataclass
class Redrawn:
    folder: Path  # the record, and what is drawn of it now
    released: Path  # what was drawn of it then

    def released_text(self, name):
        if (plain := self.released / name).exists():
            return plain.read_text("utf-8")
        return gzip.decompress((self.released / f"{name}.gz").read_bytes()).decode()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    found = {name: Redrawn(root / "older" / name, OLDER_REPORTS / name) for name in OLDER}
    found |= {name: Redrawn(root / "newer" / name, RUNS / name) for name in NEWER}
    for name in OLDER:
        shutil.copytree(STORED / name, found[name].folder)
    for run in (found[name] for name in NEWER):
        run.folder.mkdir(parents=True)
        (run.folder / "record.jsonl").write_text(run.released_text("record.jsonl"), "utf-8")
    return found


@pytest.fixture(scope="module")
def drawn(runs):
    """`drawn(name)` draws a run once, so that one which cannot be drawn fails alone."""

    def run(name):
        if not (runs[name].folder / "report.html").exists():
            draw(runs[name].folder)
        return runs[name]

    return run


def recqual(command, *arguments):
    done = CliRunner().invoke(
        make_app([command]), [command, *map(str, arguments)], catch_exceptions=False
    )
    assert done.exit_code == 0, done.output
    return done.stdout


def changes(now, then, path=""):
    """Each key, number and verdict of `then` that `now` has lost or changed."""
    field = re.sub(r"\[\d+]", "", path)
    if field.endswith(FREE_TEXT):
        return
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from changes(now[key], value, f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from changes(*pair, f"{path}[{index}]")
    elif not is_same(now, then, field):
        yield f"{path} was {then!r:.200}, and is {now!r:.200}"


def is_same(now, then, field):
    if field.endswith(SET_OR_NOT):
        return bool(now) == bool(then)
    if field == ".format":
        return now >= then
    if isinstance(now, bool) != isinstance(then, bool):
        return False
    # What is worked out while drawing may differ in its last bits between machines.
    return now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then)


def test_a_change_of_words_is_allowed_and_no_other():
    then = {"ratio": 1.5, "verdict": "worse", "stable": True, "void": "Why.", "reason": "Why."}
    assert not list(changes([then | {"void": "So.", "reason": "So.", "added": 1}], [then]))
    for other in {"ratio": 1.501}, {"verdict": "better"}, {"stable": 1}, {"void": None}:
        assert len(list(changes([then | other], [then]))) == 1
    assert len(list(changes([{}], [then]))) == len(then)
    assert list(changes([], [then]))


@pytest.mark.parametrize("name", NEWER)
def test_a_record_is_read_whole(runs, name):
    """A migration may raise the format, and add keys and entries."""
    entries = Record.read(runs[name].folder).whole
    unmatched = (each.model_dump(mode="json") | {"scope": each.scope} for each in entries)
    lines = runs[name].released_text("record.jsonl").split("\n")[:-1]
    for number, stored in enumerate(map(json.loads, lines), 1):
        stored.pop("format", None)
        is_read = any(holds(each, stored) for each in unmatched)
        assert is_read, f"line {number}, of kind {stored['kind']}, is not read as it was stored"


@pytest.mark.parametrize("name", OLDER + NEWER)
def test_a_run_is_drawn_in_every_format_with_its_verdict(drawn, name):
    run = drawn(name)
    verdict = json.loads(run.released_text("report.json"))["verdict"]
    assert verdict.upper() in summary(Record.read(run.folder), 120, colour=False)
    for file in "report.html", "summary.md":
        assert verdict in (run.folder / file).read_text("utf-8").lower()
    stated = ET.parse(run.folder / "junit.xml").find("testsuite/properties/*[@name='verdict']")
    assert stated.get("value") == verdict


@pytest.mark.parametrize("name", OLDER + NEWER)
def test_report_json_keeps_every_key_number_and_verdict(drawn, name):
    run = drawn(name)
    now = json.loads((run.folder / "report.json").read_text("utf-8"))
    then = json.loads(run.released_text("report.json"))
    # These are worked out as the report is drawn, and that release averaged the repeats' p99.
    for report in now, then:
        between = report.get("host_comparisons", [])
        report["host_comparisons"] = [each for each in between if each["metric"] != "p99_latency"]
    assert list(changes(now, then)) == []


@pytest.mark.parametrize("name", OLDER + NEWER)
def test_results_csv_is_the_same(drawn, name):
    def tables(folder):
        return [path.read_text() for path in sorted(folder.rglob("results.csv"))]

    run = drawn(name)
    assert tables(run.folder) == tables(run.released)


@pytest.mark.parametrize("name", OLDER)
def test_junit_xml_keeps_its_checks_counts_and_verdicts(drawn, name):
    def facts(element):
        kept = dict(element.attrib)
        if "message" in kept:
            kept["message"] = kept["message"].startswith("inconclusive:")
        if kept.get("name") == "reason":
            del kept["value"]
        return element.tag, kept

    run = drawn(name)
    now, then = (ET.parse(folder / "junit.xml").iter() for folder in (run.folder, run.released))
    assert list(map(facts, now)) == list(map(facts, then))


@pytest.mark.parametrize("name", OLDER)
def test_the_terminal_keeps_its_figures(runs, name):
    def figures(text):
        return set(re.findall(r"\d[\d,]*\.\d+", text))

    now = summary(Record.read(runs[name].folder), 120, colour=False)
    assert figures(runs[name].released_text("terminal.txt")) <= figures(now)


@pytest.mark.parametrize("name", sorted(UNDER_LOAD))
def test_compare_opens_a_run(runs, name, tmp_path):
    record = runs[name].released_text("record.jsonl").replace('"run_id": "', '"run_id": "b-', 1)
    (tmp_path / "b").mkdir()
    (tmp_path / "b/record.jsonl").write_text(record, "utf-8")
    shown = recqual("compare", runs[name].folder, tmp_path / "b", "--out", tmp_path / "both.html")
    assert "wd_dcn" in shown
    assert "wd_dcn" in (tmp_path / "both.html").read_text("utf-8")


def test_compare_finds_the_regression_between_two_runs(runs, tmp_path):
    folders = (runs[name].folder for name in ("accepted", "against-accepted"))
    assert "worse" in recqual("compare", *folders, "--out", tmp_path / "both.md")


def test_history_follows_each_finished_run_that_has_a_figure(runs, tmp_path):
    names = {Record.read(runs[name].folder).started.run_id: name for name in NEWER}
    folders, page = (runs[name].folder for name in NEWER), tmp_path / "history.html"
    found = json.loads(recqual("history", *folders, "--json", "--out", page))
    followed = {names[point["run_id"]] for each in found["series"] for point in each["points"]}
    assert followed >= IN_HISTORY
    assert {Path(each["folder"]).name for each in found["passed_over"]} == {*NEWER} - followed
    assert "<svg" in page.read_text("utf-8")


def test_what_the_manual_imports_is_there():
    lines = [f"from {name} import {', '.join(each.split())}" for name, each in DOCUMENTED.items()]
    # In a process of its own, since some of them bring TensorFlow.
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_documented_options_and_markers_are_there(workspace):
    listed = set(re.findall(r"(?m)^  (?:-\w.*?, )?(--[\w-]+)", workspace.pytest("--help").output))
    assert {*OPTIONS.split(), *OPTIONS_WITHOUT_A_KEY.split()} <= listed
    marked = re.findall(r"@pytest\.mark\.(\w+)", workspace.pytest("--markers").output)
    assert set(MARKERS.split()) <= set(marked)


def test_the_documented_keys_and_tables_are_there():
    schema = Settings.model_json_schema()
    keys = {option.removeprefix("--").replace("-", "_") for option in OPTIONS.split()}
    assert {*keys, *TABLES} <= schema["properties"].keys()
    for table, own in TABLES.items():
        kinds = re.findall(r"#/\$defs/(\w+)", json.dumps(schema["properties"][table]))
        known = {key for kind in kinds for key in schema["$defs"][kind]["properties"]}
        assert set(own.split()) <= known, table


def test_the_documented_commands_and_their_options_are_there():
    commands = typer.main.get_command(make_app()).commands
    assert COMMANDS.keys() <= commands.keys()
    for name, options in COMMANDS.items():
        known = {option for each in commands[name].params for option in each.opts}
        assert set(options.split()) <= known, name
