"""Importing a stored graph. Its nodes keep their names, so its variables do too."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from recqual.worker.model.parser import Input
from recqual.worker.model.stored import marks
from recqual.worker.model.stored.calibration import VARIABLE_OPS, seed_variables
from recqual.worker.model.stored.custom_ops import replace_custom_ops
from recqual.worker.model.stored.feeding import feeds


def import_graph(
    path: Path,
    inputs: Mapping[str, Input],
    settings: Mapping[str, Any],
    functions: Mapping[str, Any],
) -> dict[str, tf.Tensor]:
    """The outputs of the graph in `path`. `functions` are those that [custom_ops] may name."""
    (meta,) = SavedModel.FromString(path.read_bytes()).meta_graphs
    signature, graph_def = meta.signature_def["serving_default"], meta.graph_def
    initializers = list(meta.collection_def[marks.TABLE_INITIALIZERS].node_list.value)
    results = {key: info.name.partition(":")[0] for key, info in sorted(signature.outputs.items())}

    replace_custom_ops(graph_def, settings.get("custom_ops", {}), functions)
    _prune(graph_def, [*results.values(), *initializers])
    with tf.name_scope(marks.FEED_SCOPE):
        input_map = _connect(graph_def, feeds(signature.inputs, inputs, settings))
    variables = [node.name for node in graph_def.node if node.op in VARIABLE_OPS]
    names = [*results.values(), *initializers, *variables]
    with tf.name_scope(None):
        ops = dict(zip(names, tf.import_graph_def(graph_def, input_map, names, name="")))
        seed_variables([ops[name] for name in variables])
    for name in initializers:
        tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, ops[name])
    return {
        key: _by_record(ops[name].outputs[0], tf.TensorShape(signature.outputs[key].tensor_shape))
        for key, name in results.items()
    }


def _prune(graph_def: tf.GraphDef, roots: list[str]) -> None:
    """Drop what only a custom op needed, now that something else stands in for it."""
    nodes = {node.name: node for node in graph_def.node}
    needed, waiting = set(), list(roots)
    while waiting:
        name = waiting.pop().lstrip("^").partition(":")[0]
        if name not in needed:
            needed.add(name)
            waiting += nodes[name].input
    for position in reversed(range(len(graph_def.node))):
        node = graph_def.node[position]
        if node.name not in needed:
            del graph_def.node[position]
        elif "_output_shapes" in node.attr:
            del node.attr["_output_shapes"]


def _connect(graph_def: tf.GraphDef, fed: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Make each placeholder an Identity: one that was only bypassed could still be waited for."""
    input_map = {}
    for node in graph_def.node:
        if node.op == "Placeholder":
            source, tensor = f"{node.name}/fed:0", fed[f"{node.name}:0"]
            input_map[source] = tensor
            node.op = "Identity"
            node.input.insert(0, source)
            node.ClearField("attr")
            node.attr["T"].type = tensor.dtype.as_datatype_enum
    return input_map


def _by_record(output: tf.Tensor, declared: tf.TensorShape) -> tf.Tensor:
    """A row a record, even where a bare Squeeze makes a scalar of a batch of one."""
    if not declared.rank or not declared[1:].is_fully_defined():
        return output
    if output.shape.rank is not None and output.shape.as_list() == declared.as_list():
        return output
    return tf.reshape(output, [-1, *declared.as_list()[1:]])
