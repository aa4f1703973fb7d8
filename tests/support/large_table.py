"""`python large_table.py STEP KIND FOLDER`, with the worker on the path: export a model whose two
lookups share a large table, cut them out, or time them. It prints the memory that this added."""

import json
import re
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf

from recqual.worker.ops.job import Cutter, Timer

ROWS, DIM = 6_000_000, 16


def export(kind, folder):
    with tf.Graph().as_default(), tf.Session() as session:
        records = tf.placeholder(tf.string, [None])
        table = tf.Variable(tf.random.uniform([ROWS, DIM]), use_resource=kind == "resource")
        ids = tf.strings.to_hash_bucket_fast(records, ROWS)
        score = tf.gather(table, ids, name="one") * tf.gather(table, ROWS - 1 - ids, name="two")
        session.run(table.initializer)
        signature = {"model_input": records}, {"score": score}
        tf.saved_model.simple_save(session, str(folder / "model"), *signature)
    (folder / "records").write_text("".join(f"{n}\n" for n in range(32)))


def status(key):
    return 1024 * int(re.search(key + r":\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(step, kind, folder):
    before, names = {key: status(key) for key in ("VmRSS", "RssAnon")}, []
    if step == "export":
        export(kind, folder)
    elif step == "cut":
        program = Cutter(str(folder / "model"), str(folder))
        names = [n["name"] for n in program.trace(8, 2)["nodes"] if "Gather" in n["op"]]
        program.cut(names, 4, 0)
    else:
        program = Timer(str(folder))
        program.warm_up()
        names = list(program.times_us())
    added = status("VmHWM") - before["VmRSS"], status("RssAnon") - before["RssAnon"]
    peak, held = (each / (4 * ROWS * DIM) for each in added)
    print(json.dumps({"nodes": sorted(names), "peak_tables": peak, "held_tables": held}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
