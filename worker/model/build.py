"""The build job: train, checkpoint, make the inference graph afresh, restore, export."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Mapping

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from recqual.worker.model.graph import Blueprint, Model, blueprint_of, make_model
from recqual.worker.model.stored import marks
from recqual.worker.model.stored.calibration import calibrate
from recqual.worker.model.training import train
from recqual.worker.profiling.parts import parser_shares


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """Write `<out>/saved_model/1`. With no training, or no steps, the weights are only seeded."""
    blueprint = blueprint_of(job)
    out = Path(job["out"])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="checkpoint-", dir=out) as scratch:
        checkpoint = str(Path(scratch) / "model")
        result = _make_checkpoint(blueprint, job["training"], checkpoint)
        _progress("exporting")
        has_parser = not blueprint.settings.get(marks.NAMED_INPUTS)
        export(make_model(blueprint, False, has_parser), checkpoint, out / "saved_model" / "1")
    if "timed_records" not in job:
        return {"training": result}
    timed = str(out / "saved_model" / "1"), job["timed_records"], job["timed_batch"]
    try:
        return {"training": result, "parser_shares": parser_shares(*timed)}
    except tf.errors.OpError:  # the contract says why
        return {"training": result}


def _make_checkpoint(
    blueprint: Blueprint, plan: Mapping[str, Any] | None, checkpoint: str
) -> dict[str, Any] | None:
    trains = bool(plan and plan["steps"])
    model = make_model(blueprint, training=trains)
    result = None
    with model.graph.as_default(), tf.Session() if trains else plain_session() as session:
        # Made before the optimisers, so that it leaves their state out.
        saver = tf.train.Saver(allow_empty=True)
        if plan and trains:
            result = train(session, model, blueprint, plan, _progress)
        else:
            session.run(tf.global_variables_initializer())
            calibrate(session, model, blueprint)
        saver.save(session, checkpoint, write_meta_graph=False, write_state=False)
    return result


def plain_session() -> tf.Session:
    """For a graph that runs only a few times, which optimising would take longer than."""
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return tf.Session(config=config)


def _progress(text: str) -> None:
    print(f"progress: {text}", flush=True)


def export(model: Model, checkpoint: str, folder: Path) -> None:
    """Restore an inference graph from `checkpoint` and save it as the new `folder`.

    Its bytes repeat, and TensorFlow 1.15's C loader takes it.
    """
    signature = tf.saved_model.predict_signature_def
    with model.graph.as_default(), tf.Session() as session:
        # The default, sharded Saver puts a random name into the graph.
        saver = tf.train.Saver(sharded=False, allow_empty=True)
        saver.restore(session, checkpoint)
        fillers = tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS)
        builder = tf.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": signature(model.inputs, model.outputs)},
            main_op=tf.group(fillers) if fillers else None,
            # An old runtime refuses attributes that it does not know, even at their defaults.
            strip_default_attrs=True,
            saver=saver,
        )
        builder.save()
    path = folder / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    # Today's Saver adds this hint for each resource variable, and 1.15 lacks the op.
    for node in saved.meta_graphs[0].graph_def.node:
        if node.op == "DisableCopyOnRead":
            node.op, node.input[0] = "NoOp", "^" + node.input[0].partition(":")[0]
    # Some versions write maps in an order that changes from run to run.
    path.write_bytes(saved.SerializeToString(deterministic=True))
