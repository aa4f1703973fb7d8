"""wd_dcn in plain float64 NumPy, to check an export against. It shares no code with the graph."""

from collections.abc import Mapping

import numpy as np

from recqual.core.family import Family


def scores(
    weights: Mapping[str, np.ndarray], records: list[dict[str, list[float]]], family: Family
) -> dict[str, np.ndarray]:
    """`score`, [len(records), 1], of parsed records, from the export's variables by name."""
    features = {feature.key: feature for feature in family.features}
    network = family.declaration.network

    def weight(name: str) -> np.ndarray:
        return np.asarray(weights[name], np.float64)

    def embeddings(record: dict[str, list[float]], key: str) -> np.ndarray:
        table = weights[f"tables/{features[key].table}"]
        return np.asarray(table[np.array(record[key], np.int64)], np.float64)

    def side_by_side(key: str) -> np.ndarray:
        flat = np.zeros((len(records), (features[key].slots or 0) * (features[key].dim or 0)))
        for row, record in zip(flat, records, strict=True):
            filled = embeddings(record, key).ravel()
            row[: filled.size] = filled
        return flat

    def affine(x: np.ndarray, name: str) -> np.ndarray:
        return np.asarray(x @ weight(f"{name}/weights") + weight(f"{name}/bias"))

    def tower(x: np.ndarray, name: str) -> np.ndarray:
        for layer in range(len(network[f"{name}_widths"])):
            x = np.maximum(affine(x, f"{name}/{layer}"), 0)
        return x

    deep, wide = side_by_side("t"), side_by_side("w")
    crossed = wide
    for layer in range(network["cross_layers"]):
        product = crossed @ weight(f"cross/{layer}/weights")
        crossed = wide * product + weight(f"cross/{layer}/bias") + crossed
    plain = np.array([embeddings(r, "p").sum(axis=0) / max(len(r["p"]), 1) for r in records])
    global_value = np.array([record["g"] or [0.0] for record in records])

    logit = (
        affine(np.hstack([tower(deep, "deep"), tower(wide, "wide")]), "joint_head")
        + affine(crossed, "cross_head")
        + affine(plain, "plain_head")
        + global_value * weight("global/weights")
    )
    return {"score": 0.5 + 0.5 * np.tanh(logit / 2)}
