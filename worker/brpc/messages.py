"""The protobuf messages of baidu_std and EchoService, built in a private pool."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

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
