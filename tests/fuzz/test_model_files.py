"""Graphs, variables.index and timelines: a result or a clear error.

What is damaged is a stored copy of what tests/analysis/export_samples.py writes. A new export
differs each time, in its timings, its weights' checksums and the order of some nodes.
"""

import gzip
import json
import shutil

import pytest
from support.fuzzing import INTEGERS, damage_message, damaged_bytes, fuzz, is_read
from support.index_files import index_file
from support.workspace import REPOSITORY

from recqual.analysis import protos
from recqual.analysis.graph import read_graph
from recqual.analysis.storage import storage
from recqual.analysis.timeline import read_timeline
from recqual.analysis.variables import read_index, read_table, read_weights, shard_sizes
from recqual.tools.readers import inspect, timeline

# Those that the readers know by name.
OPS = """
Placeholder Const VariableV2 VarHandleOp ReadVariableOp Identity IdentityN Switch Merge Cast
GatherV2 ResourceGather GatherNd SparseSegmentMean DynamicStitch ConcatV2 Concat Reshape Transpose
ExpandDims AddV2 Mul FloorDiv FloorMod MatMul BatchMatMulV2 Conv2D SparseTensorDenseMatMul Sigmoid
SparseReshape SparseToDense Where StringSplit StringToHashBucketFast Bucketize OneHot Less All Mean
LookupTableFindV2 InitializeTableV2 ParseExample ParseExampleV2 ParseSingleExample DecodeCSV Assign
RestoreV2 ApplyAdam SparseCross While If PartitionedCall MyEmbedding f""".split()  # noqa: SIM905
ATTRS = """
dtype shape value f body then_branch num_buckets boundaries shared_name sparse_types Tdense
dense_shapes sparse_keys dense_keys OUT_TYPE transpose_b _output_shapes T N""".split()  # noqa: SIM905


EXPORTS = ["tf2", "partitioned", "table_uses", "weights", "trained", "examples"]
STORED = REPOSITORY / "tests/data/fuzz"


def stored_graph(name):
    return gzip.decompress((STORED / f"{name}.pb.gz").read_bytes())


def inspected(path, capsys, draw):
    """Whether it was read. Once it has been, any error is a fault."""
    if not is_read(path, read_graph, path):
        return False
    inspect(path, as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert sum(found["ops"].values()) == found["live_nodes"] <= found["nodes"]
    graph = read_graph(path)
    assert set(graph.tables_read_whole()) <= {table.name for table in graph.tables}
    assert not graph.sparse_boundaries() or graph.live("SparseReshape")
    if draw:
        inspect(path)
        assert capsys.readouterr().out
    return True


@pytest.mark.parametrize("name", EXPORTS)
def test_an_undamaged_export_is_read(exports, tmp_path, capsys, name):
    shutil.copy(exports / name / "saved_model.pb", tmp_path)
    assert inspected(tmp_path, capsys, draw=True)


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_an_undamaged_graph_is_read(exports, tmp_path, capsys, encoding):
    model = protos.SavedModel.FromString((exports / "weights/saved_model.pb").read_bytes())
    graph, path = model.meta_graphs[0].graph_def, tmp_path / "graph"
    path.write_bytes(str(graph).encode(encoding) if encoding else graph.SerializeToString())
    assert inspected(path, capsys, draw=False)


@fuzz(40, least_read=0.5)
def test_a_damaged_export(tmp_path, capsys, random):
    model = protos.SavedModel.FromString(stored_graph(random.choice(EXPORTS)))
    model.meta_graphs[0].meta_info_def.ClearField("stripped_op_list")
    meta = model.meta_graphs[0]
    signatures = [meta.signature_def[key] for key in sorted(meta.signature_def)]
    part = random.choice([meta.graph_def, meta.graph_def, *signatures])
    damage_message(random, part, changes=8)
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))
    return inspected(tmp_path, capsys, draw=random.random() < 0.3)


def fill_attr(random, name, value):
    usual = {"dtype": "type", "shape": "shape", "value": "tensor", "f": "func", "body": "func"}
    kind = random.choice(["type", "shape", "tensor", "func", "s", "i", "f"])
    kind = usual[name] if name in usual and random.random() < 0.9 else kind
    listed = name not in usual and random.random() < 0.5
    numbers = [random.choice(INTEGERS[:9] * 3 + INTEGERS) for _ in range(random.randint(0, 3))]
    if kind in ("type", "s", "i", "f"):
        one = {"type": random.choice([1, 1, 3, 6, 7, 9, 19]), "s": b"\xff,"}.get(kind, 5)
        getattr(value.list, kind).append(one) if listed else setattr(value, kind, one)
        return
    inner = getattr(value.list, kind).add() if listed else getattr(value, kind)
    inner.SetInParent()
    if kind == "func":
        inner.name = "f"
        return
    if kind == "tensor":
        inner.dtype = random.choice([1, 3, 7, 9])
        inner.int64_val.extend(numbers)
        inner.int_val.extend(number % 5 - 2 for number in numbers)
        inner.string_val.extend(b"4 2 0,2:-" for _ in numbers)
        inner, numbers = inner.tensor_shape, random.choice([[], [len(numbers)], numbers])
    for size in numbers:
        inner.dim.add(size=size)


def add_nodes(random, nodes, count, ops, given=()):
    names = [f"n{number}" for number in range(count)]
    for number, name in enumerate(names):
        node = nodes.add(name=name, op=random.choice(OPS[:3] if number < count / 3 else ops))
        is_source = node.op in OPS[:4]
        for _ in range(random.choice([0] * 20 + [1] if is_source else [0, 1, 2, 2, 3, 3, 4])):
            may_cycle = random.random() < 0.1 or not number
            source = random.choice([*given, *(names if may_cycle else names[:number])])
            node.input.append(random.choice(["{}"] * 12 + ["{}:1", "^{}"]).format(source))
        for attr in dict.fromkeys([*ATTRS[: 3 * is_source], *random.sample(ATTRS, 4)]):
            fill_attr(random, attr, node.attr[attr])


@fuzz(250, least_read=0.75)
def test_any_tangle_of_ops_with_cycles_and_calls(tmp_path, capsys, random):
    model, ops = protos.SavedModel(), [*random.sample(OPS, 7), "GatherV2", "MatMul"]
    meta, count = model.meta_graphs.add(), random.randint(3, 18)
    add_nodes(random, meta.graph_def.node, count, ops)
    if random.random() < 0.15:
        function = meta.graph_def.library.function.add(ret={"y": random.choice(["x", "n2:z:0"])})
        function.signature.name = "f"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        add_nodes(random, function.node_def, 3, ops, ["x"])
        for node in function.node_def[random.choice([0, 0, 0, 2]) :]:
            for attr in [name for name, v in node.attr.items() if v.func.name or v.list.func]:
                del node.attr[attr]
    if random.random() < 0.7:
        signature = meta.signature_def["serving_default"]
        for number in range(count):
            (signature.inputs if number < 2 else signature.outputs)[
                f"k{number}"
            ].name = f"n{number}"
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString(deterministic=True))
    return inspected(tmp_path, capsys, draw=random.random() < 0.1)


@fuzz(120, least_read=0.15)
def test_damaged_bytes_of_a_graph(tmp_path, capsys, random):
    graph = protos.GraphDef()
    add_nodes(random, graph.node, 5, OPS)
    data = random.choice([graph.SerializeToString(deterministic=True), str(graph).encode()])
    at = random.randrange(len(data))
    flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]  # which is more often still read
    (tmp_path / "graph").write_bytes(random.choice([flipped, damaged_bytes(random, data)]))
    return inspected(tmp_path / "graph", capsys, draw=False)


@pytest.fixture
def partitioned(tmp_path):
    (model := tmp_path / "model").joinpath("variables").mkdir(parents=True)
    (model / "saved_model.pb").write_bytes(stored_graph("partitioned"))
    shutil.copy(STORED / "partitioned.index", model / "variables/variables.index")
    for shard, size in shard_sizes(read_index(model)).items():
        shard.write_bytes(bytes(size))
    return read_graph(model), read_table((model / "variables/variables.index").read_bytes())


@fuzz(200, least_read=0.07)
def test_a_damaged_index_whose_checksums_hold(partitioned, random):
    graph, table = partitioned
    key = random.choice(list(table))
    entry = (protos.BundleEntryProto if key else protos.BundleHeaderProto).FromString(table[key])
    damage_message(random, entry)
    table = table | {key: entry.SerializeToString()}
    damage = random.choice([bytes] * 3 + [lambda block: damaged_bytes(random, block)])
    (graph.path / "variables/variables.index").write_bytes(index_file(table, damage))
    assert storage(graph).file_bytes
    return weights_are_read(graph.path)


def weights_are_read(model):
    # A sound index may still point beyond the data, so each of the two may refuse.
    if not (is_read(model, read_index, model) and is_read(model, read_weights, model)):
        return False
    index = read_index(model)
    for name, array in read_weights(model).items():
        assert array.shape == index[name].shape
        assert array.size <= index[name].bytes
    return True


def test_an_undamaged_index_is_read(partitioned):
    graph, table = partitioned
    (graph.path / "variables/variables.index").write_bytes(index_file(table, bytes))
    assert weights_are_read(graph.path)
    assert read_weights(graph.path)


@fuzz(60, least_read=0.4)
def test_a_damaged_timeline(tmp_path, capsys, random):
    trace = protos.RunMetadata.FromString((STORED / "full.runmeta.pb").read_bytes())
    trace.ClearField("partition_graphs")
    damage_message(random, trace.step_stats, changes=30)
    data = trace.SerializeToString(deterministic=True)
    (tmp_path / "t.pb").write_bytes(random.choice([data, data, damaged_bytes(random, data)]))
    return is_drawn(tmp_path / "t.pb")


def is_drawn(path):
    if not is_read(path, read_timeline, path):
        return False
    timeline(path)
    events = json.loads(path.with_suffix(".json").read_text())["traceEvents"]
    assert all(event["ts"] >= 0 <= event["dur"] for event in events if event["ph"] == "X")
    return True


def test_an_undamaged_timeline_is_read(exports, tmp_path):
    assert is_drawn(shutil.copy(exports / "full.runmeta.pb", tmp_path / "t.pb"))
