"""Exports a ranking model as feature columns make one, with many small nodes for each table.

`large_graph FOLDER BYTES` adds hashed features until the graph has that size.
"""

import json
import sys
from typing import Any

import tensorflow.compat.v1 as tf

_BUCKETS, _DIM, _WIDTHS = 1_000, 16, (256, 64, 1)


def main(folder: str, size: str) -> None:
    with tf.Graph().as_default() as graph, tf.Session() as session:
        inputs: dict[str, Any] = {}
        columns = []
        while graph.as_graph_def(add_shapes=True).ByteSize() < int(size):
            name = f"C{len(inputs) + 1}"
            inputs[name] = tf.placeholder(tf.string, [None], name)
            columns.append(_embedded(inputs[name], f"input_layer/{name}"))
        x = tf.concat(columns, 1)
        for number, width in enumerate(_WIDTHS):
            x = tf.nn.relu(x) if number else x
            x = tf.matmul(x, _variable(f"layer_{number}", x.shape[1], width))
        outputs = {"score": tf.sigmoid(x)}
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, folder, inputs, outputs)
        print(json.dumps({"nodes": len(graph.get_operations())}))


def _embedded(text: Any, name: str) -> Any:
    with tf.name_scope(name):
        cells = tf.expand_dims(text, -1)
        where = tf.where(tf.not_equal(cells, ""))
        ids = tf.strings.to_hash_bucket_fast(tf.gather_nd(cells, where), _BUCKETS)
        sparse = tf.SparseTensor(where, ids, tf.shape(cells, out_type=tf.int64))
        return tf.nn.safe_embedding_lookup_sparse(_variable(name, _BUCKETS, _DIM), sparse)


def _variable(name: str, *shape: int) -> Any:
    start = tf.truncated_normal_initializer()
    return tf.get_variable(f"{name}/weights", shape, initializer=start, use_resource=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
