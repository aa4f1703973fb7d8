"""One `Session.run` thread for each CPU, on batches that are ready as arrays.

`bare_session MODEL TSV`, then a line `BATCH SECONDS` on standard input for each window.
"""

import gc
import itertools
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.programs.wire import batches


def main(model: str, tsv: str) -> None:
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], model)
    signature = meta_graph.signature_def["serving_default"]
    fed, score = (
        session.graph.get_tensor_by_name(info.name)
        for info in (signature.inputs["model_input"], signature.outputs["score"])
    )
    gc.freeze()  # as the server does

    def work(feeds: Any, until: float) -> int:
        calls = 0
        while time.monotonic() < until:
            session.run(score, {fed: next(feeds)})
            calls += 1
        return calls

    count = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(count) as pool:
        for size, seconds in map(str.split, sys.stdin):
            arrays = [np.array(batch, dtype=object) for batch in batches(tsv, int(size))]
            first_scores = session.run(score, {fed: arrays[0]}).tolist()
            feeds, started = itertools.cycle(arrays), time.monotonic()
            threads = [pool.submit(work, feeds, started + float(seconds)) for _ in range(count)]
            rate = sum(thread.result() for thread in threads) / (time.monotonic() - started)
            print(json.dumps({"rate": rate, "first_scores": first_scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
