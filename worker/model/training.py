"""Training on the planted rule, and what it achieved on records that it never saw."""

from __future__ import annotations

from typing import Any, Callable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.data.drawing import Column, Columns, Purpose, draw_columns, generator
from recqual.worker.data.formatting import format_records
from recqual.worker.data.labels import ZIPF_EXPONENT, auc, draw_held_out, planted_labels
from recqual.worker.model.graph import Blueprint, Model

_HELD_OUT_RECORDS = 2048
_SCORED_AT_ONCE = 256
# One batch's loss is noisy, so the last loss is a mean.
_LAST_STEPS = 10
_PROGRESS_LINES = 4
# Each shuffle costs a pass over the held-out records, and one feature among many hardly shows.
_MOST_SHUFFLED = 5


def train(
    session: tf.Session,
    model: Model,
    blueprint: Blueprint,
    plan: Mapping[str, Any],
    progress: Callable[[str], None],
) -> dict[str, Any]:
    """Initialise and train the session's variables. Every output is taken for a probability."""
    features, seed, steps = blueprint.features, blueprint.seed, plan["steps"]
    labels = {name: tf.placeholder(tf.float32, [None]) for name in model.outputs}
    loss = tf.add_n(
        [tf.losses.log_loss(labels[name], tf.reshape(model.outputs[name], [-1])) for name in labels]
    )
    update = _update(loss, plan)
    session.run(tf.global_variables_initializer())

    rng = generator(seed, Purpose.TRAINING)
    losses: list[float] = []
    for step in range(1, steps + 1):
        columns = draw_columns(features, plan["fill"], plan["batch"], rng, ZIPF_EXPONENT)
        feed: dict[tf.Tensor, Any] = {model.records: format_records(features, columns)}
        feed.update({labels[out]: planted_labels(features, columns, seed, out) for out in labels})
        losses.append(float(session.run([loss, update], feed)[0]))
        if not np.isfinite(losses[-1]):
            raise ValueError(f"training diverged at step {step}: lower training.learning_rate")
        if step % -(-steps // _PROGRESS_LINES) == 0:
            progress(f"training, step {step} of {steps}, loss {np.mean(losses[-_LAST_STEPS:]):.3f}")
    return {
        "loss_first": losses[0],
        "loss_last": float(np.mean(losses[-_LAST_STEPS:])),
        **_evaluate(session, model, blueprint, plan),
    }


def _update(loss: tf.Tensor, plan: Mapping[str, Any]) -> tf.Operation:
    """Adam, but Adagrad for tables: Adam would go over every row of them at every step."""
    variables = tf.trainable_variables()
    gradients = tf.gradients(loss, variables)
    tables, others = [], []
    for gradient, variable in zip(gradients, variables):
        if isinstance(gradient, tf.IndexedSlices):
            tables.append((gradient, variable))
        elif gradient is not None:
            others.append((gradient, variable))
    adagrad = tf.train.AdagradOptimizer(plan["table_learning_rate"], initial_accumulator_value=1e-4)
    optimisers = [(adagrad, tables), (tf.train.AdamOptimizer(plan["learning_rate"]), others)]
    # Ref variables change in place: none may change while the step still reads it.
    with tf.control_dependencies([loss, *(gradient for gradient, _ in tables + others)]):
        return tf.group([each.apply_gradients(pairs) for each, pairs in optimisers if pairs])


def _evaluate(
    session: tf.Session, model: Model, blueprint: Blueprint, plan: Mapping[str, Any]
) -> dict[str, Any]:
    """Held-out AUC of the weakest output, and again with each feature's ids dealt out anew."""
    features, seed = blueprint.features, blueprint.seed
    held_out = draw_held_out(features, plan["fill"], _HELD_OUT_RECORDS, seed)

    def measure(output: str, columns: Columns) -> tuple[float, float]:
        records = format_records(features, columns)
        scores = [
            session.run(model.outputs[output], {model.records: records[at : at + _SCORED_AT_ONCE]})
            for at in range(0, len(records), _SCORED_AT_ONCE)
        ]
        return auc(planted_labels(features, held_out, seed, output), np.concatenate(scores).ravel())

    (area, error), output = min((measure(name, held_out), name) for name in model.outputs)
    order = generator(seed, Purpose.SHUFFLING).permutation(_HELD_OUT_RECORDS)
    shuffled = {}
    keys = [feature.key for feature in features if feature.type in ("id", "string")]
    for key in keys if len(keys) <= _MOST_SHUFFLED else []:
        dealt = Column(held_out[key].codes[order], held_out[key].counts[order])
        shuffled[key] = measure(output, {**held_out, key: dealt})[0]
    return {
        "held_out_records": _HELD_OUT_RECORDS,
        "output": output,
        "auc": area,
        "auc_standard_error": error,
        "auc_shuffled": shuffled or None,
    }
