import pytest
from support.trials import passed_trial

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.builders.twin.making import make_twin
from recqual.core.errors import ProcessError

FLOAT, INT64 = 1, 9


def add(graph, name, op, *inputs, dtype=None, shape=()):
    node = graph.node.add(name=name, op=op, input=inputs)
    if dtype:
        node.attr["dtype"].type = dtype
    for size in shape:
        node.attr["shape"].shape.dim.add(size=size)
    return node


@pytest.fixture
def path(tmp_path):
    graph = protos.GraphDef()
    for value in 100, 200, 1000:
        tensor = add(graph, f"c{value}", "Const", dtype=INT64).attr["value"].tensor
        tensor.dtype = INT64
        tensor.int64_val.append(value)
    for name in "item", "shop", "city":
        add(graph, name, "Placeholder", dtype=INT64, shape=[-1])
    for name, rows in ("Q", 500), ("R", 1000), ("S", 300):
        add(graph, name, "VariableV2", dtype=FLOAT, shape=[rows, 8])
    steps = [
        ("Q", "FloorDiv", "item", "c1000"),
        ("R", "FloorMod", "item", "c1000"),
        ("S", "AddV2", "shop", "c200"),
        ("S", "AddV2", "c100", "city"),
    ]
    for n, (table, *step) in enumerate(steps):
        add(graph, f"ids{n}", *step)
        add(graph, f"rows{n}", "Gather", table, f"ids{n}")
    add(graph, "sum", "AddN", *(f"rows{n}" for n in range(4)))
    add(graph, "score", "Sigmoid", "sum").attr["T"].type = FLOAT
    add(graph, "parts", "Unpack", "sum").attr["num"].i = 8
    add(graph, "unique", "Unique", "item")
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    return tmp_path / "graph.pb"


def failing(message):
    def trial(declaration, files):
        raise ProcessError(message)

    return trial


def test_offsets_and_quotients_set_the_ids_and_each_table_is_declared_once(path):
    declaration = make_twin(path, passed_trial, ["score"]).declaration
    buckets = {key: each.buckets for key, each in declaration.features.items()}
    assert buckets == {"item": 500_000, "shop": 100, "city": 200}
    assert sorted(declaration.table_shapes()) == [(300, 8), (500, 8), (1000, 8)]


@pytest.mark.parametrize(
    ("error", "key"),
    [("indices[3] = 412 is not in [0, 300)", "buckets"), ("Incompatible shapes", "slots")],
)
def test_a_failed_trial_names_the_likely_key(path, error, key):
    with pytest.raises(InputError, match=f"fails on generated records. Check `{key}`"):
        make_twin(path, failing(error), ["score"])


@pytest.mark.parametrize(("name", "last"), [("score:7", "score:0"), ("unique:2", "unique:1")])
def test_an_output_that_the_op_lacks_is_refused(path, name, last):
    with pytest.raises(InputError, match=f"has no tensor {name}: .* is {last}"):
        read_graph(path, [name])
    assert list(read_graph(path, [last, "parts:7"]).outputs) == [last, "parts:7"]


def test_a_meta_graph_is_read(path):
    graph = protos.GraphDef.FromString(path.read_bytes())
    meta = protos.MetaGraphDef(graph_def=graph, meta_info_def={"tensorflow_version": "1.15.5"})
    path.with_name("model.ckpt.meta").write_bytes(meta.SerializeToString())
    found = read_graph(path.parent, ["score"])
    assert (found.tensorflow_version, len(found.tables)) == ("1.15.5", 3)
