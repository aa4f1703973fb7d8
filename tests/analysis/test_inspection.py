import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.fused_graph import fused

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.graph.nodes import is_stock
from recqual.analysis.inspection.features import find_features
from recqual.analysis.inspection.summary import custom_ops, summarise
from recqual.reports.inspection import sections
from recqual.reports.renderers import terminal


def by_name(features):
    return {each.name: each for each in features}


def shown(summary):
    return " ".join(terminal.render(sections(summary), 80, colour=False).split())


@pytest.mark.parametrize(("name", "dims"), [("deepfm", [16, 16]), ("dlrm", [16])])
def test_real_criteo_features(real_graphs, name, dims):
    summary = summarise(read_graph(real_graphs / name))
    assert [
        (each.name, each.dtype, each.buckets, each.hashed, [table.dim for table in each.tables])
        for each in summary.features
    ] == [(f"C{n}", "string", 10_000, True, dims) for n in range(1, 27)] + [
        (f"I{n}", "float32", None, False, []) for n in range(1, 14)
    ]
    assert len({table for each in summary.features for table in each.tables}) == 26 * len(dims)
    assert [layer.shape for layer in summary.dead_layers] == [(432, 512)] * (name == "dlrm")
    assert "C1…C26 (26) string 10,000" in shown(summary)


def test_real_dssm_as_json(real_graphs):
    found = summarise(read_graph(real_graphs / "dssm")).as_json()
    features = {each["name"]: each for each in found["features"]}
    assert found["dead_inputs"] == ["buy", "clk"]
    assert (features["price"]["buckets"], features["price"]["embedding_dim"]) == (50, 16)
    assert (features["buy"]["buckets"], features["buy"]["embedding_dim"]) == (None, None)
    assert (found["ops"]["MatMul"], len(found["layers"]), found["custom_ops"]) == (9, 9, {})
    assert "weights are missing" in found["cannot_serve"][0]


@pytest.mark.parametrize("name", ["columns", "examples", "columns_in_training"])
def test_each_way_to_make_ids(exports, name):
    features = by_name(summarise(read_graph(exports / name)).features)
    assert {
        key: (each.encoding, each.buckets, [(table.rows, table.dim) for table in each.tables])
        for key, each in features.items()
        if each.live
    } == {
        "user": ("hash", 100, [(100, 8), (100, 1)]),
        "history": ("hash", 50, [(50, 4)]),
        "item": ("identity", 90, [(90, 6)]),
        "left": ("cross", 77, [(77, 1)]),
        "right": ("cross", 77, [(77, 1)]),
        "colour": ("vocabulary", 3, [(3, 2)]),
        "shop": ("modulo", 40, [(60, 5)]),
        "price": ("boundaries", 3, [(3, 2)]),
        "weekday": ("identity", 7, []),
        "weight": (None, None, []),
        "age": (None, None, []),
    }
    dead = {key for key, each in features.items() if not each.live}
    assert dead == ({"unused", "label"} if "training" in name else {"unused"})
    assert [key for key, each in features.items() if each.separator] == ["history"]
    assert features["history"].separator == "|"
    assert features["colour"].vocabulary == ["red", "green"]
    assert features["item"].consumers == ["SparseSegmentMean", "MatMul 36×1"]
    assert features["age"].consumers == ["output score"]


def test_an_example_input_is_one_feature_with_fields(exports):
    [examples] = find_features(read_graph(exports / "examples"))
    assert (examples.encoding, examples.buckets) == ("tf.Example", None)
    assert (len(examples.fields), len(examples.tables)) == (12, 8)


def test_features_are_followed_into_functions(exports):
    [ids] = find_features(read_graph(exports / "tf2"))
    assert (ids.buckets, sorted(table.rows for table in ids.tables)) == (50, [50, 60, 70])


def test_a_string_of_whole_records_claims_no_buckets(workspace):
    assert workspace.recqual("build", "--model=wd_dcn", "--out=out").exit_code == 0
    summary = summarise(read_graph(workspace.root / "out"))
    [records] = summary.features
    assert (records.encoding, records.buckets, records.hashed) == ("records", None, False)
    assert [table.dim for table in records.tables] == [12, 12, 5]
    assert summary.cannot_serve == []
    assert "holds whole records" in shown(summary)
    assert ("sparse to sparse", 1668) in [(b.direction, b.width) for b in summary.boundaries]


def test_a_training_graph_gets_its_score_proposed(exports):
    summary = summarise(read_graph(exports / "columns_in_training"))
    assert list(summary.graph.outputs) == ["score"]
    assert summary.dead_layers == []
    assert "SparseApplyAdagrad" in summary.training_nodes
    assert "the outputs are proposed" in shown(summary)
    assert "proposed" not in shown(summarise(read_graph(summary.graph.path, ["score"])))


def test_fused_custom_ops(tmp_path):
    graph = read_graph(fused(tmp_path / "frozen"))
    assert custom_ops(graph) == {"KPDense": ["dense"], "KPFusedEmbed": ["rows"]}
    summary = summarise(graph)
    [user] = summary.features
    assert (user.buckets, user.embedding_dim) == (500, 8)
    assert user.consumers == ["KPFusedEmbed", "KPDense 8×4"]
    assert summary.dead_custom_ops == {"KPDebug": ["unused"]}
    assert (summary.storage.tables, summary.storage.float_constants) == (16_000, 144)


def test_every_op_of_the_installed_tensorflow_is_stock(exports):
    ops = protos.OpList.FromString((exports / "op_list").read_bytes()).op
    assert len(ops) > 1000
    unknown = {op.name for op in ops if not is_stock(op.name) and op.name[0] != "_"}
    assert unknown <= {"TpuHandleToProtoKey", "TfLiteSubgraphExecute"}  # which went after 2.19
    assert custom_ops(read_graph(exports / "tf2"), dead_too=True) == {}


def second_signature(meta):
    meta.signature_def["other"].CopyFrom(meta.signature_def["serving_default"])


def ids_as_model_input(meta):
    inputs = meta.signature_def["serving_default"].inputs
    inputs["model_input"].CopyFrom(inputs["ids"])
    del inputs["ids"]


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("ref", None, "No input has the key `model_input`"),
        ("ref", None, "1 input would silently get filler values at batch 1: ids"),
        ("ref", second_signature, "its 2 signatures on every request"),
        ("ref", ids_as_model_input, "`model_input` is int64 [-1]"),
        ("ref", lambda m: m.meta_info_def.tags.append("gpu"), "just the tag `serve`"),
        ("ref", lambda m: m.signature_def.clear(), "has no signature"),
        ("ref", lambda m: m.signature_def["serving_default"].inputs.clear(), "lacks: ids"),
        ("ref", lambda m: m.graph_def.node.add(name="x", op="Odd"), "lacks Odd"),
        ("tf2", None, "`__saved_model_init_op` cannot be fetched"),
        ("examples", None, "binary tf.Example"),
        ("frozen", None, "bare GraphDef"),
    ],
)
def test_reasons_why_it_cannot_be_served(exports, tmp_path, name, change, reason):
    path = exports / name
    if change:
        assert reason not in " ".join(summarise(read_graph(path)).cannot_serve)
        path = shutil.copytree(path, tmp_path / name) / "saved_model.pb"
        model = protos.SavedModel.FromString(path.read_bytes())
        change(model.meta_graphs[0])
        path.write_bytes(model.SerializeToString())
    assert reason in " ".join(summarise(read_graph(path)).cannot_serve)


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.sampled_from(["tf2", "examples"]), st.randoms(use_true_random=False))
def test_a_damaged_graph_is_shown_or_refused_clearly(exports, tmp_path_factory, name, random):
    model = protos.SavedModel.FromString((exports / name / "saved_model.pb").read_bytes())
    nodes = model.meta_graphs[0].graph_def.node
    for node in random.sample(list(nodes), len(nodes) // 8):
        if random.random() < 0.5:
            del node.input[-1:]
        else:
            node.attr.clear()
    path = tmp_path_factory.getbasetemp() / "damaged.pb"
    path.write_bytes(model.SerializeToString())
    with suppress(InputError):
        summary = summarise(read_graph(path))
        assert json.loads(json.dumps(summary.as_json()))["live_nodes"] > 0


def test_the_command(exports, workspace):
    found = json.loads(workspace.recqual("inspect", exports / "ref", "--json").output)
    assert (found["kind"], found["ops"]["MatMul"]) == ("SavedModel", 2)
    assert found["dead_layers"] == [{"name": "padding", "op": "MatMul", "shape": [5, 9]}]
    assert {"name": "ids", "dtype": "int64", "live": True, "buckets": 20_000}.items() <= found[
        "features"
    ][0].items()

    tables = workspace.recqual("inspect", exports / "bare_text", "--outputs", "padding, score")
    assert "MatMul=3" in tables.output
    assert max(map(len, tables.output.splitlines())) <= 100

    refused = workspace.recqual("inspect", "recqual.toml")
    assert refused.exit_code == 4
    assert refused.output.startswith("ERROR: recqual.toml is neither a SavedModel nor a GraphDef")
