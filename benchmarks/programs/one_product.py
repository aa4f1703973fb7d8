"""One MatMul's microseconds, for each line `node` or `plain` on standard input."""

import os
import sys
import timeit

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import tensorflow as tf

from recqual.worker.ops.alone import Bench
from recqual.worker.ops.cutting import Cut
from recqual.worker.ops.executed import bare

_CALLS = 200


def main() -> None:
    weights, inputs = [np.random.rand(1024, 512).astype("f")], np.random.rand(32, 40, 1024)
    requests = [[[each], weights] for each in inputs.astype("f")]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        product = tf.matmul(*(tf.compat.v1.Variable(each) for (each,) in requests[0]))
        session.run(tf.compat.v1.global_variables_initializer())
        plain = session.make_callable(product)
        for side in map(str.strip, sys.stdin):
            if side == "plain":
                print(1e6 * np.median(timeit.repeat(plain, number=1, repeat=_CALLS)), flush=True)
            else:
                bench = Bench(Cut(bare(product.op.node_def), requests, 500))
                bench.warm_up()
                bench.run(_CALLS)
                print(bench.time_us(), flush=True)


if __name__ == "__main__":
    main()
