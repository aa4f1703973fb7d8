"""One thread of `Session.run` or `InferenceSession.run` for each CPU, on arrays that are ready.

`bare_tensors MODEL CSV BATCH`, then a line `SECONDS` on standard input for each window.
"""

import csv
import gc
import itertools
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

CPUS = len(os.sched_getaffinity(0))


def runner(
    model: str,
) -> tuple[Callable[[dict[Any, Any]], Any], dict[str, Any], Callable[[str], Any]]:
    """How it is called, the key of each input in a feed, and its form of a string."""
    if model.endswith(".onnx"):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CPUS  # as the server has
        session = onnxruntime.InferenceSession(model, options)
        return (
            lambda feed: session.run(None, feed)[0],
            {i.name.upper(): i.name for i in session.get_inputs()},
            str,
        )
    import tensorflow as tf

    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], model).signature_def[
            "serving_default"
        ]
    tensor = session.graph.get_tensor_by_name
    (score,) = (tensor(each.name) for each in signature.outputs.values())
    keys = {key: tensor(each.name) for key, each in signature.inputs.items()}
    return lambda feed: session.run(score, feed), keys, str.encode


def main(model: str, traffic: str, batch: str) -> None:
    run, keys, word = runner(model)
    with open(traffic, newline="") as file:
        rows = list(csv.DictReader(file))
    columns = {
        key: np.array([[float(row[key] or 0)] for row in rows], np.float32)
        if key.startswith("I")
        else np.array([[word(row[key])] for row in rows], object)
        for key in keys
    }
    starts = range(0, len(rows) - int(batch), int(batch))
    feeds = [
        {keys[key]: own[at : at + int(batch)] for key, own in columns.items()} for at in starts
    ]
    gc.freeze()  # as the server does

    def work(until: float) -> int:
        return next(
            n
            for n, feed in enumerate(itertools.cycle(feeds))
            if time.monotonic() > until or run(feed) is None
        )

    with ThreadPoolExecutor(CPUS) as pool:
        for seconds in map(float, sys.stdin):
            first_scores, started = run(feeds[0]).tolist(), time.monotonic()
            rate = sum(pool.map(work, [started + seconds] * CPUS)) / (time.monotonic() - started)
            print(json.dumps({"rate": rate, "first_scores": first_scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
