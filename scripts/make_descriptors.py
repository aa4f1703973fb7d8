"""Write analysis/tensorflow.binpb from the installed TensorFlow.

    .venv/bin/python scripts/make_descriptors.py

The file describes TensorFlow's messages (Apache-2.0, The TensorFlow Authors), so that recqual can
read them without importing TensorFlow. Run this when a new TensorFlow adds fields.
"""

from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.framework import variable_pb2
from tensorflow.core.protobuf import config_pb2, saved_model_pb2, tensor_bundle_pb2

TARGET = Path(__file__).resolve().parent.parent / "analysis" / "tensorflow.binpb"


def add(file, files):
    """Add a .proto file after those that it imports, as a pool needs them."""
    if all(known.name != file.name for known in files.file):
        for dependency in file.dependencies:
            add(dependency, files)
        file.CopyToProto(files.file.add())


if __name__ == "__main__":
    files = FileDescriptorSet()
    for module in saved_model_pb2, config_pb2, tensor_bundle_pb2, variable_pb2:
        add(module.DESCRIPTOR, files)
    TARGET.write_bytes(files.SerializeToString(deterministic=True))
    print(f"{TARGET}: {len(files.file)} files, {TARGET.stat().st_size} bytes")
