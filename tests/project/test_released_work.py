"""What a release built must still count as the same work, or its runs are no baseline any more.

The golden outputs were taken from release 0.1.0. One may change only together with its generator's
version in builders/work.py, after which no stored run compares with a new one.
"""

import contextlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support.mixed_features import mixed_family
from support.workspace import REPOSITORY, SMALL

from recqual.analysis.graph import read_graph
from recqual.builders import model, used_records, work
from recqual.builders.cache import version_of
from recqual.builders.preparation import Preparation
from recqual.builders.tsv import draw_records, write_tsv
from recqual.builders.variants import recipe_of
from recqual.core.config.configuration import configure
from recqual.core.config.family import PACKAGED_ZOO, load_family
from recqual.core.config.workspace import Workspace
from recqual.core.results import comparability
from recqual.core.results.entries import DataUsed, ModelUsed
from recqual.core.results.input_files import sha256
from recqual.core.results.record import Record
from recqual.hosts import staging
from recqual.hosts.host import Host

STORED = REPOSITORY / "tests/data/format-1/serving-run"
FAMILY = load_family(PACKAGED_ZOO / "wd_dcn", SMALL)


@pytest.mark.parametrize(
    ("name", "case", "rows", "released"),
    [
        ("wd_dcn", "usual", 2500, "1f9ab9e224a0"),
        ("wd_dcn", "full", 2500, "149760a02a85"),
        ("dlrm", "zipf", 2500, "264f4c041044"),
        ("din_mmoe", "long", 2500, "7bfb5de06699"),
        ("mixed", "usual", 9000, "af0541643fb8"),
        ("mixed", "skewed", 9000, "da416bf59fdc"),
    ],
)
def test_records_are_byte_for_byte_the_released_ones(tmp_path, name, case, rows, released):
    family = mixed_family(tmp_path) if name == "mixed" else load_family(PACKAGED_ZOO / name)
    write_tsv(family, case, tmp_path / "data.tsv", rows)
    assert sha256(tmp_path / "data.tsv")[:12] == released


_SCORE = """
import json, sys
import tensorflow.compat.v1 as tf
from recqual.worker.model import build
for job, folder, records in json.load(sys.stdin):
    if job:
        build.run(job)
    with tf.Session(graph=tf.Graph()) as session:
        loaded = tf.saved_model.load(session, ["serve"], folder)
        outputs = loaded.signature_def["serving_default"].outputs
        scores = session.run(outputs[min(outputs)].name, {"model_input:0": records})
    print("scores", json.dumps(scores.ravel().tolist()))
"""
# A digest of the live ops, and the scores of two records.
GOLDEN_MODELS = {
    "bst_mmoe": ("d4c02fa74780", [0.499898, 0.500122]),
    "deepfm": ("218e29f0de77", [0.515914, 0.499036]),
    "din_mmoe": ("1d96c74d5189", [0.500882, 0.500583]),
    "dlrm": ("be1492784cec", [0.496277, 0.494474]),
    "dssm": ("ac124fece25e", [0.829083, 0.708622]),
    "wide_and_deep": ("74ccf017eaa1", [0.290964, 0.491466]),
    "wd_dcn": ("e6afda9230ae", [0.501599, 0.51829]),
    "fp16": ("e05bbe8c54e5", [0.5016, 0.518297]),
    "int8": ("e04de836cfae", [0.501535, 0.518257]),
    "pruned": ("e6afda9230ae", [0.49895, 0.512953]),
}


@contextlib.contextmanager
def prepared(root, **options):
    host = Host(configure(root, options), root / "run", lambda _: None)
    with contextlib.closing(host):
        yield Preparation(host)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.mark.slow
def test_models_and_variants_compute_what_the_released_ones_did(root):
    jobs = {}
    for name in ("bst_mmoe", "deepfm", "din_mmoe", "dlrm", "dssm", "wide_and_deep"):
        family = load_family(PACKAGED_ZOO / name, ["*.buckets=50", "steps=0"])
        job = model.build_job(family.declaration)
        job |= {"family": str(family.folder), "out": str(root / name)}
        jobs[name] = job, str(root / name / "saved_model/1"), family
    with prepared(root) as preparation:
        jobs["wd_dcn"] = None, str(preparation.graph(FAMILY).path), FAMILY
        for name in ("fp16", "int8", "pruned"):
            jobs[name] = None, preparation.variant_used(FAMILY, name).path, FAMILY
    asked = [
        (job, path, [each.decode() for each in draw_records(family, family.cases[0], 2)])
        for job, path, family in jobs.values()
    ]
    done = subprocess.run(
        [sys.executable, "-c", _SCORE], input=json.dumps(asked), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    scores = [json.loads(line[7:]) for line in done.stdout.splitlines() if line[:7] == "scores "]
    found = {
        name: (version_of(sorted(read_graph(path).op_counts.items())), own)
        for (name, (_, path, _)), own in zip(jobs.items(), scores, strict=True)
    }
    assert found == {
        name: (ops, pytest.approx(own, abs=3e-6)) for name, (ops, own) in GOLDEN_MODELS.items()
    }


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("bst_mmoe", "b44bff35e7c5"),
        ("deepfm", "a091d7b4a1d3"),
        ("din_mmoe", "1b5edf0b975f"),
        ("dlrm", "0da37da12233"),
        ("dssm", "2da31a2c8e73"),
        ("imagenet_cnn", "27dc6cccbe55"),
        ("wd_dcn", "a4e29cd6e843"),
        ("wide_and_deep", "ee568618e415"),
    ],
)
def test_each_packaged_family_is_the_released_work(name, released):
    assert model.work_of(load_family(PACKAGED_ZOO / name)) == released


def test_a_variant_is_the_released_work_whatever_the_text_of_its_builder():
    recipe = recipe_of("pruned", 50.0) | {"code": "edited"}
    assert work.variant_work(model.work_of(FAMILY), recipe) == "8bff588896d2"


def test_a_comment_in_a_generator_makes_new_files_of_the_same_work(tmp_path, monkeypatch):
    stored, workspace = Record.read(STORED), Workspace(tmp_path)
    before = used_records.build_tsv(workspace, FAMILY, "usual")
    edited = {name: text + b"# new" for name, text in staging.worker_sources().items()}
    monkeypatch.setattr(staging, "worker_sources", lambda: edited)
    after = used_records.build_tsv(workspace, FAMILY, "usual")
    assert after != before
    assert (
        used_records.work_of(before) == used_records.work_of(after) == stored.all(DataUsed)[0].work
    )
    assert model.work_of(FAMILY) == stored.all(ModelUsed)[0].work


def own_family(folder, more):
    shutil.copytree(FAMILY.folder, folder / "mine", ignore=shutil.ignore_patterns("result"))
    with (folder / "mine/network.py").open("a") as file:
        file.write(more)
    return load_family(folder / "mine", SMALL)


@pytest.mark.parametrize(
    ("more", "is_alike"),
    [("\n\n# new\n", True), ('"""New."""\n', True), ("build = None\n", False), ("(\n", False)],
)
def test_a_family_is_known_by_its_code(tmp_path, more, is_alike):
    assert (model.work_of(own_family(tmp_path, more)) == model.work_of(FAMILY)) == is_alike


@pytest.mark.parametrize("variant", [None, "int8"])
def test_a_family_of_ones_own_compares_with_its_released_runs(root, tmp_path, variant):
    family = own_family(tmp_path, "UNUSED = 1\n")
    with prepared(root, variant=variant) as preparation:
        now = preparation.model(family).entry
    # As release 0.1.0 worked it out.
    text = staging.digest({"network.py": (family.folder / "network.py").read_bytes()})
    settings = model.build_job(family.declaration)
    released = version_of({"settings": settings, "family": text, "worker": "db8476a2e980"})
    if variant:
        recipe = {"name": variant, "prune_pct": None, "code": "e689b5df59ca"}
        released = version_of([released, recipe])
    for old, is_alike in (released, True), ("other", False):
        before = now.model_copy(update={"work": old, "work_by_text": None})
        for pair in (before, now), (now, before):
            assert (comparability._difference(*pair, [], []) is None) == is_alike


def test_a_numpy_that_draws_other_numbers_makes_other_records(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path)
    usual = used_records.build_tsv(workspace, FAMILY, "usual")
    with monkeypatch.context() as patch:
        patch.setattr(np.random, "default_rng", lambda s: np.random.Generator(np.random.SFC64(s)))
        other = used_records.build_tsv(workspace, FAMILY, "usual")
    assert other.read_bytes() != usual.read_bytes()
    assert used_records.work_of(other) != used_records.work_of(usual)
    assert used_records.build_tsv(workspace, FAMILY, "usual") == usual


def test_a_numpy_that_draws_other_numbers_makes_another_model(tmp_path):
    python = tmp_path / "python"
    python.write_text(
        f"#!{sys.executable}\nimport runpy, sys, numpy.random as r\n"
        "r.default_rng = lambda seed: r.Generator(r.SFC64(seed))\n"
        "del sys.argv[0]\nrunpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    python.chmod(0o755)
    with prepared(tmp_path, build_python=str(python)) as preparation:
        entry = preparation.model(FAMILY).entry
    assert model.work_of(FAMILY) not in (entry.work, entry.work_by_text)
