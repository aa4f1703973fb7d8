"""Framing, checksums, compression, scores and flags, against recordings and published vectors."""

import gzip
import json
import random
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recqual.worker.brpc import echo, log
from recqual.worker.brpc.echo import decompress
from recqual.worker.brpc.flags import FlagError, flag, parse_flags, split_address
from recqual.worker.brpc.frames import (
    MAX_BODY_BYTES,
    Echo,
    FrameError,
    Meta,
    masked_crc32c,
    take_frame,
)
from recqual.worker.brpc.scores import ASK_FOR_SCORES, pack_outputs, unpack_outputs

RECORDINGS = Path(__file__).parents[1] / "data" / "brpc"
FRAMES = {entry["name"]: entry for entry in json.loads((RECORDINGS / "frames.json").read_text())}
REAL_REQUESTS = [name for name, e in FRAMES.items() if e["produced_by"] == "real brpc_client"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.mark.parametrize("name", REAL_REQUESTS)
def test_requests_are_encoded_as_brpc_client_does(name):
    decoded = FRAMES[name]["decoded"]
    encoded = b"".join(
        echo.encode_request(
            frame["meta"]["correlation_id"],
            frame["message"].encode(),
            frame["attachment"].encode(),
            frame["meta"]["request"]["log_id"],
            checksum=bool(frame["meta"]["checksum_type"]),
        )
        for frame in (decoded if isinstance(decoded, list) else [decoded])
    )
    assert encoded.hex() == FRAMES[name]["hex"]


def test_pipelined_frames_are_found_byte_by_byte():
    recording, buffer, found = FRAMES["pipelined_responses"], bytearray(), []
    for byte in bytes.fromhex(recording["hex"]):
        buffer.append(byte)
        if frame := take_frame(buffer):
            found.append((frame.meta.correlation_id, echo.decode_content(frame)[0].decode()))
    assert found == [(f["meta"]["correlation_id"], f["message"]) for f in recording["decoded"]]
    assert not buffer


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"PX", "expected a baidu_std frame"),
        (struct.pack(">4sII", b"PRPC", MAX_BODY_BYTES + 1, 0), "64 MiB"),
        (struct.pack(">4sII", b"PRPC", 4, 5), "cannot be in a body"),
        (struct.pack(">4sII", b"PRPC", 2, 2) + b"\xff\xff", "not a protobuf"),
    ],
)
def test_a_bad_frame_is_refused(data, reason):
    with pytest.raises(FrameError, match=reason):
        take_frame(bytearray(data))


@seeded
@given(st.dictionaries(st.integers(0, 99), st.integers(0, 255), min_size=1, max_size=3))
def test_damage_never_passes_a_checksum_or_raises_a_strange_error(changes):
    recording = FRAMES["request_checksum_both_sides_with_attachment"]
    data = bytearray.fromhex(recording["hex"])
    for at, value in changes.items():
        data[at] = value
    try:
        frame = take_frame(data)
        message = frame and echo.decode_content(frame)[0]
    except (FrameError, ValueError):
        return
    if frame and frame.meta.checksum_type:
        assert message == recording["decoded"]["message"].encode()


def bitwise_crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


@pytest.mark.parametrize("size", [0, 1, 255, 256, 257, 5000, 262_144 + 700])
def test_the_checksum_agrees_with_the_definition_across_block_edges(size):
    assert bitwise_crc32c(b"123456789") == 0xE3069283
    data = random.Random(size).randbytes(size)
    crc = bitwise_crc32c(data)
    assert masked_crc32c(data) == (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4)


def test_snappy_literals_and_all_three_kinds_of_copy():
    text = bytes(range(150)) * 2
    data = (
        b"\xbf\x02"  # 319 bytes
        + (b"\xf4\x2b\x01" + text)  # a literal of 300
        + b"\x21\x2c"  # 4 from 300 back
        + b"\x04ab"
        + b"\x26\x02\x00"  # 10 from 2 back, overlapping
        + b"\x0b\x3b\x01\x00\x00"  # 3 from 315 back
    )
    assert decompress(1, data) == text + text[:4] + b"ab" * 6 + text[1:4]


@seeded
@given(st.integers(1, 3), st.binary(max_size=30))
def test_random_compressed_data_is_refused_or_has_its_announced_size(kind, data):
    try:
        result = decompress(kind, data)
    except ValueError:
        return
    assert kind == 1
    assert len(result) % 128 == data[0] % 128


def test_inflation_is_bounded():
    zeros = bytes(MAX_BODY_BYTES + 1)
    for kind, data in (1, b"\xff\xff\xff\xff\x0f"), (3, zlib.compress(zeros, 1)):
        with pytest.raises(ValueError, match="over 64 MiB"):
            decompress(kind, data)
    with pytest.raises(ValueError, match="cut short"):
        decompress(2, gzip.compress(b"abc")[:-1])


def test_outputs_keep_their_bits_types_and_shapes():
    outputs = {
        "nan payload": np.array([[0x7FC00001, 0x80000000]], np.uint32).view(np.float32),
        "transposed": np.arange(6).reshape(2, 3).T,
        "scalar": np.array(True),
        "empty": np.zeros((0, 3), np.float16),
        "bf16": np.array([1.5], ml_dtypes.bfloat16),
        "text\n": np.array([[b"a\0", b""]], dtype=object),
    }
    unpacked = unpack_outputs(pack_outputs(outputs))
    assert list(unpacked) == list(outputs)
    for key, array in outputs.items():
        assert (unpacked[key].dtype, unpacked[key].shape) == (array.dtype, array.shape)
        assert array.dtype == object or unpacked[key].tobytes() == array.tobytes()
    assert unpacked["text\n"].tolist() == [[b"a\0", b""]]


def test_cut_outputs_are_an_error_and_an_echo_is_none():
    packed = pack_outputs({"text": np.array([b"abc"], dtype=object)})
    for size in range(packed.index(b"\n") + 1, len(packed)):
        with pytest.raises(ValueError, match="damaged scores"):
            unpack_outputs(packed[:size])
    assert unpack_outputs(ASK_FOR_SCORES) is None


@dataclass(frozen=True)
class Flags:
    """A title."""

    name: str = flag("", "some text")
    count: int = flag(1, "a number", 0, 9)
    rate: float = flag(0.0, "a fraction")
    loud: bool = flag(False, "a switch")
    safe: bool = flag(True, "another")


def test_flags_take_each_gflags_spelling():
    words = ["--name", "--a=b", "-count=3", "--rate=2.5", "--loud", "--nosafe"]
    assert parse_flags(Flags, words)[0] == Flags("--a=b", 3, 2.5, True, False)
    assert parse_flags(Flags, ["--safe=Yes"]) == (Flags(), {"safe"})


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("--cuont=1", "unknown command line flag 'cuont'; did you mean --count"),
        ("--count=1.5", "illegal value '1.5' specified for int flag 'count'"),
        ("--count=10", "the most is 9"),
        ("--count=-1", "the least is 0"),
        ("--rate=nan", "must be finite"),
        ("--loud=maybe", "illegal value"),
        ("--name", "missing its argument"),
        ("false", "unexpected argument"),
    ],
)
def test_a_bad_flag_is_named(word, reason):
    with pytest.raises(FlagError, match=reason):
        parse_flags(Flags, [word])


def test_help_lists_the_flags(capsys):
    with pytest.raises(SystemExit, match="0"):
        parse_flags(Flags, ["--help"])
    assert "--safe=true" in capsys.readouterr().out


def test_addresses():
    assert split_address("[::1]:80") == ("::1", 80)
    for address in "localhost", ":80", "a:b", "a:65536", "http://a:1", "a..b:1":
        with pytest.raises(ValueError, match="HOST:PORT"):
            split_address(address)


def test_logged_text_stays_on_its_line(capsys):
    log.error("a\nb\x1b[2J")
    assert capsys.readouterr().err.endswith("] a b [2J\n")


@pytest.mark.parametrize("size", [0, 1, 127, 128, 16_383, 16_384, 2**21 - 1, 2**21])
def test_a_message_is_framed_as_protobuf_frames_it(size):
    assert echo.message_head(size) + bytes(size) == Echo(message=bytes(size)).SerializeToString()


def test_only_a_whole_plain_message_is_a_success_at_a_glance():
    def is_success(content, **fields):
        return echo.is_plain_success(Meta(**fields), bytearray(b"x" + content), 1, 1 + len(content))

    for size in (0, 102, 103, 16_358, 16_359):  # around the steps in the length's own length
        good = Echo(message=bytes(size) + echo.SUCCESS_SUFFIX).SerializeToString()
        assert is_success(good)
        assert not is_success(good[:1] + good[2:])
        assert not is_success(good + echo.SUCCESS_SUFFIX)
    for name in ("attachment_size", "compress_type", "checksum_type", "content_type"):
        assert not is_success(good, **{name: 1})
    assert not is_success(good, response={"error_code": echo.INTERNAL})
    assert not is_success(Echo(message=echo.FAILURE_SUFFIX).SerializeToString())
