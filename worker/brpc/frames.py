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
    head = meta.SerializeToString()
    size = len(head) + len(payload) + len(attachment)
    _check_size(size)
    return b"".join((_HEADER.pack(MAGIC, size, len(head)), head, payload, attachment))


def take_frame(buffer: bytearray) -> Frame | None:
    """Remove the first frame from `buffer`, or return None while it is incomplete."""
    if not MAGIC.startswith(buffer[:4]):
        raise FrameError(f"expected a baidu_std frame, got {bytes(buffer[:16])!r}")
    if len(buffer) < _HEADER.size:
        return None
    _, body_size, meta_size = _HEADER.unpack_from(buffer)
    _check_size(body_size)
    if meta_size > body_size:
        raise FrameError(f"a meta of {meta_size} bytes cannot be in a body of {body_size}")
    meta_end, end = _HEADER.size + meta_size, _HEADER.size + body_size
    if len(buffer) < end:
        return None
    try:
        meta = Meta.FromString(bytes(buffer[_HEADER.size : meta_end]))
    except DecodeError:
        raise FrameError("a frame's meta is not a protobuf") from None
    content = bytes(memoryview(buffer)[meta_end:end])
    del buffer[:end]
    return Frame(meta, content)


def _check_size(body_size: int) -> None:
    if body_size > MAX_BODY_BYTES:
        raise FrameError(f"a body of {body_size} bytes is over baidu_std's limit of 64 MiB")
