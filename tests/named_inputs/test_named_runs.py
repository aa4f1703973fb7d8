"""Exports with named inputs, served as they are."""

import contextlib
import re
import subprocess
import sys

import numpy as np
import pytest
from filelock import FileLock
from support.workspace import BIN, Workspace, wait_until

from recqual.worker.brpc.scores import unpack_outputs

BRIEF = ["--qps=40", "--duration=1", "--warmup=0.2", "--repeat=1", "--batch=1-8", "--traces=2"]


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "work space", small=False)


def reference_scores(run, output):
    (file,) = run.kept.glob("reference/*/scores.bin")
    return unpack_outputs(file.read_bytes())[output]


def has_all(found, wanted):
    return (
        np.abs(found.reshape(len(found), 1, -1) - wanted.reshape(len(wanted), -1))
        .max(2)
        .min(0)
        .max()
        < 1e-5
    )


@pytest.mark.slow
def test_a_wrong_row_and_a_wrong_edge_are_found_among_dense_sparse_and_ragged_inputs(
    workspace, signatures
):
    faults = "wrong_row", "wrong_edge", "wrong_boundary"
    workspace.configure("".join(f'[modes.{m}]\nsaved_model = "{signatures / m}"\n' for m in faults))
    given = f"--saved-model={signatures}/mixed", f"--requests={signatures}/traffic.csv"
    run = workspace.pytest("-m=serving", *given, f"--mode=baseline,{','.join(faults)}", *BRIEF)
    assert run.exit_code == 1, run.output
    right, *wrong = run.report["vetted"]
    assert [each["scores"] for each in (right, *wrong)] == ["match", *["wrong"] * 3]
    assert (right["distinct_records"], right["labelled_records"]) == (150, 150)
    assert right["replies_under_load"] >= 40
    assert right["auc"]["logit"]["low"] > 0.5
    assert has_all(reference_scores(run, "logit"), np.load(signatures / "mixed.npy"))
    row, edge, boundary = run.report["divergences"]
    assert "boundaries" in boundary["about"]
    assert (row["needs"], row["lines"], row["features"]) == ("a record", [79], ["age"])
    assert (edge["about"], edge["batch"]) == ("a record with `age` at -1e3", 1)
    assert row["node"]
    handed_over = b"".join(each.read_bytes() for each in run.folder.rglob("*") if each.is_file())
    assert b"dark blue" not in handed_over


def test_an_exports_own_warm_up_records_serve_when_nothing_is_named(workspace, signatures):
    run = workspace.pytest(f"--saved-model={signatures}/classifier", *BRIEF)
    assert run.exit_code == 0, run.output
    assert has_all(reference_scores(run, "scores"), np.load(signatures / "classifier.npy"))
    assert 0.8 < run.report["vetted"][0]["auc"]["scores"]["value"] < 0.95
    assert "ParseExampleV2" in {each["op"] for each in run.report["timelines"][0]["ops"]}


def test_a_row_that_the_model_refuses_is_named_and_no_mode_is_blamed(workspace, signatures):
    text = (signatures / "traffic.csv").read_text()
    workspace.write("bad.csv", text + "0,1.5,red,1|100,,,0.5,x\n")
    run = workspace.pytest("-m=parity", f"--saved-model={signatures}/mixed", "--requests=bad.csv")
    assert (run.exit_code, run.checks("failed")) == (1, {}), run.output
    assert re.search(r"bad.csv:152: .* `history`", run.report["answer"])


def test_unfit_traffic_is_refused_while_another_run_has_the_machine(workspace, signatures):
    text = (signatures / "traffic.csv").read_text()
    workspace.write("bad.csv", text + "0,old,red,1,,,0.5,x\n")
    (workspace.root / "locks").mkdir()
    with contextlib.ExitStack() as held:
        for name in "gate.lock", "machine.lock":
            held.enter_context(FileLock(workspace.root / "locks" / name))
        run = workspace.pytest(f"--saved-model={signatures}/mixed", "--requests=bad.csv")
    assert run.exit_code == 4
    assert "bad.csv:152 (row 151): the input `age`" in run.output
    assert not (workspace.root / "reports").exists()


@pytest.mark.slow
def test_a_model_that_takes_one_batch_size_gets_that(workspace, signatures):
    given = f"--saved-model={signatures}/fixed_batch", f"--requests={signatures}/traffic.npz"
    assert workspace.pytest("-m=serving", *given, *BRIEF).exit_code == 4
    run = workspace.pytest("-m=serving", *given, *BRIEF[:4])
    assert run.exit_code == 0, run.output
    assert run.report["vetted"][0]["batch_sizes"] == [8]


@pytest.mark.slow
def test_capacity_profile_ops_and_tuning_take_named_inputs(workspace, keras_dcn):
    workspace.configure('[modes.baseline]\nvary = { threads = ["1x1", "2x2"] }\n')
    given = f"--saved-model={keras_dcn}/dcn", f"--requests={keras_dcn}/traffic.csv"
    brief = "--duration=1", "--budget=20", "--profile-duration=1", "--batch=32"
    run = workspace.pytest("-m=capacity or profile or ops or tune", *given, *brief)
    assert not run.checks("failed", "error"), run.output
    assert run.report["profiles"][0]["accuracy"][0]["auc"]["low"] > 0.7
    assert "_FusedMatMul" in {row["op"] for row in run.report["ops"]}
    assert run.report["tunings"]
    assert run.report["capacities"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scheme", "has_export"), [("http", True), ("grpc", True), ("grpc", False)]
)
def test_an_endpoint_of_tensorflow_serving_takes_named_inputs(
    workspace, signatures, keras_dcn, scheme, has_export
):
    model = signatures / "mixed" if has_export else keras_dcn / "dcn"
    log = workspace.root / "server.log"
    flags = f"--model_path={model}", "--port=0", "--grpc_port=0", "--model_name=m"
    with (
        log.open("w") as file,
        subprocess.Popen([BIN / "recqual-server", *flags], stderr=file) as server,
    ):
        try:
            wait_until(lambda: "is serving on port" in log.read_text())
            url = re.search(rf"{scheme}://\S+", log.read_text())[0]
            given = [
                f"--endpoint={url}",
                "--served-name=m",
                f"--requests={model.parent}/traffic.csv",
            ]
            run = workspace.pytest(
                "-m=serving", *given, *[f"--saved-model={model}"] * has_export, *BRIEF
            )
        finally:
            server.kill()
    assert run.exit_code == 0, run.output
    assert run.report["vetted"][0]["scores"] == ("match" if has_export else "not checked")


def without_tensorflow(workspace):
    workspace.write("hide/tensorflow.py", "raise ImportError('this Python has no TensorFlow')\n")
    script = f'#!/bin/sh\nPYTHONPATH="{workspace.root}/hide" exec "{sys.executable}" "$@"\n'
    workspace.write("python", script).chmod(0o755)
    return 'python = "./python"\n'


def test_onnx_runtime_is_compared_with_tensorflow(workspace, keras_dcn):
    table = f'[modes.ort]\nonnx = "{keras_dcn}/dcn.onnx"\nevidence.counts = {{ Sigmoid = 1 }}\n'
    options = 'onnx_options.session.intra_op.allow_spinning = "0"\n'
    workspace.configure(table + options + without_tensorflow(workspace))
    given = f"--saved-model={keras_dcn}/dcn", f"--requests={keras_dcn}/traffic.csv"
    run = workspace.pytest("-m=serving or timeline", *given, "--mode=baseline,ort", *BRIEF)
    assert run.exit_code == 0, run.output
    assert [(each["scores"], each["active"]) for each in run.report["vetted"]] == [
        ("match", True)
    ] * 2
    assert has_all(reference_scores(run, "output_0"), np.load(keras_dcn / "scores.npy"))
    runtime = run.report["modes"][1]["runtime"]
    assert (runtime["tensorflow"], runtime["providers"]) == (None, ["CPUExecutionProvider"])
    assert f"ONNX Runtime {runtime['onnxruntime']}" in (run.folder / "report.html").read_text()
    assert run.report["comparisons"][0]["ratio"]
    builds = {each["runtime"]: each["tensorflow_build"] for each in run.report["interpreters"]}
    assert builds["ONNX Runtime"] != builds["TensorFlow"]
    ops = [{each["op"] for each in timeline["ops"]} for timeline in run.report["timelines"]]
    assert ["_FusedMatMul" in each for each in ops] == [True, False]
    assert "CategoryMapper" in ops[1]


@pytest.mark.slow
def test_an_onnx_file_is_a_runs_model_and_each_wrong_set_up_fails(workspace, keras_dcn):
    python = without_tensorflow(workspace)
    wrong = {
        "provider": 'onnx_options.providers = ["NoSuchExecutionProvider"]',
        "option": 'onnx_options.graph_optimisation_level = "all"',
        "library": 'op_libraries = ["python"]',
        "count": "evidence.counts = { Sigmoid = 2 }",
    }
    tables = {"baseline": "", **wrong}
    workspace.configure(
        "".join(f"[modes.{name}]\n{python}{line}\n" for name, line in tables.items())
    )
    given = f"--saved-model={keras_dcn}/dcn.onnx", f"--requests={keras_dcn}/traffic.csv"
    run = workspace.pytest("-m=parity", *given, f"--mode={','.join(tables)}", *BRIEF)
    failed = {
        key.rpartition("-")[2][:-1]: str(check) for key, check in run.checks("failed").items()
    }
    assert failed.keys() == wrong.keys(), run.output
    assert "NoSuchExecutionProvider" in failed["provider"]
    assert "graph_optimization_level" in failed["option"]
    assert "Sigmoid" in failed["count"]
    assert has_all(reference_scores(run, "output_0"), np.load(keras_dcn / "scores.npy"))


@pytest.mark.slow
def test_the_options_and_threads_of_onnx_runtime_are_tuned(workspace, keras_dcn):
    vary = '{ threads = ["1x1", "2x1"], graph_optimization_level = ["disable", "all"] }'
    workspace.configure(f"[modes.ort]\nonnx_options.enable_mem_pattern = false\nvary = {vary}\n")
    given = f"--saved-model={keras_dcn}/dcn.onnx", f"--requests={keras_dcn}/traffic.csv"
    run = workspace.pytest("-m=tune", *given, "--mode=ort", "--budget=30", "--duration=1")
    assert run.exit_code == 0, run.output
    table = run.report["tunings"][0]["table"]
    assert table["threads"] == "1x1"
    assert table["onnx_options"].keys() == {"enable_mem_pattern", "graph_optimization_level"}
