"""Nodes of every kind are cut out of a real graph, in today's TensorFlow and in 1.15."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.needs import need
from support.workspace import REPOSITORY

from recqual.analysis.ops.fusions import fusion_candidates
from recqual.analysis.ops.nodes import Node
from recqual.analysis.ops.work import bytes_moved, flops
from recqual.core.config.modes import REPEATABLE
from recqual.core.config.workspace import Workspace
from recqual.hosts.staging import stage_worker


@pytest.fixture(scope="module", params=["current", "1.15"])
def run_script(request, tmp_path_factory):
    python = sys.executable
    if request.param == "1.15":
        python = need(os.environ.get("RECQUAL_TEST_LEGACY_PYTHON"), "no TensorFlow 1.15")
    worker = stage_worker(Workspace(tmp_path_factory.mktemp("worker")))

    def run(name, *arguments):
        command = [python, REPOSITORY / "tests/support" / name, *arguments]
        env = REPEATABLE | {"PYTHONPATH": str(worker)}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


@pytest.fixture(scope="module")
def found(run_script, tmp_path_factory):
    folder = tmp_path_factory.mktemp("some ops")
    run_script("zoo_of_ops.py", folder)
    answer = json.loads((folder / "answer.json").read_text())
    return answer | {"graph": {n["name"]: Node(**n) for n in answer["nodes"]}, "folder": folder}


def test_flops_are_those_of_tensorflows_profiler(found):
    names = ("plain", "turned", "batched", "conv", "pooled", "softmax", "mean", "sum", "spread")
    known = [name for name in names if name in found["profiler"]]
    assert len(known) >= len(names) - 1
    assert {n: flops(found["graph"][n]) for n in known} == {n: found["profiler"][n] for n in known}
    assert flops(found["graph"]["tanh"]) is None


def test_tables_variables_and_loops_are_cut_but_chance_is_not(found):
    remarks = {name: each["remark"] for name, each in found["cuts"].items() if "remark" in each}
    assert remarks == {"luck": "alone, this RandomUniform does not match its outputs in the model"}
    assert found["timed"] == sorted(found["cuts"].keys() - {"luck"})
    assert found["graph"]["while/looped"].runs == 3


@pytest.mark.parametrize("name", ["rows", "resource_rows"])
def test_a_look_up_moves_its_rows_and_not_its_table(found, name):
    node, cut = found["graph"][name], found["cuts"][name]
    assert node.input_shapes[:2] == [[4000, 16], [12]]
    moved = bytes_moved(node, cut["input_bytes"], cut["output_bytes"])
    assert moved == 2 * 12 * 16 * 4 + 12 * 8 + 4 * (name == "rows")  # its axis


def test_large_variables_of_both_kinds_move_through_files(found):
    assert found["large"] == {"rows": [[4000, 16]], "resource_rows": [[4000, 16]]}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["reference", "resource"])
def test_a_table_is_in_memory_whole_and_once(run_script, tmp_path, kind):
    _, cut, timed = (
        json.loads(run_script("large_table.py", step, kind, tmp_path))
        for step in ("export", "cut", "time")
    )
    assert cut["nodes"] == timed["nodes"] == ["one", "two"]
    assert cut["peak_tables"] < 1.5
    assert cut["held_tables"] < 0.5
    assert 1 <= timed["held_tables"] <= timed["peak_tables"] < 1.5


def test_each_copy_really_runs_and_on_another_requests_ids(found):
    assert found["rotated"] == 32
    inputs = [label.partition("(")[2].split(", ")[1] for label in found["runs_in_a_call"]]
    assert len(set(inputs)) == len(inputs) > 1


def test_fusions_are_found_in_the_graph_as_it_ran(found):
    sites = {each.pattern: each.sites for each in fusion_candidates(found["graph"])}
    assert sorted(*sites["products that share an input"]) == ["plain", "turned"]
    assert {"mean", "spread", "Rsqrt", "sub"} <= set(*sites["normalisation"])
    assert "find" in sites["embedding look-up"][0]


def test_a_saved_row_holds_real_data_only_if_asked(found):
    def saved(kind, name):
        return np.load(found["folder"] / kind / name / "inputs.npz")

    for kind, holds in ("real", True), ("random", False):
        files = [path for path in (found["folder"] / kind).rglob("*") if path.is_file()]
        assert any(b"secret9" in path.read_bytes() for path in files) is holds
    for name, key in ("rows", "input_0"), ("rows", "input_1"), ("plain", "input_1"):
        real, random = saved("real", name)[key], saved("random", name)[key]
        assert (real.shape, real.dtype) == (random.shape, random.dtype)
        assert np.mean(real == random) < 0.3
    assert np.isin(saved("random", "find")["input_1"], saved("random", "find")["input_0"]).all()
