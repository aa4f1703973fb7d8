"""baidu_std frames: `PRPC`, body size, meta size, then meta, payload and attachment."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from recqual.worker.brpc.messages import Meta

MAGIC = b"PRPC"
MAX_BODY_BYTES = 64 << 20
_HEADER = struct.Struct(">4sII")


class FrameError(Exception):
    """The stream is not baidu_std, so the next frame cannot be found."""


class Frame(NamedTuple):
    meta: Any
    content: bytes  # the payload, then the attachment


def encode_frame(meta: Any, payload: bytes = b"", attachment: bytes = b"") -> bytes:
    if attachment:
        meta.attachment_size = len(attachment)
    return b"".join((frame_head(meta, len(payload) + len(attachment)), payload, attachment))


def frame_head(meta: Any, content_size: int) -> bytes:
    """All that comes before the payload."""
    encoded: bytes = meta.SerializeToString()
    size = len(encoded) + content_size
    if size > MAX_BODY_BYTES:
        raise _too_large(size)
    return _HEADER.pack(MAGIC, size, len(encoded)) + encoded


def take_frame(buffer: bytearray) -> Frame | None:
    """Remove the first frame from `buffer`, or return None while it is incomplete."""
    found = find_frame(buffer, 0, len(buffer))
    if found is None:
        return None
    meta, content_start, end = found
    content = bytes(memoryview(buffer)[content_start:end])
    del buffer[:end]
    return Frame(meta, content)


def find_frame(buffer: bytearray, start: int, filled: int) -> tuple[Any, int, int] | None:
    """The meta of the frame at `start`, and where its content starts and ends, if it is whole."""
    meta_start = start + _HEADER.size
    if filled < meta_start:
        if MAGIC.startswith(buffer[start:filled][: len(MAGIC)]):
            return None
        raise _not_a_frame(buffer[start:filled])
    magic, body_size, meta_size = _HEADER.unpack_from(buffer, start)
    if magic != MAGIC:
        raise _not_a_frame(buffer[start:filled])
    if body_size > MAX_BODY_BYTES:
        raise _too_large(body_size)
    if meta_size > body_size:
        raise FrameError(f"a meta of {meta_size} bytes cannot be in a body of {body_size}")
    meta_end, end = meta_start + meta_size, meta_start + body_size
    if filled < end:
        return None
    try:
        return Meta.FromString(bytes(buffer[meta_start:meta_end])), meta_end, end
    except DecodeError:
        raise FrameError("a frame's meta is not a protobuf") from None


def _not_a_frame(data: bytearray) -> FrameError:
    return FrameError(f"expected a baidu_std frame, got {bytes(data[:16])!r}")


def _too_large(body_size: int) -> FrameError:
    return FrameError(f"a body of {body_size} bytes is over baidu_std's limit of 64 MiB")
