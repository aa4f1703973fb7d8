"""Twin each reference, build it, and score the same records with both: `python THIS OUT GRAPH...`.

One process does it all, since importing TensorFlow takes longer than any of it.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.graph.files import read_meta_graphs
from recqual.analysis.records import parse_record
from recqual.builders.model import build_job
from recqual.builders.tsv import draw_records
from recqual.builders.twin.making import make_twin
from recqual.core.config.family import load_family
from recqual.core.errors import ProcessError
from recqual.core.files import write_new_files
from recqual.worker.model import build
from recqual.worker.model.stored import trial
from support import twin_references

MAPPING = {"FastMatMul": "MatMul", "FastLeakyRelu": "leaky"}
FUNCTION = (
    '\ndef leaky(inputs, attrs):\n    return tf.maximum(inputs[0], attrs["alpha"] * inputs[0])\n'
)
RECORDS = 64
SMALL = ("columns", "histories", "examples", "frozen", "tf2", "training_mode")


def try_out(declaration, files):
    with tempfile.TemporaryDirectory() as folder:
        write_new_files(Path(folder), files)
        try:
            return trial.run(build_job(declaration) | {"family": folder})
        except tf.errors.OpError as error:
            raise ProcessError(error.message) from None


def built(reference, folder, mapping=None, function=""):
    files = make_twin(reference, try_out, mapping=mapping).files
    write_new_files(folder, files | {"network.py": files["network.py"] + function.encode()})
    family = load_family(folder)
    build.run(build_job(family.declaration) | {"family": str(folder), "out": str(folder)})
    return family


def loaded(path):
    session = build.plain_session()
    if path.is_dir() and any(path.glob("variables/*.data-*")):
        tf.saved_model.load(session, ["serve"], str(path))
    else:
        graph_def = read_meta_graphs(path)[1][0].graph_def
        tf.import_graph_def(tf.GraphDef.FromString(graph_def.SerializeToString()), name="")
    return session


def own_inputs(graph, family, records):
    """The records as the reference takes them, made without the twin's parser."""
    rows = [parse_record(record, family.features) for record in records]
    feed = {}
    for key, info in graph.inputs.items():
        if key == "keep":
            feed[info.tensor] = 1.0
        elif key == "examples":
            feed[info.tensor] = list(map(example, rows))
        elif key in ("items", "kinds"):
            feed[info.tensor] = [b"\x02".join(row[key]) for row in rows]
        elif key in rows[0]:
            feed[info.tensor] = [row[key] if len(info.shape) > 1 else row[key][0] for row in rows]
        elif key == "unused":
            feed[info.tensor] = [0.0] * len(rows)
    return feed


def example(row):
    made = tf.train.Example()
    made.features.feature["tags"].bytes_list.value.extend(row["tags"])
    made.features.feature["x"].float_list.value.extend(row["x"])
    return made.SerializeToString()


def compared(family, reference):
    export = family.folder / "saved_model" / "1"
    twin, original = read_graph(export), read_graph(reference)
    records = draw_records(family, "usual", RECORDS)
    with tf.Graph().as_default(), loaded(export) as session:
        outputs = {key: info.tensor for key, info in twin.outputs.items()}
        scores = session.run(outputs, {"model_input:0": records})
        values = session.run({variable.op.name: variable for variable in tf.global_variables()})
    with tf.Graph().as_default() as graph, loaded(reference) as session:
        assigned = []
        for name, value in values.items():
            (handle,) = graph.get_operation_by_name(name).outputs
            if handle.dtype == tf.resource:
                assigned.append(tf.raw_ops.AssignVariableOp(resource=handle, value=value))
            else:
                assigned.append(tf.raw_ops.Assign(ref=handle, value=value).op)
        session.run(assigned)
        outputs = {key: original.outputs[key].tensor for key in scores}
        wanted = session.run(outputs, own_inputs(original, family, records))
    return {key: [scores[key].tolist(), np.asarray(wanted[key]).tolist()] for key in scores}


def failure(*arguments):
    try:
        built(*arguments)
    except (InputError, ValueError) as error:
        return str(error)
    return ""


def main(out, *real):
    references = out / "references"
    references.mkdir(parents=True)
    twin_references.write_all(references)
    small = [references / name for name in SMALL]
    scores = {path.name: compared(built(path, out / path.name), path) for path in (*small, *real)}
    custom = references / "custom"
    mapped = built(custom, out / "custom", MAPPING, FUNCTION)
    scores["custom"] = compared(mapped, references / "stock")
    failures = {
        "unmapped": failure(custom, out / "unmapped", {"FastMatMul": "MatMul"}),
        "no function": failure(custom, out / "no function", MAPPING),
        "wrong op": failure(custom, out / "wrong op", MAPPING | {"FastLeakyRelu": "Mul"}),
        "fixed batch": failure(references / "fixed_batch", out / "fixed"),
    }
    (out / "found.json").write_text(json.dumps({"scores": scores, "failures": failures}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
