"""`python zoo_of_ops.py FOLDER`, with the worker on the path: export one of each kind of node,
cut them all out, save some, and write answer.json. It runs from TensorFlow 1.15 on."""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.ops import large, values
from recqual.worker.ops.alone import Bench
from recqual.worker.ops.job import Cutter, Timer

BATCH, WORDS = 12, [f"secret{n}" for n in range(900, 1000)]
FORMULAS = ("plain", "turned", "batched", "conv", "pooled", "softmax", "mean", "sum", "spread")
SAVED = ("find", "rows", "resource_rows", "plain")


def network(records):
    random = np.random.RandomState(1)

    def weights(*shape, **more):
        return tf.Variable(random.randn(*shape).astype("f") / 4, **{"use_resource": False, **more})

    words = tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(100) * 37)
    table = tf.lookup.StaticHashTable(words, 0).resource_handle
    zero = tf.constant(0, tf.int64)
    ids = tf.raw_ops.LookupTableFindV2(
        table_handle=table, keys=records, default_value=zero, name="find"
    )
    held = weights(4000, 16, use_resource=True).handle
    x = tf.raw_ops.GatherV2(params=weights(4000, 16), indices=ids, axis=0, name="rows")
    x *= tf.raw_ops.ResourceGather(resource=held, indices=ids, dtype=x.dtype, name="resource_rows")
    x.set_shape([BATCH, 16])
    centre = tf.reduce_mean(x, 1, True, name="mean")
    variance = tf.reduce_mean(tf.squared_difference(x, centre, name="spread"), 1, True)
    x = (x - centre) * tf.rsqrt(variance + 1e-3)
    plain = tf.matmul(x, weights(16, 64), name="plain")
    turned = tf.matmul(x, weights(64, 16), transpose_b=True, name="turned")
    pairs = tf.matmul(
        tf.reshape(plain, [-1, 4, 16]), tf.reshape(turned, [-1, 16, 4]), name="batched"
    )
    conv = tf.nn.conv2d(
        tf.reshape(pairs, [-1, 4, 4, 1]), weights(3, 3, 1, 8), 1, "SAME", name="conv"
    )
    pooled = tf.nn.max_pool(conv, 2, 2, "VALID", name="pooled")
    x, again = tf.nn.softmax(tf.reshape(pooled, [-1, 32]), name="softmax"), weights(32, 32)
    x = tf.while_loop(
        lambda n, _: n < 3, lambda n, x: (n + 1, tf.matmul(x, again, name="looped")), (0, x)
    )[1]
    noise = 0 * tf.reduce_max(
        tf.raw_ops.RandomUniform(shape=tf.shape(x), dtype=x.dtype, name="luck")
    )
    return tf.reduce_sum(tf.tanh(x, name="tanh"), 1, name="sum") + noise


def export(folder):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        records = tf.placeholder(tf.string, [None])
        score = network(records)
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(
            session,
            str(folder),
            {"model_input": records},
            {"score": score},
            tf.tables_initializer(),
        )
        options = tf.profiler.ProfileOptionBuilder.float_operation()
        profile = tf.profiler.profile(graph, cmd="scope", options={**options, "output": "none"})
    return {each.name: each.float_ops for each in profile.children}


def reloaded(folder):
    """Whether it gives the outputs that were saved with it."""
    with tf.Graph().as_default(), tf.Session() as session:
        signature = tf.saved_model.load(session, ["serve"], str(folder)).signature_def
        signature, inputs = signature["serving_default"], np.load(str(folder / "inputs.npz"))
        feeds = {info.name: inputs[key] for key, info in signature.inputs.items()}
        found = session.run(signature.outputs["output_0"].name, feeds)
    return bool(np.allclose(found, np.load(str(folder / "outputs.npz"))["output_0"], atol=1e-5))


def runs_in_a_call(cut):
    bench, trace = Bench(cut), tf.RunMetadata()
    last = [op for op in bench._session.graph.get_operations() if op.type == cut.node.op][-1]
    bench._session.run(last, options=tf.RunOptions(trace_level=1), run_metadata=trace)
    labels = [n.timeline_label for d in trace.step_stats.dev_stats for n in d.node_stats]
    return [label for label in labels if f"= {cut.node.op}(" in label]


def main(folder):
    tf.disable_control_flow_v2()
    large.PIECE_BYTES = values.PIECE_BYTES = 100_000  # so each table moves in three pieces
    answer = {"profiler": export(folder / "model")}
    drawn = np.random.RandomState(2).choice(WORDS, 32 * BATCH)
    (folder / "records").write_text("".join(f"{word}\n" for word in drawn))
    cutter = Cutter(str(folder / "model"), str(folder))
    answer["nodes"] = cutter.trace(BATCH, 3)["nodes"]
    names = [*FORMULAS, *SAVED[:3], "while/looped", "tanh", "luck"]
    answer["cuts"] = cutter.cut(names, 32, 1e-4)
    answer["rotated"] = len({each[1][0].tobytes() for each in cutter._cuts["rows"].requests})
    answer["large"] = {n: [e.shape for e in c.large] for n, c in cutter._cuts.items() if c.large}
    answer["runs_in_a_call"] = runs_in_a_call(cutter._cuts["rows"])
    for name in SAVED:
        for kind in "real", "random":
            assert not cutter.save(name, str(folder / kind / name), kind == "real")
            assert reloaded(folder / kind / name)
    timer = Timer(str(folder))
    timer.warm_up()
    answer["timed"] = sorted(timer.times_us())
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
