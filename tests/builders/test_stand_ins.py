"""No marked weight, id or word is in a twin, its build, a saved op or a fitted case."""

import json
import subprocess
import sys
from random import Random

import numpy as np
import pytest
from support import marks
from support.marks import kinds_in, marks_in
from support.trials import passed_trial
from support.workspace import REPOSITORY, Workspace

from recqual.analysis import protos
from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.graph.tensors import read_tensor
from recqual.builders.twin.making import make_twin
from recqual.core.config.family import load_family
from recqual.core.files import write_new_files
from recqual.worker import stand_ins


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return marks.plant(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hidden")
    command = [sys.executable, "-m", "support.hiding_places", folder]
    done = subprocess.run(command, cwd=REPOSITORY / "tests", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return folder


@pytest.fixture
def space(tmp_path):
    return Workspace(tmp_path / "work space", small=False)


@pytest.mark.parametrize("kind", ["named", "frozen"])
def test_a_twin_qualifies_and_leaves_no_mark_in_the_workspace(planted, space, kind):
    reference = getattr(planted, kind)
    assert kinds_in(reference) == {"word", "id", "weight"}
    made = space.recqual("twin", reference, "--name=mine")
    assert made.exit_code == 0, made.output
    options = ["--model=mine", "--set=*.rows=200", f"--reference={reference}", "--repeat=1"]
    markers = "contract or profile" if kind == "named" else "contract"
    timing = ["--profile-duration=0.5", "-k", "not profile_counts and not accuracy"]
    run = space.pytest("-m", markers, *options, *timing)
    assert run.exit_code == 0, run.output
    assert len(run.report["fidelity"]) == (kind == "named")
    # The real records still fit the twin.
    assert space.recqual("fit", planted.tsv, "--model=mine", "--case=real").exit_code == 0
    assert list(space.root.glob("modelzoo/mine/result/**/saved_model.pb"))
    assert marks_in(space.root) == {}


def test_words_are_kept_if_asked_but_never_weights(planted, space):
    made = space.recqual("twin", planted.named, "--name=mine", "--keep-words")
    assert (made.exit_code, "--keep-words" in made.output.splitlines()[-1]) == (0, True)
    found = marks_in(space.root / "modelzoo/mine")
    assert found == {"graph.pb": {"word", "id"}, "model.toml": {"word", "id"}}


def test_a_word_has_one_stand_in_of_its_length_wherever_it_is(planted, tmp_path):
    write_new_files(tmp_path, make_twin(planted.named, passed_trial).files)
    twin = read_graph(tmp_path / "graph.pb")
    in_file, listed, ids = (
        twin.lookup_tables.keys(twin.flow.source(twin.nodes[name], 0))
        for name in ("find_word", "find_again", "find_item")
    )
    assert list(map(len, in_file)) == [len(word.encode()) for word in marks.WORDS]
    assert (len(set(in_file)), len(set(ids)), listed) == (20, 20, in_file[::-1])
    compared = [twin.flow.source(node, 1).constant() for node in twin.live("Equal")]
    assert compared == [[in_file[3]], [ids[4]]]
    declared = load_family(tmp_path).declaration.features["word"].vocabulary
    assert [word.encode() for word in declared] in (in_file, listed)


def test_other_weights_and_words_of_the_same_sizes_give_the_same_twin(planted, tmp_path):
    content = planted.frozen.read_bytes().replace(marks.STEM.encode(), b"others")
    for old, new in (marks.WEIGHT, 1.2345), (marks.IDS[2], marks.IDS[2] + 1):
        content = content.replace(
            *(np.array(n, "f" if n < 2 else "q").tobytes() for n in (old, new))
        )
    (other := tmp_path / planted.frozen.name).write_bytes(content)
    assert make_twin(other, passed_trial).files == make_twin(planted.frozen, passed_trial).files


@pytest.mark.parametrize("name", ["odd_constants", "in_functions"])
def test_no_place_hides_a_mark_and_the_scores_still_vary(hidden, name):
    assert {"word", "weight"} <= kinds_in(hidden / "references" / name)
    assert marks_in(hidden / name) == {}
    found = json.loads((hidden / "found.json").read_text())[name]
    assert np.std(found["scores"]) > 0.03
    assert np.mean(np.abs(np.array(found["scores"]) - 0.5) > 0.499) < 0.05
    assert not [row for row in found["reach"] if row["is_short"]]


def test_structure_stays_and_weights_keep_what_they_cost(hidden):
    graphs = map(
        read_graph, (hidden / "references/odd_constants", hidden / "odd_constants/graph.pb")
    )
    real, twin = (
        {node.name: read_tensor(node.attr("value")) for node in graph.live("Const")}
        for graph in graphs
    )
    assert {k: (v.shape, v.dtype) for k, v in twin.items()} == {
        k: (v.shape, v.dtype) for k, v in real.items()
    }
    for name in "sizes", "upper", "root", "epsilon", "mask":
        assert np.array_equal(real[name], twin[name]), name
    for name in "group_of", "quantised", "half", "brain", "thresholds":
        assert np.mean(real[name] == twin[name]) < 0.1, name
    assert np.count_nonzero(twin["pruned"]) == np.count_nonzero(real["pruned"])
    assert twin["sorted"].tolist() == sorted(set(twin["sorted"]))
    assert 0 <= twin["group_of"].min() < twin["group_of"].max() < 37
    assert twin["default"] == twin["vocabulary"][5]


@pytest.mark.parametrize("mapping", [{}, {"FastMatMul": "MatMul"}])
def test_a_custom_op_keeps_its_settings_but_no_mark(planted, tmp_path, mapping):
    graph = protos.GraphDef.FromString(planted.frozen.read_bytes())
    (node,) = (node for node in graph.node if node.name == "product")
    node.op, attrs = "FastMatMul", node.attr
    attrs["table_id"].i, attrs["combiner"].s = 3, b"mean"
    attrs["path"].s, attrs["scale"].f = f"/home/{marks.STEM}".encode(), marks.WEIGHT
    attrs["tokens"].list.s.extend(word.encode() for word in marks.WORDS)
    attrs["hot_ids"].list.i.extend(marks.IDS)
    (items,) = (node for node in graph.node if node.name == "items")
    attrs["packed"].CopyFrom(items.attr["value"])
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    twin = make_twin(tmp_path / "graph.pb", passed_trial, ["score"], mapping)
    write_new_files(tmp_path / "twin", twin.files)
    assert marks_in(tmp_path / "twin") == {}
    node = read_graph(tmp_path / "twin/graph.pb").nodes["product"]
    assert (node.op, node.attr("table_id"), node.attr("combiner")) == ("FastMatMul", 3, b"mean")


def test_a_constant_that_cannot_be_read_is_refused(planted, tmp_path):
    graph = protos.GraphDef.FromString(planted.frozen.read_bytes())
    (table,) = (node for node in graph.node if node.name == "items")
    table.attr["value"].tensor.tensor_content = b"short"
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    with pytest.raises(InputError, match="constant items"):
        make_twin(tmp_path / "graph.pb", passed_trial)


def test_even_the_shortest_words_stay_distinct():
    words = [bytes([n]) for n in range(256)] + [b"%02d" % n for n in range(100)] + [b"-5", b"0.5"]
    found = []
    stand_ins.replace([stand_ins.Slot("word", words, found.extend)], [], Random(0))
    assert (len(set(found)), list(map(len, found))) == (len(words), list(map(len, words)))
    assert int(found[-2]) < 0 <= float(found[-1])


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_saved_op_holds_marks_only_if_asked(planted, space, is_real):
    nodes = [*marks.NODES, "Equal", "Equal_1", "Bucketize"]
    options = [f"--saved-model={planted.served}", f"--tsv={planted.tsv}", "--timeline-batch=4"]
    options += [f"--save-op={','.join(nodes)}", *["--save-real-data"] * is_real]
    run = space.pytest("-m", "ops", *options, "--repeat=1", "--traces=3", "--budget=4")
    saved = run.report["op_profiles"][0]["saved"]
    found = {node: kinds_in(run.folder / saved[node]) for node in nodes}
    real = {"find_item": "id", "Equal_1": "id", "find_word": "word", "Equal": "word"}
    for node, kinds in found.items():
        assert real.get(node, "weight") in kinds if is_real else not kinds, node
    inputs = np.load(run.folder / saved["find_item"] / "inputs.npz")
    assert np.isin(inputs["input_1"], inputs["input_0"]).all()


@pytest.mark.parametrize("rows", [1, 200])
def test_a_fitted_case_holds_no_value_of_a_record(planted, space, rows):
    space.write("modelzoo/m/model.toml", marks.FAMILY)
    sample = space.write("real.tsv", "".join(planted.tsv.read_text().splitlines(True)[: rows + 1]))
    assert kinds_in(sample) == {"word", "id", "float"}
    assert space.recqual("fit", sample, "--model=m", "--case=real").exit_code == 0
    assert marks_in(space.root / "modelzoo") == {}
