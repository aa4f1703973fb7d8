"""TensorFlow's messages without TensorFlow. scripts/make_descriptors.py writes their source."""

from importlib.resources import files
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# A private pool cannot clash with a TensorFlow that a user's own test imports.
POOL = descriptor_pool.DescriptorPool()
for _file in descriptor_pb2.FileDescriptorSet.FromString(
    files("recqual.analysis").joinpath("tensorflow.binpb").read_bytes()
).file:
    POOL.Add(_file)


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))


BundleEntryProto = _message("BundleEntryProto")
BundleHeaderProto = _message("BundleHeaderProto")
GraphDef = _message("GraphDef")
MetaGraphDef = _message("MetaGraphDef")
RunMetadata = _message("RunMetadata")
SavedModel = _message("SavedModel")
VariableDef = _message("VariableDef")
