"""wd_dcn as another engineer might export it, and the mistakes that they might make.

It shares no code and no name with recqual's own: it has a regex parser, resource variables and
three separate heads. `python foreign_export.py OUT NAME...` writes OUT/NAME/saved_model/1, where a
name is `good`, or faults joined by `+`.
"""

import sys
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

ROWS, WIDTH, DIM, BAG_DIM = 2000, 16, 12, 5


class Ranker:
    def __init__(self, faults):
        self.unused_faults = set(faults) - {"good"}
        self.faults = faults
        self.rng = np.random.default_rng(7)
        name = "examples" if self.has("input_tensor") else "model_input"
        self.lines = tf.placeholder(tf.string, [None], name=name)
        self.count = tf.size(self.lines)
        self.score = self.activate(self.logit())

    def has(self, fault):
        self.unused_faults.discard(fault)
        return fault in self.faults

    def parameter(self, name, shape, scale=None, dtype=np.float32):
        values = self.rng.normal(0, scale or shape[0] ** -0.5, shape).astype(dtype)
        return tf.Variable(values, name=name, use_resource=True)

    def field(self, key, dtype):
        """The record number, the position and the value of each of a key's values."""
        padded = tf.strings.join([";", self.lines, f";{key}="])
        text = tf.strings.regex_replace(padded, f"^.*?;{key}=([^;]*).*$", r"\1")
        where, words, _ = tf.raw_ops.StringSplit(input=text, delimiter=",")
        record, position = tf.unstack(tf.cast(where, tf.int32), axis=1)
        return record, position, tf.strings.to_number(words, dtype)

    def table(self, key, dim):
        rows = ROWS // 2 if key == "w" and self.has("table_size") else ROWS
        dtype = np.float16 if key == "p" and self.has("fp16_table") else np.float32
        if key == "t" and self.has("table_concat"):
            table = self.parameter("emb_t", [rows, dim], 0.5)
            return tf.concat([table, tf.zeros([1, dim])], 0)
        table = self.parameter(f"emb_{key}", [rows, dim], 0.5, dtype)
        return table * 0.5 if key == "t" and self.has("table_read_whole") else table

    def means(self, key, dim, ids, segments, count):
        """The mean embedding of each of `count` segments."""
        if not (key == "p" and self.has("lost_last_record")):
            ids, segments = tf.concat([ids, [0]], 0), tf.concat([segments, [count]], 0)
        distinct, index = tf.unique(ids)
        rows = tf.cast(tf.gather(self.table(key, dim), distinct), tf.float32)
        return tf.sparse.segment_mean(rows, index, segments)[:count]

    def slots(self, key, slots):
        record, position, ids = self.field(key, tf.int32)
        if not (key == "t" and self.has("overflow")):
            fits = tf.raw_ops.Assert(condition=tf.reduce_all(position < slots), data=["too long"])
            with tf.control_dependencies([fits]):
                ids = tf.identity(ids)
        if key == "t" and self.has("average_tiled"):
            rows = tf.tile(self.means(key, DIM, ids, record, self.count), [1, slots])
        elif key == "t" and self.has("average_padded"):
            rows = self.means(key, DIM, ids, record, self.count)
            rows = tf.pad(rows, [[0, 0], [0, (slots - 1) * DIM]])
        else:
            rows = self.means(key, DIM, ids, record * slots + position, self.count * slots)
        rows = tf.reshape(rows, [-1, DIM])
        if key == "t" and self.has("keep_mask"):
            rows *= np.float32([1, 1, 0] * (DIM // 3))
        if key == "t" and self.has("dropout"):
            rows = tf.nn.dropout(rows, rate=0.5)

        def flatten(rows, count):
            return tf.sparse.reshape(tf.sparse.from_dense(rows), [count, slots * DIM])

        if key == "t" and self.has("reshape_in_function"):
            flatten = tf.function(flatten, autograph=False)
        flat = flatten(rows, self.count)
        if key == "t" and self.has("keep_mask_after_reshape"):
            flat = tf.sparse.retain(flat, flat.indices[:, 1] % 3 > 0)
        return flat

    def dense(self, x, name, inputs, outputs):
        kernel = self.parameter(f"{name}/kernel", [inputs, outputs])
        offset = self.parameter(f"{name}/offset", [outputs], 0.1)
        if isinstance(x, tf.SparseTensor):
            return tf.sparse.sparse_dense_matmul(x, kernel) + offset
        if name == "dnn/fc2" and self.has("bias_add"):
            return tf.nn.bias_add(tf.matmul(x, kernel), offset, name="dnn/fc2/biased")
        return tf.matmul(x, kernel) + offset

    def tower(self, x, name, inputs):
        widths = [WIDTH] * 3
        if name == "dnn" and self.has("first_weights"):
            widths[0] = 8
        if name == "dnn" and self.has("dead_padding"):
            widths.pop()
            tf.matmul(tf.ones([1, 4]), tf.ones([4, 4]), name="pad/MatMul")
        for layer, width in enumerate(widths, 1):
            x, inputs = tf.nn.tanh(self.dense(x, f"{name}/fc{layer}", inputs, width)), width
        return x

    def cross(self, first, size):
        x = first
        for layer in range(3):
            kernel = self.parameter(f"xnet{layer}/kernel", [size, 1], 0.02)
            product = tf.raw_ops.BatchMatMulV2(x=x[:, None, :], y=kernel)[:, 0]
            x = first * product + self.parameter(f"xnet{layer}/offset", [size], 0.1) + x
        return x

    def logit(self):
        deep_slots = 140 if self.has("slot_too_many") else 139
        deep = self.tower(self.slots("t", deep_slots), "dnn", deep_slots * DIM)
        flat = self.slots("w", 41)
        crossed = self.cross(tf.sparse.to_dense(flat), 41 * DIM)
        if self.has("keep_mask_on_one_branch"):
            flat = flat.with_values(flat.values * tf.cast(flat.indices[:, 1] % 2, tf.float32))
        wide = tf.concat([self.tower(flat, "lin", 41 * DIM), crossed], 1)
        record, _, ids = self.field("p", tf.int32)
        bag = self.means("p", BAG_DIM, ids, record, self.count)
        record, position, values = self.field("g", tf.float32)
        context = tf.raw_ops.SparseToDense(
            sparse_indices=tf.stack([record, position], 1),
            output_shape=[self.count, 1],
            sparse_values=values,
            default_value=0.0,
        )
        return (
            self.dense(deep, "dnn/out", WIDTH, 1)
            + self.dense(wide, "lin/out", WIDTH + 41 * DIM, 1)
            + self.dense(bag, "bag/out", BAG_DIM, 1)
            + context * self.parameter("context/gain", [1], 0.3)
        )

    def activate(self, logit):
        if self.has("constant"):
            logit *= 0.0
        if self.has("saturated"):
            logit *= 50.0
        if self.has("nan"):
            logit = tf.sqrt(logit - 100.0)
        if self.has("batch_statistics"):
            logit -= 0.1 * tf.reduce_mean(logit)
        if self.has("wrong_in_large_batches"):
            logit += 0.01 * tf.cast(tf.range(self.count) >= 32, tf.float32)[:, None]
        if self.has("wrong_once"):
            is_pair = tf.cast(tf.equal(self.count, 2), tf.float32)
            pairs = tf.Variable(0.0, use_resource=True).assign_add(is_pair)
            logit += is_pair * tf.cast(tf.equal(pairs, 1.0), tf.float32)
        if self.has("gradient"):
            tf.gradients(tf.reduce_sum(logit), tf.trainable_variables()[-1:])
        score = tf.sigmoid(logit, name="ctr")
        return tf.reshape(score, [-1] if self.has("output_shape") else [-1, 1])


def export(faults, folder):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.Session(config=config) as session:
        tf.set_random_seed(7)
        model = Ranker(faults)
        key = "inputs" if model.has("input_key") else "model_input"
        signature = tf.saved_model.predict_signature_def({key: model.lines}, {"score": model.score})
        names = ["serving_default", *["predict"] * model.has("extra_signature")]
        session.run(tf.global_variables_initializer())
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve", *["gpu"] * model.has("extra_tag")],
            dict.fromkeys(names, signature),
            strip_default_attrs=True,
        )
        builder.save()
    if model.has("truncated"):
        (shard,) = folder.glob("variables/variables.data-*")
        shard.write_bytes(shard.read_bytes()[:-1000])
    assert not model.unused_faults, f"no such fault: {model.unused_faults}"


if __name__ == "__main__":
    out, *names = sys.argv[1:]
    for name in names:
        export(name.split("+"), Path(out, name, "saved_model", "1"))
