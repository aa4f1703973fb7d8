"""A real model's way through a hub into a run, with a planted token that must show nowhere."""

import shutil

import pytest
from support.hub import DATASETS, MODELS, Hub
from support.modes import modes
from support.stores import TOKEN, contents, lay_out
from support.workspace import Workspace

from recqual.analysis.protos import SavedModel

# The clauses that need TensorFlow are left out where they add nothing.
WITHOUT_TENSORFLOW = ("-k", "op_count or tsv_fits")


@pytest.fixture(scope="module")
def published(tmp_path_factory, shared_builds):
    workspace = Workspace(tmp_path_factory.mktemp("publisher"), shared_builds)
    with Hub(TOKEN) as hub, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATOMGIT_TOKEN", TOKEN)
        workspace.configure(f'store = "{hub.url}"\nfetch = true\nstore_part_mb = 0.1')
        assert workspace.recqual("build", "--model=wd_dcn", "--out=out").exit_code == 0
        said = ""
        for action in ("upload-model", "upload-dataset"):
            done = workspace.recqual("store", action, "--model-name=wd_dcn", "--source=out")
            assert done.exit_code == 0, done.output
            said += done.output
        yield workspace, hub, said


def test_a_model_passes_its_contract_before_it_is_uploaded(published):
    _, hub, said = published
    assert b'"checked": "the contract of wd_dcn"' in hub.files[MODELS]["wd_dcn/model.manifest.json"]
    assert b"the features of wd_dcn" in hub.files[DATASETS]["wd_dcn/dataset.manifest.json"]
    assert "it passes. Report: " in said


def with_a_bias_add(saved_model_pb):
    model = SavedModel.FromString(saved_model_pb)
    for node in model.meta_graphs[0].graph_def.node:
        node.op = "BiasAdd" if node.op == "AddV2" else node.op
    return model.SerializeToString()


def test_one_that_fails_it_is_not(published):
    workspace, hub, _ = published
    broken = shutil.copytree(workspace.root / "out", workspace.root / "broken")
    graph = broken / "saved_model/1/saved_model.pb"
    graph.write_bytes(with_a_bias_add(graph.read_bytes()))
    commits = len(hub.commits)
    started = workspace.start(
        *("recqual", "store", "upload-model", "--model-name=wd_dcn", "--source=broken"),
        env={"PYTEST_ADDOPTS": "-k op_count"},
    )
    done = workspace.finish(started)
    assert (done.exit_code, len(hub.commits)) == (1, commits)
    assert "does not pass the contract of wd_dcn. Nothing was uploaded" in done.output
    assert "BiasAdd" in done.output


def test_a_run_takes_it_checks_it_and_shows_the_token_nowhere(published, tmp_path):
    publisher, hub, said = published
    workspace = Workspace(tmp_path / "reader")
    # A server that logs its whole environment.
    server = modes(m={"scores": False}).replace(
        '["', '["sh", "-c", "env; exec \\"$@\\"", "-", "', 1
    )
    workspace.configure(f'store = "{hub.url}"\n{server}')
    hub.requests.clear()
    load = ("--mode=m", "--qps=5", "--duration=0.4", "--warmup=0", "--timeout-ms=20000")
    run = workspace.pytest(
        "--fetch", "-m", "serving", "-k", "op_count or tsv or succeeds", "-l", *load
    )
    assert run.exit_code == 0, run.output
    assert {check["marker"] for check in run.checks("passed").values()} == {"contract", "serving"}
    used = [(each["origin"], each["source"]) for each in run.report["models"] + run.report["data"]]
    assert used == [("fetched", f"{hub.url}/{each}/wd_dcn") for each in (MODELS, DATASETS)]
    assert f"fetched from <code>{used[0][1]}" in (run.folder / "report.html").read_text()
    assert contents(run.kept / "inputs/wd_dcn/saved_model") == contents(
        publisher.root / "out/saved_model"
    )
    assert {method for _, method, _, _ in hub.requests} == {"GET"}

    written = [
        path for each in (workspace, publisher) for path in each.root.rglob("*") if path.is_file()
    ]
    assert any(b"TMPDIR=" in path.read_bytes() for path in written if path.name == "server.log")
    assert [path for path in written if TOKEN.encode() in path.read_bytes()] == []
    assert [path for path, data in hub.files[MODELS].items() if TOKEN.encode() in data] == []
    assert TOKEN not in said + run.output


def test_a_fetched_model_that_breaks_the_contract_fails_and_a_missing_tsv_is_built(
    published, tmp_path
):
    files = {
        f"modelzoo/wd_dcn/{k}": v
        for k, v in contents(published[0].root / "out/saved_model").items()
    }
    files["modelzoo/wd_dcn/1/saved_model.pb"] = with_a_bias_add(
        files["modelzoo/wd_dcn/1/saved_model.pb"]
    )
    store, workspace = lay_out(tmp_path / "store", files), Workspace(tmp_path / "reader")
    arguments = (
        "--fetch",
        f"--store={store}",
        "-m",
        "contract",
        "--model=wd_dcn",
        *WITHOUT_TENSORFLOW,
    )
    run = workspace.pytest(*arguments)
    assert ["BiasAdd" in name for name in run.checks("failed")] == [True]
    assert "does not have its TSV, so that was generated here, of synthetic records" in run.notes
    assert "-k may have left out clauses" in run.notes

    lay_out(store, {"modelzoo/wd_dcn/1/fingerprint.pb": b"new"})
    run = workspace.pytest(*arguments, "--prepare-only")
    # What the earlier run used is still there, in case that one goes on.
    assert len(list(workspace.root.glob("modelzoo/*/result/fetched/*/wd_dcn/1"))) == 2
    lay_out(store, {"modelzoo/wd_dcn/1/fingerprint.pb": b"newer"})
    assert "was published again during the run" in workspace.pytest(f"--resume={run.folder}").output


@pytest.mark.slow
def test_only_fetch_contacts_the_store_and_a_refusal_builds_nothing(hub, workspace):
    workspace.configure(f'store = "{hub.url}"')
    arguments = ("-m", "contract", "--model=wd_dcn", *WITHOUT_TENSORFLOW)
    assert (workspace.pytest(*arguments).exit_code, hub.requests) == (0, [])
    hub.token = "another-token"
    run = workspace.pytest(*arguments, "--fetch", "-l")
    assert (run.exit_code, run.checks("passed")) == (1, {})
    assert "HTTP 401" in run.output
    assert TOKEN not in run.output + "".join(p.read_text() for p in run.folder.glob("*.*"))
