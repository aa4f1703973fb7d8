"""Twin each reference, build it, and score the same records with both: `python THIS OUT GRAPH...`.

One process does it all, since importing TensorFlow takes longer than any of it.
"""

import json
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote_to_bytes

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.analysis.errors import InputError
from recqual.analysis.graph import read_graph
from recqual.analysis.graph.files import read_meta_graphs
from recqual.analysis.graph.tensors import read_tensor
from recqual.analysis.records import parse_record
from recqual.builders.edge_records import edge_records
from recqual.builders.model import build_job
from recqual.builders.traffic.choosing import serve_twin_as_tensors
from recqual.builders.tsv import draw_records
from recqual.builders.twin.making import make_twin
from recqual.builders.twin.original import feeding_plan
from recqual.core.config.family import load_family
from recqual.core.errors import ProcessError
from recqual.core.files import write_new_files
from recqual.qualification import reach
from recqual.worker.loading import LoadedModel
from recqual.worker.model import build
from recqual.worker.model.stored import trial
from recqual.worker.model.stored.marks import is_frozen_weight
from recqual.worker.profiling import fidelity
from support import twin_companions, twin_references, twin_training

MAPPING = {"FastMatMul": "MatMul", "FastLeakyRelu": "leaky"}
FUNCTION = (
    '\ndef leaky(inputs, attrs):\n    return tf.maximum(inputs[0], attrs["alpha"] * inputs[0])\n'
)
RECORDS = 64
SMALL = ("columns", "histories", "examples", "frozen", "tf2", "training_mode")
SMALL += ("weighted", "masked", "sequences", "looped", "retrieval", "ragged", "mutable")
SMALL += tuple(twin_training.FEEDS)
DISGUISED = ("columns", "weighted", "tf2")
OUTPUTS = {"masked": ["score"], "retrieval": ["score", "names"]}


def try_out(declaration, files):
    with tempfile.TemporaryDirectory() as folder:
        write_new_files(Path(folder), files)
        try:
            return trial.run(build_job(declaration) | {"family": folder})
        except (tf.errors.OpError, ValueError) as error:
            raise ProcessError(str(error)) from None


def built(reference, folder, mapping=None, function="", keep_words=False):
    outputs = OUTPUTS.get(folder.name, ())
    files = make_twin(reference, try_out, outputs, mapping, keep_words=keep_words).files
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
    if family.name in twin_training.FEEDS:
        return twin_training.FEEDS[family.name](rows)
    if family.name in ("masked", "ragged"):
        values = (padded if family.name == "masked" else flattened)(rows)
        return {graph.inputs[key].tensor: each for key, each in values.items()}
    feed = {}
    for key, info in graph.inputs.items():
        if key == "sequences":
            feed[info.tensor] = list(map(sequence_example, rows))
        elif key == "keep":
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


def padded(rows):
    def filled(lists, width):
        return [each + [0] * (width - len(each)) for each in lists]

    found = {key: filled([row[key] for row in rows], 50) for key in ("items", "kinds")}
    return found | {
        "bought": filled([row["bought"] for row in rows], 6),
        "length": [len(row["items"]) for row in rows],
        "valid": filled([[1] * len(row["items"]) for row in rows], 50),
        "n": [[len(row["bought"])] for row in rows],
    }


def flattened(rows):
    return {
        "seen": [each for row in rows for each in row["seen"]],
        "seen_1": np.cumsum([0, *(len(row["seen"]) for row in rows)]),
        "tags": [[n, at] for n, row in enumerate(rows) for at in range(len(row["tags_1"]))],
        "tags_1": [each for row in rows for each in row["tags_1"]],
        "tags_2": [len(rows), 8],
    }


def put(feature, values):
    kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
    getattr(feature, kind).value.extend(values)


def example(row):
    made = tf.train.Example()
    if "city" in row:
        row |= {
            "city": [unquote_to_bytes(row["city"][0])],
            "shop": [int(row["shop"][0])],
            "label": [0.0],
        }
    for key, values in row.items():
        put(made.features.feature[key], values)
    return made.SerializeToString()


def sequence_example(row):
    made = tf.train.SequenceExample()
    for key, values in row.items():
        for value in values:
            lists = made.feature_lists.feature_list
            put(made.context.feature[key] if key == "age" else lists[key].feature.add(), [value])
    return made.SerializeToString()


def reached(family):
    model = LoadedModel(str(family.folder / "saved_model/1"))

    def predict(records):
        return model.predict(records)

    def fetch(tensors, records):
        return dict(zip(tensors, map(np.asarray, model.fetch(tensors, records)), strict=True))

    predict.fetch = fetch
    graph = read_graph(family.folder / "saved_model/1")
    rows = [*reach.moved_outputs(predict, family), *reach.lookups_reached(predict, family, graph)]
    return [row.model_dump() for row in rows]


def fed_alike(family, reference):
    """The records as a run with --reference gives them to the original."""
    twin = LoadedModel(str(family.folder / "saved_model/1"))
    plan = feeding_plan(family, read_graph(family.folder / "saved_model/1"), read_graph(reference))
    return fidelity._feed(twin, plan["inputs"], draw_records(family, "usual", RECORDS))


def compared(family, reference, is_disguised=False):
    export = family.folder / "saved_model" / "1"
    twin, original = read_graph(export), read_graph(reference)
    is_fixed = family.name in ("iterator", "constant_batch")
    records = draw_records(family, "usual", twin_training.BATCH if is_fixed else RECORDS)
    with tf.Graph().as_default(), loaded(export) as session:
        outputs = {key: info.tensor for key, info in twin.outputs.items() if key != "names"}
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
        # A frozen graph gets the twin's weights as its variables do.
        weights = {
            f"{node.name}:0": read_tensor(node.attr("value"))
            for node in twin.live("Const")
            if is_frozen_weight(node.proto)
        }
        if is_disguised:
            wanted = session.run(outputs, fed_alike(family, reference))
        else:
            feed = own_inputs(original, family, records)
            if family.name == "columns":  # its twin has other boundaries
                edges = twin.live("Bucketize")[0].attr("boundaries")
                age = original.inputs["age"].tensor
                feed[age] = np.array([0, 18, 25, 60, 1000])[np.digitize(feed[age], edges)]
            wanted = session.run(outputs, feed | weights)
        if family.name in ("weighted", "masked", "sequences", "ragged", "tf2"):
            fed = session.run(outputs, fed_alike(family, reference))
            scores["as for fidelity"], wanted["as for fidelity"] = fed["score"], scores["score"]
    return {key: [scores[key].tolist(), np.asarray(wanted[key]).tolist()] for key in scores}


def as_tensors(folder, scratch):
    """Its scores behind the parser and without one, and the BiasAdds of each."""
    family, sides = load_family(folder), []
    serve_twin_as_tensors(family)
    build.run(build_job(family.declaration) | {"family": str(folder), "out": str(scratch)})
    edges = edge_records(family)
    records = (
        draw_records(family, "usual", RECORDS)
        + edges.drawn["records with lists of any length"][:RECORDS]
    )
    for path, request in (folder, records), (scratch, family.inputs.arrays(records)):
        scores = LoadedModel(str(path / "saved_model/1")).predict(request)
        graph = read_graph(path / "saved_model/1")
        numbers = [each.ravel() for each in scores.values() if each.dtype.kind == "f"]
        sides.append([np.concatenate(numbers).tolist(), graph.op_counts, list(graph.inputs)])
    return [*sides, family.declaration.contract.ops]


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
    twin_companions.write_all(references)
    twin_training.write_all(references)
    small = [references / name for name in SMALL]
    families = {path: built(path, out / path.name, keep_words=True) for path in (*small, *real)}
    # The words of `mutable` are made up, so its reference knows none of them.
    scores = {p.name: compared(f, p) for p, f in families.items() if p.name != "mutable"}
    tensors = {p.name: as_tensors(f.folder, out / "tensors" / p.name) for p, f in families.items()}
    for name in DISGUISED:
        family = built(references / name, out / f"{name} in disguise")
        scores[family.name] = compared(family, references / name, is_disguised=True)
        small.append(family.folder)
        families[family.folder] = family
    reaches = {path.name: reached(families[path]) for path in small}
    spoilt = ['city.vocabulary=["Oslo", "Rome"]', "seen.buckets=3"]
    reaches["spoilt"] = reached(load_family(out / "weighted", spoilt))
    built(references / "tower", out / "tower")
    custom = references / "custom"
    mapped = built(custom, out / "custom", MAPPING, FUNCTION)
    scores["custom"] = compared(mapped, references / "stock")
    failures = {
        "unmapped": failure(custom, out / "unmapped", {"FastMatMul": "MatMul"}),
        "no function": failure(custom, out / "no function", MAPPING),
        "wrong op": failure(custom, out / "wrong op", MAPPING | {"FastLeakyRelu": "Mul"}),
        "fixed batch": failure(references / "fixed_batch", out / "fixed"),
    }
    found = {"scores": scores, "failures": failures, "reach": reaches, "tensors": tensors}
    (out / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
