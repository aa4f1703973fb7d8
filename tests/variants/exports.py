"""Exports as users bring them. `python exports.py OUT` writes OUT/NAME. A record is two ids."""

import sys
from pathlib import Path

import numpy as np

from recqual.worker.runtime import import_tensorflow

tf2 = import_tensorflow()
tf = tf2.compat.v1
OUT, ROWS = Path(sys.argv[1]), 200


def values(*shape):
    """Rows differ a hundredfold in size, so a row with another's scale would show."""
    rng = np.random.default_rng(shape)
    sizes = rng.uniform(0.005, 0.5, (shape[0], *(1 for _ in shape[1:])))
    return (rng.normal(size=shape) * sizes).astype(np.float32)


def variable(name, array, resource=False):
    return tf.Variable(array, name=name, use_resource=resource)


def ids_of(records):
    words = tf.raw_ops.StringSplit(input=records, delimiter=",").values
    return tf.reshape(tf.strings.to_number(words, tf.int32), [-1, 2])


def head(rows, layers=1):
    for number in range(layers):
        width = int(rows.shape[1])
        rows = tf.matmul(rows, variable(f"dense{number}", values(width, 16)))
    return tf.reduce_sum(rows + variable("bias", values(16)), 1, keepdims=True)


def mixed(ids):
    """Every way to hold and read a table."""
    first, second = tf.unstack(ids, axis=1)
    parts = tf.get_variable(
        "parts",
        [ROWS, 6],
        initializer=lambda shape, dtype, partition_info: (
            values(*shape) + partition_info.var_offset[0] / 900
        ),
        partitioner=tf.fixed_size_partitioner(2),
        use_resource=False,
    )
    unnamed = [variable(f"half{n}", values(ROWS, 7)[n::2]) for n in range(2)]
    ref = variable("ref", values(ROWS, 8))
    (OUT / "words.txt").write_text("".join(f"{n}\n" for n in reversed(range(ROWS))))
    words = tf2.lookup.TextFileInitializer(str(OUT / "words.txt"), tf.string, -2, tf.int64, -1)
    looked_up = tf.lookup.StaticHashTable(words, 0).lookup(tf.as_string(first))
    segments = tf.range(tf.size(ids)) // 2
    pooled = tf.raw_ops.SparseSegmentSum(
        data=variable("pooled", values(ROWS, 4)),
        indices=tf.reshape(ids, [-1]),
        segment_ids=segments,
    )
    rows = [
        tf.gather(ref, first),
        tf.gather(ref, second % tf.raw_ops.Shape(input=ref)[0]),
        tf.gather(variable("resource", values(ROWS, 5), resource=True), looked_up),
        tf.gather(variable("linear", values(ROWS, 1)), first),
        tf.nn.embedding_lookup(parts, second, partition_strategy="div"),
        tf.nn.embedding_lookup(unnamed, first),
        tf.gather(tf.constant(values(ROWS, 3), name="frozen"), second),
        pooled,
    ]
    return head(tf.concat(rows, 1))


def plain(ids):
    return head(tf.gather(variable("table", values(ROWS, 8)), ids[:, 0]))


def decoded_whole(ids, decode=lambda levels: tf.cast(levels, tf.float32) / 127):
    levels = variable("table", np.rint(values(ROWS, 8) * 60).astype(np.int8))
    return head(tf.gather(decode(levels), ids[:, 0]))


def with_state(ids):
    seen = tf2.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0, name="seen")
    return plain(ids) + tf.reshape(seen.lookup(tf.cast(ids[:, 1], tf.int64)), [-1, 1])


def slow(ids):
    """The same scores, after a large product that no optimiser can fold."""
    wide = tf.fill([500, 500], tf.cast(ids[0, 0], tf.float32))
    return plain(ids) + tf.minimum(tf.reduce_min(tf.matmul(wide, wide)), 0.0)


NETWORKS = {
    "slow": slow,
    "mixed": mixed,
    "plain": plain,
    "decoded_whole": decoded_whole,
    "decoded_by_a_curve": lambda ids: decoded_whole(
        ids, lambda levels: tf.sinh(tf.cast(levels, tf.float32) / 127)
    ),
    "deeper": lambda ids: head(tf.gather(variable("table", values(ROWS, 8)), ids[:, 0]), layers=2),
    "other_output": lambda ids: tf.tile(plain(ids), [1, 2]),
    "no_table": lambda ids: head(tf.cast(tf.tile(ids, [1, 4]), tf.float32)),
    "frozen": lambda ids: tf.gather(tf.constant(values(ROWS, 1), name="frozen"), ids[:, 0]),
    "with_state": with_state,
}


def export(name, network):
    with tf.Graph().as_default(), tf.Session() as session:
        records = tf.placeholder(tf.string, [None], name="model_input")
        signature = tf.saved_model.predict_signature_def(
            {"model_input": records}, {"score": network(ids_of(records))}
        )
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder(str(OUT / name))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature} | ({"again": signature} if name == "mixed" else {}),
            assets_collection=tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS),
            main_op=tf.tables_initializer(),
            strip_default_attrs=True,
        )
        builder.save()


class Functions(tf2.Module):
    """TensorFlow 2's way: nested calls, a check of the input, and a branch."""

    def __init__(self):
        self.table = tf2.Variable(np.vstack([values(ROWS, 8), np.full((1, 8), 1e6, np.float32)]))
        self.in_branch = tf2.Variable(values(ROWS, 8)[::-1])
        self.dense = tf2.Variable(values(8, 16))

    @tf2.function(autograph=False)
    def embed(self, ids):
        tf.raw_ops.Assert(condition=tf.reduce_all(ids < ROWS), data=["an id is too high"])
        return tf.gather(self.table, ids[:, 0])

    @tf2.function(
        input_signature=[tf.TensorSpec([None], tf.string, "model_input")], autograph=False
    )
    def score(self, records):
        ids = ids_of(records)
        rows = self.embed(ids)
        more = tf.cond(tf.size(ids) > 2, lambda: tf.gather(self.in_branch, ids[:, 1]), lambda: rows)
        return {"score": tf.reduce_sum(tf.matmul(rows + more, self.dense), 1, keepdims=True)}


for each in NETWORKS.items():
    export(*each)
module = Functions()
tf2.saved_model.save(module, str(OUT / "functions"), module.score)
