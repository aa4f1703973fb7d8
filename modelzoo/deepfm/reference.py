"""deepfm in float64 NumPy. It shares no code with the graph."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from recqual.core.family import Family


def scores(
    weights: Mapping[str, np.ndarray], records: list[dict[str, list[float]]], family: Family
) -> dict[str, np.ndarray]:
    """Each output, [len(records), 1], of parsed records, from the export's variables by name."""
    network = family.declaration.network
    stored = dict(weights)

    def rows(table: str, ids: list[float]) -> np.ndarray:
        return stored[f"tables/{table}"][np.array(ids, np.int64)].astype(np.float64)

    def affine(x: np.ndarray, name: str) -> np.ndarray:
        return np.asarray(x @ stored[f"{name}/weights"] + stored[f"{name}/bias"])

    def mlp(x: np.ndarray, name: str, widths: str) -> np.ndarray:
        for layer in range(len(network[widths])):
            x = np.maximum(affine(x, f"{name}/{layer}"), 0)
        return x

    def logit(record: dict[str, list[float]]) -> np.ndarray:
        floats = np.zeros(family.declaration.features["I"].slots or 0)
        floats[: len(record["I"])] = record["I"]
        fields = {key: ids for key, ids in record.items() if key != "I"}
        vectors = [rows(key, ids).sum(axis=0) for key, ids in fields.items()]
        linear = floats @ stored["linear/weights"]
        linear += sum(rows(f"{key}_dim1", ids).sum() for key, ids in fields.items())
        pairs = sum(first * second for first, second in combinations(vectors, 2))
        dnn = mlp(np.hstack([floats, *vectors]), "dnn", "dnn_widths")
        return affine(mlp(np.hstack([linear, pairs, dnn]), "final", "final_widths"), "head")

    return {"score": 0.5 + 0.5 * np.tanh(np.array([logit(record) for record in records]) / 2)}
