"""Twins of small references of many kinds, and of the real graphs where those are at hand."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from functools import partial

import numpy as np
import pytest
from filelock import FileLock
from support.trials import passed_trial
from support.workspace import REPOSITORY, Workspace

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.graph.nodes import heavy_kind
from recqual.analysis.inspection.summary import summarise
from recqual.analysis.records import RecordError, parse_record
from recqual.analysis.storage import storage
from recqual.analysis.variables import read_index, read_weights
from recqual.builders.model import build_job, work_of
from recqual.builders.traffic.choosing import choose_inputs
from recqual.builders.tsv import draw_records
from recqual.builders.twin.making import longest_in, make_twin
from recqual.core.config import workspace as recqual_workspace
from recqual.core.config.configuration import configure
from recqual.core.config.family import load_family
from recqual.core.config.selection import select
from recqual.hosts.host import Host

REAL = REPOSITORY.parent / "shared/data/graphs"
NAMES = ["columns", "histories", "examples", "frozen", "tf2", "training_mode", "custom"]
NAMES += ["weighted", "masked", "sequences", "looped", "retrieval", "ragged"]
NAMES += ["iterator", "rates", "constant_batch", "rows_of_fields"]
NAMES += ["split_in_a_loop", "split_in_a_function", "pairs_in_a_loop"]
NAMES += ["deepfm", "dlrm", "dssm"]


class Twins:
    def __init__(self, folder):
        self.folder = folder
        self.found = json.loads((folder / "found.json").read_text())

    def reference(self, name):
        made = self.folder / "references" / name
        if not made.exists() and not (REAL / name).is_dir():
            pytest.skip(f"the real graphs are not in {REAL}")
        return made if made.exists() else REAL / name

    def family(self, name):
        return load_family(self.folder / name)

    def export(self, name):
        return self.folder / name / "saved_model/1"


@pytest.fixture(scope="session")
def twins(shared_builds):
    """Made in one TensorFlow process, once for all xdist workers."""
    folder = shared_builds.with_name("twins")
    with FileLock(f"{folder}.lock"):
        if not (folder / "found.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
            real = [REAL / name for name in NAMES if (REAL / name).is_dir()]
            done = subprocess.run(
                [sys.executable, "-m", "support.twin_equality", folder, *real],
                cwd=REPOSITORY / "tests",
                env=os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stderr[-4000:]
    return Twins(folder)


@pytest.fixture
def empty(tmp_path):
    return Workspace(tmp_path / "work space", small=False)


@pytest.mark.parametrize("name", NAMES)
def test_scores_equal_the_references_and_are_worth_comparing(twins, name):
    twins.reference(name)
    assert twins.found["scores"][name]
    for ours, theirs in twins.found["scores"][name].values():
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
        assert np.std(ours, axis=0).min() > 0.03
        assert 1e-3 < np.min(ours) < np.max(ours) < 1 - 1e-3


@pytest.mark.parametrize("name", ["columns", "weighted", "tf2"])
def test_the_original_gets_its_own_word_for_each_stand_in(twins, name):
    ((ours, theirs),) = twins.found["scores"][f"{name} in disguise"].values()
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)
    assert np.std(ours) > 0.03


@pytest.mark.parametrize("name", NAMES)
def test_the_export_has_the_references_heavy_ops_and_tables(twins, name):
    path = twins.reference("stock" if name == "custom" else name)
    export, declared = read_graph(twins.export(name)), twins.family(name).declaration
    reference = read_graph(path, ["score"] * (name == "masked"))

    def facts(graph):
        heavy = {op: count for op, count in graph.op_counts.items() if heavy_kind(op)}
        return (
            heavy,
            sorted((t.rows, t.dim) for t in graph.tables),
            sorted(graph.weight_shapes("MatMul")),
        )

    assert facts(export) == facts(reference)
    assert sorted(declared.table_shapes()) == facts(reference)[1]
    assert {op: export.op_counts[op] for op in declared.contract.ops} == declared.contract.ops
    assert {k: list(v.shape) for k, v in export.outputs.items()} == declared.contract.outputs
    assert list(export.signatures) == ["serving_default"]
    assert not export.training_nodes()
    assert not export.dead("MatMul", "BiasAdd")
    assert not export.dead("DisableCopyOnRead"), "TensorFlow 1.15 could not load it"
    assert not storage(export).problems
    normalises = name in ("training_mode", "retrieval", "deepfm", "dlrm", "dssm")
    assert declared.contract.batch_statistics == normalises


@pytest.mark.parametrize("name", [name for name in NAMES if name != "custom"])
def test_without_its_parser_a_twin_scores_the_same_and_has_its_references_bias_adds(twins, name):
    reference = read_graph(twins.reference(name), ["score"] * (name == "masked"))
    (parsed, _, _), (scores, ops, inputs), contract = twins.found["tensors"][name]
    np.testing.assert_allclose(scores, parsed, rtol=0, atol=1e-5)
    assert "model_input" not in inputs
    assert {op: ops.get(op, 0) for op in contract} == contract
    assert contract["BiasAdd"] == reference.op_counts["BiasAdd"]
    assert (inputs == ["examples"]) == (name in ("examples", "weighted"))


def test_the_parser_does_not_grow_with_the_features(twins):
    def added(name):
        twins.reference(name)
        stored = read_graph(twins.folder / name / "graph.pb")
        return len(read_graph(twins.export(name)).live()) - len(stored.live())

    # Both have strings; dlrm has 23 features more, and floats, which take ops of their own once.
    assert added("dlrm") == added("deepfm") < 2 * added("dssm") < 600


def test_variances_are_positive_and_partitions_are_stored_as_one(twins):
    mean, variance, offset, scale = (
        read_weights(twins.export("columns"))[f"v{n}"] for n in range(4)
    )
    assert min(variance.min(), scale.min()) > 0.5
    assert max(np.abs(mean).max(), np.abs(offset).max()) < 0.5
    assert len(read_index(twins.export("columns"))["users"].pieces) == 3


def test_generated_values_reach_all_of_each_table(twins):
    family = twins.family("columns")
    rows = [parse_record(each, family.features) for each in draw_records(family, "usual", 10_000)]
    seen = {key: {row[key][0] for row in rows} for key in rows[0]}
    assert len(seen["user"]) > 990
    assert {word.decode() for word in seen["colour"]} == {"red", "green", "blue", "grün"}
    assert seen["city"] == {b"city%d" % n for n in range(20)}
    (ranges,) = read_graph(twins.export("columns")).live("Bucketize")
    assert set(np.digitize(list(seen["age"]), ranges.attr("boundaries"))) == set(range(5))


def test_what_was_left_out_or_changed_is_a_deviation(twins):
    said = " ".join(twins.family("columns").declaration.all_deviations())
    for part in ("out: label", "constants: keep", "out: class", "2 BiasAdd", "1 RandomUniform"):
        assert part in said
    assert "are padded" in " ".join(twins.family("histories").declaration.deviations)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("unmapped", "lacks FastLeakyRelu (nodes: leaky)"),
        ("no function", "leaky is neither an op"),
        ("wrong op", "but Mul takes 2"),
        ("fixed batch", "run only on batches of 16"),
    ],
)
def test_what_cannot_be_built_says_why(twins, fault, message):
    assert message in twins.found["failures"][fault]


def test_lists_that_belong_together_are_declared_so(twins):
    def ties(name):
        return {f.key: f.length_of for f in twins.family(name).features if f.length_of}

    def derived(name):
        return twins.family(name).declaration.network["derived"]

    assert ties("weighted") == {"tag_w": "tag"}
    assert ties("masked") == {"kinds": "items"}
    assert derived("masked") == {
        "valid": {"mask": "items"},
        "length": {"length": "items"},
        "n": {"length": "bought"},
    }
    assert derived("looped") == {"price_mask": {"mask": "price"}}
    assert derived("ragged") == {"seen": {"values": "seen"}, "seen_1": {"row_splits": "seen"}}
    with pytest.raises(RecordError, match="tag_w has 1 values and tag has 2"):
        parse_record("tag=1,2;tag_w=0.5", twins.family("weighted").features)


def test_a_list_whose_mean_is_taken_may_not_be_empty(twins):
    features = [*twins.family("masked").features, *twins.family("ragged").features]
    assert {each.key: each.least for each in features if each.least} == {"bought": 1, "seen": 1}
    with pytest.raises(RecordError, match="seen has 0 values, but the model needs 1"):
        parse_record("tags_1=3", twins.family("ragged").features)


def test_generated_records_reach_every_twin(twins):
    found = dict(twins.found["reach"])
    short = {(row["what"], row["name"]) for row in found.pop("spoilt") if row["is_short"]}
    assert {("feature", "city"), ("table", "cities"), ("table", "seen")} < short
    assert sorted(what for what, _ in short) == ["feature", "table", "table", "vocabulary"]
    assert not [(name, row) for name, rows in found.items() for row in rows if row["is_short"]]
    for name in "weighted", "mutable":
        rates = [row["rate"]["value"] for row in found[name] if row["what"] == "vocabulary"]
        assert len(rates) == 2
        assert min(rates) > 0.97
    assert "groups" in [row["name"] for row in found["retrieval"] if row["what"] == "table"]


def test_fields_keep_their_keys_where_an_export_omits_empty_lists(twins):
    """In a function, a tensor is known by its place among outputs whose sizes are attributes."""
    twin = make_twin(twins.reference("ml4ir"), passed_trial).declaration
    assert list(twin.features) == ["feat_0", "feat_1", "feat_2"]
    assert twin.network["derived"] == {"pos_mask": {"mask": "feat_0"}}


def test_an_output_without_a_twin_is_named_with_the_others(twins):
    with pytest.raises(InputError, match=r"for auxiliary, negatives has .* add --outputs score\.$"):
        make_twin(twins.reference("masked"), passed_trial)


def test_only_an_output_that_crosses_zero_gets_an_absolute_tolerance(twins):
    assert 5e-6 <= twins.family("tower").declaration.parity.atol <= 2e-5
    assert twins.family("columns").declaration.parity.atol == 1e-7


def test_identifiers_need_not_be_float32(twins):
    tables = read_graph(twins.export("retrieval")).tables
    assert {t.name: t.holds_weights for t in tables} == {
        "group_of": False,
        "groups": True,
        "names": False,
    }


@pytest.mark.parametrize("needs_text", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_twin_is_timed_against_its_original_and_keeps_its_contract(twins, empty, needs_text):
    shutil.copytree(twins.folder / "weighted in disguise", empty.root / "modelzoo/mine")
    empty.configure(f'client = ["{sys.executable}"]\n' if needs_text else "")
    options = ["--model=mine", "--set=*.rows=200", f"--reference={twins.reference('weighted')}"]
    timing = ["--repeat=1", "--profile-duration=0.5", "-k", "not profile_counts and not accuracy"]
    run = empty.pytest("-m", "contract or profile", *options, *timing)
    assert run.exit_code == 0, run.output
    (found,), (model,) = run.report["fidelity"], run.report["models"]
    assert model["takes_tensors"] == found["is_whole"] != needs_text
    assert bool(model["parser_share"]) == bool(found["parser_share"]) == needs_text
    counts = {row["op"]: (row["original_count"], row["twin_count"]) for row in found["ops"]}
    assert counts["ParseExampleV2"] == (1, 0 if needs_text else 1)
    assert counts["LookupTableFindV2"] == (2, 2)
    assert ("its parser takes" in run.output) == needs_text
    assert "How far generated records reach" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize("stored", ["", pytest.param("reach = false\n", marks=pytest.mark.slow)])
def test_records_that_miss_the_graph_fail_any_family(twins, empty, stored):
    shutil.copytree(twins.folder / "weighted", empty.root / "modelzoo/mine")
    file = empty.root / "modelzoo/mine/model.toml"
    text = file.read_text().replace("reach = true\n", "")
    file.write_text(text.replace("[contract]\n", f"[contract]\n{stored}"))
    words = '--set=city.vocabulary=["Oslo", "Rome"]'
    run = empty.pytest("-m", "contract", "-k", "reach", "--model=mine", words)
    assert run.exit_code == 1, run.output
    (found,) = run.report["reach"]
    assert ("feature", "city") in [(r["what"], r["name"]) for r in found["rows"] if r["is_short"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["weighted_columns", "dien", "ml4ir", "sparrow_mlp", "easyrec_rtp"]
)
def test_a_real_graph_gets_a_twin_that_qualifies(twins, empty, name):
    outputs = ["--outputs", "add_9"] * (name == "dien")
    made = empty.recqual("twin", twins.reference(name), "--name", "mine", *outputs)
    assert made.exit_code == 0, made.output
    run = empty.pytest("-m", "contract or parity", "--model=mine", "--set=*.rows=2000")
    assert run.exit_code == 0, run.output


@pytest.mark.slow
def test_a_custom_lookup_with_a_sparse_row_for_each_field_is_mapped_and_serves(twins, empty):
    reference = twins.reference("hugectr_dlrm")
    made = empty.recqual("twin", reference, "--name=mine", "--map=Lookup=lookup")
    assert "buckets = 100000 for args_0_1" in made.output
    network = empty.root / "modelzoo/mine/network.py"
    network.write_text(re.sub(r"# (def lookup.*\n)# (.*)", r"\1\2", network.read_text()))
    table = "--set=features.args_0_1.dim=16"
    run = empty.pytest("-m=contract or parity", "--model=mine", table)
    assert run.exit_code == 0, run.output


def test_lengths_come_from_the_traffic_and_what_was_guessed_is_listed(twins, tmp_path):
    reference = twins.reference("masked")
    twin = make_twin(reference, passed_trial, ["score"])
    assert twin.guesses["slots = 50"] == ["items", "kinds"]
    (file := tmp_path / "real.csv").write_text("items,kinds\n1|2|3,4\n5,6|7\n")
    longest = partial(longest_in, recqual_workspace.Workspace(tmp_path), file)
    twin = make_twin(reference, passed_trial, ["score"], longest=longest)
    assert [twin.declaration.features[key].slots for key in ("items", "kinds")] == [3, 3]
    assert not [guess for guess in twin.guesses if "slots" in guess]


def test_real_integers_fit_where_the_graph_takes_any(twins, empty):
    shutil.copytree(twins.folder / "rates", empty.root / "modelzoo/mine")
    empty.write("sample.txt", "item\tcount\n1\t-1\n2\t370\n")
    assert empty.recqual("fit", "sample.txt", "--model=mine", "--case=real").exit_code == 0
    empty.write("sample.txt", "item\tcount\n50\t1\n")
    run = empty.recqual("check-data", "sample.txt", "--model=mine")
    assert (run.exit_code, "sample.txt:2:" in run.output) == (1, True)


def test_a_second_name_of_the_signature_adds_no_dead_layers(twins):
    assert not read_graph(twins.reference("split_in_a_function")).dead_layers()


def test_bias_add_can_be_kept(twins):
    twin = make_twin(twins.reference("stock"), passed_trial, keep_bias_add=True)
    assert twin.declaration.contract.ops["BiasAdd"] == 2
    assert not any("BiasAdd" in each for each in twin.declaration.deviations)


def test_another_mapping_is_another_build(twins):
    family = twins.family("custom")
    changed = load_family(family.folder, ["custom_ops.FastLeakyRelu=Relu"])
    assert build_job(changed.declaration) != build_job(family.declaration)


@pytest.mark.parametrize(
    ("op", "message"),
    [("DecodeRaw", "x is decoded by DecodeRaw"), ("EagerPyFunc", "need y .EagerPyFunc.")],
)
def test_a_graph_that_records_cannot_feed_is_refused(tmp_path, op, message):
    graph = protos.GraphDef()
    source = graph.node.add(name="x", op="Placeholder")
    source.attr["dtype"].type = 7  # string
    source.attr["shape"].shape.dim.add(size=-1)
    graph.node.add(name="y", op=op, input=["x"])
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    with pytest.raises(InputError, match=message) as refusal:
        make_twin(tmp_path / "graph.pb", passed_trial)
    assert "Qualify it as it is" not in str(refusal.value)  # it has no weights


def test_a_vocabulary_that_no_record_can_hold_is_refused(twins, tmp_path):
    text = (twins.folder / "columns/model.toml").read_text()
    (tmp_path / "model.toml").write_text(text.replace('"green"', '"green,blue"'))
    with pytest.raises(InputError, match=r"features\.colour: no record can hold 'green,blue'"):
        load_family(tmp_path)


def test_the_command_names_custom_ops_and_overwrites_nothing(twins, empty):
    mine = empty.write("modelzoo/wd_dcn/train.py", "mine")
    run = empty.recqual("twin", twins.reference("custom"), "--name", "wd_dcn")
    assert run.exit_code == 0, run.output
    assert "lacks FastMatMul (nodes: MatMul, MatMul_1)" in run.output
    assert "hides the packaged wd_dcn" in run.output
    (mine.parent / "graph.pb").unlink()
    before = {path: path.read_bytes() for path in mine.parent.iterdir()}
    again = empty.recqual("twin", twins.reference("stock"), "--name", "wd_dcn")
    assert (again.exit_code, "nothing was written" in again.output) == (4, True)
    assert {path: path.read_bytes() for path in mine.parent.iterdir()} == before
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_a_new_twin_qualifies_and_its_report_lists_the_deviations(twins, empty):
    made = empty.recqual("twin", twins.reference("training_mode"), "--name", "mine")
    assert "normalises over the batch" in made.output
    options = ["--model=mine", "--duration=1", "--retries=0", "--qps=20", "--set=*.rows=500"]
    run = empty.pytest("-m", "contract or parity", *options)
    assert run.exit_code == 0, run.output
    assert "test_scores_match_the_reference[mine-usual-baseline]" in run.checks("passed")
    assert "records change each other's scores" in " ".join(run.output.split())
    assert "AddV2 stands in" not in (run.folder / "report.html").read_text()
    assert "test_op_count[mine-BiasAdd]" in run.checks("passed")


def test_a_twin_takes_tensors_unless_something_needs_its_parser(twins, empty):
    shutil.copytree(twins.folder / "columns", empty.root / "modelzoo/mine")
    works = {}
    for mode, table in {
        "plain": "",
        "server": 'server = ["true"]',
        "export": f'saved_model = "{twins.export("columns")}"',
    }.items():
        empty.configure(f"[modes.other]\n{table}\n")
        configuration = configure(empty.root, {"model": "mine", "mode": "baseline,other"})
        selection = select(configuration, contract_alone=False)
        choose_inputs(Host(configuration, empty.root, print), selection, False, print)
        works[mode] = work_of(selection.families[0])
    assert works["plain"] != works["server"] == works["export"] == work_of(twins.family("columns"))


def test_a_twin_is_fitted_to_a_csv(twins, empty):
    shutil.copytree(twins.folder / "ragged", empty.root / "modelzoo/mine")
    empty.write("sample.csv", "seen,tags_1\n1|2|3,\n4,5\n")
    assert empty.recqual("fit", "sample.csv", "--model=mine", "--case=real").exit_code == 0
    case = tomllib.loads((empty.root / "modelzoo/mine/cases/real.toml").read_text())
    assert case["fill"] == {"seen": [1, 3], "tags_1": [0, 1]}
    empty.write("sample.csv", "seen,tags_1\n1,\n\n4,99999999\n")
    run = empty.recqual("fit", "sample.csv", "--model=mine", "--case=other")
    assert (run.exit_code, "sample.csv:4:" in run.output) == (4, True)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("init op", "does not fill the lookup table"),
        ("asset", "assets/ lacks columns.txt"),
        (None, ""),
    ],
)
def test_inspect_sees_what_stops_a_table_from_being_filled(twins, tmp_path, fault, message):
    export = shutil.copytree(twins.reference("columns"), tmp_path / "export")
    if fault == "asset":
        (export / "assets/columns.txt").unlink()
    elif fault:
        saved = protos.SavedModel.FromString((export / "saved_model.pb").read_bytes())
        (init,) = (n for n in saved.meta_graphs[0].graph_def.node if n.name == "init_all_tables")
        del init.input[0]
        (export / "saved_model.pb").write_bytes(saved.SerializeToString())
    for path, wanted in (export, [message] * bool(fault)), (twins.reference("tf2"), []):
        said = [e for e in summarise(read_graph(path)).cannot_serve if "table" in e or "asset" in e]
        assert [message for each in said if message in each] == wanted
        assert len(said) == len(wanted)


def test_outputs_that_were_guessed_come_with_a_warning(twins):
    with pytest.raises(InputError, match=r"--outputs Softmax,Softmax_2\. .* only a training loss"):
        make_twin(twins.reference("dien"), passed_trial)
