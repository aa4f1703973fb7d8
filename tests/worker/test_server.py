"""recqual-server in its own process, with real TensorFlow and a tiny SavedModel."""

import contextlib
import json
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from support.fake_server import command

from recqual.serving.client.blocking import Connection, RequestError
from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import take_frame
from recqual.worker.server.flags import ServerFlags

SERVER = [sys.executable, "-m", "recqual.worker.server"]
READY = re.compile(r"Server\[example::EchoServiceImpl\] is serving on port=(\d+)\.\n")

# One process exports every model and tries the loader on each: TensorFlow is slow to import.
EXPORT = """
import json, os, shutil, tensorflow as tf
from recqual.worker.loading import DirectModel, LoadedModel, error_text
from recqual.worker.models import ModelError
v1 = tf.compat.v1

def export(path, key="model_input", dtype=tf.string, signature="serving_default", tag="serve",
           shape=(None,), also=lambda text, score: {}):
    with tf.Graph().as_default(), v1.Session() as session:
        text = v1.placeholder(dtype, shape)
        weight = v1.get_variable("weight", initializer=[2.0] * 100)
        number = tf.strings.to_number(tf.strings.substr(text, 0, 3)) if dtype == tf.string else text
        outputs = {"score": number * weight[0], "text": tf.identity(text)}
        outputs.update(also(text, outputs["score"]))
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(path)
        signatures = {signature: v1.saved_model.predict_signature_def({key: text}, outputs)}
        builder.add_meta_graph_and_variables(session, [tag], signatures)
        builder.save()

export("good")
export("nested/1")
export("other_key", key="x")
export("floats", dtype=tf.float32)
export("other_signature", signature="predict")
export("other_tag", tag="train")
for name, file in [("cut_graph", "saved_model.pb"), ("cut_index", "variables/variables.index"),
                   ("cut_data", "variables/variables.data-00000-of-00001")]:
    shutil.copytree("good", name)
    os.truncate(f"{name}/{file}", 50)
os.mkdir("empty")

module = tf.Module()
module.weight = tf.Variable(3.0)
spec = tf.TensorSpec([None], tf.string, name="model_input")
serve = tf.function(lambda x: {"score": tf.strings.to_number(x) * module.weight})
tf.saved_model.save(module, "tf2", serve.get_concrete_function(spec))

report = {}
for name in os.listdir():
    try:
        report[name] = LoadedModel(name).predict([b"1", b"2"])["score"].tolist()
    except ModelError as error:
        report[name] = str(error)
json.dump(report, open("report.json", "w"))

def outcome(model, records):
    try:
        return {key: repr(value) for key, value in model.predict(records).items()}
    except Exception as error:
        return [type(error).__name__, error_text(error)]

export("one_record", shape=[1])
export("echoes", also=lambda text, score: {"same": score, "fed": text})
both = {}
for name in ("good", "tf2", "one_record", "echoes"):
    models = LoadedModel(name), DirectModel(name)
    for case, records in {"two": [b"1", b"2"], "bad": [b"a:b"]}.items():
        both[f"{name} {case}"] = [outcome(model, records) for model in models]
    both[name] = bool(models[1]._calls)
json.dump(both, open("both.json", "w"))
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    done = subprocess.run([sys.executable, "-c", EXPORT], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return folder


@contextlib.contextmanager
def running(argv, log):
    with log.open("w") as stderr:
        process = subprocess.Popen([*argv, "--port=0"], stderr=stderr)
    try:
        deadline = time.monotonic() + 180
        while not (ready := READY.search(log.read_text())):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield process, int(ready[1])
    finally:
        process.kill()
        process.wait()


def run(*flags):
    return subprocess.run([*SERVER, *flags], capture_output=True, text=True, timeout=180)


def test_the_loader_takes_both_export_styles_and_explains_each_bad_model(models):
    report = json.loads((models / "report.json").read_text())
    assert (report.pop("good"), report.pop("tf2")) == ([2, 4], [3, 6])
    reasons = {
        "nested": "did you mean nested/1",
        "empty": "no saved_model.pb here",
        "other_key": "no string input under the key model_input (found ['x'])",
        "floats": "no string input",
        "other_signature": "no signature serving_default (found ['predict'])",
        "other_tag": "'serve'",
        "cut_graph": "cannot load this SavedModel",
        "cut_index": "cannot load this SavedModel",
        "cut_data": "cannot load this SavedModel",
    }
    assert report.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert report[name].startswith(f"{name}: ")
        assert reason in report[name]
        assert not re.search(r"\n|File \"", report[name])


def test_a_direct_call_gives_and_refuses_what_session_run_does(models):
    both = json.loads((models / "both.json").read_text())
    names = ("good", "tf2", "one_record", "echoes")
    assert [both[name] for name in names] == [True, True, False, False], "which were direct"
    for name in names:
        assert both[f"{name} two"][0] == both[f"{name} two"][1]
        for kind, text in both[f"{name} bad"]:
            assert kind == "InvalidArgumentError"
            assert "could not correctly convert string: a:b" in text
    assert both["good two"][1]["score"] == "array([2., 4.], dtype=float32)"
    assert "Cannot feed value of shape (2,)" in both["one_record two"][1][1]


def test_a_bad_model_ends_the_server_with_a_clear_error(models):
    done = run(f"--model_path={models / 'cut_data'}", "--port=0")
    assert done.returncode == 1
    assert re.match(r"ERROR: load from SavedModel fail: .*cut_data", done.stderr.splitlines()[-1])
    assert "Traceback" not in done.stderr
    assert not READY.search(done.stderr)


def test_a_server_from_start_to_sigint(models, tmp_path):
    """One story, since each start costs seconds."""
    log, timelines = tmp_path / "log", tmp_path / "time lines"
    flags = [
        *("--model_path", str(models / "good"), "--thread_num=1", "--max_queue_requests=4"),
        *("--enable_kdnn=true", "--trace_timing", "--debug", "--enable_tf_timeline"),
        *(f"--tf_timeline_dir={timelines}", "--tf_timeline_every_n=2", "--tf_timeline_max_dumps=2"),
    ]
    with running([*SERVER, *flags], log) as (process, port):
        assert re.search(r"^recqual-server: TensorFlow \d\S+ from /", log.read_text(), re.M)
        assert "--enable_kdnn=true cannot take effect" in log.read_text()
        assert [c.laddr.ip for c in psutil.Process(process.pid).net_connections()] == ["127.0.0.1"]
        with Connection(f"127.0.0.1:{port}", 60) as connection:
            check_scores_and_failures(connection, log)
            check_timelines(timelines, process.pid)
            check_a_full_queue(port)
            check_bad_clients_leave_nothing_open(port, psutil.Process(process.pid))
            assert connection.predict([b"4"])["score"].tolist() == [8]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert "Traceback" not in log.read_text()


def check_scores_and_failures(connection, log):
    for _ in range(7):
        outputs = connection.predict([b"1.5", b"0.1\xff\0"])
    assert outputs["score"].tobytes() == (np.float32([1.5, 0.1]) * 2).tobytes()
    assert outputs["text"].tolist() == [b"1.5", b"0.1\xff\0"]
    assert connection.predict([b"1"], scores=False) is None
    with pytest.raises(RequestError, match=r"infer fail!.*could not correctly convert string: abc"):
        connection.predict([b"abc"])
    assert re.search(r"Running model failed: .*abc", log.read_text())
    assert "request=7 records=1 inference_us=" in log.read_text()
    assert "request=7 score[1]: [2.0]" in log.read_text()


def check_timelines(folder, pid):
    files = sorted(folder.iterdir())
    name = rf"tf_timeline_req_(\d+)_dump_(\d+)_sig_serving_default_pid_{pid}_tid_\d+_\d{{16}}"
    numbers = [re.fullmatch(name + r"\.runmeta\.pb", file.name).groups() for file in files]
    assert numbers == [("2", "0"), ("4", "1")]
    assert all(b"StringToNumber" in file.read_bytes() for file in files)


def check_a_full_queue(port):
    codes, buffer = [], bytearray()
    with socket.create_connection(("127.0.0.1", port), 60) as sock:
        sock.sendall(echo.encode_request(1, b"1") * 50)
        while len(codes) < 50:
            buffer += (data := sock.recv(65536))
            assert data
            while frame := take_frame(buffer):
                codes.append(frame.meta.response.error_code)
    assert set(codes) == {0, echo.OVER_LIMIT}


def check_bad_clients_leave_nothing_open(port, process):
    request = echo.encode_request(1, b"1")
    for bad in b"\x16\x03\x01", struct.pack(">4sII", b"PRPC", 2**26 + 1, 0), b"PRPC" + b"\xff" * 8:
        with socket.create_connection(("127.0.0.1", port), 60) as sock:
            sock.sendall(bad)
            assert sock.recv(1) == b""
    for sent in [b"", request[:20], request] * 10:
        with socket.create_connection(("127.0.0.1", port), 60) as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            sock.sendall(sent)
    with Connection(f"127.0.0.1:{port}", 60) as last:  # behind all of those in the accept queue
        deadline = time.monotonic() + 30
        while not answers(last) or len(process.net_connections()) > 3:
            assert time.monotonic() < deadline, process.net_connections()
            time.sleep(0.05)


def answers(connection):
    with contextlib.suppress(RequestError):
        return connection.predict([b"1"])


@pytest.mark.slow
def test_dump_warmup_traces_request_0_and_sigterm_exits_0(tmp_path):
    argv = command(
        enable_tf_timeline=True, tf_timeline_dump_warmup=True, tf_timeline_dir=tmp_path / "t"
    )
    with running(argv, tmp_path / "log") as (process, port):
        with Connection(f"127.0.0.1:{port}", 60) as connection:
            connection.predict([b"a"]), connection.predict([b"a"])
        process.terminate()
        assert process.wait(60) == 0
    assert [name[:25] for name in os.listdir(tmp_path / "t")] == ["tf_timeline_req_0_dump_0_"]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--no_such_flag=1"], "unknown command line flag 'no_such_flag'"),
        ([], "--model_path is required"),
        (["--model_path=missing"], "missing: no such folder"),
        (["--model_path=.", "--listen_addr=8000"], "HOST:PORT"),
        (["--model_path=.", "--port={taken}"], "Address already in use"),
        (["--model_path=.", "--enable_tf_timeline", f"--tf_timeline_dir={__file__}"], "write to"),
    ],
)
def test_mistakes_are_refused_before_tensorflow_is_imported(flags, reason):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run(*(flag.replace("{taken}", str(taken.getsockname()[1])) for flag in flags))
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith("ERROR: ")
    assert reason in line


def test_only_flags_that_ask_for_something_are_warned_of():
    def warned(**flags):
        lines = ServerFlags(model_path="m", **flags).warnings(frozenset(flags))
        assert all("cannot take effect" in line for line in lines)
        return len(lines)

    assert warned(enable_kdnn=False, annc=False, thread_num=4) == 0
    assert warned(annc=True, annc_fused_matmul=True, annc_cf_matmul_batchnorm=2) == 3
    assert warned(batch_size=1, tf_timeline_every_n=5) == 2
