"""The in-graph parser of `key=values;key=values` records.

It is overhead in every measurement, so it splits the batch once and converts all features of a
type together: more features add no ops. One bad record refuses its whole batch.
"""

from __future__ import annotations

from functools import partial
from typing import List, NamedTuple, Sequence, Tuple

import tensorflow.compat.v1 as tf

from recqual.worker.features import Feature

_NO_LIMIT = 2**31 - 1
_SHOWN_BYTES = 80
# TensorFlow 1.15 cannot convert a longer float, so no version may.
_FLOAT_CHARACTERS = 31
# TensorFlow's own conversions let spaces, signs on ids and hexadecimal through.
_SPELLING = {
    "id": (r"\d{1,18}", "an id is not written in 1 to 18 decimal digits"),
    "float": (r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", "a float is not a finite decimal number"),
    "bytes": (r"([\w-]{4})*([\w-]{2}(==)?|[\w-]{3}=?)?", "a value is not web-safe base64"),
}


class Group(NamedTuple):
    """The values of all features of one type, for a network that handles them at once."""

    features: Sequence[Feature]
    # For each value, its feature as an index into `features`. The others are as in `Input`.
    owners: tf.Tensor
    values: tf.Tensor
    rows: tf.Tensor
    positions: tf.Tensor


class Input(NamedTuple):
    """One feature of a batch: all its values in a row, by record and then by position."""

    feature: Feature
    # int64 for ids, float32 for floats, string for strings and for (decoded) bytes.
    values: tf.Tensor
    # For each value, its record in the batch and its position in its list; both int32.
    rows: tf.Tensor
    positions: tf.Tensor
    batch_size: tf.Tensor
    group: Group

    def ids(self) -> tf.Tensor:
        """Rows of the feature's table: ids as they are, strings hashed into the buckets."""
        if self.feature.type == "id":
            return self.values
        return tf.strings.to_hash_bucket_fast(self.values, self.feature.buckets)


class _Fields(NamedTuple):
    whole: tf.Tensor
    # What follows the `=`.
    texts: tf.Tensor
    rows: tf.Tensor
    # Each field's feature, as an index into the list of features that goes with the fields.
    owners: tf.Tensor


# For features of one type: each value's owner; values, rows and positions; the checks.
_Values = Tuple[tf.Tensor, List[tf.Tensor], List[tf.Operation]]


def parse(
    records: tf.Tensor, features: Sequence[Feature], is_lean: bool = False
) -> dict[str, Input]:
    """Each feature of a batch of records. No value comes out until every check has passed.

    A lean one gives the same with less work. That is no default, since a family's stored runs
    compare with new ones only while its ops stay the same.
    """
    types = sorted({feature.type for feature in features})
    groups = [[feature for feature in features if feature.type == each] for each in types]
    with tf.name_scope("parser"):
        batch_size = tf.size(records)
        ordered = [each for group in groups for each in group]
        fields = _split_fields(records, ordered, batch_size, is_lean)
        by_group = [fields] if is_lean and not groups[1:] else _by_group(fields, groups)
        parts = [_split_values(*each) for each in zip(by_group, groups)]
        checks = [check for _, _, own in parts for check in own]
        if any(feature.length_of for feature in features):
            checks.append(_refuse_unequal_lengths(records, groups, parts))
        inputs = {}
        with tf.control_dependencies(checks):
            for group, (owners, columns, _) in zip(groups, parts):
                split = [tf.dynamic_partition(column, owners, len(group)) for column in columns]
                whole = Group(group, tf.identity(owners), *columns)
                for feature, values, rows, places in zip(group, *split):
                    inputs[feature.key] = Input(feature, values, rows, places, batch_size, whole)
    return {feature.key: inputs[feature.key] for feature in features}


def _split_fields(
    records: tf.Tensor, features: Sequence[Feature], batch_size: tf.Tensor, is_lean: bool
) -> _Fields:
    places, whole, _ = tf.raw_ops.StringSplit(input=records, delimiter=";", skip_empty=True)
    rows, _ = _coordinates(places)
    halved = partial(tf.raw_ops.StringSplitV2, input=whole, sep="=", maxsplit=1)
    if is_lean:
        places, halves, _ = halved()
        unpaired = count(_coordinates(places)[0], tf.size(whole)) < 2
    else:
        unpaired = tf.logical_not(_matches(whole, r"\C*=\C*"))
    with tf.control_dependencies([_refuse(unpaired, "a field is not key=values", whole)]):
        halves = tf.identity(halves) if is_lean else halved().values
    keys, texts = tf.unstack(tf.reshape(halves, [-1, 2]), 2, axis=1)

    # Unique numbers values in the order of first sight, so the declared keys get 0, 1, 2...
    known = [feature.key for feature in features]
    owners = tf.unique(tf.concat([known, keys], 0)).idx[len(known) :]
    firsts = tf.unique(owners * batch_size + rows).idx
    checks = [_refuse(owners >= len(known), f"unknown key (known: {', '.join(known)})", whole)]
    with tf.control_dependencies(checks):
        repeated = tf.not_equal(firsts, tf.range(tf.size(firsts)))
        checks = [_refuse(repeated, "a key is repeated", whole)]
    with tf.control_dependencies(checks):
        return _Fields(whole, texts, rows, tf.identity(owners))


def _by_group(fields: _Fields, groups: list[list[Feature]]) -> list[_Fields]:
    group_of = tf.gather([n for n, group in enumerate(groups) for _ in group], fields.owners)
    index_in_group = tf.gather([n for group in groups for n in range(len(group))], fields.owners)
    columns = fields._replace(owners=index_in_group)
    split = [tf.dynamic_partition(column, group_of, len(groups)) for column in columns]
    return [_Fields(*each) for each in zip(*split)]


def _split_values(fields: _Fields, features: Sequence[Feature]) -> _Values:
    kind = features[0].type
    places, tokens, _ = tf.raw_ops.StringSplit(input=fields.texts, delimiter=",", skip_empty=False)
    field_of, positions = _coordinates(places)
    owners = tf.gather(fields.owners, field_of)

    def refuse(bad: tf.Tensor, cause: str) -> tf.Operation:
        return _refuse(bad, cause, fields.whole, field_of)

    spelt = refuse(tf.equal(tokens, ""), "a value is empty")
    if kind in _SPELLING:
        value, cause = _SPELLING[kind]
        misspelt = tf.logical_not(_matches(fields.texts, f"({value}(,{value})*)?"))
        with tf.control_dependencies([spelt]):
            spelt = _refuse(misspelt, cause, fields.whole)
    if kind == "float":
        too_long = tf.strings.length(tokens) > _FLOAT_CHARACTERS
        with tf.control_dependencies([spelt]):
            spelt = refuse(too_long, f"a float has over {_FLOAT_CHARACTERS} characters")
    with tf.control_dependencies([spelt]):
        values = _convert(tokens, kind)

    slots = tf.gather([feature.slots or _NO_LIMIT for feature in features], owners)
    with tf.control_dependencies([spelt]):
        checks = [refuse(positions >= slots, "a feature has more values than slots")]
    if kind == "id":
        buckets = tf.gather(tf.constant([each.buckets for each in features], tf.int64), owners)
        checks.append(refuse(values >= buckets, "an id is out of range of its buckets"))
    if kind == "float":
        checks.append(refuse(tf.logical_not(tf.is_finite(values)), "a float is not finite"))
    return owners, [values, tf.gather(fields.rows, field_of), positions], checks


def _refuse_unequal_lengths(
    records: tf.Tensor, groups: list[list[Feature]], parts: list[_Values]
) -> tf.Operation:
    """A graph pairs ids and weights by their place in the batch, and so would mix up records."""
    features = [feature for group in groups for feature in group]
    keys, size = [feature.key for feature in features], tf.size(records)
    cells = [
        (owners + keys.index(group[0].key)) * size + rows
        for group, (owners, (_, rows, _), _) in zip(groups, parts)
        if any(each.length_of or each.key in {f.length_of for f in features} for each in group)
    ]
    counts = tf.reshape(count(tf.concat(cells, 0), len(keys) * size), [len(keys), -1])
    wanted = tf.gather(counts, [keys.index(each.length_of or each.key) for each in features])
    pairs = ", ".join(f"{each.key} as {each.length_of}" for each in features if each.length_of)
    unequal = tf.reduce_any(tf.not_equal(counts, wanted), 0)
    return _refuse(unequal, f"lists must be equally long ({pairs})", records)


def count(numbers: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """How often each number below `size` occurs. No contract counts this op."""
    counts = tf.raw_ops.Bincount(arr=numbers, size=size, weights=tf.zeros([0], tf.int32))
    counts.set_shape([None])
    return counts


def _convert(tokens: tf.Tensor, kind: str) -> tf.Tensor:
    if kind == "string":
        return tokens
    if kind == "bytes":
        return tf.io.decode_base64(tokens)
    return tf.strings.to_number(tokens, tf.int64 if kind == "id" else tf.float32)


def _coordinates(places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    source, position = tf.unstack(tf.cast(places, tf.int32), 2, axis=1)
    return source, position


def _matches(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.raw_ops.StaticRegexFullMatch(input=texts, pattern=pattern)


def _refuse(
    bad: tf.Tensor, cause: str, fields: tf.Tensor, field_of: tf.Tensor | None = None
) -> tf.Operation:
    """Fail if anything is `bad`, showing the start of the first field at fault."""
    culprits = tf.raw_ops.Where(condition=bad)
    if field_of is not None:
        culprits = tf.gather(field_of, culprits)
    shown = tf.strings.substr(tf.gather(fields, culprits), 0, _SHOWN_BYTES)
    # A message that is not UTF-8 would reach Python as a UnicodeDecodeError.
    shown = tf.strings.unicode_transcode(shown, "UTF-8", "UTF-8", errors="replace")
    # The raw op adds no control flow.
    return tf.raw_ops.Assert(
        condition=tf.equal(tf.size(culprits), 0), data=[f"bad record: {cause}", shown], summarize=1
    )
