"""The server's network side, on real sockets, around a pretend model."""

import asyncio
import contextlib
import http.client
import json
import socket
import struct
import time
from pathlib import Path

import pytest
from support.fake_server import FakePredictor, FakeServer

from recqual.worker.brpc import echo
from recqual.worker.brpc.frames import take_frame
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.pool import Job, Pool
from recqual.worker.server.predictor import MAX_LINES, split_records

RECORDINGS = Path(__file__).parents[1] / "data" / "brpc"
FRAMES = {entry["name"]: entry for entry in json.loads((RECORDINGS / "frames.json").read_text())}
CALLS = [name.removeprefix("request_") for name in FRAMES if name.startswith("request_")]
HTTP = [e for e in json.loads((RECORDINGS / "http.json").read_text()) if "flags" not in e["path"]]


@pytest.fixture
def no_suffix(monkeypatch):
    """The recordings come from a server that only echoes."""
    monkeypatch.setattr("recqual.worker.server.predictor.SUCCESS_SUFFIX", b"")


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def read_frames(sock, count):
    buffer, frames = bytearray(), []
    while len(frames) < count:
        if frame := take_frame(buffer):
            frames.append(frame)
        else:
            buffer += (data := sock.recv(1 << 20))
            assert data, "the server closed the connection"
    return frames


def read_to_end(sock):
    data = b""
    with contextlib.suppress(ConnectionError):
        while more := sock.recv(1 << 20):
            data += more
    return data


def call(sock, message=b"a", attachment=b""):
    sock.sendall(echo.encode_request(1, message, attachment))
    return echo.decode_content(read_frames(sock, 1)[0])


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("asked", "answered"),
    [(f"request_{c}", f"response_{c}") for c in CALLS]
    + [("pipelined_requests", "pipelined_responses")],
)
def test_replies_are_the_recorded_bytes(asked, answered, no_suffix):
    with FakeServer(thread_num=1, enable_checksum="both" in asked) as server, connect(server) as s:
        expected = bytes.fromhex(FRAMES[answered]["hex"]).replace(b"51875", b"%d" % server.port)
        s.sendall(bytes.fromhex(FRAMES[asked]["hex"]))
        assert s.makefile("rb").read(len(expected)) == expected


def test_http_answers_are_the_recorded_ones(no_suffix):
    with FakeServer() as server:
        client = http.client.HTTPConnection(server.address, timeout=20)
        for entry in HTTP:
            client.request(entry["method"], entry["path"], entry["body"])
            response = client.getresponse()
            assert response.status == entry["status"]
            assert response.read().decode() == entry["reply"].replace("51875", str(server.port))
            assert entry["headers"].items() <= dict(response.getheaders()).items()
        client.close()


def test_pipelined_http_is_answered_in_order_and_closed_on_request():
    post = b"POST /EchoService/Echo HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 15\r\n\r\n"
    with FakeServer(delay_ms=30) as server, connect(server) as sock:
        sock.sendall(post)
        assert sock.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(b'{"message":"a"}HEAD /health HTTP/1.1\r\n\r\nGET /health HTTP/1.0\r\n\r\n')
        bodies = [r.split(b"\r\n\r\n")[1] for r in read_to_end(sock).split(b"HTTP/1.1 200")[1:]]
    assert bodies == [b'{"message":"a, tf model infer success!"}', b"", b"OK"]


@pytest.mark.parametrize(
    "data",
    [
        b"GET /\r\n\r\n",
        b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n",
        b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"GET / HTTP/1.1\r\nA: ".ljust(65536, b"a"),
        b"POST /EchoService/Echo HTTP/1.0\r\nContent-Length: 9000\r\n\r\n" + b"[" * 9000,
    ],
    ids=["no version", "huge body", "chunked", "endless header", "deep json"],
)
def test_bad_http_gets_400(data):
    with FakeServer() as server, connect(server) as sock:
        sock.sendall(data)
        assert read_to_end(sock).startswith(b"HTTP/1.1 400 ")


def test_a_message_is_split_as_predictor_server_does():
    assert split_records(b"a\r\n\n\r\nb\r\r\nc\0\n") == [b"a", b"b\r", b"c\0"]
    assert len(split_records(b"a\n" * MAX_LINES)) == MAX_LINES
    with pytest.raises(ValueError, match="more than"):
        split_records(b"a\n" * MAX_LINES + b"a")
    with pytest.raises(ValueError, match="no records"):
        split_records(b"\n")


def test_the_attachment_is_not_echoed_when_switched_off():
    with FakeServer(echo_attachment=False) as server, connect(server) as sock:
        assert call(sock, b"a", b"extra") == (b"a, tf model infer success!", b"")


@pytest.mark.parametrize("limit", [{"max_queue_requests": 2}, {"max_queue_mb": 0.025}])
def test_a_full_queue_answers_2004_at_once(limit):
    with FakeServer(silent_after=0, **limit) as server, connect(server) as sock:
        sock.sendall(b"".join(echo.encode_request(n, b"a" * 10_000) for n in range(5)))
        refused = [frame.meta for frame in read_frames(sock, 3)]
    assert [(m.correlation_id, m.response.error_code) for m in refused] == [
        (n, 2004) for n in (2, 3, 4)
    ]
    assert next(iter(limit)).encode() in refused[0].response.error_text


def test_a_vanished_clients_requests_are_not_run():
    with FakeServer(thread_num=1, stall_at=0, stall_s=0.5) as server:
        with connect(server) as sock:
            sock.sendall(echo.encode_request(1, b"gone") * 20)
            wait_for(lambda: server.messages)
        with connect(server) as sock:
            call(sock, b"here")
    assert server.messages == [b"gone", b"here"]


def test_a_client_that_does_not_read_is_held_back_and_loses_nothing():
    request, sent = echo.encode_request(1, b"a" * 100_000), 0
    with FakeServer(max_queue_mb=4, thread_num=1) as server, connect(server) as sock:
        sock.settimeout(0.5)
        with contextlib.suppress(TimeoutError):
            while sent < 2000:
                sock.sendall(request)
                sent += 1
        assert sent < 2000
        with connect(server) as other:
            assert call(other)[0].endswith(echo.SUCCESS_SUFFIX)
        sock.settimeout(20)
        read_frames(sock, sent)


def test_over_the_buffer_budget_the_largest_holder_is_closed(capsys):
    request = echo.encode_request(1, b"a" * 5_000_000)
    with FakeServer(max_buffer_mb=1) as server, connect(server) as small, connect(server) as large:
        small.sendall(echo.encode_request(1, b"abc")[:-1])
        with contextlib.suppress(ConnectionError):
            large.sendall(request[:-1])
        assert read_to_end(large) == b""
        small.sendall(b"c")
        assert echo.decode_content(read_frames(small, 1)[0])[0].startswith(b"abc, tf")
    assert "--max_buffer_mb=1" in capsys.readouterr().err


def test_stuck_connections_are_closed_and_resting_ones_kept():
    with FakeServer(stall_timeout_s=0.3) as server, connect(server) as resting:
        call(resting)
        with connect(server) as mute, connect(server) as partial:
            partial.sendall(struct.pack(">4sII", b"PRPC", 100, 10))
            assert read_to_end(mute) == read_to_end(partial) == b""
        assert call(resting)[0].endswith(echo.SUCCESS_SUFFIX)


def test_the_idle_timeout_spares_a_running_request():
    with FakeServer(idle_timeout_s=0.3, delay_ms=700) as server, connect(server) as sock:
        assert call(sock)[0].endswith(echo.SUCCESS_SUFFIX)
        assert read_to_end(sock) == b""


def test_over_the_connection_limit_the_longest_silent_is_closed():
    with FakeServer(max_connections=2) as server, connect(server) as a, connect(server) as b:
        call(b), call(a)
        with connect(server) as c:
            assert call(c) == call(a)
            assert read_to_end(b) == b""


def test_a_fault_outside_the_model_is_error_2001_and_the_thread_lives(monkeypatch):
    monkeypatch.setattr(FakePredictor, "answer", lambda *_: (bytes(64 << 20), b""))
    with FakeServer(thread_num=1) as server, connect(server) as sock:
        sock.sendall(echo.encode_request(1, b"a"))
        response = read_frames(sock, 1)[0].meta.response
        monkeypatch.undo()
        assert (response.error_code, b"64 MiB" in response.error_text) == (2001, True)
        assert call(sock)[0].endswith(echo.SUCCESS_SUFFIX)


def test_a_stopping_server_answers_2003():
    async def submit_after_close():
        pool, replies = Pool(ServerFlags(model_path="unused")), []
        assert await pool.close(grace_s=20)
        pool.submit(Job(1, lambda: b"ran", lambda code, _: b"%d" % code), replies.append, bool)
        return replies

    assert asyncio.run(submit_after_close()) == [b"2003"]
