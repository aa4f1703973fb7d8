"""The trial job: run a new twin on generated records, and learn what its graph does not state."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from recqual.worker.data import drawing
from recqual.worker.data.formatting import format_records
from recqual.worker.model.build import plain_session
from recqual.worker.model.graph import Blueprint, Model, blueprint_of, make_model
from recqual.worker.model.stored import marks
from recqual.worker.model.stored.calibration import calibrate, frozen_factors

# A prime, which no other size of an output is likely to be.
_BATCH = 37
_ALONE = 4
_TOLERANCE = 1e-5


def run(job: Mapping[str, Any]) -> dict[str, Any]:
    """Each output's type and shape, with -1 for the batch, and what records the graph can take."""
    blueprint = blueprint_of({**job, "network": {**job["network"], marks.THAW: True}})
    model = make_model(blueprint, training=False)
    with model.graph.as_default(), plain_session() as session:
        session.run(tf.global_variables_initializer())
        session.run(tf.get_collection(tf.GraphKeys.TABLE_INITIALIZERS))
        calibrate(session, model, blueprint)
        return {**_Trial(session, model, blueprint).findings(), "factors": frozen_factors(session)}


class _Trial:
    def __init__(self, session: tf.Session, model: Model, blueprint: Blueprint) -> None:
        self._session, self._model, self._features = session, model, blueprint.features
        self._rng = drawing.generator(blueprint.seed, drawing.Purpose.TRAINING)
        self._scored: list[str] = []
        self._is_independent = False

    def findings(self) -> dict[str, Any]:
        lists = [each for each in self._features if each.is_list and not each.length_of]
        full = {each.key: each.width() for each in lists}
        records, outputs = self._records(full), {}
        found = self._run(records)
        for key, value in found.items():
            shape = [-1, *np.shape(value)[1:]] if np.shape(value)[:1] == (_BATCH,) else None
            outputs[key] = {"dtype": self._model.outputs[key].dtype.name, "shape": shape}
        self._scored = [
            k for k, each in outputs.items() if each["shape"] and "float" in each["dtype"]
        ]
        together = self._scores(records)
        if not np.isfinite(together).all():
            raise ValueError("its scores are NaN or infinite")
        self._is_independent = _agree(together[:_ALONE], self._alone(records))
        return {
            "outputs": outputs,
            "is_independent": self._is_independent,
            "is_order_free": _agree(together, self._scores(records[::-1])[::-1]),
            "least": self._shortest(full),
            "atol": max((_rounding(found[key]) for key in self._scored), default=0.0),
        }

    def _shortest(self, full: dict[str, int]) -> dict[str, int]:
        """For each list, whether it may be empty, needs one value, or needs all its slots."""
        least = dict.fromkeys(full, 0)
        if not full or self._takes(least):
            return least
        least = dict(full)
        for key in full:
            least[key] = next((n for n in (0, 1) if self._takes({**least, key: n})), full[key])
        return least

    def _takes(self, least: dict[str, int]) -> bool:
        records = self._records(least)
        try:
            together, alone = self._scores(records), self._alone(records)
        except (tf.errors.OpError, ValueError):
            return False
        is_finite = np.isfinite(together).all() and np.isfinite(alone).all()
        return bool(is_finite and (not self._is_independent or _agree(together[:_ALONE], alone)))

    def _records(self, least: dict[str, int]) -> list[bytes]:
        """The first has the fewest and lowest values, and the second the most and highest."""
        features = [replace(f, least=least.get(f.length_of or f.key, 0)) for f in self._features]
        fill = {f.key: (f.least, f.width()) if f.is_list else (1, 1) for f in features}
        columns = drawing.draw_columns(features, fill, _BATCH, self._rng)
        for feature in features:
            codes, counts = columns[feature.key]
            codes[0], codes[1], counts[:2] = 0, drawing.vocabulary(feature) - 1, fill[feature.key]
        return format_records(features, drawing.as_declared(features, fill, columns))

    def _run(self, records: list[bytes]) -> Any:
        return self._session.run(self._model.outputs, {self._model.records: records})

    def _scores(self, records: list[bytes]) -> np.ndarray:
        found = self._run(records)
        rows = [np.reshape(found[key], (len(records), -1)) for key in self._scored]
        return np.hstack([np.zeros((len(records), 1)), *rows])

    def _alone(self, records: list[bytes]) -> np.ndarray:
        return np.vstack([self._scores([record]) for record in records[:_ALONE]])


def _rounding(values: np.ndarray) -> float:
    """Near 0, an embedding or a logit keeps the rounding error of the terms that cancelled."""
    if not values.size or not values.min() < 0 < values.max():
        return 0.0
    return float(f"{_TOLERANCE * np.sqrt(np.mean(np.square(values, dtype=np.float64))):.0e}")


def _agree(found: np.ndarray, wanted: np.ndarray) -> bool:
    """By the contract's rule."""
    return bool((np.abs(found - wanted) <= _TOLERANCE * np.maximum(1, np.abs(wanted))).all())
