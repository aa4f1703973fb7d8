"""recqual-server with real TensorFlow, and the official gRPC stubs on either side."""

import http.client
import json
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from support.both_apis import load, serving

from recqual.serving.client.blocking import RequestError
from recqual.serving.client.result import Outcome
from recqual.serving.client.target import connect, target_of

# One process exports and serves: TensorFlow is slow to import.
EXPORT_AND_SERVE = """
import sys, tensorflow as tf
from recqual.worker.server.main import main
v1 = tf.compat.v1
with tf.Graph().as_default(), v1.Session() as session:
    text = v1.placeholder(tf.string, [None])
    score = tf.strings.to_number(tf.strings.substr(text, 0, 3))[:, None] * 2
    outputs = {"score": score, "text": tf.identity(text), "raw_bytes": tf.identity(text)}
    builder = v1.saved_model.Builder("tiny/3")
    signature = v1.saved_model.predict_signature_def({"model_input": text}, outputs)
    builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
sys.exit(main(["--model_path=tiny/3", *sys.argv[1:]]))
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    with serving([sys.executable, "-c", EXPORT_AND_SERVE], folder / "log", cwd=folder) as running:
        yield running
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(60) == 0
        assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def official(server):
    argv = [sys.executable, Path(__file__).with_name("official.py"), server.urls["grpc"][7:]]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())
        finally:
            process.kill()


def rest(server, path, body=None):
    with closing(http.client.HTTPConnection(server.urls["http"][7:], timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", f"/v1/models{path}", body)
        response = connection.getresponse()
        assert response.headers["Content-Type"] == "application/json"
        return response.status, json.loads(response.read().decode(errors="replace"))


def predict(url, name, records, version=None):
    with closing(connect(target_of(url, name, version), 60)) as caller:
        return caller.predict(records)


def test_both_ports_are_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    hosts = [c.laddr.ip.removeprefix("::ffff:") for c in sockets if c.status == "LISTEN"]
    assert hosts == ["127.0.0.1"] * 2


def test_rest_gives_status_and_metadata_in_the_documented_shape(server):
    status = {"version": "3", "state": "AVAILABLE"}
    status["status"] = {"error_code": "OK", "error_message": ""}
    for path in ("/tiny", "/tiny/versions/3"):
        assert rest(server, path) == (200, {"model_version_status": [status]})
    metadata = rest(server, "/tiny/versions/3/metadata")[1]
    assert metadata["model_spec"] == {"name": "tiny", "signature_name": "", "version": "3"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert signature["inputs"]["model_input"]["dtype"] == "DT_STRING"
    dims = [{"size": "-1", "name": ""}, {"size": "1", "name": ""}]
    assert signature["outputs"]["score"]["tensor_shape"] == {"dim": dims, "unknown_rank": False}


def test_rest_answers_rows_with_rows_and_columns_with_columns(server):
    first = {"score": [3.0], "text": "1.5", "raw_bytes": {"b64": "MS41"}}
    second = {"score": [float("inf")], "text": "inf", "raw_bytes": {"b64": "aW5m"}}
    plain = ["1.5", {"b64": "aW5m"}]
    for instances in (plain, [{"model_input": each} for each in plain]):
        found = rest(server, "/tiny:predict", json.dumps({"instances": instances}))
        assert found == (200, {"predictions": [first, second]})
    for inputs in (plain, {"model_input": plain}):
        found = rest(server, "/tiny/versions/3:predict", json.dumps({"inputs": inputs}))
        assert found == (200, {"outputs": {key: [first[key], second[key]] for key in first}})


@pytest.mark.parametrize(
    ("path", "body", "status", "text"),
    [
        ("/x", None, 404, "any versions of model x. This server has only tiny, version 3"),
        ("/tiny/versions/4", None, 404, "Could not find version 4 of model tiny"),
        ("/x:predict", "{}", 404, "Servable not found for request: Latest(x)"),
        ("/tiny/versions/0/metadata", None, 404, "Specific(tiny, 0)"),
        ("/tiny/versions/" + "9" * 30, None, 400, "Failed to convert version"),
        ("/tiny/labels/stable:predict", "{}", 400, "version label: stable"),
        ("", None, 400, "Missing model name"),
        ("/tiny:predict", None, 400, "Malformed request: GET"),
        ("/tiny:classify", "{}", 501, "offers :predict"),
        ("/tiny:predict", "", 400, "The document is empty"),
        pytest.param("/tiny:predict", "[" * 10**5, 400, "JSON Parse error", id="deep"),
        ("/tiny:predict", "[]", 400, "Is not object"),
        ("/tiny:predict", "{}", 400, "Missing 'inputs' or 'instances' key"),
        ("/tiny:predict", '{"inputs": [], "instances": []}', 400, "only one of"),
        ("/tiny:predict", '{"instances": []}', 400, "No values in"),
        ("/tiny:predict", '{"instances": ["1", 2]}', 400, "2 is not of expected type: string"),
        ("/tiny:predict", '{"instances": [{"x": "1"}]}', 400, "keys must be equal to: model_input"),
        ("/tiny:predict", '{"inputs": {"x": ["1"]}}', 400, "Missing named input: model_input"),
        ("/tiny:predict", '{"inputs": [{"b64": "*"}]}', 400, "Unable to base64 decode"),
        ("/tiny:predict", '{"inputs": ["1"], "signature_name": "x"}', 400, '"x" not found'),
        ("/tiny:predict", '{"inputs": ["abc"]}', 400, "could not correctly convert string: abc"),
    ],
)
def test_rest_errors(server, path, body, status, text):
    found, reply = rest(server, path, body)
    assert (found, list(reply)) == (status, ["error"])
    assert text in reply["error"]


@pytest.mark.parametrize("scheme", ["brpc", "http", "grpc"])
def test_every_protocol_gives_the_same_bits(server, scheme):
    records = [b"0.1\xff\x00", b"nan", '1e9"é\\'.encode()]
    outputs = predict(server.urls[scheme], "tiny", records, 3)
    wanted = np.array([[0.1], [np.nan], [1e9]], np.float32) * 2
    np.testing.assert_array_equal(outputs["score"], wanted, strict=True)
    assert outputs["text"].tolist() == outputs["raw_bytes"].tolist() == records
    with pytest.raises(RequestError, match="convert string: abc") as failed:
        predict(server.urls[scheme], "tiny", [b"abc"])
    assert failed.value.outcome == Outcome.INFERENCE_FAILED


def test_the_official_client_calls_our_server(official):
    assert official["status"] == [[3, "AVAILABLE"]]
    assert official["signature"]["model_input"] == ["string", [None]]
    assert official["signature"]["score"] == ["float32", [None, 1]]
    scores, texts = {"version": 3, "score": "[[3.0], [nan]]"}, repr([b"1.5\xff", b"nan"])
    assert official["all"] == {**scores, "text": texts, "raw_bytes": texts}
    assert official["shapeless"] == official["all"]  # as perf_analyzer sends a batch
    assert official["filtered"] == scores
    wanted = [
        "NOT_FOUND: Servable not found for request: Latest(x). This server has only tiny",
        "NOT_FOUND: Servable not found for request: Specific(tiny, 4)",
        'FAILED_PRECONDITION: Serving signature key "x" not found',
        "INVALID_ARGUMENT: output tensor alias not found in signature: x",
        "INVALID_ARGUMENT: input tensor alias not found in signature: x",
        "INVALID_ARGUMENT: model_input must be of DT_STRING, not DT_",
        "INVALID_ARGUMENT: ",
    ]
    assert [e[: len(w)] for e, w in zip(official["errors"], wanted, strict=True)] == wanted


@pytest.mark.parametrize("name", ["plain", "column", "dispatcher"])
@pytest.mark.parametrize("records", [[b"abc"], [b"abc", b"\xff"]], ids=["fields", "content"])
def test_our_client_reads_every_type_from_the_official_servicer(official, name, records):
    outputs = predict(f"grpc://127.0.0.1:{official['port']}", name, records, 7)
    assert outputs.pop("string").tolist() == records
    assert outputs.pop("bool").tolist() == [[True]] * len(records)
    assert len(outputs) == 7
    for key, array in outputs.items():
        assert (array.dtype.name, array.tolist()) == (key, [[len(each)] for each in records])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "absent",
            "Check --served-name and --served-version.\nIt says: [NOT_FOUND] Could not find",
        ),
        ("cold", "not AVAILABLE: version 6 is END (unloaded); version 7 is LOADING. Wait"),
        ("two_inputs", "has the inputs ['a', 'model_input']. Serve an export"),
        ("floats", "takes `model_input` as float32 [None, 4]. Serve an export"),
        ("scalar", "as string []. Serve an export"),
        ("unsigned", "no signature serving_default, only ['other']"),
        ("variant", "DT_VARIANT is not supported"),
        ("short", "in the reply do not match the records"),
        ("lacking", "lacks the output `float16`"),
    ],
)
def test_a_model_that_cannot_be_used_is_explained(official, name, text):
    with pytest.raises(RequestError) as failed:
        predict(f"grpc://127.0.0.1:{official['port']}", name, [b"a", b"b"])
    assert text in str(failed.value)


def test_a_load_on_the_official_servicer(official, tmp_path):
    url = f"grpc://127.0.0.1:{official['port']}"
    flags = {"max_qps": 20, "request_min_batch_size": 2, "request_max_batch_size": 2}
    assert load(url, tmp_path, model_name="plain", **flags)[0] == 0
    short = load(url, tmp_path, model_name="short", **flags)[1]
    assert short.outcome.tolist() == [Outcome.INFERENCE_FAILED] * 4
    full = load(url, tmp_path, model_name="full", **flags)[1]
    assert full.causes == {"[UNAVAILABLE] The batch scheduling queue is full": 4}
    assert set(full.outcome) == {Outcome.RPC_ERROR}
