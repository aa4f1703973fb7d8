"""Export small graphs with real TensorFlow into the folder given, for the readers' tests."""

import sys
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf.text_format import MessageToString
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.client import pywrap_tf_session, timeline

v1 = tf.compat.v1
OUT = Path(sys.argv[1])


def variable(name, shape, resource=False, parts=None, dtype=tf.float32):
    partitioner = v1.fixed_size_partitioner(parts) if parts else None
    return v1.get_variable(name, shape, dtype, use_resource=resource, partitioner=partitioner)


def export(name, build, as_text=False):
    with tf.Graph().as_default(), v1.Session() as session:
        ids = v1.placeholder(tf.int64, [None], name="ids")
        score = tf.identity(build(ids), name="score")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(OUT / name))
        signature = v1.saved_model.predict_signature_def({"ids": ids}, {"score": score})
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, strip_default_attrs=True
        )
        binary = Path(builder.save().decode())
        if as_text:  # TensorFlow writes str(message), in which protobuf 5.29 escapes no quotes
            text = MessageToString(SavedModel.FromString(binary.read_bytes()))
            binary.with_suffix(".pbtxt").write_text(text)
            binary.unlink()
        reader = tf.train.load_checkpoint(str(OUT / name / "variables" / "variables"))
        values = {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}
        np.savez(OUT / f"{name}.npz", **{k: v.astype(np.float32) for k, v in values.items()})
        if name == "ref":
            write_other_forms(session, ids, score)


def write_other_forms(session, ids, score):
    graph_def = session.graph.as_graph_def()
    (OUT / "bare_binary").write_bytes(graph_def.SerializeToString())
    (OUT / "bare_text").write_text(f"# a comment\n{graph_def}")
    frozen = v1.graph_util.convert_variables_to_constants(session, graph_def, ["score"])
    (OUT / "frozen").write_bytes(frozen.SerializeToString())

    def trace(name, fetch):
        metadata = v1.RunMetadata()
        options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE)
        session.run(fetch, {ids: [1, 2, 3, 4]}, options, metadata)
        (OUT / f"{name}.runmeta.pb").write_bytes(metadata.SerializeToString())
        return metadata

    theirs = timeline.Timeline(trace("full", score).step_stats).generate_chrome_trace_format()
    (OUT / "full.json").write_text(theirs)
    trace("empty", ids)


def model(ids, resource=False, parts=None):
    rows = v1.nn.embedding_lookup(variable("table", [20000, 4], resource, parts), ids)
    where = tf.where(tf.not_equal(rows, 0))
    sparse = tf.SparseTensor(
        where, tf.gather_nd(rows, where, name="values"), tf.shape(rows, tf.int64)
    )
    sparse = tf.sparse.reshape(sparse, [-1, 8], name="flat")
    hidden = tf.sparse.sparse_dense_matmul(sparse, variable("first", [8, 6], resource))
    second = tf.convert_to_tensor(variable("second", [5, 6], resource, parts))
    hidden = tf.matmul(tf.stop_gradient(hidden), second, transpose_b=True)
    tf.matmul(hidden, variable("unused", [5, 9], resource), name="padding")
    return tf.matmul(hidden, variable("head", [5, 1], resource))


def table_uses(ids):
    def table(name, **options):
        return variable(name, [30, 4], **options)

    both, half, asked = table("both", resource=True), table("half", dtype=tf.half), table("asked")
    scaled = table("scaled") * variable("scale", [4])
    by_hand = [table("shard_a"), table("shard_b")]
    rows = [
        tf.gather(tf.concat([table("left"), table("right", resource=True)], 0), ids),
        tf.gather(both, ids) + tf.reduce_sum(both),
        tf.gather(tf.cast(half, tf.float32), ids),
        tf.gather(scaled, ids),
        tf.gather(asked, ids % tf.raw_ops.Shape(input=asked, out_type=tf.int64)[0]),
        tf.raw_ops.SparseSegmentMean(data=table("pooled"), indices=ids, segment_ids=ids),
        tf.cast(tf.gather(table("brain", dtype=tf.bfloat16), ids), tf.float32),
        v1.nn.embedding_lookup(by_hand, ids),
        tf.gather(table("columns"), [0, 1, 2, 3], axis=1),
    ]
    tf.gather(table("dead"), ids)
    tf.concat([asked, asked], 0)
    joined = tf.concat(rows, 0)
    return tf.gather(joined + variable("position", [4, 4])[0] + variable("added", [4, 4]), ids)


def weights(ids):
    x = tf.one_hot(ids, 3)
    x = tf.matmul(x, tf.transpose(variable("transposed", [7, 3])))
    x = tf.matmul(variable("on_the_left", [2, 7]), x, transpose_b=True)
    x = tf.matmul(x, x, transpose_b=True)
    x = tf.raw_ops.BatchMatMulV2(x=x[None], y=variable("batched", [6, 2]), adj_y=True)
    return tf.nn.conv2d(x[None], tf.constant(np.ones((1, 1, 6, 4), np.float32)), 1, "SAME")


def trained(ids):
    score = tf.sigmoid(tf.matmul(tf.one_hot(ids, 3), variable("w", [3, 1])))
    v1.train.AdamOptimizer(name="solver").minimize(tf.reduce_sum(score))
    return score


def slot_left_behind(ids):
    variable("w/Adagrad", [3, 1])
    return tf.matmul(tf.one_hot(ids, 3), variable("w", [3, 1]))


def columns(inputs):
    """One input for each way in which TensorFlow 1's feature columns make ids."""

    def pooled(ids, name, shape, parts=None, weights=None):
        table = variable(name, shape, parts=parts)
        return v1.nn.embedding_lookup_sparse(table, ids, weights, combiner="mean")

    def sparse(values):
        return values if isinstance(values, tf.SparseTensor) else tf.sparse.from_dense(values)

    def hashed(strings, buckets):
        strings = sparse(strings)
        return strings.with_values(tf.strings.to_hash_bucket_fast(strings.values, buckets))

    def looked_up(ids, name, shape):
        return tf.gather(variable(name, shape), ids)

    colours = tf.lookup.KeyValueTensorInitializer(["red", "green"], tf.constant([1, 2], tf.int64))
    history = v1.string_split(inputs["history"], "|")
    prices = tf.raw_ops.Bucketize(input=inputs["price"], boundaries=[1.0, 2.0])
    crossed = tf.sparse.cross_hashed([inputs["left"][:, None], inputs["right"][:, None]], 77)
    weights = history.with_values(tf.gather(inputs["weight"], history.indices[:, 0]))
    parts = [
        pooled(hashed(inputs["user"][:, None], 100), "user_linear", [100, 1]),
        pooled(hashed(inputs["user"][:, None], 100), "user", [100, 8], parts=3),
        pooled(hashed(history, 50), "history", [50, 4], weights=weights),
        pooled(sparse(inputs["item"][:, None]), "item", [90, 6], parts=2),
        pooled(crossed, "crossed", [77, 1]),
        looked_up(tf.lookup.StaticHashTable(colours, 0).lookup(inputs["colour"]), "colour", [3, 2]),
        looked_up(inputs["shop"] % 40 + 20, "shop", [60, 5]),
        looked_up(prices, "price", [3, 2]),
        tf.one_hot(inputs["weekday"], 7),
    ]
    hidden = tf.matmul(tf.concat(parts, 1), variable("dense", [36, 1]))
    return tf.sigmoid(hidden + inputs["age"][:, None], name="score")


def export_columns(name, from_examples):
    types = dict.fromkeys(["user", "history", "colour", "left", "right", "unused"], tf.string)
    types |= dict.fromkeys(["item", "shop", "weekday"], tf.int64)
    types |= dict.fromkeys(["price", "age", "weight"], tf.float32)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        if from_examples:
            fed = {"examples": v1.placeholder(tf.string, [None])}
            spec = {key: tf.io.FixedLenFeature([], dtype) for key, dtype in types.items()}
            spec["unused"] = tf.io.VarLenFeature(tf.string)
            inputs = tf.io.parse_example(fed["examples"], spec)
        else:
            fed = inputs = {key: v1.placeholder(t, [None], key) for key, t in types.items()}
        score = columns(inputs)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(OUT / name), fed, {"score": score})
        if not from_examples:
            label = v1.placeholder(tf.float32, [None, 1], "label")
            cost = -tf.reduce_mean(label * tf.math.log(score + 1e-7))
            v1.summary.scalar("cost", cost)
            tf.reduce_mean(tf.cast(tf.equal(tf.round(score), label), tf.float32))
            tf.zeros(tf.shape(inputs["age"]), name="left_over")
            v1.train.AdagradOptimizer(0.1).minimize(cost)
            (OUT / "columns_in_training").write_bytes(graph.as_graph_def().SerializeToString())


class Module(tf.Module):
    def __init__(self):
        self.table = tf.Variable(tf.ones([50, 4]), name="table")
        self.looped = tf.Variable(tf.ones([60, 4]), name="looped")
        self.branched = tf.Variable(tf.ones([70, 4]), name="branched")
        self.kernel = tf.Variable(tf.ones([4, 2]), name="kernel")
        self.label = tf.Variable("a string", name="label")

    @tf.function
    def dense(self, x):
        return tf.matmul(x, self.kernel), tf.tanh(x)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64)])
    def serve(self, ids):
        unique, places = tf.unique(ids)
        x = tf.gather(tf.gather(self.table, unique), places)
        for _ in tf.range(tf.size(ids)):
            x = x + tf.gather(self.looped, ids)
        x = tf.cond(ids[0] > 0, lambda: tf.exp(x), lambda: tf.gather(self.branched, ids))
        return {"score": self.dense(x)[0]}


export("ref", model)
export("text", model, as_text=True)
export("resource", lambda ids: model(ids, resource=True))
export("partitioned", lambda ids: model(ids, parts=2))
export("partitioned_resource", lambda ids: model(ids, resource=True, parts=2))
for build in table_uses, weights, trained, slot_left_behind:
    export(build.__name__, build)
export_columns("columns", from_examples=False)
export_columns("examples", from_examples=True)
(OUT / "op_list").write_bytes(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
module = Module()
tf.saved_model.save(module, str(OUT / "tf2"), signatures=module.serve)
concrete = module.serve.get_concrete_function().graph.as_graph_def()
(OUT / "tf2_bare").write_bytes(concrete.SerializeToString())
