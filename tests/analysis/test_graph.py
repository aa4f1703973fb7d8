import shutil
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import TensorInfo, find_saved_model, read_graph
from recqual.analysis.storage import storage

V1_EXPORTS = ["ref", "text", "resource", "partitioned", "partitioned_resource"]


def names(items):
    return sorted(item.name for item in items)


def written(tmp_path, graph_def):
    (tmp_path / "graph").write_bytes(graph_def.SerializeToString())
    return tmp_path / "graph"


@pytest.mark.parametrize(
    ("name", "nodes", "live", "counts", "tables", "inputs"),
    [
        ("deepfm", 5125, 4327, [52, 6, 6], 52, 39),
        ("dlrm", 2876, 2239, [26, 6, 6], 26, 39),
        ("dssm", 2079, 1433, [16, 9, 8], 16, 18),
    ],
)
def test_real_graphs(real_graphs, name, nodes, live, counts, tables, inputs):
    graph = read_graph(real_graphs / name)
    assert (len(graph.nodes), len(graph.live()), len(graph.dead())) == (nodes, live, nodes - live)
    assert [graph.op_counts[op] for op in ("SparseSegmentMean", "MatMul", "BiasAdd")] == counts
    assert (len(graph.tables), len(graph.inputs)) == (tables, inputs)
    assert graph.training_nodes() == graph.tables_read_whole() == []
    assert graph.tables_feeding("ConcatV2") == []


@pytest.mark.parametrize("name", V1_EXPORTS)
def test_every_way_to_hold_variables_reads_alike(exports, name):
    graph = read_graph(exports / name)
    assert graph.tags == [["serve"]]
    assert graph.inputs == {"ids": TensorInfo("ids:0", "int64", (-1,))}
    assert graph.outputs == {"score": TensorInfo("score:0", "float32", (-1, 1))}
    assert graph.op_counts["MatMul"] == 2
    assert names(graph.dead("MatMul")) == ["padding"]
    assert {v.name: (v.shape, v.live) for v in graph.variables} == {
        "table": ((20000, 4), True),
        "first": ((8, 6), True),
        "second": ((5, 6), True),
        "unused": ((5, 9), False),
        "head": ((5, 1), True),
    }
    [table] = graph.tables
    assert (table.name, table.rows, table.dim, table.bytes) == ("table", 20000, 4, 320_000)
    assert table.parts == (2 if "partitioned" in name else 1)
    assert graph.tables_feeding("ConcatV2") == graph.tables_read_whole() == []
    assert graph.weight_shapes("MatMul") == [(6, 5), (5, 1)]
    assert graph.weight_shapes("SparseTensorDenseMatMul") == [(8, 6)]
    assert graph.training_nodes() == []
    [boundary] = graph.sparse_boundaries()
    assert (boundary.indices, boundary.shape) == ("flat:0", "flat:1")
    assert graph.nodes[boundary.values.removesuffix(":0")].inputs == ("values:0",)


@pytest.mark.parametrize("name", ["bare_binary", "bare_text", "frozen", "ref/saved_model.pb"])
def test_files_are_told_apart_by_content(exports, name):
    graph = read_graph(exports / name, outputs=["score"])
    assert graph.op_counts["MatMul"] == 2
    assert list(graph.inputs) == ["ids"]
    assert [(table.rows, table.dim) for table in graph.tables] == [(20000, 4)]
    assert graph.weight_shapes("MatMul") == [(6, 5), (5, 1)]


def test_a_bare_graph_without_outputs_proposes_them(exports):
    assert sorted(read_graph(exports / "bare_binary").outputs) == ["padding", "score"]
    assert read_graph(exports / "tf2_bare").op_counts["MatMul"] == 1


def test_summaries_and_updates_are_not_proposed_as_outputs(real_graphs, tmp_path):
    model = protos.SavedModel.FromString((real_graphs / "dssm" / "saved_model.pb").read_bytes())
    bare = read_graph(written(tmp_path, model.meta_graphs[0].graph_def))
    assert list(bare.outputs) == ["Sigmoid"]


def test_a_mistyped_output_gets_a_suggestion(exports):
    with pytest.raises(InputError, match="no tensor scor: did you mean score"):
        read_graph(exports / "ref", outputs=["scor"])


def test_tables_and_how_they_are_read(exports):
    graph = read_graph(exports / "table_uses")
    read_whole = ["both", "half", "left", "right", "scaled"]
    assert names(graph.tables) == sorted([*read_whole, "asked", "brain", "pooled", "shard_a"])
    assert sorted(graph.tables_read_whole()) == read_whole
    assert graph.tables_feeding("Concat", "ConcatV2") == ["left", "right"]
    tables = {table.name: table for table in graph.tables}
    assert (tables["shard_a"].rows, tables["shard_a"].parts) == (60, 2)
    assert (tables["half"].dtype, tables["half"].bytes) == ("float16", 240)


def test_weights_are_in_by_out_however_they_are_stored(exports):
    graph = read_graph(exports / "weights")
    assert graph.weight_shapes("MatMul") == [(3, 7), (7, 2)]
    assert graph.weight_shapes("BatchMatMulV2") == [(2, 6)]
    assert graph.weight_shapes("Conv2D") == [(6, 4)]
    with pytest.raises(ValueError, match="Relu has no weight"):
        graph.weight_shapes("Relu")


def test_training_nodes(exports):
    found = read_graph(exports / "trained").training_nodes()
    assert {"ApplyAdam", "SigmoidGrad", "MatMul"} <= {node.op for node in found}
    assert {"w/solver", "w/solver_1"} <= set(names(found))
    assert not {"w", "MatMul", "score"} & set(names(found))
    assert names(read_graph(exports / "slot_left_behind").training_nodes()) == ["w/Adagrad"]


def test_tf2_functions_are_seen_through(exports):
    graph = read_graph(exports / "tf2")
    assert set(graph.signatures) == {"serving_default", "__saved_model_init_op"}
    assert [graph.op_counts[op] for op in ("MatMul", "Exp", "ResourceGather")] == [1, 1, 3]
    assert graph.dead("Tanh")
    assert not graph.live("Tanh", "SaveV2")
    assert {table.name: table.rows for table in graph.tables} == {
        "table": 50,
        "looped": 60,
        "branched": 70,
    }
    assert graph.tables_read_whole() == graph.training_nodes() == []
    assert graph.weight_shapes("MatMul") == [(4, 2)]
    [unique] = graph.live("Unique")
    assert [(node.op, at) for node, at in graph.consumers(f"{unique.name}:1")] == [("GatherV2", 1)]


def test_a_deep_graph_needs_no_recursion(tmp_path):
    graph_def = protos.GraphDef()
    table = graph_def.node.add(name="n0", op="VariableV2")
    table.attr["shape"].shape.dim.add(size=9)
    table.attr["shape"].shape.dim.add(size=2)
    for i in range(1, 10_000):
        graph_def.node.add(name=f"n{i}", op="Cast" if i > 5000 else "Identity", input=[f"n{i - 1}"])
    graph_def.node.add(name="ids", op="Placeholder")
    graph_def.node.add(name="out", op="Gather", input=["n9999", "ids"])
    assert read_graph(written(tmp_path, graph_def)).tables_feeding("Cast") == ["n0"]


@pytest.mark.parametrize("calls", [1, 2])
def test_endless_functions_are_refused(tmp_path, calls):
    graph_def = protos.GraphDef()
    graph_def.node.add(name="call", op="f")
    function = graph_def.library.function.add()
    function.signature.name = "f"
    for i in range(calls):
        function.node_def.add(name=f"again{i}", op="f")
    with pytest.raises(InputError, match="calls itself"):
        read_graph(written(tmp_path, graph_def))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "neither a SavedModel nor a GraphDef"),
        (b"id\tmodel_input\n", "neither a SavedModel nor a GraphDef"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b'node { name: "a" op: ', "damaged text graph"),
        (b"node { " + b"x { " * 5000, "damaged text graph"),
        (b'node { name: "a" op: "Relu" input: "b" }', "a reads b, which is not in the graph"),
        (b'node { name: "a" op: "Const" } ' * 2, "two nodes are named a"),
    ],
    ids=range(7),
)
def test_unusable_files(tmp_path, content, cause):
    (tmp_path / "graph").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_graph(tmp_path / "graph")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.sampled_from(["tf2", "partitioned"]), st.randoms(use_true_random=False))
def test_a_changed_byte_gives_a_graph_or_a_clear_error(exports, tmp_path_factory, name, random):
    data = bytearray((exports / name / "saved_model.pb").read_bytes())
    data[random.randrange(len(data))] = random.randrange(128)
    path = tmp_path_factory.getbasetemp() / "changed.pb"
    path.write_bytes(data)
    with suppress(InputError):
        graph = read_graph(path)
        assert set(graph.tables_read_whole()) <= {item.name for item in storage(graph).items}
        assert len(graph.weight_shapes("MatMul")) <= graph.op_counts["MatMul"]


def test_find_saved_model(exports, tmp_path):
    with pytest.raises(InputError, match="holds no saved_model"):
        find_saved_model(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        find_saved_model(tmp_path / "absent")
    (tmp_path / "11").mkdir()
    for place in "saved_model/1", "9", "10", ".":
        shutil.copytree(exports / "ref", tmp_path / place, dirs_exist_ok=True)
        assert find_saved_model(tmp_path) == read_graph(tmp_path).path == tmp_path / place


def test_no_reader_imports_tensorflow():
    modules = ", ".join(f"recqual.analysis.{name}" for name in ("storage", "records", "timeline"))
    code = f"import sys, {modules}; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
