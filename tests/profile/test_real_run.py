"""One run under TensorFlow, with a sound variant and a damaged one."""

import json
import re
import shutil

import numpy as np
import pytest
from support import records
from support.workspace import SMALL, Workspace

from recqual.analysis.labelled import read_labelled
from recqual.core.errors import InputError
from recqual.core.results.entries import VariantCompared
from recqual.core.results.record import Record
from recqual.core.results.runs import compare_runs
from recqual.reports.notes.sections import sections
from recqual.reports.renderers import markdown
from recqual.reports.sections import compression

TRAINED = [each.replace("steps=5", "steps=60") for each in SMALL]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("profile") / "work space", small=False)
    workspace.configure(f"set = {json.dumps(TRAINED)}\n")
    built = workspace.recqual("build", "--model", "wd_dcn", "--out", "built")
    assert built.exit_code == 0, built.output
    damaged = shutil.copytree(workspace.root / "built/saved_model/1", workspace.root / "damaged")
    (data,) = damaged.glob("variables/*.data-*")
    data.write_bytes(bytes(data.stat().st_size))
    workspace.configure(f'set = {json.dumps(TRAINED)}\n[own_variants]\nbad = "damaged"\n')
    return workspace.pytest(
        *("-m", "profile or compression", "--variants", "bad,int8", "--repeat", "1"),
        *("--profile-batches", "1,40", "--profile-repeats", "12", "--profile-duration", "0.2"),
    )


def test_the_profile_has_every_figure_and_its_evidence(run):
    (found,) = run.report["profiles"]
    assert [(each["batch"], each["samples"]) for each in found["latencies"]] == [(1, 12), (40, 12)]
    assert (found["active"], found["fault"], found["unchecked"]) == (True, None, None)
    assert found["records_checked"] in range(41, 16 + 1 + 40 + 40)  # they overlap, and count once
    assert found["peak_memory_bytes"] > found["base_memory_bytes"] > 50 << 20
    assert found["load_s"] > 0
    model = run.kept / "inputs/wd_dcn/saved_model/1"
    assert found["size_bytes"] == sum(p.stat().st_size for p in model.rglob("*.*"))
    raw = json.loads((run.folder / found["files"][0]).read_text())
    assert found["latencies"][1]["mean_us"]["value"] == pytest.approx(np.mean(raw[1]["latency_us"]))
    assert found["throughput"]["batches"] == len(raw[2]["latency_us"])


def test_accuracy_is_that_of_the_saved_responses_and_near_what_training_found(run):
    (found,) = run.report["profiles"]
    (accuracy,) = found["accuracy"]
    labels = read_labelled(run.kept / found["records_file"]).labels("score")
    scores = np.load(run.folder / found["files"][-1])["scored/score"].ravel()
    assert accuracy["accuracy"]["value"] == ((scores > 0.5) == labels).mean()
    trained = run.report["models"][0]["training"]
    assert accuracy["auc"]["value"] == pytest.approx(trained["auc"], abs=0.05)
    assert (accuracy["verdict"], found["labels"]) == ("passed", "synthetic")
    assert "The labels are synthetic" in run.output


def test_a_damaged_variant_fails_and_spoils_no_other(run):
    bad, int8 = run.report["variant_comparisons"]
    assert (bad["fault"], bad["size_ratio"], bad["speedup"]["value"]) == (
        "not measured",
        None,
        None,
    )
    assert "cannot load this SavedModel" in bad["remark"]
    assert run.exit_code == 1
    assert all("-bad" in name for name in run.checks("failed", "error", "inconclusive"))
    assert (int8["verdict"], int8["records"]) == ("passed", 4096)
    assert 0 < int8["largest_score_change"] < 0.05
    assert int8["size_ratio"] < 1
    assert int8["speedup"]["value"] > 0
    assert (int8["speedup"]["low"], int8["speed_verdict"]) == (None, "inconclusive")


def test_the_first_screen_says_what_was_measured(run):
    validity, targets = run.report["validity"], run.report["targets"]
    assert validity["state"] == "not valid"
    assert "Could not be measured: the variant bad." in validity["details"]
    assert "Too few repeats for an interval (--repeat 3): the variant int8." in validity["details"]
    assert targets["state"] == "undecided"
    assert "Accuracy better than chance: met." in targets["details"]
    page = (run.folder / "report.html").read_text()
    assert "Speed was not measured" not in page
    assert "What each variant loses" in page
    assert "Latency by batch size" in page
    assert "Speed and memory were not judged" in page
    assert "worker, with no server" in page
    assert "embedded server" not in page


def test_the_build_notes_have_the_profile_and_each_variant(run):
    text = sections(Record.read(run.folder))["wd_dcn"].partition("### Profile and variants")[2]
    (accuracy,) = run.report["profiles"][0]["accuracy"]
    auc = accuracy["auc"]
    assert f"| {auc['value']:.3f} ({auc['low']:.3f} to {auc['high']:.3f}) |" in text
    assert "Intervals are 95% intervals." in text
    assert "bad has no figures: " in text
    assert re.search(r"\| int8 \|.*× \(no interval\) \| 0\.\d+×.*\| passed \|", text)
    assert "The labels are synthetic" in text


def test_compare_says_that_it_leaves_them_out(run, tmp_path):
    alone = Record.read(run.folder)
    served = records.write_run(tmp_path, records.qualification())
    with pytest.raises(InputError, match="has only profiles and compared variants"):
        compare_runs(served, alone)
    profiles = [each for each in alone.entries if each.kind == "profile"]
    both = Record(tmp_path, [*served.entries, *profiles])
    assert compare_runs(served, both, allow_unlike=True).left_out == [
        "B also has profiles, which compare leaves out. See its own report."
    ]


@pytest.mark.parametrize(("size", "is_said"), [(0.9, True), (1.0, False)])
def test_pruning_gets_no_credit_for_a_smaller_graph(run, size, is_said):
    found = Record.read(run.folder)
    int8 = found.all(VariantCompared)[1]
    pruned = int8.model_copy(update={"variant": "pruned", "size_ratio": size})
    section = compression.section(Record(run.folder, [*found.entries, pruned]))
    assert ("Pruning saves no space" in markdown.render(section)) == is_said
