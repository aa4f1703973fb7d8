"""Writing a SavedModel whose bytes repeat and which TensorFlow 1.15's C loader takes."""

from __future__ import annotations

from pathlib import Path

import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from recqual.worker.model.graph import INPUT, Model


def export(model: Model, checkpoint: str, folder: Path) -> None:
    """Restore an inference graph from `checkpoint` and save it as the new `folder`."""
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
            {"serving_default": signature({INPUT: model.records}, model.outputs)},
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
