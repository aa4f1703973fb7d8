"""Reading the real brpc_client's recorded output."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.workspace import REPOSITORY

from recqual.analysis.client_log import read_client_log
from recqual.analysis.errors import InputError


def recorded(name):
    return (REPOSITORY / f"tests/data/brpc/client_{name}.log").read_text()


@pytest.mark.parametrize(
    ("name", "counts", "p99"),
    [
        ("ok_2s", (200, 200, 0, 0), 1249),
        ("drops", (100, 17, 83, 83), 102806),
        ("unlimited_qps", (8640, 4194, 4446, 4446), 347),
        ("timeout", (1, 0, 1, 0), 200338),
    ],
)
def test_the_summary_is_read_and_not_the_progress(name, counts, p99):
    log = read_client_log(recorded(name))
    assert (log.total, log.success, log.failure, log.dropped) == counts
    assert log.p99_latency_us == p99


def test_each_latency_has_its_time_and_cause():
    first, second = read_client_log(recorded("dead_port_each_latency")).requests
    assert (first.latency_us, second.latency_us) == (2138, 240)
    assert second.ended_s == pytest.approx(0.50044)
    assert first.error.startswith("[E111]Fail to connect")


def test_latencies_of_the_warm_up_are_left_out():
    line = "CLIENT_LATENCY log_id=0 latency_us=5 failed=0\n"
    assert read_client_log(line + recorded("ok_2s")).requests == []


def test_exponents_and_colours_are_read():
    text = recorded("ok_2s").replace(": 594.86", ": \x1b[1m1.2e+06\x1b[0m").replace("\n", "\r\n")
    assert read_client_log(text).avg_latency_us == 1_200_000


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (recorded("missing_tsv"), "no summary"),
        (recorded("unknown_flag"), "no summary"),
        (recorded("ok_2s").partition("dropped   ")[0], "without a number for `dropped`"),
        (recorded("ok_2s").replace(": 594.86", ": nan"), "without a number for `avg_latency_us`"),
        (recorded("drops").replace(": 17\n", ": 18\n"), "do not add up"),
    ],
    ids=["no TSV", "bad flag", "cut off", "NaN", "wrong sum"],
)
def test_a_log_without_a_sound_summary_is_refused(text, why):
    with pytest.raises(InputError, match=why):
        read_client_log(text)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 1400), st.integers(0, 30), st.text("0123456789e+-.: \n\x1b[x", max_size=12))
def test_a_damaged_log_gives_counts_that_add_up_or_a_clear_error(at, length, inserted):
    text = recorded("timeout")
    try:
        log = read_client_log(text[:at] + inserted + text[at + length :])
    except InputError as error:
        said = str(error)
    else:
        said = "printed sound counts" * (log.success + log.failure == log.total)
    assert said.startswith("printed")
