"""A twin's seeded variables: made of imported nodes, and scaled until its scores are of use."""

from __future__ import annotations

import zlib
from typing import Any, Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.framework.variable_pb2 import VariableDef
from tensorflow.python.ops.resource_variable_ops import ResourceVariable

from recqual.worker.data.drawing import Purpose, draw_columns, generator
from recqual.worker.data.formatting import format_records
from recqual.worker.model.graph import Blueprint, Model
from recqual.worker.model.stored import marks

VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")
# For a variable without marks: one that a custom op's function made.
_STDDEV = 0.1


def mark(op: tf.Operation, name: str, default: Any = None) -> Any:
    return op.get_attr(name) if name in op.node_def.attr else default


def thaw(graph_def: tf.GraphDef) -> None:
    """Make variables of frozen weights, so that they can be scaled as the others are."""
    for node in graph_def.node:
        if marks.is_frozen_weight(node) and not node.input:
            node.op = "VariableV2"
            node.attr[marks.VALUE].CopyFrom(node.attr["value"])
            node.attr["shape"].shape.CopyFrom(node.attr["value"].tensor.tensor_shape)
            del node.attr["value"]


def frozen_factors(session: tf.Session) -> dict[str, float]:
    """By how much each of the thawed weights has been scaled."""
    factors = {}
    for variable in (v for v in tf.global_variables() if mark(v.op, marks.VALUE)):
        values = session.run([variable, variable.initial_value])
        now, first = (np.asarray(each, np.float64).ravel() for each in values)
        at = np.abs(first).argmax()
        if np.isfinite(now[at] / first[at]):
            # With few digits, so that another CPU's rounding makes the same twin.
            factors[variable.op.name] = float(f"{now[at] / first[at]:.3g}")
    return factors


def seed_variables(ops: Sequence[tf.Operation]) -> None:
    """First values follow from the family's seed and the variable's name."""
    # Nodes with one shared name are handles of one variable.
    for op in {mark(op, "shared_name") or op.name: op for op in reversed(ops)}.values():
        with tf.name_scope(f"{op.name}/seeded/"):
            tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, _variable(op))


def _variable(op: tf.Operation) -> tf.Variable:
    dtype, shape = op.get_attr("dtype"), tf.TensorShape(op.get_attr("shape")).as_list()
    if mark(op, marks.VALUE):
        first = tf.constant(tf.make_ndarray(mark(op, marks.VALUE)))
    elif dtype.is_floating:
        mean, stddev = mark(op, marks.MEAN, 0.0), mark(op, marks.STDDEV, _STDDEV)
        first = tf.truncated_normal(shape, mean, stddev, dtype, zlib.crc32(op.name.encode()))
    elif dtype == tf.string:  # such as the identifiers of a retrieval index
        first = tf.reshape(tf.as_string(tf.range(int(np.prod(shape)))), shape)
    elif mark(op, marks.LIMIT):
        seed = zlib.crc32(op.name.encode())
        first = tf.cast(tf.random_uniform(shape, 0, mark(op, marks.LIMIT), tf.int64, seed), dtype)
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


_RECORDS = 128
# Far inside the contract's bounds, which judge other records.
_SATURATED, _MOST_SATURATED = 2e-3, 0.02
_HALVINGS = 8


def calibrate(session: tf.Session, model: Model, blueprint: Blueprint) -> None:
    """Bring each layer's products to a size of 1, then halve all weights while scores saturate.

    A graph that no twin stored is left as it is.
    """
    marked = [v for v in tf.global_variables() if mark(v.op, marks.STDDEV) is not None]
    if not marked:
        return
    features = blueprint.features
    full = {each.key: (each.slots or 1, each.slots or 1) for each in features}
    rng = generator(blueprint.seed, Purpose.TRAINING)
    columns = draw_columns(features, full, _RECORDS, rng)
    feed = {model.records: format_records(features, columns)}
    session.run(tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS))

    layers = _layers(model.graph, marked)
    if not _can_fetch(session, list(layers), feed):
        layers = {each: layers[each] for each in layers if _can_fetch(session, [each], feed)}
    # The same fetches every time, so that TensorFlow prepares the graph once.
    fetches = [model.outputs, list(layers)]
    for number, weights in enumerate(layers.values()):
        products = session.run(fetches, feed)[1][number].astype(np.float64)
        size = np.sqrt(np.mean(products**2)) if products.size else 0
        if 0 < size < np.inf:
            # A lone unit that is mostly negative would be silent behind a ReLU.
            sign = -1 if products.shape[-1:] == (1,) and products.mean() < 0 else 1
            _scale(session, weights, sign / size)

    feeds = [feed]
    if blueprint.settings.get("calibrate_on_short_lists"):
        # A graph may add up a list's padding, which then outweighs its values.
        short = {each.key: (max(1, each.least), each.slots or 1) for each in features}
        columns = draw_columns(features, short, _RECORDS, rng)
        feeds.append({model.records: format_records(features, columns)})
    centred = [variable for variable in marked if not mark(variable.op, marks.MEAN)]
    for _ in range(_HALVINGS):
        outputs = (scores for each in feeds for scores in session.run(fetches, each)[0].values())
        if not any(map(_is_saturated, outputs)):
            return
        _scale(session, centred, 0.5)
    # It did not help: an output that is 0 or 1 by nature must not flatten the others.
    _scale(session, centred, 2.0**_HALVINGS)


def _layers(graph: tf.Graph, variables: list[tf.Variable]) -> dict[tf.Tensor, list[tf.Variable]]:
    """Each product and its weights, after all the products that it depends on."""
    weights: dict[str, list[tf.Variable]] = {}
    for variable in variables:
        weights.setdefault(mark(variable.op, marks.PRODUCT, b"").decode(), []).append(variable)
    # An import makes each op after its inputs.
    return {op.outputs[0]: weights[op.name] for op in graph.get_operations() if op.name in weights}


def _can_fetch(session: tf.Session, tensors: list[tf.Tensor], feed: dict[tf.Tensor, Any]) -> bool:
    """A tensor in a loop, or in a branch that is not taken, has no one value."""
    try:
        session.run(tensors, feed)
    except tf.errors.OpError:
        return False
    return True


def _scale(session: tf.Session, variables: Sequence[tf.Variable], factor: float) -> None:
    values = session.run(variables)
    feed = {v.initial_value: value * factor for v, value in zip(variables, values)}
    session.run([variable.initializer for variable in variables], feed)


def _is_saturated(scores: Any) -> bool:
    if np.asarray(scores).dtype.kind != "f":
        return False
    scores = scores.reshape((*scores.shape[:1], -1))
    if not np.isfinite(scores).all():
        return True
    stuck = np.minimum(np.abs(scores), np.abs(1 - scores)) < _SATURATED
    return bool(stuck.all(axis=-1).mean() > _MOST_SATURATED)
