"""dssm in float64 NumPy. It shares no code with the graph."""

from collections.abc import Mapping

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

    def direction(record: dict[str, list[float]], side: str) -> np.ndarray:
        fields = [rows(key, ids) for key, ids in record.items() if key.startswith(side)]
        means = np.hstack([field.sum(axis=0) / max(len(field), 1) for field in fields])
        vector = affine(mlp(means, side, "tower_widths"), f"{side}/vector")
        return np.asarray(vector / np.linalg.norm(vector))

    def logit(record: dict[str, list[float]]) -> np.ndarray:
        cosine = direction(record, "user") @ direction(record, "item")
        return np.asarray(cosine * stored["cosine/weights"] + stored["cosine/bias"])

    return {"score": 0.5 + 0.5 * np.tanh(np.array([logit(record) for record in records]) / 2)}
