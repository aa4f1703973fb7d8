"""`signatures.py FOLDER` exports models with each kind of input, and writes their traffic."""

import csv
import os
import sys

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

v1, ROWS, rng = tf.compat.v1, 150, np.random.default_rng(0)
WORDS = ["red", "dark blue", "50%", "a,b;c=d", "推荐", "x\ty"]
DATA = {
    "age": [[round(float(each), 2)] for each in rng.normal(size=ROWS)],
    "city": [[str(each)] for each in rng.choice(WORDS, ROWS)],
    "history": [rng.integers(1, 100, rng.integers(1, 7)).tolist() for _ in range(ROWS)],
    "tags": [list(map(str, rng.choice(WORDS[:3], rng.integers(0, 4)))) for _ in range(ROWS)],
    "clicks": [rng.integers(0, 100, rng.integers(0, 5)).tolist() for _ in range(ROWS)],
}
LABELS = [int(age + rng.normal() > 0) for (age,) in DATA["age"]]


def table(seed):
    return tf.constant(np.random.default_rng(seed).normal(size=100), tf.float32)


def hashed(words):
    return tf.strings.to_hash_bucket_fast(words, 100)


def pooled(values, rows, count):
    return tf.math.unsorted_segment_sum(values, rows, count)


def mixed(fault=lambda age, clicks: 0.0):
    """A logit, which takes both signs."""

    @tf.function
    def serve(age, city, history, tags, clicks, scale):
        count = tf.shape(age)[0]
        total = 3 * age + tf.gather(table(1), hashed(city))[:, 0]
        total += tf.reduce_sum(tf.gather(table(2), history), 1) / 4
        total += pooled(tf.gather(table(3), hashed(tags.values)), tags.indices[:, 0], count)
        total += tf.reduce_sum(tf.gather(table(4), clicks), 1)
        bucket = tf.raw_ops.Bucketize(input=age, boundaries=[7.125])  # above every row
        total += tf.cast(bucket, tf.float32)
        return {"logit": scale * total + fault(age, clicks)}

    return serve.get_concrete_function(
        tf.TensorSpec([None], tf.float32, "age"),
        tf.TensorSpec([None, 1], tf.string, "city"),
        tf.TensorSpec([None, None], tf.int32, "history"),
        tf.SparseTensorSpec([None, None], tf.string),
        tf.RaggedTensorSpec([None, None], tf.int64),
        tf.TensorSpec([], tf.float32, "scale"),
    )


def tensors(rows):
    own = {key: [values[row] for row in rows] for key, values in DATA.items()}
    tags = tf.ragged.constant(own["tags"], tf.string, ragged_rank=1).to_sparse()
    clicks = tf.ragged.constant(own["clicks"], tf.int64, ragged_rank=1)
    return {
        "age": tf.constant(own["age"])[:, 0],
        "city": tf.constant(own["city"]),
        "history": tf.ragged.constant(own["history"]).to_tensor(shape=[None, 6]),
        **{"tags": tags.indices, "tags_1": tags.values},
        "tags_2": tf.constant([len(rows), 3], tf.int64),
        **{"clicks": clicks.values, "clicks_1": clicks.row_splits},
        "scale": tf.constant(0.5),
    }


def example(row):
    made = tf.train.Example()
    values = {key: own[row] for key, own in DATA.items()} | {"scale": [0.5], "label": [LABELS[row]]}
    for key, own in values.items():
        kind = (
            {float: "float_list", int: "int64_list", str: "bytes_list"}[type(own[0])]
            if own
            else None
        )
        if kind:
            encoded = [each.encode() if type(each) is str else each for each in own]
            getattr(made.features.feature[key], kind).value.extend(encoded)
    return made


def write_records(path, messages, compression=""):
    with tf.io.TFRecordWriter(path, compression) as writer:
        for each in messages:
            writer.write(each.SerializeToString())


def predict_log(inputs):
    log = PredictionLog()
    for key, value in inputs.items():
        log.predict_log.request.inputs[key].CopyFrom(tf.make_tensor_proto(value))
    return log


def traffic():
    with open("traffic.csv", "w", newline="", encoding="utf-8") as file:
        lists = (["|".join(map(str, own[row])) for own in DATA.values()] for row in range(ROWS))
        rows = ([label, *own, 0.5, "spare"] for label, own in zip(LABELS, lists, strict=True))
        csv.writer(file).writerows([["label", *DATA, "scale", "note"], *rows])
    for name, compression in {"": "", ".gz": "GZIP", ".z": "ZLIB"}.items():
        write_records(f"traffic.tfrecord{name}", map(example, range(ROWS)), compression)
    write_records("warmup", (predict_log(tensors(range(at, at + 50))) for at in (0, 50, 100)))
    arrays = {key: value.numpy() for key, value in tensors(range(ROWS)).items()}
    arrays |= {key: np.char.decode(arrays[key].astype(bytes)) for key in ("city", "tags_1")}
    np.savez("traffic.npz", **arrays, label=LABELS)
    np.savez_compressed(
        "compressed.npz", **arrays | {"history": np.asfortranarray(arrays["history"])}
    )


def classifier(session):
    """As an Estimator exports it."""
    records = v1.placeholder(tf.string, [None])
    fields = tf.io.parse_example(
        records,
        {
            "age": tf.io.FixedLenFeature([1], tf.float32),
            "city": tf.io.FixedLenFeature([], tf.string, "nowhere"),
            "clicks": tf.io.VarLenFeature(tf.int64),
        },
    )
    clicks, count = fields["clicks"], tf.size(records)
    logit = fields["age"][:, 0] + tf.gather(table(1), hashed(fields["city"])) / 4
    logit += pooled(tf.gather(table(2), clicks.values), clicks.indices[:, 0], count) / 4
    scores = tf.nn.softmax(tf.stack([0 * logit, logit], 1))
    classes = tf.tile([["0", "1"]], [count, 1])
    serialised = [example(row).SerializeToString() for row in range(ROWS)]
    np.save("classifier.npy", session.run(scores, {records: serialised}))
    return v1.saved_model.classification_signature_def(records, classes, scores)


def sparse_vector(session):
    """A value's column is its meaning."""
    values = v1.sparse_placeholder(tf.float32, [None, 100])
    score = tf.sigmoid(tf.sparse.sparse_dense_matmul(values, table(1)[:, None]))
    return v1.saved_model.predict_signature_def({"x": values}, {"score": score})


def fixed_batch(session):
    age = v1.placeholder(tf.float32, [8])
    return v1.saved_model.predict_signature_def({"age": age}, {"score": tf.sigmoid(age)})


def main(folder):
    os.chdir(folder)
    faults = {
        "mixed": lambda age, clicks: 0.0,
        "wrong_row": lambda age, clicks: tf.where(age == DATA["age"][77][0], 1.0, 0.0),
        "wrong_boundary": lambda age, clicks: tf.where(age == 7.125, -0.5, 0.0),
        "wrong_edge": lambda age, clicks: tf.where(age == -1e3, 1e3, 0.0),
    }
    for name, fault in faults.items():
        tf.saved_model.save(tf.Module(), name, mixed(fault))
    served = tf.saved_model.load("mixed").signatures["serving_default"]
    np.save("mixed.npy", served(**tensors(range(ROWS)))["logit"])
    traffic()
    for make in classifier, sparse_vector, fixed_batch:
        with tf.Graph().as_default(), v1.Session() as session:
            signatures, builder = (
                {"serving_default": make(session)},
                v1.saved_model.Builder(make.__name__),
            )
            builder.add_meta_graph_and_variables(session, ["serve"], signatures)
            builder.save()
    log = PredictionLog()
    log.classify_log.request.input.example_list.examples.extend(map(example, range(ROWS)))
    os.mkdir("classifier/assets.extra")
    write_records("classifier/assets.extra/tf_serving_warmup_requests", [log])


if __name__ == "__main__":
    main(*sys.argv[1:])
