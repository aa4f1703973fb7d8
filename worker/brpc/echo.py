"""The one call that predictor_server offers: `example.EchoService/Echo`."""

from __future__ import annotations

import functools
import zlib
from typing import Any

from google.protobuf.message import DecodeError

from recqual.worker.brpc.frames import (
    MAX_BODY_BYTES,
    Echo,
    Frame,
    Meta,
    encode_frame,
    frame_head,
    masked_crc32c,
)

SERVICE = b"example.EchoService"
SERVICE_NAMES = (SERVICE, b"EchoService")
METHOD = b"Echo"

SUCCESS_SUFFIX = b", tf model infer success!"
FAILURE_SUFFIX = b", tf model infer fail!"

NO_SERVICE = 1001
NO_METHOD = 1002
BAD_REQUEST = 1003
TIMED_OUT = 1008
INTERNAL = 2001
SHUTTING_DOWN = 2003
OVER_LIMIT = 2004

CHECKSUM_NAMES = {0: "none", 1: "crc32c"}


def encode_request(
    correlation_id: int,
    message: bytes,
    attachment: bytes = b"",
    log_id: int = 0,
    checksum: bool = False,
) -> bytes:
    meta = request_meta(correlation_id)
    meta.request.log_id = log_id
    return _encode(meta, message, attachment, checksum)


def request_meta(correlation_id: int) -> Any:
    meta = _new_meta(correlation_id, b"")
    meta.request.service_name, meta.request.method_name = SERVICE, METHOD
    return meta


@functools.lru_cache(maxsize=4096)
def message_head(size: int) -> bytes:
    """What protobuf puts before a message of this size. Writing it here spares two copies."""
    head = bytearray(b"\n")
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size])


def is_plain_success(meta: Any, buffer: bytearray, start: int, end: int) -> bool:
    """Whether a frame holds a plain message that ends well. If not, decode it to know."""
    end -= meta.attachment_size
    return (
        meta.attachment_size >= 0
        and start < end
        and buffer.endswith(SUCCESS_SUFFIX, start, end)
        and buffer.startswith(_head_of_payload(end - start), start, end - len(SUCCESS_SUFFIX))
        and not meta.response.error_code
        and not (meta.compress_type or meta.checksum_type or meta.content_type)
    )


def encode_reply(
    asked: Any, message: bytes, attachment: bytes = b"", checksum: bool = False
) -> bytes:
    return _encode(_reply_meta(asked, 0), message, attachment, checksum)


def encode_error(asked: Any, code: int, text: str) -> bytes:
    meta = _reply_meta(asked, code)
    meta.response.error_text = text.encode()
    return encode_frame(meta)


def decode_content(frame: Frame) -> tuple[bytes, bytes]:
    """The message and the attachment of a request or reply. Raises ValueError."""
    meta, content = frame
    payload_size = len(content) - meta.attachment_size
    if not 0 <= payload_size <= len(content):
        raise ValueError("the attachment does not fit in the frame")
    if meta.content_type or meta.checksum_type not in CHECKSUM_NAMES:
        raise ValueError("unknown content type or checksum type")
    payload = content[:payload_size]
    if meta.checksum_type and meta.checksum_value != masked_crc32c(payload):
        raise ValueError("wrong checksum")
    try:
        echo = Echo.FromString(decompress(meta.compress_type, payload))
    except DecodeError:
        raise ValueError("the payload is not a protobuf") from None
    if not echo.HasField("message"):
        raise ValueError("the payload has no message")
    return echo.message, content[payload_size:]


def _new_meta(correlation_id: int, checksum_value: bytes) -> Any:
    # brpc writes these fields even when they hold their defaults.
    return Meta(
        compress_type=0,
        correlation_id=correlation_id,
        content_type=0,
        checksum_type=0,
        checksum_value=checksum_value,
    )


def _reply_meta(asked: Any, code: int) -> Any:
    # brpc leaves the request's checksum value in a reply that has none of its own.
    meta = _new_meta(asked.correlation_id, asked.checksum_value[:4])
    meta.response.error_code = code
    return meta


def _encode(meta: Any, message: bytes, attachment: bytes, checksum: bool) -> bytes:
    head = message_head(len(message))
    if checksum:
        meta.checksum_type, meta.checksum_value = 1, masked_crc32c(head + message)
    if attachment:
        meta.attachment_size = len(attachment)
    content_size = len(head) + len(message) + len(attachment)
    return b"".join((frame_head(meta, content_size), head, message, attachment))


@functools.lru_cache(maxsize=4096)
def _head_of_payload(size: int) -> tuple[bytes, ...]:
    """The head that makes a payload of this size one message. A few sizes have none."""
    heads = {length: message_head(size - length) for length in range(2, 6)}
    return tuple(head for length, head in heads.items() if len(head) == length)


COMPRESSION_NAMES = {0: "none", 1: "snappy", 2: "gzip", 3: "zlib"}


def decompress(compress_type: int, data: bytes) -> bytes:
    """Raises ValueError for an unknown type, damaged data or a result over 64 MiB."""
    name = COMPRESSION_NAMES.get(compress_type)
    if name is None:
        raise ValueError(f"unknown compression {compress_type}")
    if name == "none":
        return data
    try:
        return _unsnappy(data) if name == "snappy" else _inflate(data, gzip=name == "gzip")
    except (IndexError, zlib.error):
        raise ValueError(f"damaged {name} data") from None


def _inflate(data: bytes, gzip: bool) -> bytes:
    stream = zlib.decompressobj(zlib.MAX_WBITS + (16 if gzip else 0))
    result = stream.decompress(data, MAX_BODY_BYTES)
    if not stream.eof:
        raise ValueError("compressed data is cut short, or inflates to over 64 MiB")
    return result


def _unsnappy(data: bytes) -> bytes:
    size = at = 0
    for at in range(1, 6):
        size |= (data[at - 1] & 127) << 7 * (at - 1)
        if data[at - 1] < 128:
            break
    if size > MAX_BODY_BYTES:
        raise ValueError("snappy data inflates to over 64 MiB")
    result = bytearray()
    while at < len(data) and len(result) <= size:
        kind, upper = data[at] & 3, data[at] >> 2
        width = (max(upper - 59, 0), 1, 2, 4)[kind]
        operand = int.from_bytes(data[at + 1 : at + 1 + width], "little")
        at += 1 + width
        if kind == 0:  # a literal
            length = (operand if width else upper) + 1
            result += data[at : at + length]
            at += length
            continue
        length = (upper & 7) + 4 if kind == 1 else upper + 1
        distance = upper >> 3 << 8 | operand if kind == 1 else operand
        if not 0 < distance <= len(result):
            raise ValueError("damaged snappy data")
        start = len(result) - distance
        # A copy may overlap its own output, which repeats it.
        result += (result[start : start + length] * (length // distance + 1))[:length]
    if len(result) != size or at != len(data):
        raise ValueError("damaged snappy data")
    return bytes(result)
