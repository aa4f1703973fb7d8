"""recqual-client against the recordings, and against servers with known faults."""

import re
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
from support.fake_server import FakeServer, fake_scores
from support.recordings import FRAMES, RECORDINGS, RECORDS, RUNS, scripted

from recqual.analysis.errors import InputError
from recqual.serving.client.ledger import Ledger
from recqual.serving.client.main import main
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.client.schedule import Plan

PATIENT = {"timeout_ms": 20_000}


@pytest.fixture
def tsv(tmp_path):
    path = tmp_path / "sample.tsv"
    path.write_bytes(b"id\tmodel_input\n" + b"".join(b"%d\t%s\n" % r for r in enumerate(RECORDS)))
    return path


@pytest.fixture
def load(tsv, tmp_path, capsys):
    """Runs the client; gives its exit code, result and stderr."""

    def run(address, *words, **flags):
        path = tmp_path / "result.npz"
        flags = {"warmup_duration_s": 0, "test_duration_s": 0.3, "pause_s": 0, **flags}
        flags |= {"server": address, "input_data_path": tsv, "result_path": path}
        code = main([*(f"--{name}={value}" for name, value in flags.items()), *words])
        output = capsys.readouterr()
        assert output.out == ""
        return code, LoadResult.load(path), output.err

    return run


def summary(text):
    return dict(re.findall(r"^(\w+) *: (\S+)$", text.split("Load test finished.")[1], re.M))


def layout(text):
    """The text without log prefixes, ANSI codes and figures."""
    text = re.sub(r"^[IWE]\d{4} .*?\] |\x1b\[\d+[AG]|\S*(?=sample.tsv)", "", text, flags=re.M)
    return re.sub(r"(?<!p)(?<!p9)\d+(\.\d+)?", "N", text)


def test_a_healthy_run_prints_what_brpc_client_prints(load):
    recorded = (RECORDINGS / "client_ok_2s.log").read_text()
    with FakeServer() as server:
        words = RUNS["client_ok_2s.log"]["flags"]
        code, result, text = load(server.address, *words, warmup_duration_s=0.1, **PATIENT)
    assert code == 0
    assert layout(text) == layout(recorded)
    assert "\x1b" not in text
    for key in "target_duration_s", "total", "success", "failure", "target_window_request_qps":
        assert summary(text)[key] == summary(recorded)[key]
    assert result.due_s == pytest.approx(np.arange(200) / 100)
    assert (result.lateness_us >= 0).all()
    assert (result.latency_us > result.lateness_us).all()
    assert float(summary(text)["avg_latency_us"]) == pytest.approx(result.latency_us.mean(), 1e-4)
    assert int(summary(text)["p99_latency_us"]) == round(np.sort(result.latency_us)[197])


def test_progress_is_redrawn_on_a_terminal(load, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with FakeServer() as server:
        text = load(server.address, max_qps=1, test_duration_s=1.1)[2]
    assert text.count("\x1b[10A\x1b[0G==========") == 1


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("batch1", {}),
        ("batch3", {"request_min_batch_size": 3, "request_max_batch_size": 3}),
        ("checksum", {"enable_checksum": True}),
        (
            "checksum_both_sides_with_attachment",
            {"enable_checksum": 1, "attachment": "extra-bytes"},
        ),
    ],
)
def test_it_sends_the_recorded_bytes_and_reads_the_recorded_reply(load, name, flags):
    with scripted(bytes.fromhex(FRAMES[f"response_{name}"])) as (address, received):
        code, result, text = load(address, max_qps=1, test_duration_s=0.01, **flags, **PATIENT)
    assert received[0].hex() == FRAMES[f"request_{name}"]
    assert (code, result.unconfirmed) == (0, 1)
    assert "did a model run?" in text


@pytest.mark.parametrize(
    ("reply", "outcome", "cause"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", Outcome.CONNECTION, "expected a baidu_std frame"),
        (bytes.fromhex(FRAMES["response_batch1"])[:-1], Outcome.CONNECTION, "it was closed"),
        (
            bytes.fromhex(FRAMES["response_checksum_both_sides_with_attachment"]).replace(
                b"p=6", b"p=7"
            ),
            Outcome.RPC_ERROR,
            "wrong checksum",
        ),
    ],
    ids=["http", "cut", "checksum"],
)
def test_a_bad_reply_is_a_failure(load, reply, outcome, cause):
    with scripted(reply) as (address, _):
        code, result, text = load(address, max_qps=1, test_duration_s=0.01, **PATIENT)
    assert (code, result.outcome.tolist()) == (2, [outcome])
    assert cause in text


def test_a_fail_reply_is_a_failure(load):
    with FakeServer(fail_every=4) as server:
        code, result, text = load(server.address, max_qps=40, warmup_duration_s=0.2, **PATIENT)
    assert (code, result.warmup_failures, summary(text)["failure"]) == (2, 2, "3")
    assert result.causes == {'the server answered "tf model infer fail!"': 3}
    assert set(result.outcome) == {Outcome.SUCCESS, Outcome.INFERENCE_FAILED}


@pytest.mark.parametrize("qps", [20, 0])
def test_a_dead_port_fails_every_request(load, dead_port, qps):
    code, result, text = load(dead_port, max_qps=qps, log_each_latency=True, **PATIENT)
    assert (code, set(result.outcome)) == (2, {Outcome.CONNECTION})
    assert len(result.outcome) < 50, "a closed loop must not spin"
    assert np.isnan(result.lateness_us).all()
    assert list(result.causes) == [f"Fail to connect to {dead_port}: Connection refused"]
    assert re.search(r"CLIENT_LATENCY log_id=0 latency_us=\d+ failed=1 error_text=Fail to", text)


def test_silence_is_a_timeout_in_the_recorded_words(load):
    with FakeServer(silent_after=0) as server:
        code, result, text = load(server.address, max_qps=1, timeout_ms=200, log_each_latency=True)
    line = re.search(r"failed=1.*@", (RECORDINGS / "client_timeout.log").read_text())[0]
    assert f"{line}{server.address}\n" in text
    assert (code, result.outcome.tolist()) == (2, [Outcome.TIMEOUT])
    assert result.latency_us[0] >= 200_000


def test_a_server_that_never_reads_cannot_hang_it(load, tsv):
    tsv.write_bytes(b"id\tmodel_input\n0\t" + b"a" * 500_000 + b"\n")
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        _, result, _ = load(address, thread_num=40, timeout_ms=300)
    assert set(result.outcome) == {Outcome.TIMEOUT}


def test_a_crash_fails_the_rest(load):
    with FakeServer(crash_after_requests=3) as server:
        code, result, _ = load(server.address, test_duration_s=1.5, **PATIENT)
    assert code == 2
    assert result.outcome.tolist() == [0] * 3 + [Outcome.CONNECTION] * (len(result.outcome) - 3)
    assert any(cause.startswith("Lost the connection") for cause in result.causes)


def test_it_connects_again_after_the_server_closed_an_idle_connection(load):
    with FakeServer(idle_timeout_s=0.3) as server:
        code, result, _ = load(server.address, max_qps=0.8, test_duration_s=1.3, **PATIENT)
    assert (code, len(result.outcome)) == (0, 2)


def test_requests_over_max_inflight_are_dropped_and_have_no_latency(load):
    with FakeServer(delay_ms=600) as server:
        code, result, text = load(server.address, max_qps=50, max_inflight=1, **PATIENT)
    figures, dropped = summary(text), result.outcome == Outcome.DROPPED
    assert code == 2
    assert int(figures["dropped"]) == int(figures["failure"]) == dropped.sum() >= 10
    assert int(figures["total"]) == 15
    assert np.isnan(result.latency_us).tolist() == np.isnan(result.lateness_us).tolist()
    assert np.isnan(result.latency_us).tolist() == dropped.tolist()
    assert float(figures["avg_latency_us"]) >= 600_000


def test_a_rate_beyond_the_client_is_said_to_be_so(load):
    with FakeServer(silent_after=0, max_queue_requests=10**6) as server:
        flags = {"max_qps": 4e6, "test_duration_s": 0.005, "timeout_ms": 20}
        _, result, _ = load(server.address, **flags)
    assert result.causes["Dropped: the client fell behind by more than the timeout"] > 1000


def test_error_2004_is_retried_and_counted(load):
    with FakeServer(max_queue_mb=0.001) as server:
        flags = {"attachment": "a" * 2000, "max_retry": 2, "max_qps": 10}
        _, result, text = load(server.address, **flags, **PATIENT)
    assert (result.outcome.tolist(), result.retries) == ([Outcome.RPC_ERROR] * 3, 6)
    assert "[E2004]" in text


def test_a_closed_loop_keeps_its_requests_in_flight_and_drops_none(load):
    with FakeServer(delay_ms=100) as server:
        code, result, _ = load(server.address, thread_num=3, test_duration_s=1, **PATIENT)
    ends = result.due_s + result.latency_us / 1e6
    assert code == 0
    assert max(((result.due_s <= due) & (due < ends)).sum() for due in result.due_s) == 3
    assert 100_000 <= np.median(result.latency_us) < 300_000


def test_a_stall_of_1_4_s_reaches_p99(load):
    with FakeServer(stall_at=20) as server:
        code, result, text = load(server.address, max_qps=100, test_duration_s=2, **PATIENT)
    assert (code, len(result.outcome)) == (0, 200)
    assert int(summary(text)["p99_latency_us"]) > 1_300_000
    assert (result.latency_us > 700_000).sum() >= 65, "the load must go on during the stall"


def test_a_stall_of_the_client_itself_counts_as_latency_and_as_lateness(tsv, tmp_path):
    with FakeServer() as server:
        flags = [f"--server={server.address}", f"--input_data_path={tsv}", "--max_qps=50"]
        flags += ["--warmup_duration_s=0", "--test_duration_s=2", "--timeout_ms=20000"]
        argv = [sys.executable, "-m", "recqual.serving.client", *flags]
        with subprocess.Popen([*argv, f"--result_path={tmp_path}/r.npz"]) as client:
            while not server.messages and client.poll() is None:
                time.sleep(0.005)
            client.send_signal(signal.SIGSTOP)
            time.sleep(0.6)
            client.send_signal(signal.SIGCONT)
    result = LoadResult.load(tmp_path / "r.npz")
    assert client.returncode == 0
    assert (result.latency_us >= result.lateness_us).all()
    assert (result.lateness_us > 300_000).sum() >= 10
    assert 0 < time.monotonic() - result.started_at < 60


def test_a_seed_fixes_the_window_whatever_the_warm_up_did(load):
    flags = {"max_qps": 100, "arrivals": "poisson", "request_max_batch_size": 5, **PATIENT}
    with FakeServer(thread_num=1) as server:
        cold = load(server.address, seed=1, **flags)[1]
        sent = list(server.messages)
        warm_up = {"prewarm_duration_s": 0.1, "prewarm_qps": 20, "warmup_duration_s": 0.1}
        warm = load(server.address, seed=1, **flags, **warm_up)[1]
        assert server.messages[30 + 2 + 10 :] == sent
        other = load(server.address, seed=2, **flags)[1]
    for name in "due_s", "batch_size", "first_row":
        assert getattr(cold, name).tolist() == getattr(warm, name).tolist()
        assert getattr(cold, name).tolist() != getattr(other, name).tolist()
    records = b"\n".join(sent).split(b"\n")
    assert records == (RECORDS * 50)[: len(records)]
    assert set(cold.batch_size) == {1, 2, 3, 4, 5}
    assert (cold.rows, cold.wraps) == (3, (len(records) - 1) // 3)


def test_poisson_gaps_are_exponential():
    gaps = np.diff(list(Plan(10, 1000, 1, 1, (1, 1), (0, 0), poisson=True).due_times()))
    assert (gaps.mean(), gaps.std()) == pytest.approx((0.001, 0.001), rel=0.05)


def test_score_samples_are_spread_over_the_window_and_match_their_rows(load):
    flags = {"max_qps": 100, "sample_scores": 4, "request_max_batch_size": 4, **PATIENT}
    with FakeServer() as server:
        result = load(server.address, **flags)[1]
    assert [s.batch_size for s in result.samples] == result.batch_size[[0, 8, 15, 23]].tolist()
    for sample in result.samples:
        records = (RECORDS * 3)[sample.first_row :][: sample.batch_size]
        assert sample.outputs["score"].tolist() == fake_scores(records).tolist()
    with FakeServer(scores=False) as server:
        code, result, _ = load(server.address, **flags)
    assert (code, result.samples) == (0, [])


@pytest.mark.parametrize("held_bytes", [0, 1_000_000, 10_000_000])
def test_large_batches_arrive_whole_from_memory_or_the_file(load, tsv, monkeypatch, held_bytes):
    """They overfill the socket, and their replies the inbox."""
    monkeypatch.setattr("recqual.serving.client.brpc_channel._HELD_BYTES", held_bytes)
    records = [bytes([97 + row]) * 300_000 for row in range(7)]
    tsv.write_bytes(b"id\tmodel_input\n" + b"".join(b"0\t%s\n" % record for record in records))
    flags = {"request_max_batch_size": 5, "max_qps": 4000, "test_duration_s": 0.01}
    with FakeServer(thread_num=1) as server:
        code, result, _ = load(server.address, **flags, **PATIENT)
    assert (code, result.unconfirmed, len(server.messages)) == (0, 0, 40)
    for message, row, size in zip(
        server.messages, result.first_row, result.batch_size, strict=True
    ):
        assert message.split(b"\n") == (records * 2)[row : row + size]


def test_causes_are_bounded():
    ledger = Ledger(Plan(1, 1, 1, 1, (1, 1), (0, 0)), rows=1)
    ledger.start(0.0)
    for index in range(100):
        ledger.add(0, 0, 0, 1)
        ledger.settle(index, Reply(Outcome.RPC_ERROR, f"cause {index}"), 0)
    causes = ledger.result(0, 0).causes
    assert (len(causes), sum(causes.values())) == (17, 100)


def test_an_unknown_flag_and_a_missing_tsv_exit_as_recorded(capsys):
    for name in "client_missing_tsv.log", "client_unknown_flag.log":
        assert main(RUNS[name]["flags"]) == RUNS[name]["exit_code"]
    missing, unknown = capsys.readouterr().err.splitlines(keepends=True)
    assert "missing.tsv" in missing
    assert unknown == (RECORDINGS / "client_unknown_flag.log").read_text()


@pytest.mark.parametrize(
    ("word", "code", "reason"),
    [
        ("--server=nowhere", 1, "HOST:PORT"),
        ("--protocol=http", 1, "use baidu_std"),
        ("--request_min_batch_size=2", 1, "is above"),
        ("--max_qps=1e9", 1, "lower its rate"),
        ("--input_data_path=", 1, "is required"),
        ("--result_path=no/such/r.npz", 255, "cannot write"),
        ("--result_path=.", 255, "is a folder"),
    ],
)
def test_mistakes_are_refused_before_the_load(word, code, reason, tsv, dead_port, capsys):
    assert main([f"--server={dead_port}", f"--input_data_path={tsv}", word]) == code
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line


def test_a_cut_result_file_is_an_input_error(load, dead_port, tmp_path):
    load(dead_port, test_duration_s=0.01)
    path = tmp_path / "result.npz"
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=r"result\.npz is not a complete result"):
        LoadResult.load(path)
