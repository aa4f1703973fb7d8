"""A mode's own export, session config and libraries, in real TensorFlow, with the example's op."""

import hashlib
import shutil
import subprocess
import sys

import pytest
from support.workspace import REPOSITORY, Workspace

QUICK = ["--qps=2", "--duration=0.5", "--traces=3", "--timeout-ms=20000"]
FUSED = (REPOSITORY / "examples/sparse_product/recqual.toml").read_text().partition("\n")[2]
# The example's kernel, with a fault that a variable turns on.
SUM, FAULTY_SUM = "sum[k] + bias(k)", 'sum[k] + (getenv("NO_BIAS") ? 0 : bias(k))'


@pytest.fixture(scope="module")
def built(tmp_path_factory, shared_builds):
    space = Workspace(tmp_path_factory.mktemp("example"), shared_builds)
    script = shutil.copy(REPOSITORY / "examples/sparse_product/optimise.py", space.root)
    source = (REPOSITORY / "examples/sparse_product/sparse_product.cc").read_text()
    assert SUM in source
    space.write("sparse_product.cc", source.replace(SUM, FAULTY_SUM))
    assert space.recqual("build", "--model=wd_dcn", "--out=build/original").exit_code == 0
    original = space.root / "build/original/saved_model/1"
    subprocess.run([sys.executable, script, original], check=True, capture_output=True)
    return space.root / "build"


@pytest.fixture
def example(workspace, built):
    shutil.copytree(built, workspace.root / "build")
    workspace.configure(FUSED)
    return workspace


def test_the_example_is_checked_hashed_and_explained(example):
    example.write(
        "test_mine.py",
        "import pytest\n@pytest.mark.timeline\ndef test_mine(timeline, mode):\n"
        '    assert timeline.count("FusedSparse*") == (2 if mode.name == "fused" else 0)\n',
    )
    run = example.pytest("-m", "timeline", "--mode=baseline,fused", *QUICK)
    assert run.checks("passed") == run.checks(), run.output
    assert "test_mine[wd_dcn-usual-fused]" in run.checks()
    assert "FusedSparseLayer ran 2 times a request" in run.report["vetted"][1]["evidence"]
    digests = {each["path"]: each["digest"] for each in run.report["inputs"] if each["modes"]}
    for name in "libsparse_product.so", "fused/saved_model.pb":
        path = example.root / "build" / name
        assert digests[str(path)] == hashlib.sha256(path.read_bytes()).hexdigest()

    (compared,) = run.report["timeline_comparisons"]
    verdicts = {each["op"]: each["verdict"] for each in compared["changes"]}
    assert (verdicts["FusedSparseLayer"], verdicts["SparseTensorDenseMatMul"]) == ("new", "removed")
    (fusion,) = compared["fusions"]
    assert fusion["replaces"] == {"SparseTensorDenseMatMul": 2, "AddV2": 2, "Relu": 2}
    for said in (
        "net saving",
        "as one kernel",
        "export: build/fused, SHA-256",
        "equal to baseline's",
    ):
        assert said in run.output


@pytest.mark.slow
def test_a_wrong_kernel_a_wrong_count_and_a_missing_library_each_fail(example):
    wrong = FUSED.replace("modes.fused", "modes.wrong") + 'env.NO_BIAS = "1"\n'
    thrice = FUSED.replace("modes.fused", "modes.thrice").replace("Layer = 2", "Layer = 3")
    example.configure(f'{wrong}{thrice}[modes.bare]\nsaved_model = "build/fused"')
    run = example.pytest("-m", "parity", "--mode=wrong,thrice,bare", *QUICK)
    reasons = {check["mode"]: check["reason"] for check in run.checks("failed").values()}
    assert "values of `score` are wrong" in reasons["wrong"]
    assert "FusedSparseLayer ran 2 times a request, not 3" in reasons["thrice"]
    assert "has no op FusedSparseLayer. If it is a custom op, name its library" in reasons["bare"]


@pytest.mark.slow
def test_an_own_export_need_not_keep_the_contracts_op_counts(example):
    run = example.pytest("-m", "contract", "--model=wd_dcn", "--mode=fused")
    assert run.exit_code == 0, run.output
    assert "fused's own export may not have the inner tensors" in run.output


@pytest.mark.slow
def test_a_supplied_model_may_have_custom_ops(example):
    example.configure('[modes.baseline]\nop_libraries = ["build/libsparse_product.so"]')
    supplied = ["--saved-model=build/fused", "--tsv=build/original/wd_dcn.tsv"]
    run = example.pytest("-m", "contract or parity", *supplied, *QUICK)
    assert run.exit_code == 0, run.output
    assert run.report["vetted"][0]["reference"].endswith("with the op libraries of baseline")


@pytest.mark.slow
def test_a_session_config_takes_effect_and_exact_asks_for_the_same_bits(workspace):
    workspace.write("plain.pbtxt", "\ufeffgraph_options { rewrite_options { remapping: OFF } }\r\n")
    workspace.write("typo.pbtxt", "\ngraph_option {}")
    workspace.configure(
        '[modes.same]\nbase = "baseline"\nexact = true\n'
        '[modes.plain]\nbase = "dnn"\nsession_config = "plain.pbtxt"\n'
        'evidence.no_ops = ["*Fused*"]\n'
        '[modes.dnn]\nexact = true\nevidence.ops = ["*Fused*"]\n'
        '[modes.typo]\nsession_config = "typo.pbtxt"\n'
    )
    run = workspace.pytest("-m", "parity", "--mode=baseline,same,plain,dnn,typo", *QUICK)
    vetted = {each["mode"]: each for each in run.report["vetted"]}
    assert [vetted[name]["active"] for name in ("plain", "dnn")] == [True, True]
    assert (vetted["same"]["from_first_mode"], "bit for bit" in run.output) == (0, True)
    reasons = {check["mode"]: check["reason"] for check in run.checks("failed").values()}
    assert set(reasons) == {"dnn", "typo"}, run.output
    assert "`exact` asks for the bits of baseline" in reasons["dnn"]
    assert "typo.pbtxt: cannot read this session config" in reasons["typo"]


def test_what_flags_and_ld_preload_name_is_recorded_too(example):
    flags = 'flags = ["--model_path", "build/original/saved_model/1"]'
    example.configure(f'[modes.m]\n{flags}\nenv.LD_PRELOAD = "libm.so.6"')
    run = example.pytest("-m", "parity", "--mode=m", *QUICK)
    assert run.report["modes"][0]["saved_model"].endswith("build/original/saved_model/1")
    hashed = [each["path"].rpartition("/")[2] for each in run.report["inputs"] if each["digest"]]
    assert {"saved_model.pb", "libm.so.6"} <= set(hashed)


@pytest.mark.slow
def test_a_library_that_is_rebuilt_during_the_run_spoils_it(example):
    example.write(
        "test_mine.py",
        "import pytest\n@pytest.mark.contract\ndef test_rebuild(mode):\n"
        '    open("build/libsparse_product.so", "ab").write(b"0")\n',
    )
    run = example.pytest(
        "-m", "contract or parity", "-k", "rebuild or match", "--mode=fused", *QUICK
    )
    assert run.exit_code == 1
    assert "an input changed during the run: build/libsparse_product.so" in run.output


@pytest.mark.parametrize("key", ["saved_model", "session_config", "op_libraries"])
def test_a_missing_file_is_refused_at_once_but_only_if_its_mode_is_selected(workspace, key):
    workspace.configure(f'[modes.m]\n{key} = "gone"')
    run = workspace.pytest("-m", "parity", "--mode=m")
    assert (run.exit_code, f"modes.m.{key}: {workspace.root}/gone" in run.output) == (4, True)
    assert workspace.pytest("-m", "parity", "--plan").exit_code == 0
