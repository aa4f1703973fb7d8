import os
import shutil

import numpy as np
import pytest

from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.storage import storage
from recqual.analysis.variables import read_index, read_weights

SHARD = "variables/variables.data-00000-of-00001"


@pytest.fixture
def model(exports, tmp_path):
    return shutil.copytree(exports / "ref", tmp_path / "model")


def problems(folder):
    return "\n".join(storage(read_graph(folder)).problems)


@pytest.mark.parametrize("name", ["ref", "partitioned", "partitioned_resource", "table_uses"])
def test_weights_equal_what_tensorflow_reads(exports, name):
    weights, expected = read_weights(exports / name), np.load(exports / f"{name}.npz")
    assert set(weights) == set(expected)
    for key in expected:
        np.testing.assert_array_equal(weights[key].astype(np.float32), expected[key], strict=True)


@pytest.mark.parametrize("name", ["ref", "resource", "partitioned", "table_uses", "trained", "tf2"])
def test_storage_adds_up(exports, name):
    found = storage(read_graph(exports / name))
    assert found.problems == []
    assert found.expected_bytes + found.overhead_bytes == (exports / name / SHARD).stat().st_size
    assert bool(found.overhead_bytes) == (name == "tf2")


def test_storage_marks_tables(exports):
    items = storage(read_graph(exports / "partitioned")).items
    assert [(item.name, item.bytes) for item in items if item.is_table] == [("table", 320_000)]


@pytest.mark.parametrize("name", ["deepfm", "dlrm", "dssm"])
def test_real_indexes_match_their_graphs(real_graphs, name):
    found = storage(read_graph(real_graphs / name))
    index = read_index(real_graphs / name / "variables" / "variables")
    assert {item.name: item.bytes for item in found.items} == {k: v.bytes for k, v in index.items()}
    assert found.file_bytes is None
    assert found.problems == [f"{real_graphs / name / SHARD} is missing"]


def test_a_truncated_shard(model):
    os.truncate(model / SHARD, 1000)
    assert "is truncated: it has 1,000 of" in problems(model)
    with pytest.raises(InputError, match="truncated"):
        read_weights(model)


def test_a_padded_shard(model):
    os.truncate(model / SHARD, 400_000)
    assert "have 400,000" in problems(model)


def test_the_variables_of_another_model(exports, model):
    shutil.copytree(exports / "trained" / "variables", model / "variables", dirs_exist_ok=True)
    assert "variable table, which variables.index lacks" in problems(model)
    assert "holds w (12 bytes), which the graph lacks" in problems(model)


def test_a_variable_of_another_shape(exports, tmp_path):
    model = shutil.copytree(exports / "text", tmp_path / "text")
    file = model / "saved_model.pbtxt"
    file.write_text(file.read_text().replace("size: 20000", "size: 30000"))
    assert "table is float32 [30000, 4] in the graph, but float32 [20000, 4]" in problems(model)


def test_no_variable_files(exports, model):
    shutil.rmtree(model / "variables")
    assert "variables.index cannot be read" in problems(model)
    assert "bare GraphDef" in problems(exports / "bare_binary")
    assert problems(exports / "frozen") == ""


def test_a_damaged_index_is_refused_or_reads_the_same(model):
    file = model / "variables" / "variables.index"
    data, expected = file.read_bytes(), read_index(model)
    refused = 0
    for at in range(len(data)):
        file.write_bytes(data[:at])
        with pytest.raises(InputError, match="is damaged"):
            read_index(model)
        file.write_bytes(data[:at] + bytes([data[at] ^ 0x81]) + data[at + 1 :])
        try:
            assert read_index(model) == expected
        except InputError:
            refused += 1
    assert refused > len(data) / 2
