"""From parsed features to the tensors that a stored graph takes. What is missing is 0 or empty."""

from __future__ import annotations

import math
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.features import Feature
from recqual.worker.model.parser import Group, Input
from recqual.worker.model.stored import marks


def feeds(
    declared: Mapping[str, Any], inputs: Mapping[str, Input], settings: Mapping[str, Any]
) -> dict[str, tf.Tensor]:
    """A tensor for each placeholder, by its name. `declared` are the signature's inputs."""
    constants, separators = settings.get("constants", {}), settings.get("separators", {})
    missing = sorted(set(declared) - set(inputs) - set(constants))
    if missing:
        raise ValueError(f"the graph takes {', '.join(missing)}: declare each under [features]")
    batch_size = next(iter(inputs.values())).batch_size
    padded: dict[str, tf.Tensor] = {}

    def flat(key: str) -> tf.Tensor:
        if key not in padded:
            padded.update(_padded(inputs[key].group, batch_size))
        return padded[key]

    fed = {}
    for key, info in sorted(declared.items()):
        dtype = tf.as_dtype(info.dtype)
        if key in constants:
            value = batch_size if constants[key] == marks.BATCH_SIZE else constants[key]
            fed[info.name] = tf.cast(value, dtype)
        elif info.HasField("coo_sparse"):
            fed.update(_sparse(inputs[key], info.coo_sparse, dtype))
        elif key in separators and settings.get("fill_lists"):
            texts = _filled(_cast(flat(key), dtype), _slots(inputs[key].feature), separators[key])
            fed[info.name] = _shaped(texts, info, 1)
        elif key in separators:
            fed[info.name] = _shaped(_joined(inputs[key], separators[key]), info, 1)
        else:
            fed[info.name] = _shaped(_cast(flat(key), dtype), info, _slots(inputs[key].feature))
    return fed


def _slots(feature: Feature) -> int:
    if feature.slots is None:
        raise ValueError(f"features.{feature.key} has no fixed width: give it `slots`")
    return feature.slots


def _padded(group: Group, batch_size: tf.Tensor) -> dict[str, tf.Tensor]:
    """Each feature as [batch * slots]. All of a type are padded at once: more add no ops."""
    widths = np.array([_slots(feature) for feature in group.features], np.int32)
    starts = tf.gather(np.cumsum(widths, dtype=np.int32) - widths, group.owners) * batch_size
    places = starts + group.rows * tf.gather(widths, group.owners) + group.positions
    size = int(widths.sum()) * batch_size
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


def _sparse(source: Input, names: Any, dtype: tf.DType) -> dict[str, tf.Tensor]:
    indices = tf.stack([source.rows, source.positions], axis=1)
    shape = tf.stack([source.batch_size, _slots(source.feature)])
    return {
        names.values_tensor_name: _cast(source.values, dtype),
        names.indices_tensor_name: tf.cast(indices, tf.int64),
        names.dense_shape_tensor_name: tf.cast(shape, tf.int64),
    }
