"""The build job: train, checkpoint, make the inference graph afresh, restore, export."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Mapping

import tensorflow.compat.v1 as tf

from recqual.worker.features import Feature
from recqual.worker.model.export import export
from recqual.worker.model.graph import Blueprint, load_network, make_model
from recqual.worker.model.stored.calibration import calibrate
from recqual.worker.model.training import train


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """Write `<out>/saved_model/1`. With no training, or no steps, the weights are only seeded."""
    features = [Feature(**declared) for declared in job["features"]]
    blueprint = Blueprint(load_network(job["family"]), features, job["network"], job["seed"])
    out = Path(job["out"])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="checkpoint-", dir=out) as scratch:
        checkpoint = str(Path(scratch) / "model")
        result = _make_checkpoint(blueprint, job["training"], checkpoint)
        _progress("exporting")
        export(make_model(blueprint, training=False), checkpoint, out / "saved_model" / "1")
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
