"""recqual-client over REST and gRPC, against servers with known faults."""

import contextlib
import http.server
import subprocess
import threading

import numpy as np
import pytest
from support.both_apis import load, serving
from support.fake_server import FakeServer, command, fake_scores

from recqual.core.config.modes import endpoint_modes
from recqual.core.errors import ProcessError
from recqual.serving.capacity.search import _has_errors
from recqual.serving.client.result import Outcome
from recqual.serving.engines.server import Server
from recqual.worker.server.flags import ServerFlags

both = pytest.mark.parametrize("scheme", ["http", "grpc"])


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    with serving(command(), tmp_path_factory.mktemp("healthy") / "log") as server:
        yield server


@pytest.fixture
def faulty(scheme, tmp_path):
    """Starts a server with these flags, and gives its URL."""
    with contextlib.ExitStack() as running:

        def start(**flags):
            if scheme == "http":
                return f"http://{running.enter_context(FakeServer(**flags)).address}"
            return running.enter_context(serving(command(**flags), tmp_path / "log")).urls[scheme]

        yield start


@both
def test_a_load_returns_the_scores_and_uses_no_proxy(
    healthy, scheme, tmp_path, dead_port, monkeypatch
):
    for name in ("http_proxy", "HTTP_PROXY", "https_proxy", "grpc_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://{dead_port}")
    for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    records = [b"a", b"b\xff", b"c"]
    flags = {"max_qps": 100, "request_max_batch_size": 3, "warmup_duration_s": 0.05}
    code, result = load(healthy.urls[scheme], tmp_path, records, sample_scores=4, **flags)
    assert (code, result.outcome.tolist(), len(result.samples)) == (0, [Outcome.SUCCESS] * 20, 4)
    for each in result.samples:
        sent = (records * 2)[each.first_row :][: each.batch_size]
        np.testing.assert_array_equal(each.outputs["score"], fake_scores(sent), strict=True)


@both
def test_a_failed_inference_has_the_servers_words(healthy, scheme, tmp_path):
    code, result = load(healthy.urls[scheme], tmp_path, [b"a", b"fail"], max_qps=20)
    assert (code, result.outcome.tolist()) == (2, [Outcome.SUCCESS, Outcome.INFERENCE_FAILED] * 2)
    label = {"http": "[HTTP 400]", "grpc": "[INVALID_ARGUMENT]"}[scheme]
    assert result.causes == {f"{label} the pretend model refuses": 2}
    assert _has_errors(result)


@both
def test_what_cannot_be_called_is_refused_before_the_load(
    healthy, scheme, tmp_path, dead_port, capsys
):
    other = healthy.urls["grpc" if scheme == "http" else "http"].partition("://")[2]
    for url, flags, text in [
        (healthy.urls[scheme], {"model_name": "x"}, "This server has only wd_dcn, version 1"),
        (healthy.urls[scheme], {"model_version": 2}, "Could not find version 2 of model wd_dcn"),
        (f"{scheme}://{dead_port}", {}, "Connection refused"),
        (f"{scheme}://{other}", {}, " port? For "),
    ]:
        assert load(url, tmp_path, **flags) == (255, None)
        assert text in capsys.readouterr().err


@both
def test_no_request_waits_for_anothers_reply_and_the_queue_is_bounded(faulty, tmp_path):
    """The first three are never answered, so only a request that passes them can be refused."""
    url = faulty(silent_after=0, max_queue_requests=3)
    result = load(url, tmp_path, max_qps=40, timeout_ms=2000)[1]
    assert sorted(result.outcome) == [Outcome.RPC_ERROR] * 5 + [Outcome.TIMEOUT] * 3
    refused, waited = result.causes
    assert refused.startswith(("[HTTP 503]", "[UNAVAILABLE]"))
    assert refused.endswith("--max_queue_requests=3")
    assert waited == f"Reached timeout=2000ms @{url}"
    assert not _has_errors(result)  # to a capacity search this is overload


@both
def test_a_server_that_dies_fails_the_rest_of_the_load(faulty, tmp_path):
    url = faulty(crash_after_requests=2)
    result = load(url, tmp_path, test_duration_s=1.5)[1]
    assert result.outcome[:2].tolist() == [Outcome.SUCCESS] * 2
    assert set(result.outcome[2:]) == {Outcome.CONNECTION}
    assert len(result.outcome) < 200  # a dead port is not spun on
    assert all(url in cause for cause in result.causes)


@pytest.mark.parametrize("scheme", ["brpc", "http", "grpc"])
def test_a_dead_endpoint_is_named(scheme, dead_port):
    (mode,) = endpoint_modes(f"{scheme}://{dead_port}")
    with pytest.raises(ProcessError, match=f"{mode.url}.*Connection refused"):
        Server(dead_port, mode, None, 20, "wd_dcn").predict([b"a"])


def test_beyond_the_bound_on_connections_the_wait_counts_as_latency(tmp_path, monkeypatch):
    monkeypatch.setattr("recqual.serving.client.tfserving.rest.MAX_CONNECTIONS", 2)
    # The server would close a third connection; the one that read the metadata may linger.
    with FakeServer(delay_ms=100, max_connections=3, max_queue_requests=2) as server:
        code, result = load(f"http://{server.address}", tmp_path, max_qps=200, test_duration_s=0.05)
    assert code == 0
    assert result.latency_us.max() >= 450_000


@contextlib.contextmanager
def answering(reply):
    """Status and metadata as TensorFlow Serving prints them, and these bytes for each predict."""
    pages = {
        "/v1/models/wd_dcn": '{"model_version_status": [{"version": "5", "state": "AVAILABLE"}]}',
        "/v1/models/wd_dcn/metadata": """{"metadata": {"signature_def": {"signature_def": {
            "serving_default": {"new_field": 1, "outputs": {"y": {"dtype": "DT_FLOAT"}},
            "inputs": {"x": {"dtype": "DT_STRING", "tensor_shape": {"unknown_rank": true}}}}}}}}""",
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + pages[self.path].encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(reply)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"


@pytest.mark.parametrize(
    ("reply", "outcome", "text"),
    [
        (OK + b'\r\n{"predictions": [NaN]}', Outcome.SUCCESS, ""),
        (
            OK
            + b'Transfer-Encoding: chunked\r\n\r\n2\r\n{"\r\n12\r\npredictions": [1]}\r\n0\r\n\r\n',
            Outcome.SUCCESS,
            "",
        ),
        (OK + b'\r\n{"predictions": [1, 2]}', Outcome.INFERENCE_FAILED, "rows of `y`"),
        (OK + b'\r\n{"predictions": 1}', Outcome.INFERENCE_FAILED, "rows of `y`"),
        (OK + b'\r\n{"predictions": [null]}', Outcome.RPC_ERROR, "not all of type DT_FLOAT"),
        (OK + b'\r\n{"error": "x"}', Outcome.RPC_ERROR, "lacks `predictions`"),
        (OK + b"\r\n<html>", Outcome.RPC_ERROR, "unreadable reply"),
        (OK + b"Content-Length: 99\r\n\r\n{", Outcome.CONNECTION, "Lost the connection"),
        (b"HTTP/1.0 502 Bad\r\n\r\nno\nupstream", Outcome.RPC_ERROR, "[HTTP 502] no upstream"),
        (b"HTTP/1.0 504 Late\r\n\r\n", Outcome.TIMEOUT, "[HTTP 504]"),
        (b"nonsense\r\n\r\n", Outcome.CONNECTION, "illegal status line"),
    ],
)
def test_rest_replies_are_sorted_into_outcomes(tmp_path, reply, outcome, text):
    with answering(reply) as url:
        result = load(url, tmp_path, max_qps=40, test_duration_s=0.05)[1]
    assert result.outcome.tolist() == [outcome] * 2
    assert text in "".join(result.causes)


def test_a_taken_grpc_port_is_refused(healthy):
    argv = command(grpc_port=healthy.urls["grpc"].rpartition(":")[2])
    done = subprocess.run(argv, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "choose another --grpc_port" in done.stderr


def test_the_name_and_the_version_follow_the_path(tmp_path):
    def served(path, **flags):
        found = ServerFlags(model_path=str(tmp_path / path), **flags)
        return found.served_name(), found.served_version()

    assert served("models/ranker/0012/") == ("ranker", 12)
    assert served("ranker") == ("ranker", 1)
    assert served("out/saved_model/1") == ("out", 1)
    (tmp_path / "wd_dcn.tsv").touch()
    assert served("saved_model/1") == ("wd_dcn", 1)
    assert served("saved_model/1", model_name="x", model_version=0) == ("x", 0)
