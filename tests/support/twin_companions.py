"""Reference graphs whose inputs belong together, or are hard to reach. It imports TensorFlow."""

import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_v2_toggles, lookup_ops

from support.twin_references import dense, save, weights

CITIES = ["Paris, FR", "a;b", "100%2C", "Wuhan "]
SHOPS = [-7, 5, 2**40]


def score(*parts):
    return {"score": tf.sigmoid(dense(tf.concat(parts, 1), 1, "head"))}


def embedded(name, keys, ids):
    numbers = tf.range(len(keys), dtype=tf.int64)
    keys = tf.constant(keys, ids.dtype)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, numbers), -1)
    return tf.gather(weights(name, keys.shape[0] + 1, 4), table.lookup(ids) + 1)


def weighted(folder):
    """Ids with weights, a list that has none, and vocabularies that no record can spell."""
    records = tf.placeholder(tf.string, [None])
    fields = {key: tf.io.VarLenFeature(tf.int64) for key in ("tag", "seen")}
    fields |= {"tag_w": tf.io.VarLenFeature(tf.float32)}
    kinds = {"city": tf.string, "shop": tf.int64, "label": tf.float32}
    fields |= {key: tf.io.FixedLenFeature([], dtype) for key, dtype in kinds.items()}
    parsed = tf.io.parse_example(records, fields)
    tags = tf.nn.safe_embedding_lookup_sparse(
        weights("tags", 200, 4), parsed["tag"], parsed["tag_w"]
    )
    seen = tf.nn.safe_embedding_lookup_sparse(weights("seen", 90, 4), parsed["seen"])
    cities = embedded("cities", CITIES, parsed["city"])
    save(
        folder,
        {"examples": records},
        score(tags, seen, cities, embedded("shops", SHOPS, parsed["shop"])),
    )


def masked(folder):
    """Two histories with a mask and a length, a third with its own, and an output with no twin."""
    shapes = {"items": [None, None], "kinds": [None, None], "length": [None], "bought": [None, 6]}
    inputs = {key: tf.placeholder(tf.int32, shape) for key, shape in shapes.items()}
    inputs["n"] = tf.placeholder(tf.int32, [None, 1])
    inputs["valid"] = tf.placeholder(tf.float32, [None, None])
    inputs["negatives"] = tf.placeholder(tf.int32, [None, None, None])
    items = weights("items", 300, 4)
    history = tf.concat(
        [tf.gather(items, inputs["items"]), tf.gather(weights("kinds", 20, 4), inputs["kinds"])], 2
    )
    logits = tf.reduce_sum(history * weights("query", 8), 2)
    attention = tf.nn.softmax(tf.where_v2(tf.equal(inputs["valid"], 1), logits, -1e9))
    within = tf.sequence_mask(inputs["length"], tf.shape(history)[1], tf.float32)
    bought = tf.gather(weights("bought", 40, 4), inputs["bought"])
    mask = tf.transpose(tf.sequence_mask(inputs["n"], 6, tf.float32), [0, 2, 1])
    outputs = score(
        tf.reduce_sum(history * tf.expand_dims(attention, 2), 1),
        tf.reduce_sum(history * tf.expand_dims(within, 2), 1),
        tf.reduce_sum(bought * mask, 1) / tf.reduce_sum(mask, 1),
    )
    outputs["auxiliary"] = tf.reduce_sum(tf.gather(items, inputs["negatives"]), [1, 2])
    save(folder, inputs, outputs)


def mutable(folder):
    """Its words are in the checkpoint alone."""
    inputs = {"word": tf.placeholder(tf.string, [None]), "user": tf.placeholder(tf.int64, [None])}
    words = lookup_ops.MutableHashTable(tf.string, tf.int64, 0)
    users = lookup_ops.DenseHashTable(tf.int64, tf.float32, [0.0] * 3, 1, 2)
    rows = tf.gather(weights("words", 70, 4), words.lookup(inputs["word"]))
    save(folder, inputs, score(rows, tf.reshape(users.lookup(inputs["user"]), [-1, 3])))


def sequences(folder):
    records = tf.placeholder(tf.string, [None])
    lists = {
        "items": tf.io.FixedLenSequenceFeature([], tf.int64),
        "tags": tf.io.VarLenFeature(tf.int64),
    }
    context, steps, lengths = tf.io.parse_sequence_example(
        records, {"age": tf.io.FixedLenFeature([1], tf.float32)}, lists
    )
    items = tf.gather(weights("items", 100, 4), steps["items"])
    mask = tf.sequence_mask(lengths["items"], tf.shape(items)[1], tf.float32)
    tags = steps["tags"]
    rows = tf.gather(weights("tags", 30, 4), tags.values)
    pooled = tf.math.unsorted_segment_sum(rows, tags.indices[:, 0], tags.dense_shape[0])
    summed = tf.reduce_sum(items * tf.expand_dims(mask, 2), 1)
    save(folder, {"sequences": records}, score(context["age"], summed, pooled))


def looped(folder):
    """A loop parses one record at a time."""

    def parse(record):
        lists = {"price": tf.io.FixedLenSequenceFeature([], tf.float32)}
        prices = tf.io.parse_single_sequence_example(record, None, lists)[1]["price"]
        more = [[0, 5 - tf.shape(prices)[0]]]
        return [
            tf.reshape(tf.pad(each, more), [5]) for each in (prices, tf.fill(tf.shape(prices), 1.0))
        ]

    records = tf.placeholder(tf.string, [None])
    prices, mask = tf.map_fn(parse, records, [tf.float32, tf.float32])
    save(folder, {"sequences": records}, score(tf.where_v2(tf.equal(mask, 0), -1.0, prices)))


def retrieval(folder):
    """String identifiers, a table of ids, and a norm over the batch."""
    user = tf.placeholder(tf.int64, [None])
    groups = tf.Variable(tf.zeros([60], tf.int64), name="group_of", use_resource=False)
    query = tf.nn.l2_normalize(tf.gather(weights("groups", 20, 8), tf.gather(groups, user)))
    best, places = tf.nn.top_k(query @ weights("candidates", 8, 50), 3)
    names = tf.Variable([f"film {n}" for n in range(50)], name="names", use_resource=False)
    save(folder, {"user": user}, {"score": tf.sigmoid(best), "names": tf.gather(names, places)})


def ragged(folder):
    """TensorFlow 2 lists the parts of a ragged and of a sparse input as inputs of their own."""
    model = tf2.Module()
    shapes = [(100, 4), (30, 4), (8, 1)]
    model.all = [tf2.Variable(tf2.ones(shape), name=f"w{n}") for n, shape in enumerate(shapes)]
    specs = (
        tf2.RaggedTensorSpec([None, None], tf2.int64),
        tf2.SparseTensorSpec([None, None], tf2.int64),
    )

    @tf2.function(input_signature=specs)
    def serve(seen, tags):
        items, kinds, head = model.all
        mean = tf2.reduce_mean(tf2.ragged.map_flat_values(tf2.gather, items, seen), 1)
        rows = tf2.gather(kinds, tags.values)
        summed = tf2.math.unsorted_segment_sum(rows, tags.indices[:, 0], tags.dense_shape[0])
        return {"score": tf2.sigmoid(tf2.concat([mean, summed], 1) @ head)}

    tf2.saved_model.save(model, str(folder), serve)


def tower(folder):
    user = tf.placeholder(tf.int64, [None], "user")
    save(folder, {"user": user}, {"vector": dense(tf.gather(weights("us", 90, 8), user), 8, "top")})


def write_all(folder):
    control_flow_v2_toggles.enable_control_flow_v2()
    ragged(folder / "ragged")
    control_flow_v2_toggles.disable_control_flow_v2()
    for make in weighted, masked, mutable, sequences, looped, retrieval, tower:
        with tf.Graph().as_default():
            make(folder / make.__name__)
