"""Small builds, judged by what their exports do."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from support.mixed_features import mixed_family

from recqual.analysis.records import parse_record
from recqual.builders.tsv import draw_records
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.worker.data.drawing import Column
from recqual.worker.data.formatting import format_records
from recqual.worker.data.labels import auc, draw_held_out, planted_labels

SMALL = ["*.buckets=1000", "*.dim=4", "deep_widths=32,16", "wide_widths=32,16"]
WD_DCN = load_family(PACKAGED_ZOO / "wd_dcn", SMALL)


def job(family, out):
    declared = family.declaration
    return {
        "family": str(family.folder),
        "features": [asdict(feature) for feature in family.features],
        "network": declared.network,
        "seed": declared.seed,
        "training": dict(declared.training) | {"fill": declared.fill(declared.training.fill)},
        "out": str(out),
    }


def build(family, out):
    from recqual.worker.loading import LoadedModel
    from recqual.worker.model.build import run

    result = json.loads(json.dumps(run(job(family, out))))
    return LoadedModel(str(out / "saved_model" / "1")), result["training"]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return build(WD_DCN, tmp_path_factory.mktemp("wd_dcn"))


def held_out_auc(model, count, change=dict):
    features, declared = WD_DCN.features, WD_DCN.declaration
    columns = draw_held_out(features, declared.fill(declared.training.fill), count, declared.seed)
    scores = model.predict(format_records(features, change(columns)))["score"]
    return auc(planted_labels(features, columns, declared.seed), scores[:, 0])[0]


def test_the_export_has_the_auc_that_training_reported(trained):
    model, result = trained
    assert result["loss_last"] < result["loss_first"] - 0.1
    assert result["auc"] > 0.7 + 3 * result["auc_standard_error"]
    assert held_out_auc(model, result["held_out_records"]) == pytest.approx(result["auc"], abs=1e-4)


@pytest.mark.parametrize("key", ["t", "w"])
def test_auc_falls_when_ids_are_shuffled_between_records_or_within_them(trained, key):
    model, result = trained

    def within(columns):
        codes = np.random.default_rng(0).permuted(columns[key].codes, axis=1)
        return columns | {key: Column(codes, columns[key].counts)}

    clearly_less = result["auc"] - 5 * result["auc_standard_error"]
    assert result["auc_shuffled"][key] < clearly_less
    assert held_out_auc(model, result["held_out_records"], within) < clearly_less


@pytest.mark.parametrize("record", [b"a:b", b"t=1:2", b"[[score:0 x"])
def test_a_refusal_that_quotes_a_colon_is_still_a_refusal(trained, record):
    import tensorflow as tf

    with pytest.raises(tf.errors.OpError, match="bad record"):
        trained[0].predict([record])


def test_scores_match_the_reference(trained):
    model, _ = trained
    variables = model.session.graph.get_collection("variables")
    weights = model.session.run({variable.op.name: variable for variable in variables})
    fill = {"g": (0, 1), "t": (0, 139), "w": (0, 41), "p": (0, 3)}
    records = [*draw_records(WD_DCN, "usual", 40, fill=fill), b""]
    parsed = [parse_record(record, WD_DCN.features) for record in records]
    expected = WD_DCN.module("reference").scores(weights, parsed, WD_DCN)["score"]
    np.testing.assert_allclose(model.predict(records)["score"], expected, atol=2e-6)
    assert expected.std() > 0.01


def test_every_type_of_feature_trains_towards_several_outputs(tmp_path):
    family = mixed_family(tmp_path)
    model, result = build(family, tmp_path / "out")
    assert model.outputs == {"ctr": "ctr:0", "cvr": "cvr:0"}
    assert result["auc"] > 0.7
    assert result["auc_shuffled"]["city"] < result["auc"]
    assert result["auc_shuffled"]["huge"] == result["auc"]


def test_without_steps_the_weights_follow_the_seed(tmp_path):
    scores = []
    for seed in (1, 2):
        family = mixed_family(tmp_path, "steps=0", f"seed={seed}")
        model, result = build(family, tmp_path / str(seed))
        assert result is None
        scores.append(model.predict([b"item=1"])["ctr"])
    assert scores[0] != scores[1]


@pytest.mark.filterwarnings("ignore:overflow")
def test_diverged_training_exports_nothing(tmp_path):
    family = mixed_family(tmp_path, "training.learning_rate=1e39")
    with pytest.raises(ValueError, match=r"diverged at step 2: lower training\.learning_rate"):
        build(family, tmp_path / "out")
    assert contents(tmp_path / "out") == {}


@pytest.mark.slow
def test_two_processes_build_the_same_bytes_and_leave_no_checkpoint(tmp_path):
    family = load_family(WD_DCN.folder, [*SMALL, "steps=5"])
    code = "import json, sys, recqual.worker.model.build as b; b.run(json.loads(sys.argv[1]))"
    env = os.environ | {
        "TF_ENABLE_ONEDNN_OPTS": "0",
        "TF_NUM_INTRAOP_THREADS": "1",
        "TF_NUM_INTEROP_THREADS": "1",
    }

    def build_apart(name):
        command = [sys.executable, "-c", code, json.dumps(job(family, tmp_path / name))]
        subprocess.run(command, env=env | {"PYTHONHASHSEED": name}, check=True, timeout=300)

    with ThreadPoolExecutor() as pool:
        list(pool.map(build_apart, ["1", "22"]))
    assert contents(tmp_path / "1") == contents(tmp_path / "22")
    assert sorted(contents(tmp_path / "1")) == [
        "saved_model/1/saved_model.pb",
        "saved_model/1/variables/variables.data-00000-of-00001",
        "saved_model/1/variables/variables.index",
    ]
