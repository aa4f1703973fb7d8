"""References as training leaves them, and others whose inputs are hard to read."""

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_v2_toggles

from support.twin_references import dense, save, weights

BATCH = 16


def trained(folder, hidden, labels):
    logits = dense(hidden, 1, "head")
    tf.sigmoid(logits, name="score")
    loss = tf.losses.sigmoid_cross_entropy(tf.reshape(labels, [-1, 1]), logits)
    tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    tf.train.export_meta_graph(str(folder))


def iterator(folder):
    """It is chosen by a handle, drops the last short batch, and gives a sparse tensor."""
    tags = tf.SparseTensor([[0, 0]], np.array([1]), [BATCH, 3])
    rows = {"item": np.zeros(BATCH, np.int64), "tags": tags}, np.zeros(BATCH, np.float32)
    data = tf.data.Dataset.from_tensor_slices(rows).batch(BATCH, drop_remainder=True)
    kinds = tf.data.get_output_types, tf.data.get_output_shapes, tf.data.get_output_classes
    handle = tf.placeholder(tf.string, [])
    source = tf.data.Iterator.from_string_handle(handle, *(each(data) for each in kinds))
    features, labels = source.get_next()
    pooled = tf.nn.safe_embedding_lookup_sparse(weights("tags", 30, 8), features["tags"])
    trained(folder, pooled + tf.gather(weights("items", 50, 8), features["item"]), labels)


def rates(folder):
    """One vector has each layer's chance to keep, and another each one's rate."""
    keep, drop = tf.placeholder(tf.float32, [None], "keep"), tf.placeholder(tf.float32, [2], "drop")
    hidden = tf.gather(weights("items", 50, 8), tf.placeholder(tf.int32, [None], "item"))
    count = tf.placeholder(tf.int64, [None], "count")
    hidden += tf.cast(count, tf.float32)[:, None] / 100
    for n in range(2):
        hidden = tf.nn.dropout(dense(hidden, 8, f"a{n}"), keep[n + 1])
        hidden = tf.nn.dropout(dense(hidden, 8, f"b{n}"), rate=drop[n])
    trained(folder, hidden, tf.placeholder(tf.float32, [None], "label"))


def constant_batch(folder):
    """Its layers are as wide as its batch, and only the batch may be opened."""
    seen = tf.placeholder(tf.int32, [None, 5], "seen")
    steps = tf.reshape(tf.gather(weights("items", 50, BATCH), seen), [BATCH, -1, BATCH])
    flat = dense(tf.reshape(steps, [BATCH * 5, BATCH]), BATCH, "step")
    steps, cell = tf.reshape(flat, [BATCH, 5, BATCH]), weights("cell", BATCH, BATCH)
    states = tf.scan(
        lambda state, step: tf.tanh(state @ cell + step),
        tf.transpose(steps, [1, 0, 2]),
        tf.zeros([BATCH, BATCH]),
    )
    last = tf.gather_nd(states, tf.stack([tf.fill([BATCH], 4), tf.range(BATCH)], 1))
    start = tf.tile(weights("start", 1, BATCH), [BATCH, 1])
    trained(folder, tf.concat([last, start], 1), tf.placeholder(tf.float32, [None], "label"))


def ids_of(text):
    ids = tf2.strings.to_number(tf2.strings.split([text], "|").values, tf.int32)[:6]
    return tf.pad(ids, [[0, 6 - tf.size(ids)]])


def split_in_a_loop(folder):
    seen = tf.placeholder(tf.string, [None], "seen")
    ids = tf.reshape(tf.map_fn(ids_of, seen, tf.int32), [-1, 6])
    hidden = tf.reduce_sum(tf.gather(weights("items", 50, 8), ids), 1)
    save(folder, {"seen": seen}, {"score": tf.sigmoid(dense(hidden, 1, "head"))})


def split_in_a_function(folder):
    """The loop's body stays a function, and looks the rows up itself."""
    model = tf2.Module()
    model.all = items, head = tf2.Variable(tf.ones([50, 8])), tf2.Variable(tf.ones([8, 1]))

    @tf2.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(seen):
        rows = tf2.map_fn(lambda s: tf.reduce_sum(tf.gather(items, ids_of(s)), 0), seen, tf.float32)
        return {"score": tf.sigmoid(rows @ head)}

    again = tf2.function(serve.python_function, input_signature=serve.input_signature)
    tf2.saved_model.save(model, str(folder), {"serve": again, "serving_default": serve})


def pairs_in_a_loop(folder):
    """Each record's key is looked up among its own pairs, as in `3:17|8:4`."""
    key, pairs = (tf.placeholder(tf.string, [None], name) for name in ("key", "pairs"))
    table = weights("items", 50, 8)

    def look_up(own):
        parts = tf.string_split(tf.string_split([own[1]], "|").values, ":").values
        keys, values = tf.unstack(tf.reshape(parts, [-1, 2]), axis=1)
        found = tf.gather(values, tf.where(tf.equal(keys, own[0]))[:, 0])
        return tf.reduce_sum(tf.gather(table, tf.strings.to_hash_bucket_fast(found, 50)), 0)

    hidden = tf.reshape(tf.map_fn(look_up, [key, pairs], tf.float32), [-1, 8])
    save(folder, {"key": key, "pairs": pairs}, {"score": tf.sigmoid(dense(hidden, 1, "head"))})


def rows_of_fields(folder):
    """Each record has one sparse row for each of its four fields."""
    ids = tf.sparse_placeholder(tf.int64, [None, None], "ids")
    pooled = tf.nn.embedding_lookup_sparse(weights("items", 50, 8), ids, None)
    hidden = tf.reshape(tf.reshape(pooled, [-1, 4, 8]), [-1, 32])
    price = tf.placeholder(tf.float32, [None, 1], "price")
    score = tf.sigmoid(dense(tf.concat([hidden, price], 1), 1, "head"))
    save(folder, {"ids": ids, "price": price}, {"score": score})


def _of_iterator(rows):
    tags = [(n, at, tag) for n, row in enumerate(rows) for at, tag in enumerate(row["tags"])]
    return {
        "IteratorGetNext:0": [row["IteratorGetNext"][0] for row in rows],
        "DeserializeSparse:0": [each[:2] for each in tags],
        "DeserializeSparse:1": [each[2] for each in tags],
    }


def _joined(rows):
    return ["|".join(map(str, row["seen"])) for row in rows]


# For each reference, how parsed records are fed to it, without the twin's help.
FEEDS = {
    "iterator": lambda rows: _of_iterator([r | {"tags": r["IteratorGetNext:1"]} for r in rows]),
    "rates": lambda rows: {
        "item:0": [row["item"][0] for row in rows],
        "count:0": [row["count"][0] for row in rows],
        **{"keep:0": [1, 1, 1], "drop:0": [0, 0]},
    },
    "constant_batch": lambda rows: {"seen:0": [row["seen"] for row in rows]},
    "split_in_a_loop": lambda rows: {"seen:0": _joined(rows)},
    "split_in_a_function": lambda rows: {"serving_default_seen:0": _joined(rows)},
    "pairs_in_a_loop": lambda rows: {
        "key:0": [row["key"][0] for row in rows],
        "pairs:0": [b"|".join(row["pairs"]) for row in rows],
    },
    "rows_of_fields": lambda rows: {
        "ids/values:0": [each for row in rows for each in row["ids"]],
        "ids/indices:0": [[n, 0] for n in range(4 * len(rows))],
        "ids/shape:0": [4 * len(rows), 1],
        "price:0": [row["price"] for row in rows],
    },
}


def write_all(folder):
    control_flow_v2_toggles.enable_control_flow_v2()
    split_in_a_function(folder / "split_in_a_function")
    control_flow_v2_toggles.disable_control_flow_v2()
    for make in iterator, rates, constant_batch, split_in_a_loop, pairs_in_a_loop, rows_of_fields:
        with tf.Graph().as_default():
            make(folder / make.__name__)
