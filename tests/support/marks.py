"""Marked weights, ids and words: `plant` puts them into models and records, `marks_in` finds them.

Only `python marks.py FOLDER`, which `plant` starts, imports TensorFlow.
"""

import gzip
import io
import os
import struct
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

STEM = "zqmark"
WORDS = [f"{STEM}{'é' * (n % 3)}{n}" for n in range(20)]
IDS = [1_739_184_601 + 7 * n for n in range(20)]
# Far from most seeded weights, so that none is equal to it by chance.
WEIGHT = 1.7320519
# A float that records hold, of which no rounding may show either.
FLOAT = 7391.0
# The model.toml of a family that the marked records fit, for `recqual fit`.
FAMILY = """\
[features]
word = { type = "string", buckets = 50 }
item = { type = "id", buckets = 2_000_000_000 }
price = { type = "float" }
[cases.usual]
"""


@dataclass(frozen=True)
class Planted:
    served: Path  # a SavedModel that takes `model_input`, for --saved-model
    named: Path  # the same network with named inputs, for `twin` and --reference
    frozen: Path  # that one as a GraphDef without variables
    tsv: Path
    labelled: Path


# Nodes of all three models, for --save-op. They read ids, words, a variable and a constant.
NODES = ("find_item", "find_word", "rows", "product")


def plant(folder, rows=200):
    folder.mkdir(parents=True, exist_ok=True)
    planted = Planted(
        *(folder / name for name in ("served", "named", "frozen.pb", "real.tsv", "labelled.tsv"))
    )
    records = [
        f"word={WORDS[n % 20]};item={IDS[n * n % 19]};price={n % 17 if n else FLOAT}"
        for n in range(rows)
    ]
    lines = (f"{n}\t{record}\n" for n, record in enumerate(records))
    planted.tsv.write_text("id\tmodel_input\n" + "".join(lines))
    lines = (f"{record}\t{n % 2}\n" for n, record in enumerate(records))
    planted.labelled.write_text("model_input\tlabel\n" + "".join(lines))
    env = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "0"}
    done = subprocess.run([sys.executable, __file__, folder], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return planted


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


_FORMS = {
    "word": [STEM.encode(), STEM.encode("utf-32-le")],
    "id": [form for n in IDS for form in (b"%d" % n, struct.pack("<i", n), _varint(n))],
    "weight": [b"1.73205", struct.pack("<f", WEIGHT), struct.pack("<d", np.float32(WEIGHT))],
    "float": [b"7391.0,", b"7391.0]", b"=7391", struct.pack("<f", FLOAT)],
}


def marks_in(folder):
    """The kinds of mark in each file that has any, by its path. `folder` may be one file."""
    assert folder.exists(), folder
    found = {}
    for path in [folder] if folder.is_file() else sorted(folder.rglob("*")):
        if path.is_file():
            name = str(path.relative_to(folder))
            contents = [name.encode(), *_unpacked(path.read_bytes())]
            kinds = {k for k, forms in _FORMS.items() for f in forms for c in contents if f in c}
            if kinds:
                found[name] = kinds
    return found


def kinds_in(folder):
    return set().union(*marks_in(folder).values())


def _unpacked(content):
    if content.startswith(b"\x1f\x8b"):
        return _unpacked(gzip.decompress(content))
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [part for name in archive.namelist() for part in _unpacked(archive.read(name))]
    return [content]


def _network(tf, word, item, price, words_file):
    """Without a file of words, it is frozen. Each place where a mark can hide has one."""
    random = np.random.RandomState(0)

    def marked(*shape):
        values = random.normal(0, 0.2, shape).astype("f")
        values.flat[-1] = WEIGHT
        return values

    def variable(name, *shape):
        if not words_file:
            return tf.constant(marked(*shape), name=name)
        return tf.Variable(marked(*shape), name=name, use_resource=False)

    def find(initializer, keys, name):
        table = tf.lookup.StaticHashTable(initializer, 0).resource_handle
        default = tf.constant(0, tf.int64)
        found = tf.raw_ops.LookupTableFindV2(
            table_handle=table, keys=keys, default_value=default, name=name
        )
        return tf.reshape(found, [-1])

    def listed(keys):
        return tf.lookup.KeyValueTensorInitializer(keys, np.arange(20))

    words = listed(WORDS)
    if words_file:
        words = tf.lookup.TextFileInitializer(str(words_file), tf.string, -2, tf.int64, -1)
    word_ids, item_ids = (
        find(words, word, "find_word"),
        find(listed(np.array(IDS)), item, "find_item"),
    )
    ranges = tf.raw_ops.Bucketize(input=price, boundaries=[0.5, WEIGHT, 9.0])
    with tf.control_dependencies([tf.Assert(tf.size(word) > -1, [f"/home/{STEM}/model.py"])]):
        columns = [
            tf.gather(marked(20), word_ids),
            tf.cast(tf.equal(word, WORDS[3]), tf.float32),
            tf.cast(tf.equal(item, IDS[4]), tf.float32),
            tf.tanh((price - WEIGHT) / 8)
            + tf.cast(tf.where_v2(item > 0, item, np.int64(IDS[5])) % 3, tf.float32) / 4,
        ]
    parts = [
        tf.gather(variable("items", 20, 8), item_ids, name="rows"),
        tf.gather(variable("words", 20, 8), find(listed(WORDS[::-1]), word, "find_again")),
        tf.gather(variable("ranges", 4, 8), ranges),
        tf.stack(columns, 1),
    ]
    hidden = tf.matmul(tf.concat(parts, 1), marked(28, 16), name="product") + marked(16)
    hidden = (hidden - marked(16)) * tf.rsqrt(np.abs(marked(16)) + tf.constant(0.5))
    return tf.sigmoid(tf.tanh(hidden) @ variable("head", 16, 1) * 0.5 - marked(1), name="score")


def _export(folder):
    import tensorflow.compat.v1 as tf

    (words_file := folder / "words.txt").write_text("".join(f"{word}\n" for word in WORDS))
    kinds = {"word": tf.string, "item": tf.int64, "price": tf.float32}
    for name in "served", "named", "frozen.pb":
        with tf.Graph().as_default() as graph, tf.Session() as session:
            if name == "served":
                inputs = {"model_input": tf.placeholder(tf.string, [None], "model_input")}
                texts = (
                    tf.strings.regex_replace(inputs["model_input"], f".*{key}=([^;]*).*", r"\1")
                    for key in kinds
                )
                values = [
                    text if dtype == tf.string else tf.strings.to_number(text, dtype)
                    for text, dtype in zip(texts, kinds.values(), strict=True)
                ]
            else:
                inputs = {key: tf.placeholder(dtype, [None], key) for key, dtype in kinds.items()}
                values = inputs.values()
            score = _network(tf, *values, None if name == "frozen.pb" else words_file)
            if name == "frozen.pb":
                (folder / name).write_bytes(graph.as_graph_def().SerializeToString())
                continue
            session.run(tf.global_variables_initializer())
            tf.saved_model.simple_save(
                session, str(folder / name), inputs, {"score": score}, tf.tables_initializer()
            )


if __name__ == "__main__":
    _export(Path(sys.argv[1]))
