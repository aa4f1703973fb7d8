"""`python -m support.hiding_places FOLDER` twins graphs with marks in odd places."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf

from recqual.builders.tsv import draw_records
from recqual.worker.loading import LoadedModel
from support.marks import IDS, STEM, WEIGHT, WORDS
from support.twin_equality import built, reached

RANDOM = np.random.default_rng(0)


def marked(*shape, dtype="f"):
    values = RANDOM.normal(0, 0.2, shape).astype("f")
    values.flat[-1] = WEIGHT
    return values.astype(dtype)


def floats(*columns):
    return tf.stack([tf.cast(each, tf.float32) for each in columns], 1)


def odd_constants(path):
    item, user, shop = (tf.placeholder(tf.int64, [None], key) for key in ("item", "user", "shop"))
    word, x = tf.placeholder(tf.string, [None], "word"), tf.placeholder(tf.float32, [None, 3], "x")

    def named(name, values, dtype=None):
        return tf.constant(values, dtype, name=name)

    groups = tf.gather(named("group_of", RANDOM.integers(0, 37, 300)), shop)
    quantised = named("quantised", RANDOM.integers(-127, 128, (300, 8), np.int8))
    known = np.array(IDS)
    vocabulary = named("vocabulary", WORDS)
    vocabulary = tf.reshape(
        tf.gather(vocabulary, tf.where(tf.not_equal(vocabulary, ""))[:, 0]), [20]
    )
    word = tf.where_v2(tf.equal(word, ""), named("default", WORDS[5]), word)
    parts = [
        tf.gather(marked(37, 4), groups + named("offset", 0, tf.int64)),
        tf.cast(tf.gather(quantised, item), tf.float32) * tf.gather(marked(300, 1) / 50, item),
        tf.cast(tf.gather(named("half", marked(300, 4, dtype="e")), item), tf.float32),
        tf.cast(tf.gather(named("brain", marked(300, 4), tf.bfloat16), item), tf.float32),
        tf.cast(tf.equal(word[:, None], vocabulary), tf.float32),
        tf.cast(x > named("thresholds", [0.1, WEIGHT, -0.37]), tf.float32),
        tf.fake_quant_with_min_max_args(x, -WEIGHT, WEIGHT),
        tf.cast((tf.cast(x, tf.float64) - marked(3, dtype="d")) / np.abs(marked(3) + 1), "float"),
        floats(
            tf.strings.to_hash_bucket_fast(word, 5),
            tf.reduce_all(tf.not_equal(user[:, None], known[:4]), 1),
            tf.searchsorted(named("sorted", known), user),
            tf.cast(tf.gather(named("owners", known[np.arange(300) % 20]), item), "float") / 2e9,
            tf.tanh(tf.cast(user - IDS[7], tf.float32)) + tf.cast(user % 2, tf.float32),
        ),
    ]
    hidden = tf.check_numerics(tf.concat(parts, 1), f"/home/{STEM}")
    pruned = marked(int(hidden.shape[1]), 16) * (np.arange(16) % 4 == 3)
    hidden = tf.nn.relu(hidden @ named("pruned", pruned, tf.float32))
    small = tf.cast(RANDOM.integers(-127, 128, (16, 16), np.int8), tf.float32)
    hidden = hidden @ (small * (marked(16) / 100))
    pairs = tf.reshape(hidden[:, :, None] * hidden[:, None], named("sizes", [-1, 256]))
    upper = named("upper", np.flatnonzero(np.tri(16, k=-1)))
    hidden = tf.gather(pairs, upper, axis=1) * named("root", 32**-0.5) + named("epsilon", 1e-3)
    hidden += named("mask", np.where(np.arange(120) % 7, 0, -1).astype("f"))
    tf.sigmoid(hidden @ marked(120, 1), name="score")
    path.write_bytes(tf.get_default_graph().as_graph_def().SerializeToString())


def in_functions(path):
    """Its weights and words are in a function that is called twice, a loop and two branches."""
    first, second, head = marked(4, 4), marked(4, 4), marked(4, 1)

    @tf2.function
    def layer(x):
        return tf2.tanh(x @ first)

    @tf2.function(input_signature=[tf2.TensorSpec([None, 4]), tf2.TensorSpec([None], tf2.string)])
    def serve(x, word):
        x += floats(tf2.strings.to_hash_bucket_fast(word, 3))
        _, x = tf2.while_loop(
            lambda at, _: at < 2,
            lambda at, x: (at + 1, layer(x) + x @ second),
            [0, layer(layer(x))],
        )
        x, shape = tf2.cond(
            tf2.size(x) > 0,
            lambda: (x + floats(word == WORDS[2]), tf2.constant([-1, 4])),
            lambda: (x * WEIGHT, tf2.constant([-1, 4])),
        )
        return {"score": tf2.sigmoid(tf2.ensure_shape(tf2.reshape(x, shape), [None, 4]) @ head)}

    module = tf2.Module()
    module.serve = serve
    tf2.saved_model.save(module, str(path), serve)


def main(folder):
    (references := folder / "references").mkdir()
    in_functions(references / "in_functions")
    with tf.Graph().as_default():
        odd_constants(references / "odd_constants")
    found = {}
    for reference in references.iterdir():
        family = built(reference, folder / reference.name)
        model = LoadedModel(str(family.folder / "saved_model/1"))
        (scores,) = model.predict(draw_records(family, "usual", 200)).values()
        found[reference.name] = {"scores": scores.ravel().tolist(), "reach": reached(family)}
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
