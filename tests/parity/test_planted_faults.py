"""A few of the faults of `benchmarks.faults`, in real kernels on real TensorFlow."""

import subprocess
import sys

import pytest
from support.workspace import REPOSITORY, SEARCHING

sys.path.insert(0, str(REPOSITORY))
from benchmarks.planted import PLANTED, mode_tables


def test_each_is_caught_with_its_cause_and_node_and_a_right_kernel_is_not(workspace):
    names = ["right_sparse", "empty_row", "row_in_a_byte", "without_checks"]
    assert workspace.recqual("build", "--model=wd_dcn", "--out=out").exit_code == 0
    places = workspace.root / "out/saved_model/1", workspace.root / "planted"
    plant = [sys.executable, "-m", "benchmarks.programs.plant", *places, *names]
    subprocess.run(plant, cwd=REPOSITORY, check=True, capture_output=True)
    workspace.configure(mode_tables("planted", names))
    run = workspace.pytest(
        "-m", "parity", *SEARCHING, f"--mode={','.join(names)}", "--qps=5", "--duration=0.3"
    )
    found = {each["mode"]: each for each in run.report["divergences"]}
    assert {name: each["needs"] for name, each in found.items()} == {
        name: PLANTED[name].needs for name in names[1:]
    }, run.output
    assert [
        (found[name]["node"], found[name]["op"], found[name]["batch"]) for name in names[1:]
    ] == [
        ("planted/kernel", "PlantedSparseLayer", 1),
        ("planted/kernel", "PlantedSparseLayer", 257),
        (None, None, 1),
    ]
    control = run.report["vetted"][0]
    assert (control["scores"], control["beyond_rounding"]) == ("match", None)
    assert found["empty_row"]["reproduce"] in run.output


@pytest.mark.slow
def test_a_lossy_export_is_accepted_timed_and_never_called_the_same(workspace):
    accept = "accept = { rtol = 0.05, top_k = 10, agreement = 0.8, auc_loss = 0.01 }"
    workspace.configure(f'[modes.int8]\nsaved_model = "int8/saved_model/1"\n{accept}')
    load = ["--qps=10", "--duration=0.5", "--repeat=3", "--timeout-ms=20000", "--set=steps=200"]
    workspace.recqual(
        "build", "--model=wd_dcn", "--variant=int8", "--out=int8", "--force", load[-1]
    )
    run = workspace.pytest("-m", "contract or serving", "--mode=baseline,int8", *load)
    assert run.exit_code == 0, run.output
    criteria = run.report["vetted"][1]["criteria"]
    assert [(each["name"], each["verdict"]) for each in criteria] == [
        (name, "passed") for name in ("tolerance", "top_k", "auc_loss")
    ]
    assert "`accept` of int8" in run.report["answer"]
    assert "same scores" not in run.report["answer"]
