"""Importing a stored graph, and feeding it parsed features, with 0 or empty for what is missing.

Its nodes keep their names, so its variables do too.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from recqual.worker.model.graph import Placeholders
from recqual.worker.model.parser import Group, Input, count
from recqual.worker.model.stored import marks
from recqual.worker.model.stored.calibration import VARIABLE_OPS, seed_variables, thaw
from recqual.worker.model.stored.custom_ops import replace_custom_ops
from recqual.worker.named_inputs import parts_of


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
    if isinstance(inputs, Placeholders):
        _restore_bias_adds(graph_def)
        fed = _parsed(signature.inputs, inputs, settings)
    else:
        with tf.name_scope(marks.FEED_SCOPE):
            fed = feeds(signature.inputs, inputs, settings)
    input_map = _connect(graph_def, fed)
    variables = [node.name for node in graph_def.node if node.op in VARIABLE_OPS]
    names = [*results.values(), *initializers, *variables]
    with tf.name_scope(None):
        ops = dict(zip(names, tf.import_graph_def(graph_def, input_map, names, name="")))
        seed_variables([ops[name] for name in variables])
    if isinstance(inputs, Placeholders):
        left = {f"{node.name}:0" for node in graph_def.node if node.op == "Placeholder"}
        parts = (part for each in signature.inputs.items() for part in parts_of(*each).items())
        tensor = tf.get_default_graph().get_tensor_by_name
        inputs.fed.update((key, tensor(name)) for key, name in parts if name in left)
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
        if node.op == "Placeholder" and f"{node.name}:0" in fed:
            source, tensor = f"{node.name}/fed:0", fed[f"{node.name}:0"]
            input_map[source] = tensor
            node.op = "Identity"
            node.input.insert(0, source)
            node.ClearField("attr")
            node.attr["T"].type = tensor.dtype.as_datatype_enum
    return input_map


def _restore_bias_adds(graph_def: tf.GraphDef) -> None:
    def restore(nodes: Any) -> list[str]:
        marked = [node for node in nodes if marks.BIAS_ADD in node.attr]
        for node in marked:
            node.op = "BiasAdd"
            del node.attr[marks.BIAS_ADD]
        return [node.name for node in marked]

    restore(graph_def.node)
    for function in graph_def.library.function:
        marks.rename_results(function, restore(function.node_def), "z", "output")


def _parsed(
    declared: Mapping[str, Any], inputs: Placeholders, settings: Mapping[str, Any]
) -> dict[str, tf.Tensor]:
    """If the reference took tf.Examples, so does this. A tensor for each field's placeholder."""
    names, derived, specs = settings.get(marks.EXAMPLE), settings.get("derived", {}), {}
    if not names:
        return {}
    for key, name in names.items():
        info, dtype = declared[key], tf.as_dtype(declared[key].dtype)
        sizes = [dim.size for dim in info.tensor_shape.dim[1:]]
        if key in derived:
            splits = tf.as_dtype(declared[f"{key}/row_splits"].dtype)
            specs[name] = tf.io.RaggedFeature(dtype, row_splits_dtype=splits)
        elif info.HasField("coo_sparse"):
            specs[name] = tf.io.VarLenFeature(dtype)
        elif -1 in sizes:
            specs[name] = tf.io.FixedLenSequenceFeature(sizes[1:], dtype, allow_missing=True)
        else:
            specs[name] = tf.io.FixedLenFeature(sizes, dtype, tf.zeros(sizes, dtype))
    inputs.fed[marks.EXAMPLES] = tf.placeholder(tf.string, [None], marks.EXAMPLES)
    fields, fed = tf.io.parse_example(inputs.fed[marks.EXAMPLES], specs), {}
    for key, name in names.items():
        field = fields[name]
        if key in derived:
            fed[declared[f"{key}/row_splits"].name] = field.row_splits
        for part, tensor in parts_of(key, declared[key]).items():
            whole = field.values if key in derived else field
            fed[tensor] = whole if part == key else getattr(field, part[len(key) + 1 :])
    return fed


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
            rows = settings.get(marks.SPARSE_ROWS, {}).get(key, 1)
            fed.update(_sparse(inputs[key], info, dtype, rows))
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
    shape = None if info.tensor_shape.unknown_rank else [dim.size for dim in info.tensor_shape.dim]
    sizes = marks.sizes_of(shape, slots)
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


def _sparse(source: Input, info: Any, dtype: tf.DType, rows: int) -> dict[str, tf.Tensor]:
    """A record has `rows` rows. With more than two dimensions, each step holds one value."""
    names, more = info.coo_sparse, info.tensor_shape.dim[2:]
    zeros = [tf.zeros_like(source.rows) for _ in more]
    places, height, width = (
        [source.rows, source.positions],
        source.batch_size,
        source.feature.width(),
    )
    if width % rows:
        raise ValueError(f"features.{source.feature.key}.slots must be a multiple of {rows}")
    if rows > 1:
        height, width = height * rows, width // rows
        places = [source.rows * rows + source.positions // width, source.positions % width]
    indices = tf.stack([*places, *zeros], axis=1)
    shape = tf.stack([height, width, *[1] * len(more)])
    return {
        names.values_tensor_name: _cast(source.values, dtype),
        names.indices_tensor_name: tf.cast(indices, tf.int64),
        names.dense_shape_tensor_name: tf.cast(shape, tf.int64),
    }
