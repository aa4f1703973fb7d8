"""Write the .binpb files from the installed TensorFlow and tensorflow-serving-api.

    .venv/bin/python scripts/make_descriptors.py

They describe TensorFlow's messages, the arguments of its ops and TensorFlow Serving's messages
(Apache-2.0, The TensorFlow Authors), so that recqual reads graphs and calls servers without
importing TensorFlow. Run this when TensorFlow adds to them.
"""

from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.framework import op_def_pb2
from tensorflow.core.protobuf import config_pb2, saved_model_pb2, tensor_bundle_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, prediction_log_pb2

ROOT = Path(__file__).resolve().parent.parent


def add(file, files):
    """Add a .proto file after those that it imports, as a pool needs them."""
    if all(known.name != file.name for known in files.file):
        for dependency in file.dependencies:
            add(dependency, files)
        file.CopyToProto(files.file.add())


def messages(*modules):
    files = FileDescriptorSet()
    for module in modules:
        add(module.DESCRIPTOR, files)
    return files


def stock_ops():
    """Each op's name and inputs. With several outputs, those too: functions name them."""
    registry = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    ops = op_def_pb2.OpList()
    for op in sorted(op_def_pb2.OpList.FromString(registry).op, key=lambda op: op.name):
        kept = ops.op.add(name=op.name)
        outputs = op.output_arg if len(op.output_arg) > 1 else ()
        for listed, args in (kept.input_arg, op.input_arg), (kept.output_arg, outputs):
            for arg in args:
                listed.add(
                    name=arg.name, number_attr=arg.number_attr, type_list_attr=arg.type_list_attr
                )
    return ops


if __name__ == "__main__":
    for name, message in {
        "analysis/tensorflow": messages(saved_model_pb2, config_pb2, tensor_bundle_pb2),
        "analysis/tensorflow_ops": stock_ops(),
        "worker/tfserving/serving": messages(
            prediction_log_pb2, get_model_metadata_pb2, get_model_status_pb2, config_pb2
        ),
    }.items():
        target = ROOT / f"{name}.binpb"
        print(target, target.write_bytes(message.SerializeToString(deterministic=True)), "bytes")
