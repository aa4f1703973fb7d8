"""The one call that predictor_server offers: `example.EchoService/Echo`."""

from __future__ import annotations

from typing import Any

from google.protobuf.message import DecodeError

from recqual.worker.brpc.checksum import masked_crc32c
from recqual.worker.brpc.compression import decompress
from recqual.worker.brpc.frames import Frame, encode_frame
from recqual.worker.brpc.messages import Echo, Meta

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
    meta = _new_meta(correlation_id, b"")
    request = meta.request
    request.service_name, request.method_name, request.log_id = SERVICE, METHOD, log_id
    return _encode(meta, message, attachment, checksum)


def encode_reply(
    request_meta: Any, message: bytes, attachment: bytes = b"", checksum: bool = False
) -> bytes:
    return _encode(_reply_meta(request_meta, 0), message, attachment, checksum)


def encode_error(request_meta: Any, code: int, text: str) -> bytes:
    meta = _reply_meta(request_meta, code)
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


def _reply_meta(request_meta: Any, code: int) -> Any:
    # brpc leaves the request's checksum value in a reply that has none of its own.
    meta = _new_meta(request_meta.correlation_id, request_meta.checksum_value[:4])
    meta.response.error_code = code
    return meta


def _encode(meta: Any, message: bytes, attachment: bytes, checksum: bool) -> bytes:
    payload = Echo(message=message).SerializeToString()
    if checksum:
        meta.checksum_type, meta.checksum_value = 1, masked_crc32c(payload)
    return encode_frame(meta, payload, attachment)
