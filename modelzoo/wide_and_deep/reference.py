"""wide_and_deep in float64 NumPy. It shares no code with the graph."""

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

    def deep_input(record: dict[str, list[float]]) -> np.ndarray:
        floats = np.zeros(family.declaration.features["I"].slots or 0)
        floats[: len(record["I"])] = record["I"]
        return np.hstack([floats, *(rows(key, record[key]).sum(axis=0) for key in fields)])

    def wide(record: dict[str, list[float]]) -> float:
        of_floats = np.array(record["I"]) @ stored["wide/weights"][: len(record["I"])]
        return float(of_floats + sum(rows(f"{key}_dim1", record[key]).sum() for key in fields))

    fields = [feature.key for feature in family.features if feature.key != "I"]
    deep = affine(
        mlp(np.array([deep_input(each) for each in records]), "deep", "deep_widths"), "head"
    )
    logits = deep + np.array([[wide(record)] for record in records])
    return {"score": 0.5 + 0.5 * np.tanh(logits / 2)}
