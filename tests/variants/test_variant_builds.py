"""Variants of exports that recqual did not build, in real TensorFlow, and the checks on them."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.needs import need
from support.workspace import Workspace

from recqual.analysis.graph import read_graph
from recqual.analysis.pruning import prunable
from recqual.analysis.storage import storage
from recqual.analysis.variables import read_weights
from recqual.builders.variant_label import Label, read_label
from recqual.core.config.declaration import Contract, Declaration
from recqual.core.errors import InputError, Unavailable
from recqual.core.family import Family
from recqual.qualification import variants

UNDECLARED = Family("m", None, Declaration.model_construct(features={}, contract=Contract()))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("variants"), small=False).root


@pytest.fixture(scope="module")
def mixed(root, build):
    built, commands = build(root, "mixed")
    assert len(commands) == 1
    return built


@pytest.fixture(scope="module")
def functions(root, build):
    return build(root, "functions", ["fp16", "int8"])[0]


def score(python, models):
    script = Path(__file__).with_name("scoring.py")
    done = subprocess.run([python, script, *models.values()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name: json.loads(done.stdout)[str(path)] for name, path in models.items()}


@pytest.fixture(scope="module")
def ran(exports, mixed, functions):
    models = {name: exports / name for name in ("mixed", "functions", "decoded_whole")}
    models |= {name: each.saved_model for name, each in mixed.items()}
    return score(sys.executable, models | {"functions int8": functions["int8"].saved_model})


def change(ran, variant, original):
    return np.abs(np.subtract(ran[variant]["scores"], ran[original]["scores"])).max()


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_scores_move_by_no_more_than_rounding(ran):
    assert np.ptp(ran["mixed"]["scores"]) > 2
    assert 0 < change(ran, "fp16", "mixed") < 0.004
    assert 0.004 < change(ran, "int8", "mixed") < 0.06
    assert change(ran, "pruned", "mixed") > 0.06
    assert 0 < change(ran, "functions int8", "functions") < 0.03


def test_a_trace_shows_that_only_gathered_rows_are_dequantised(ran):
    """The 20 records have 40 ids, and each table has 200 rows."""
    assert 20 <= ran["int8"]["most_rows_computed"] <= 40
    assert 20 <= ran["fp16"]["most_rows_computed"] <= 40
    assert ran["decoded_whole"]["most_rows_computed"] == 200


def test_a_check_inside_a_function_still_refuses_bad_records(ran):
    assert "an id is too high" in ran["functions int8"]["refusal"]


@pytest.mark.parametrize("name", ["fp16", "int8", "pruned"])
def test_a_variant_passes_every_check_and_has_the_tables_of_its_original(exports, mixed, name):
    original, variant = read_graph(exports / "mixed"), read_graph(mixed[name].saved_model)
    assert list(variants.signature_changes(variant, original)) == []
    assert list(variants.op_changes(variant, original, UNDECLARED)) == []
    assert list(variants.whole_reads(variant, original)) == []
    assert list(variants.untruths(variant, read_label(variant.path))) == []
    assert storage(variant).problems == []
    shapes = [[(t.name, t.rows, t.dim, t.parts) for t in g.tables] for g in (original, variant)]
    assert shapes[0] == shapes[1]
    assert len(shapes[0]) == 7
    assert list(mixed[name].receipt["left"]) == ["frozen"]


def test_pruning_leaves_biases_and_larger_weights_alone(exports, mixed):
    before, after = read_weights(exports / "mixed"), read_weights(mixed["pruned"].saved_model)
    assert (before["bias"] == after["bias"]).all()
    for key in ("dense0", "ref", "resource"):
        kept = np.abs(before[key]) > np.quantile(np.abs(before[key]), 0.3)
        assert np.count_nonzero(after[key] != before[key] * kept) <= 1


def test_a_variant_is_not_compressed_again(root, build, mixed):
    again = build(root, mixed["int8"].saved_model, ["pruned"])[0]["pruned"]
    assert "that is the variant int8, not an original" in str(again)
    pruned = {each.name for each in prunable(read_graph(mixed["int8"].saved_model))}
    assert pruned == {"dense0"}  # and not the rows' scales


def test_variants_are_built_once(root, build, mixed):
    assert build(root, "mixed") == (mixed, [])


def test_tensorflow_1_builds_the_same_bytes_and_gives_the_same_scores(tmp_path, build, mixed, ran):
    python = os.environ.get("RECQUAL_TEST_LEGACY_PYTHON")
    need(python, "set RECQUAL_TEST_LEGACY_PYTHON to a Python with TensorFlow 1.15")
    again = build(Workspace(tmp_path, small=False).root, "mixed", python=python)[0]
    old = score(python, {name: each.saved_model for name, each in mixed.items()})
    for name, built in mixed.items():
        assert contents(again[name].saved_model) == contents(built.saved_model)
        assert old[name]["scores"] == pytest.approx(ran[name]["scores"], abs=1e-5)


def test_a_value_beyond_float16_stops_that_variant_alone(root, functions):
    assert isinstance(functions["fp16"], InputError)
    assert "holds 1e+06, which is beyond float16" in str(functions["fp16"])
    assert not list(root.glob("modelzoo/functions/result/*fp16*/"))
    assert list(functions["int8"].receipt["left"].values()) == [
        "it is read inside a branch or a loop"
    ]


@pytest.mark.parametrize(
    ("export", "name", "error", "words"),
    [
        ("no_table", "int8", Unavailable, "it has no embedding table"),
        ("frozen", "fp16", InputError, "frozen: it is a constant of the graph"),
        ("frozen", "pruned", InputError, "frozen: it is a constant of the graph"),
        ("decoded_whole", "fp16", InputError, "table: it is int8, not float32"),
        ("with_state", "pruned", InputError, "holds seen-keys, which is not a variable"),
    ],
)
def test_what_cannot_be_rewritten_is_refused_without_tensorflow(
    root, build, export, name, error, words
):
    built, commands = build(root, export, [name])
    assert isinstance(built[name], error)
    assert words in str(built[name])
    assert commands == []


@pytest.mark.parametrize(
    ("label", "words"),
    [
        (Label(name="int8"), "table is float32, not int8"),
        (Label(name="fp16", left=["table"]), "it has no table in float16"),
        (Label(name="pruned", prune_pct=30), "table is 0.0% zeros, not 30%"),
    ],
)
def test_an_untrue_label_is_found(exports, label, words):
    assert words in variants.untruths(read_graph(exports / "plain"), label)


def test_ops_are_held_to_a_declared_contract(exports):
    contract = Contract(ops={"GatherV2": 2}, weights={"MatMul": [[8, 32]]})
    declared = UNDECLARED.declaration.model_copy(update={"contract": contract})
    plain = read_graph(exports / "plain")
    ops, weights = variants.op_changes(
        plain, plain, dataclasses.replace(UNDECLARED, declaration=declared)
    )
    assert ops == "1 live GatherV2, the contract asks for 2"
    assert weights.startswith("the weights of MatMul differ")


@pytest.mark.slow
def test_each_check_fails_for_the_own_variant_that_breaks_it(exports, tmp_path):
    liar = shutil.copytree(exports / "plain", tmp_path / "liar")
    (liar / "assets.extra").mkdir()
    (liar / "assets.extra/recqual_variant.json").write_text('{"name": "int8"}')
    names = ("decoded_whole", "decoded_by_a_curve", "deeper", "other_output")
    own = {name: exports / name for name in names} | {"liar": liar}
    workspace = Workspace(tmp_path / "w", small=False)
    workspace.configure("[own_variants]\n" + "".join(f'{k} = "{v}"\n' for k, v in own.items()))
    run = workspace.pytest(
        *("-m", "compression", "-k", "test_variants", f"--variants={','.join(own)}"),
        *(f"--saved-model={exports / 'plain'}", f"--tsv={workspace.write('r.tsv', '1,2')}"),
    )
    wanted = {
        "keeps_the_signature[plain-other_output]": "score float32 [-1, 2], the original's are",
        "keeps_the_op_contract[plain-deeper]": "2 live MatMul, the original has 1",
        "reads_no_whole_table[plain-decoded_whole]": "every request reads all of table",
        "reads_no_whole_table[plain-decoded_by_a_curve]": "in what Sinh (Sinh) computes",
        "is_what_it_says[plain-liar]": "table is float32, not int8",
    }
    failed = {k.removeprefix("test_the_variant_"): v for k, v in run.checks("failed").items()}
    assert (run.exit_code, failed.keys()) == (1, wanted.keys()), run.output
    for check, words in wanted.items():
        assert words in failed[check]["reason"]
    assert {each["name"]: each["origin"] for each in run.report["variants"]} == dict.fromkeys(
        own, "supplied"
    )
    assert contents(run.kept / "inputs/plain/variants/liar/1") == contents(liar)
