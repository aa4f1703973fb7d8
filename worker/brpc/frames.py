"""baidu_std frames: `PRPC`, body size, meta size, then meta, payload and attachment."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

# Text is declared as bytes: the wire format is the same, and records need not be UTF-8.
_MESSAGES = {
    "Request": {1: "bytes service_name", 2: "bytes method_name", 3: "int64 log_id"},
    "Response": {1: "int32 error_code", 2: "bytes error_text"},
    "Meta": {
        1: "Request request",
        2: "Response response",
        3: "int32 compress_type",
        4: "int64 correlation_id",
        5: "int32 attachment_size",
        10: "int32 content_type",
        11: "int32 checksum_type",
        12: "bytes checksum_value",
    },
    "Echo": {1: "bytes message"},
}


def _build(*names: str) -> list[Any]:
    """The classes of these messages, in a private pool."""
    field_proto: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="baidu_std.proto", package="baidu_std")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            kind, name = declaration.split()
            field = message.field.add(name=name, number=number, label=field_proto.LABEL_OPTIONAL)
            if kind in _MESSAGES:
                field.type, field.type_name = field_proto.TYPE_MESSAGE, f".baidu_std.{kind}"
            else:
                field.type = getattr(field_proto, f"TYPE_{kind.upper()}")
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory: Any = message_factory
    # protobuf 3, which TensorFlow 1.15 needs, has no GetMessageClass.
    make = getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    return [make(pool.FindMessageTypeByName(f"baidu_std.{name}")) for name in names]


Meta, Echo = _build("Meta", "Echo")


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


def masked_crc32c(data: bytes) -> bytes:
    """The checksum of a frame's payload, and of a block of TensorFlow's variables.index."""
    # Here, since it warns where it lacks its C library, and few runs ask for checksums.
    import google_crc32c

    crc: int = google_crc32c.value(bytes(data))
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "big")
