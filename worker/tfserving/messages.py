"""TensorFlow Serving's messages, in a private pool: its own package imports TensorFlow."""

from __future__ import annotations

import functools
import inspect
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SIGNATURE = "serving_default"
SIGNATURE_FIELD = "signature_def"
PREDICT = "/tensorflow.serving.PredictionService/Predict"
GET_METADATA = "/tensorflow.serving.PredictionService/GetModelMetadata"
GET_STATUS = "/tensorflow.serving.ModelService/GetModelStatus"


@functools.lru_cache(maxsize=None)
def _pool() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    written = Path(__file__).with_name("serving.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(written).file:
        pool.Add(file)
    return pool


@functools.lru_cache(maxsize=None)
def _maker() -> Any:
    factory: Any = message_factory
    # protobuf 3, which TensorFlow 1.15 needs, has no GetMessageClass.
    return getattr(factory, "GetMessageClass", None) or factory.MessageFactory(_pool()).GetPrototype


@functools.lru_cache(maxsize=None)
def message(name: str, package: str = "tensorflow.serving") -> Any:
    return _maker()(_pool().FindMessageTypeByName(f"{package}.{name}"))


def dtype_name(number: int) -> str:
    """Such as DT_FLOAT."""
    known = _pool().FindEnumTypeByName("tensorflow.DataType").values_by_number
    return str(known[number].name) if number in known else f"type {number}"


def as_json(value: Any) -> dict[str, Any]:
    """As the REST API prints a message: with the .proto's names, and with default values."""
    from google.protobuf import json_format

    to_dict: Any = json_format.MessageToDict
    defaults = "always_print_fields_with_no_presence"
    if defaults not in inspect.signature(to_dict).parameters:
        defaults = "including_default_value_fields"
    return dict(to_dict(value, preserving_proto_field_name=True, **{defaults: True}))
