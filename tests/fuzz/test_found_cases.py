"""Cases that once gave a traceback, a wrong reading, or work that grew faster than the input."""

import json

import pytest
from support.index_files import index_file, varints

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import files, inlining, read_graph
from recqual.analysis.inspection import following
from recqual.analysis.inspection.summary import summarise
from recqual.analysis.variables import read_index
from recqual.core.config.toml_files import read_toml
from recqual.core.results.record import RECORD_FILE, Record
from recqual.worker.brpc.scores import unpack_outputs
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import message

INPUT = 'node { name: "x" op: "Placeholder" }\n'
HEADER = {b"": protos.BundleHeaderProto(num_shards=1).SerializeToString()}


def graph_of(tmp_path, content):
    data = content.encode() if isinstance(content, str) else content.SerializeToString()
    (tmp_path / "graph").write_bytes(data)
    return read_graph(tmp_path / "graph")


@pytest.mark.parametrize(
    ("field", "meant"),
    [('inputs: "x"', "input"), ('attr { key: "s" value { shape { dim { szie: 3 } } } }', "size")],
)
def test_a_misspelt_field_of_a_text_graph_is_refused(tmp_path, field, meant):
    with pytest.raises(InputError, match=f"line 2 has the field .*did you mean `{meant}`"):
        graph_of(tmp_path, INPUT + f'node {{ name: "y" op: "Relu" {field} }}')


def test_a_field_of_a_later_tensorflow_is_skipped(tmp_path):
    later = 'sharding { inputs: "a" } experimental_types: 1 device: "} inputs: {" # inputs: 1\n'
    graph = graph_of(tmp_path, INPUT + f'node {{ name: "y" op: "Relu" {later} input: "x" }}')
    assert graph.nodes["y"].inputs == ("x:0",)


def test_shapes_of_another_type_are_unknown(tmp_path):
    shapes = 'attr { key: "_output_shapes" value { list { s: "a" } } }'
    found = summarise(graph_of(tmp_path, INPUT.replace("}", shapes + "}"))).as_json()
    assert json.loads(json.dumps(found))["inputs"]["x"]["shape"] is None
    types = 'attr { key: "OUT_TYPE" value { list { tensor {} } } }'
    text = INPUT + f'node {{ name: "y" op: "DecodeCSV" input: "x" {types} }}'
    assert summarise(graph_of(tmp_path, text)).features[0].fields == []


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (files, "MAX_TEXT_BYTES", "MB of text"),
        (inlining, "MAX_NODES", "it has over 1 nodes"),
        (inlining, "MAX_INLINED_CHARACTERS", "over 1 characters"),
    ],
)
def test_a_graph_beyond_a_limit(tmp_path, monkeypatch, module, limit, cause):
    library = 'library { function { signature { name: "f" } node_def { name: "a" op: "Const" } } }'
    text = INPUT + 'node { name: "call" op: "f" }' + library
    assert "call/a" in graph_of(tmp_path, text).nodes
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match=cause):
        graph_of(tmp_path, text)


def test_calls_that_double_are_refused_before_any_is_inlined(tmp_path, monkeypatch):
    graph_def = protos.GraphDef(node=[{"name": "call", "op": "f0"}])
    for depth in range(60):
        calls = [{"name": name, "op": f"f{depth + 1}"} for name in "ab"]
        graph_def.library.function.add(signature={"name": f"f{depth}"}, node_def=calls)
    monkeypatch.delattr(inlining.FlatGraph, "_inline")
    with pytest.raises(InputError, match="expand to over 500,000 nodes"):
        graph_of(tmp_path, graph_def)


def test_a_trunk_is_followed_for_each_input_only_if_it_leads_somewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_STEPS", 100)
    graph_def, inputs = protos.GraphDef(), [f"x{n}" for n in range(50)]
    for name in inputs:
        graph_def.node.add(name=name, op="Placeholder")
    for n in range(50):
        graph_def.node.add(name=f"n{n}", op="AddN", input=[f"n{n - 1}"] if n else inputs)
    assert sum(each.live for each in summarise(graph_of(tmp_path, graph_def)).features) == 50
    graph_def.node.add(name="last", op="Bucketize", input=["n49"])
    with pytest.raises(InputError, match="takes over 100 steps"):
        summarise(graph_of(tmp_path, graph_def))


def entry(rows, **fields):
    found = protos.BundleEntryProto(dtype=1, shape={"dim": [{"size": rows}]}, **fields)
    return HEADER | {b"w": found.SerializeToString()}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (index_file(entry(2**40, size=8)), "do not agree"),
        (index_file(entry(2, size=8, offset=-1)), "do not agree"),
        (index_file(entry(2, size=8), listed=2), "blocks overlap"),
        (
            index_file({b"k" * 9000: b""}, lambda b: b[:-8] + varints(9000, 0, 0) * 9000 + b[-8:]),
            "keys are too long",
        ),
    ],
    ids=range(4),
)
def test_an_index_that_contradicts_itself(tmp_path, content, cause):
    (tmp_path / "v.index").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_index(tmp_path / "v")


def test_a_score_that_does_not_fit_its_type():
    tensor = message("PredictResponse")().outputs["a"]
    tensor.dtype, tensor.int_val[:] = 6, [128]
    with pytest.raises(ValueError, match="do not all fit int8"):
        tensors.from_proto(tensor)
    tensor.tensor_content = b"ab"
    tensor.tensor_shape.dim.add(size=-2)
    with pytest.raises(ValueError, match="is not a valid shape"):
        tensors.from_proto(tensor)
    with pytest.raises(ValueError, match="do not all fit uint64"):
        tensors.from_json([1, -1], 23)


def test_scores_of_a_type_that_is_none():
    index = [{"key": "a", "dtype": "9" * 5000, "shape": [0], "sizes": []}]
    with pytest.raises(ValueError, match="damaged scores"):
        unpack_outputs(b"recqual:outputs\n" + json.dumps(index).encode() + b"\n")


def test_an_error_can_quote_half_a_surrogate_pair():
    assert json.loads(tensors.dump_json({"error": "\ud800"})) == {"error": "\ud800"}


def test_a_locale_that_cannot_spell_the_output(workspace):
    workspace.write("graph", INPUT.replace('"x"', '"中"'))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = workspace.finish(workspace.start("recqual", "inspect", "graph", env=ascii_only))
    assert (run.exit_code, "Set PYTHONUTF8=1" in run.output) == (4, True), run.output


def test_a_record_that_nests_without_end(tmp_path):
    (tmp_path / RECORD_FILE).write_text("[" * 100_000 + "\n")
    with pytest.raises(InputError, match="jsonl:1: this line is damaged"):
        Record.read(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a = " + "[" * 5000, "nest too deep"),
        ("a = " + "9" * 5000, "not valid TOML"),
        ("a = 1\nduration = 1,5\n", "line 2.*decimal point"),
        ("a =\u00a01\n", "no-break space"),
        ("a = \u201cb\u201d\n", "left double quotation mark"),
        ('tsv = "C:\\data"\n', "single quotes"),
        ("a = 1\n# 中文\n".encode("gbk"), "line 2 is not UTF-8"),
    ],
    ids=range(7),
)
def test_toml_as_people_type_it(tmp_path, content, cause):
    (tmp_path / "a.toml").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match=cause):
        read_toml(tmp_path / "a.toml", 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_toml_as_people_save_it(tmp_path, encoding, end):
    (tmp_path / "a.toml").write_bytes(f'a = 1{end}b = "中"{end}'.encode(encoding))
    assert read_toml(tmp_path / "a.toml", 1) == {"a": 1, "b": "中"}
