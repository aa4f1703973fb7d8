"""`--endpoint http://` and `grpc://` in whole runs, alone and as replicas."""

import pytest
from support.both_apis import serving
from support.fake_server import FakeServer, command
from support.modes import own_wd_dcn

from recqual.core.config.settings import Settings

LOAD = ["--duration=0.5", "--warmup=0", "--batch=2", "--retries=0", "--timeout-ms=20000"]
OWN_TEST = """
import pytest
@pytest.mark.serving
def test_mine(server):
    with server.connect() as client:
        assert [client.predict([f"g={g}"])["score"].item() for g in (0, 1)] == [0.5, 0.75]
"""


def test_replicas_of_every_protocol_share_one_load(workspace, tmp_path):
    own_wd_dcn(workspace)
    workspace.write("test_mine.py", OWN_TEST)
    argv = command(scores_from_g=True, model_name="ranker", model_version=4)
    with serving(argv, tmp_path / "log") as server:
        urls = [server.urls[scheme] for scheme in ("grpc", "http", "brpc")]
        workspace.configure(f'endpoint = {urls}\nserved_name = "ranker"\nserved_version = 4\n')
        run = workspace.pytest("-m", "serving", *LOAD, "--qps=60")
    assert run.exit_code == 0, run.output
    assert any("test_mine" in name for name in run.checks("passed"))
    (point,) = run.report["points"]
    assert (point["total"], point["success"], point["outputs_checked"]) == (30, 30, True)
    assert [(each["url"], each["success"]) for each in point["instances"]] == [
        (u, 10) for u in urls
    ]
    rows = [line.split() for line in run.output.splitlines()]
    assert [row[2] for row in rows if row[:1] in (["#1"], ["#2"], ["#3"])] == ["10"] * 3 + urls


def test_a_replica_with_wrong_scores_is_named(workspace):
    own_wd_dcn(workspace)
    with (
        FakeServer(scores_from_g=True) as right,
        FakeServer(scores_from_g=True, wrong_in_batches=True) as wrong,
    ):
        endpoint = f"--endpoint=http://{right.address},http://{wrong.address}"
        run = workspace.pytest("-m", "serving", *LOAD, "--qps=20", endpoint)
    (failed,) = run.checks("failed").values()
    assert f"from http://{wrong.address}" in failed["reason"]
    assert right.address not in failed["reason"]
    assert run.report["measurements"] == []


def test_a_replica_that_fails_under_load_is_named(workspace):
    tsv = workspace.write("records.tsv", "id\tmodel_input\n0\ta\n1\tb\n")
    # The checks before the load take fewer than six requests.
    with FakeServer() as well, FakeServer(fail_every=6) as ill:
        endpoint = f"--endpoint=http://{well.address},http://{ill.address}"
        options = [endpoint, f"--tsv={tsv}", "--served-name=wd_dcn", "--qps=24"]
        run = workspace.pytest("-m", "serving", *LOAD, *options)
    (point,) = run.report["points"]
    assert [each["failure"] for each in point["instances"]] == [0, 1]
    assert point["causes"] == {f"http://{ill.address}: [HTTP 400] the pretend model refuses": 1}
    assert run.exit_code == 1


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("brpc://a:1/", "brpc://a:1"),
        ("http://a:1, grpc://[::1]:2,http://a:1", "http://a:1,grpc://[::1]:2"),
        (["http://a:1", "grpc://b:2"], "http://a:1,grpc://b:2"),
    ],
)
def test_the_setting_stays_one_string(given, kept):
    assert Settings(endpoint=given).endpoint == kept


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ("https://a:1", "must look like"),
        ("http://a:1,b:2", "not 'b:2'"),
        ("http://a:1/v1/models/m:predict", "--served-name"),
        ("http://a..b:1", "no usable host"),
        ([], "is empty"),
    ],
)
def test_a_wrong_url_is_refused(given, text):
    with pytest.raises(ValueError, match=text):
        Settings(endpoint=given)
