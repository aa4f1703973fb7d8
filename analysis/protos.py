"""TensorFlow's messages without TensorFlow. scripts/make_descriptors.py writes their source."""

import re
from collections.abc import Iterable
from functools import cache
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


AssetFileDef = _message("AssetFileDef")
BundleEntryProto = _message("BundleEntryProto")
BundleHeaderProto = _message("BundleHeaderProto")
GraphDef = _message("GraphDef")
MetaGraphDef = _message("MetaGraphDef")
OpList = _message("OpList")
RunMetadata = _message("RunMetadata")
SavedModel = _message("SavedModel")
TensorProto = _message("TensorProto")

_DATA_TYPES = POOL.FindEnumTypeByName("tensorflow.DataType").values_by_number
_NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


def dtype_name(number: int) -> str:
    """A DataType as Python's TensorFlow names it: float32, int64, string."""
    if number not in _DATA_TYPES:
        return "unknown"
    name: str = _DATA_TYPES[number].name.removeprefix("DT_").removesuffix("_REF").lower()
    return _NUMPY_NAMES.get(name, name)


DTYPES = {dtype_name(number): number for number in range(23, 0, -1)}


def dtype_bytes(dtype: str) -> int:
    """The size of one element; 0 where it varies, as for strings."""
    if bits := re.search(r"\d+", dtype):
        return max(int(bits[0]) // 8, 1)
    return 1 if dtype == "bool" else 0


def shape_of(proto: Any) -> tuple[int, ...] | None:
    """A TensorShapeProto, with -1 for an unknown size and None for an unknown rank."""
    return None if proto.unknown_rank else tuple(dim.size for dim in proto.dim)


def set_shape(proto: Any, shape: Iterable[int] | None) -> None:
    proto.Clear()
    proto.unknown_rank = shape is None
    for size in shape or ():
        proto.dim.add(size=size)


@cache
def stock_ops() -> dict[str, Any]:
    """Each op that stock TensorFlow has, by name, with its inputs, and its outputs if several."""
    data = files("recqual.analysis").joinpath("tensorflow_ops.binpb").read_bytes()
    return {op.name: op for op in OpList.FromString(data).op}
