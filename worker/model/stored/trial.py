"""The trial job: run a new twin, to learn what its graph does not state."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.data.drawing import Purpose, draw_columns, generator
from recqual.worker.data.formatting import format_records
from recqual.worker.model.build import plain_session
from recqual.worker.model.graph import blueprint_of, make_model

# A prime, which no other size of an output is likely to be.
_BATCH = 37
_TOLERANCE = 1e-5


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """Each output's type and shape, with -1 for the batch, and what records the graph can take."""
    blueprint = blueprint_of(job)
    features, model = blueprint.features, make_model(blueprint, training=False)
    rng = generator(blueprint.seed, Purpose.TRAINING)

    def records(count: int, least: float, most: float) -> list[bytes]:
        """Each list fills between these shares of its slots."""
        lists = {each.key: each.slots or 1 for each in features if each.is_list}
        fill = {each.key: (1, 1) for each in features}
        fill.update({key: (int(least * slots), int(most * slots)) for key, slots in lists.items()})
        return format_records(features, draw_columns(features, fill, count, rng))

    with model.graph.as_default(), plain_session() as session:
        session.run(tf.global_variables_initializer())
        session.run(tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS))
        outputs = {}
        full = session.run(model.outputs, {model.records: records(_BATCH, 1, 1)})
        for key, value in full.items():
            shape = [-1, *np.shape(value)[1:]] if np.shape(value)[:1] == (_BATCH,) else None
            outputs[key] = {"dtype": model.outputs[key].dtype.name, "shape": shape}
        floats = [
            key for key, each in outputs.items() if each["shape"] and "float" in each["dtype"]
        ]

        def scores(batch: list[bytes]) -> np.ndarray:
            found = session.run(model.outputs, {model.records: batch})
            rows = [np.reshape(found[key], (len(batch), -1)) for key in floats]
            return np.hstack([np.zeros((len(batch), 1)), *rows])

        def difference(batch: list[bytes]) -> float:
            """Between the batch and its records alone. Not finite if either gets no scores."""
            try:
                alone = np.vstack([scores([record]) for record in batch])
                return float(np.abs(scores(batch) - alone).max())
            except (tf.errors.OpError, ValueError):
                return np.inf

        is_independent = difference(records(4, 1, 1)) < _TOLERANCE
        bound = _TOLERANCE if is_independent else np.inf
        takes_short_lists = difference([*records(4, 0, 1), *records(1, 0, 0)]) < bound
    return {
        "outputs": outputs,
        "is_independent": is_independent,
        "takes_short_lists": takes_short_lists,
    }
