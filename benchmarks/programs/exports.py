"""Exports with named inputs, as users make them: `exports FOLDER WIDTH NAME...`.

`dcn` also comes as dcn.onnx, with traffic.csv and the scores that Keras gives its rows.
"""

import csv
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

NUMBERS, WORDS = [f"I{n}" for n in range(1, 14)], [f"C{n}" for n in range(1, 27)]
VOCABULARY = [f"{n * 2654435761 % 2**32:08x}" for n in range(200)]
ROWS = 400


def embedded(ids: Any, rows: int, dim: int = 16) -> Any:
    return layers.Embedding(rows, dim, keras.initializers.RandomNormal(0, 0.3))(ids)


def mlp(x: Any, width: int) -> Any:
    return layers.Dense(width // 2, "relu")(layers.Dense(width, "relu")(x))


def dcn(folder: Path, width: int) -> None:
    """The 39 columns of Criteo's data."""
    inputs = {key: keras.Input((1,), dtype="float32", name=key) for key in NUMBERS}
    inputs |= {key: keras.Input((1,), dtype="string", name=key) for key in WORDS}
    numbers = layers.Concatenate()([inputs[key] for key in NUMBERS])
    parts = [keras.ops.log(1 + keras.ops.relu(numbers)) / 8]
    for key in WORDS:
        ids = layers.StringLookup(vocabulary=VOCABULARY)(inputs[key])
        parts.append(layers.Flatten()(embedded(ids, len(VOCABULARY) + 1)))
    first = crossed = layers.Concatenate()(parts)
    for _ in range(2):
        crossed = first * layers.Dense(first.shape[-1])(crossed) + crossed
    both = layers.Concatenate()([crossed, mlp(first, width)])
    model = keras.Model(inputs, layers.Dense(1, "sigmoid")(both))
    model.export(folder, verbose=False)
    write_traffic(model, folder.parent)

    import tf2onnx.convert

    sys.argv[1:] = "--saved-model", str(folder), "--output", f"{folder}.onnx"
    tf2onnx.convert.main()


def write_traffic(model: keras.Model, folder: Path) -> None:
    rng = np.random.default_rng(1)
    table = {key: rng.integers(0, 500, ROWS).astype(str).astype(object) for key in NUMBERS}
    table |= {key: rng.choice(VOCABULARY, ROWS).astype(object) for key in WORDS}
    for column in table.values():
        column[rng.random(ROWS) < 0.1] = ""
    fed = {key: tf.constant([[float(each or 0)] for each in table[key]]) for key in NUMBERS}
    scores = model(fed | {key: tf.constant(table[key][:, None]) for key in WORDS}).numpy().ravel()
    np.save(folder / "scores.npy", scores)
    labels = (scores + rng.normal(0, scores.std(), ROWS) > np.median(scores)).astype(int)
    with (folder / "traffic.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["label", *table], *zip(labels, *table.values(), strict=True)])


def two_towers(folder: Path, width: int) -> None:
    inputs, towers = {}, []
    for side in "user", "item":
        own = {
            f"{side}_{n}": keras.Input((1,), dtype="string", name=f"{side}_{n}") for n in range(6)
        }
        rows = [embedded(layers.Hashing(50_000)(each), 50_000, 32) for each in own.values()]
        towers.append(layers.Dense(32)(mlp(layers.Flatten()(layers.Concatenate()(rows)), width)))
        inputs |= own
    score = layers.Activation("sigmoid")(layers.Dot(1)(towers))
    keras.Model(inputs, score).export(folder, verbose=False)


def attention(folder: Path, width: int) -> None:
    item = keras.Input((1,), dtype="int64", name="item")
    history = keras.Input((50,), dtype="int64", name="history")
    table = layers.Embedding(100_000, 32)
    seen = layers.MultiHeadAttention(4, 8)(table(item), table(history))
    both = layers.Flatten()(layers.Concatenate()([table(item), seen]))
    score = layers.Dense(1, "sigmoid")(mlp(both, width))
    keras.Model({"item": item, "history": history}, score).export(folder, verbose=False)


def examples(folder: Path, width: int) -> None:
    """It parses tf.Examples, and pools lists, as an Estimator's feature columns do."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        records = v1.placeholder(tf.string, [None])
        specs = {key: tf.io.FixedLenFeature([1], tf.float32, 0.0) for key in NUMBERS}
        fields = tf.io.parse_example(
            records, specs | dict.fromkeys(WORDS[:8], tf.io.VarLenFeature(tf.string))
        )
        x = [fields[key] for key in NUMBERS]
        for key in WORDS[:8]:
            ids = fields[key].with_values(
                tf.strings.to_hash_bucket_fast(fields[key].values, 10_000)
            )
            x.append(tf.nn.safe_embedding_lookup_sparse(v1.get_variable(key, [10_000, 16]), ids))
        score = tf.concat(x, 1)
        for n, size in enumerate([width, width // 2, 1]):
            product = tf.matmul(score, v1.get_variable(f"weights{n}", [score.shape[1], size]))
            score = tf.nn.bias_add(product, v1.get_variable(f"bias{n}", [size]))
            score = tf.nn.relu(score) if size > 1 else tf.sigmoid(score)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder), {"examples": records}, {"score": score})


EXPORTS = {each.__name__: each for each in (dcn, two_towers, attention, examples)}

if __name__ == "__main__":
    out, size, *names = sys.argv[1:]
    for name in names:
        keras.utils.set_random_seed(1)
        EXPORTS[name](Path(out, name), int(size))
