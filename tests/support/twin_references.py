"""Small reference graphs of the kinds that users bring. It imports TensorFlow."""

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_v2_toggles

WORDS = ["red", "green", "blue", "grün"]


def weights(name, *shape, **options):
    return tf.get_variable(name, shape, use_resource=False, **options)


def dense(x, width, name):
    kernel = weights(f"{name}/kernel", int(x.shape[-1]), width)
    return tf.nn.bias_add(tf.matmul(x, kernel), weights(f"{name}/bias", width))


def batch_norm(x, training):
    # Names that say nothing: the variance has to be told by structure.
    mean, variance, offset, scale = (weights(f"v{n}", int(x.shape[-1])) for n in range(4))
    return tf.cond(
        training,
        lambda: tf.nn.batch_normalization(x, *tf.nn.moments(x, [0]), offset, scale, 1e-3),
        lambda: tf.nn.batch_normalization(x, mean, variance, offset, scale, 1e-3),
    )


def save(folder, inputs, outputs):
    def info(tensors):
        return {key: tf.saved_model.build_tensor_info(each) for key, each in tensors.items()}

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": tf.saved_model.build_signature_def(info(inputs), info(outputs))},
            main_op=tf.tables_initializer(),
            assets_collection=tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS),
        )
        builder.save()


def columns(folder):
    """Partitions, vocabularies, boundaries, batch norm behind a switch, dropout, an optimiser."""
    kinds = {"user": tf.int64, "colour": tf.string, "city": tf.string, "age": tf.float32}
    inputs = {key: tf.placeholder(dtype, [None]) for key, dtype in kinds.items()}
    inputs["prices"] = tf.placeholder(tf.float32, [None, 3])
    inputs["label"] = tf.placeholder(tf.float32, [None])
    inputs["keep"] = tf.placeholder(tf.float32, [])
    cities = folder.with_suffix(".txt")
    cities.write_text("".join(f"city{n}\n" for n in range(20)))
    colour = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(WORDS, tf.range(4, dtype=tf.int64)), 0
    )
    city = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(cities), tf.string, -2, tf.int64, -1), 0
    )
    users = weights("users", 1000, 8, partitioner=tf.fixed_size_partitioner(3))
    ages = tf.raw_ops.Bucketize(input=inputs["age"], boundaries=[18.0, 25.0, 60.0, 1000.0])
    parts = [
        tf.nn.embedding_lookup(users, inputs["user"]),
        tf.gather(weights("colours", 4, 8), colour.lookup(inputs["colour"])),
        tf.gather(weights("cities", 20, 8), city.lookup(inputs["city"])),
        tf.gather(weights("ages", 5, 8), ages),
        tf.math.log1p(inputs["prices"]),
    ]
    hidden = dense(tf.concat(parts, 1), 16, "hidden")
    hidden = tf.nn.relu(batch_norm(hidden, tf.placeholder_with_default(False, [])))
    score = tf.sigmoid(dense(tf.nn.dropout(hidden, keep_prob=inputs["keep"]), 1, "head"))
    dense(hidden, 7, "unused")
    tf.train.AdamOptimizer().minimize(tf.losses.log_loss(inputs["label"], score[:, 0]))
    save(folder, inputs, {"score": score, "class": tf.cast(score > 0.5, tf.int64)})


def histories(folder):
    """Two strings that the graph splits and needs equally long, a v1 loop, and two tasks."""
    inputs = {key: tf.placeholder(tf.string, [None]) for key in ("items", "kinds")}
    steps = []
    for (key, texts), rows in zip(inputs.items(), (500, 30), strict=True):
        words = tf.sparse.to_dense(tf.string_split(texts, "\x02"), "")
        steps.append(tf.gather(weights(key, rows, 4), tf.strings.to_hash_bucket_fast(words, rows)))
    history, kernel = tf.concat(steps, 2), weights("cell", 16, 8)
    _, state = tf.while_loop(
        lambda at, _: at < tf.shape(history)[1],
        lambda at, state: (at + 1, tf.tanh(tf.concat([history[:, at], state], 1) @ kernel)),
        [0, tf.zeros([tf.shape(history)[0], 8])],
    )
    scores = {task: tf.squeeze(tf.sigmoid(dense(state, 1, task))) for task in ("ctr", "cvr")}
    save(folder, inputs, scores)


def examples(folder):
    records = tf.placeholder(tf.string, [None])
    fields = {"tags": tf.io.VarLenFeature(tf.string), "x": tf.io.FixedLenFeature([2], tf.float32)}
    parsed = tf.io.parse_example(records, fields)
    tags = parsed["tags"]
    rows = tf.gather(weights("tags", 200, 4), tf.strings.to_hash_bucket_fast(tags.values, 200))
    pooled = tf.math.unsorted_segment_sum(rows, tags.indices[:, 0], tags.dense_shape[0])
    score = tf.sigmoid(dense(tf.concat([pooled, parsed["x"]], 1), 1, "head"))
    save(folder, {"examples": records}, {"score": score})


def frozen(folder):
    rng = np.random.default_rng(0)
    ids = tf.placeholder(tf.int32, [None, 5], name="ids")
    rows = tf.gather(rng.normal(size=(300, 4)).astype("f"), ids)
    logits = tf.reshape(rows, [-1, 20]) @ rng.normal(0, 0.2, (20, 2)).astype("f")
    tf.nn.softmax(logits, name="chances")
    tf.io.write_graph(tf.get_default_graph(), str(folder.parent), folder.name, as_text=False)


def custom(folder):
    """A stock graph, and a copy in which two ops have names that TensorFlow does not know."""
    inputs = {"x": tf.placeholder(tf.float32, [None, 6]), "k": tf.placeholder(tf.int64, [None])}
    hidden = tf.nn.leaky_relu(dense(inputs["x"], 8, "first"), 0.3, name="leaky")
    score = tf.sigmoid(dense(hidden + tf.gather(weights("ks", 50, 8), inputs["k"]), 1, "head"))
    save(folder.with_name("stock"), inputs, {"score": score})
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    model = SavedModel.FromString((folder.with_name("stock") / "saved_model.pb").read_bytes())
    for node in model.meta_graphs[0].graph_def.node:
        if node.op in ("LeakyRelu", "MatMul"):
            node.op = f"Fast{node.op}"
            node.attr["vendor_hint"].i = 1
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def training_mode(folder):
    """Batch norm on the batch's own statistics, as in the real graphs."""
    x = tf.placeholder(tf.float32, [None, 4])
    hidden = dense(x, 8, "hidden")
    hidden = tf.nn.batch_normalization(hidden, *tf.nn.moments(hidden, [0]), None, None, 1e-3)
    save(folder, {"x": x}, {"score": tf.sigmoid(dense(tf.nn.relu(hidden), 1, "head"))})


def fixed_batch(folder):
    """Each of its 16 records has a weight of its own."""
    x = tf.placeholder(tf.float32, [16, 4])
    save(folder, {"x": x}, {"score": dense(x * weights("own", 16, 4), 1, "head")})


def tf2_module(folder):
    """Nested functions, resource variables, a vocabulary and a functional While."""

    class Model(tf2.Module):
        def __init__(self):
            shapes = [(100, 4), (4, 4), (4, 4), (4,), (4, 1), (9, 9)]
            self.all = [
                tf2.Variable(tf2.ones(shape), name=f"w{n}") for n, shape in enumerate(shapes)
            ]
            self.colours = tf2.lookup.StaticHashTable(
                tf2.lookup.KeyValueTensorInitializer(WORDS, [0, 1, 2, 3]), 0
            )

        @tf2.function
        def embed(self, ids, colour):
            pooled = tf2.reduce_mean(tf2.gather(self.all[0], ids), 1)
            return pooled + tf2.gather(self.all[1], self.colours.lookup(colour))

        @tf2.function
        def serve(self, ids, colour, unused):
            _, _, cell, bias, head, _ = self.all
            _, state = tf2.while_loop(
                lambda at, _: at < 2,
                lambda at, state: (at + 1, tf2.tanh(tf2.nn.bias_add(state @ cell, bias))),
                [0, self.embed(ids, colour)],
            )
            return {"score": tf2.sigmoid(state @ head)}

    model = Model()
    specs = [([None, None], tf2.int64), ([None], tf2.string), ([None], tf2.float32)]
    serve = model.serve.get_concrete_function(*(tf2.TensorSpec(*spec) for spec in specs))
    tf2.saved_model.save(model, str(folder), serve)


def write_all(folder):
    tf2_module(folder / "tf2")
    control_flow_v2_toggles.disable_control_flow_v2()
    for make in (columns, histories, examples, frozen, custom, training_mode, fixed_batch):
        with tf.Graph().as_default():
            make(folder / make.__name__)
