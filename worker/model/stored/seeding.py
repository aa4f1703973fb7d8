"""Making imported nodes into variables that can be initialised, saved and restored."""

from __future__ import annotations

import zlib
from typing import Any, Sequence

import tensorflow.compat.v1 as tf
from tensorflow.core.framework.variable_pb2 import VariableDef
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from recqual.worker.model.stored import marks

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
# For a variable without marks: one that a custom op's function made.
_STDDEV = 0.1


def mark(op: tf.Operation, name: str, default: Any = None) -> Any:
    return op.get_attr(name) if name in op.node_def.attr else default


def seed_variables(ops: Sequence[tf.Operation]) -> None:
    """First values follow from the family's seed and the variable's name."""
    # Nodes with one shared name are handles of one variable.
    for op in {mark(op, "shared_name") or op.name: op for op in reversed(ops)}.values():
        with tf.name_scope(f"{op.name}/seeded/"):
            tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, _variable(op))


def _variable(op: tf.Operation) -> tf.Variable:
    dtype, shape = op.get_attr("dtype"), tf.TensorShape(op.get_attr("shape")).as_list()
    if dtype.is_floating:
        mean, stddev = mark(op, marks.MEAN, 0.0), mark(op, marks.STDDEV, _STDDEV)
        first = tf.truncated_normal(shape, mean, stddev, dtype, zlib.crc32(op.name.encode()))
    else:
        first = tf.zeros(shape, dtype)
    (handle,) = op.outputs
    is_resource = op.type == "VarHandleOp"
    if is_resource:
        initializer = tf.raw_ops.AssignVariableOp(resource=handle, value=first)
        snapshot = tf.raw_ops.ReadVariableOp(resource=handle, dtype=dtype)
    else:
        initializer = tf.raw_ops.Assign(ref=handle, value=first).op
        snapshot = tf.identity(handle)
    proto = VariableDef(
        variable_name=handle.name,
        initial_value_name=first.name,
        initializer_name=initializer.name,
        snapshot_name=snapshot.name,
        is_resource=is_resource,
    )
    if mark(op, marks.WHOLE_NAME):
        part = proto.save_slice_info_def
        part.full_name = mark(op, marks.WHOLE_NAME).decode()
        part.full_shape.extend(mark(op, marks.WHOLE_SHAPE))
        part.var_offset.extend(mark(op, marks.OFFSET))
        part.var_shape.extend(shape)
    return (ResourceVariable if is_resource else tf.Variable).from_proto(proto)
