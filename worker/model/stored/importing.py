"""Importing a stored graph, and feeding it parsed features, with 0 or empty for what is missing.

Its nodes keep their names, so its variables do too.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from recqual.worker.model.parser import Group, Input, count
from recqual.worker.model.stored import marks
from recqual.worker.model.stored.calibration import VARIABLE_OPS, seed_variables, thaw
from recqual.worker.model.stored.custom_ops import replace_custom_ops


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
    if settings.get(marks.THAW):
        thaw(graph_def)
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


def feeds(
    declared: Mapping[str, Any], inputs: Mapping[str, Input], settings: Mapping[str, Any]
) -> dict[str, tf.Tensor]:
    """A tensor for each placeholder, by its name. `declared` are the signature's inputs."""
    constants, separators = settings.get("constants", {}), settings.get("separators", {})
    derived, escaped = settings.get("derived", {}), settings.get("escaped", {})
    sources = {source for each in derived.values() for source in each.values()}
    missing = sorted((set(declared) - set(constants) - set(derived) | sources) - set(inputs))
    if missing:
        raise ValueError(f"the graph takes {', '.join(missing)}: declare each under [features]")
    batch_size = next(iter(inputs.values())).batch_size
    padded: dict[str, tf.Tensor] = {}

    def flat(key: str) -> tf.Tensor:
        if key not in padded:
            padded.update(
                _padded(inputs[key].group, batch_size, settings.get("lean_parser", False))
            )
        return padded[key]

    fed = {}
    for key, info in sorted(declared.items()):
        dtype, name = tf.as_dtype(info.dtype), info.name
        if key in constants:
            value = batch_size if constants[key] == marks.BATCH_SIZE else constants[key]
            fed[name] = tf.cast(value, dtype)
        elif key in derived:
            ((kind, source),) = derived[key].items()
            fed[name] = _derived(kind, inputs[source], declared[source], info)
        elif info.HasField("coo_sparse"):
            fed.update(_sparse(inputs[key], info, dtype))
            name = info.coo_sparse.values_tensor_name
        elif key in separators and settings.get("fill_lists"):
            texts = _filled(_cast(flat(key), dtype), inputs[key].feature.width(), separators[key])
            fed[name] = _shaped(texts, info, 1)
        elif key in separators:
            fed[name] = _shaped(_joined(inputs[key], separators[key]), info, 1)
        else:
            fed[name] = _shaped(_cast(flat(key), dtype), info, inputs[key].feature.width())
        # The sign itself comes last, or it would start a new escape.
        for character in sorted(escaped.get(key, ""), key=lambda each: each == "%"):
            fed[name] = tf.strings.regex_replace(fed[name], marks.escape(character), character)
    return fed


def _derived(kind: str, source: Input, source_info: Any, info: Any) -> tf.Tensor:
    """An input that only describes a list. Made of that list, it cannot disagree with it."""
    dtype = tf.as_dtype(info.dtype)
    if kind == "values":
        return _cast(source.values, dtype)
    if kind == "value_splits":
        return tf.cast(tf.range(tf.size(source.rows) + 1), dtype)
    lengths = count(source.rows, source.batch_size)
    step = marks.step_size([dim.size for dim in source_info.tensor_shape.dim])
    if step > 1:
        lengths = (lengths + step - 1) // step
    if kind == "length":
        return _shaped(tf.cast(lengths, dtype), info, 1)
    if kind == "row_splits":
        return tf.cast(tf.pad(tf.cumsum(lengths), [[1, 0]]), dtype)
    if kind != "mask":
        raise ValueError(f"network.derived: {kind} is none of {', '.join(marks.DERIVED)}")
    steps = source.feature.width() // step
    mask = tf.cast(tf.range(steps) < tf.expand_dims(lengths, 1), dtype)
    return _shaped(mask, info, steps)


def _padded(group: Group, batch_size: tf.Tensor, is_lean: bool) -> dict[str, tf.Tensor]:
    """Each feature as [batch * slots]. All of a type are padded at once: more add no ops."""
    widths = np.array([feature.width() for feature in group.features], np.int32)
    starts = tf.gather(np.cumsum(widths, dtype=np.int32) - widths, group.owners) * batch_size
    places = starts + group.rows * tf.gather(widths, group.owners) + group.positions
    size = int(widths.sum()) * batch_size
    if is_lean:
        # Each place's value, counted from 1. A stitch or a scatter takes several times as long.
        sources = tf.raw_ops.Bincount(
            arr=places, size=size, weights=tf.range(1, tf.size(places) + 1)
        )
        whole = tf.gather(tf.concat([tf.zeros([1], group.values.dtype), group.values], 0), sources)
    else:
        blank = tf.fill([size], tf.zeros([], group.values.dtype))
        # Of two values for one place, the later wins.
        whole = tf.dynamic_stitch([tf.range(size), places], [blank, group.values])
    parts = tf.split(whole, widths * batch_size, num=len(widths))
    for part in parts:
        part.set_shape([None])
    return {feature.key: part for feature, part in zip(group.features, parts)}


def _cast(values: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if values.dtype == dtype:
        return values
    if values.dtype == tf.string:  # the words of a vocabulary of integers that no id can be
        values = tf.strings.to_number(tf.where_v2(tf.equal(values, ""), "0", values), tf.int64)
    # Some graphs take numbers as text, and convert them themselves.
    return tf.as_string(values) if dtype == tf.string else tf.cast(values, dtype)


def _shaped(values: tf.Tensor, info: Any, slots: int) -> tf.Tensor:
    """`slots` values of each record in the placeholder's shape, of which one size may be open."""
    sizes = [dim.size for dim in info.tensor_shape.dim[1:]]
    if info.tensor_shape.unknown_rank and slots > 1:
        sizes = [slots]
    known = int(np.prod([size for size in sizes if size != -1]))
    sizes = [math.ceil(slots / known) if size == -1 else size for size in sizes]
    if np.prod(sizes) != slots:
        raise ValueError(
            f"{info.name} takes {sizes} values a record: its `slots` cannot be {slots}"
        )
    return tf.reshape(values, [-1, *sizes]) if sizes else values


def _joined(source: Input, separator: str) -> tf.Tensor:
    values = _cast(source.values, tf.string)
    texts = tf.strings.unsorted_segment_join(values, source.rows, source.batch_size, separator)
    texts.set_shape([None])
    return texts


def _filled(values: tf.Tensor, slots: int, separator: str) -> tf.Tensor:
    full = tf.where_v2(tf.equal(values, ""), marks.FILLER, values)
    return tf.strings.reduce_join(tf.reshape(full, [-1, slots]), 1, separator=separator)


def _sparse(source: Input, info: Any, dtype: tf.DType) -> dict[str, tf.Tensor]:
    """With more than two dimensions, each step of the list holds one value."""
    names, more = info.coo_sparse, info.tensor_shape.dim[2:]
    zeros = [tf.zeros_like(source.rows) for _ in more]
    indices = tf.stack([source.rows, source.positions, *zeros], axis=1)
    shape = tf.stack([source.batch_size, source.feature.width(), *[1] * len(more)])
    return {
        names.values_tensor_name: _cast(source.values, dtype),
        names.indices_tensor_name: tf.cast(indices, tf.int64),
        names.dense_shape_tensor_name: tf.cast(shape, tf.int64),
    }
