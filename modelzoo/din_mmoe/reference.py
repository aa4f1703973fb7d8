"""din_mmoe in float64 NumPy. It shares no code with the graph."""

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

    def history(record: dict[str, list[float]]) -> np.ndarray:
        """A row a step and no padding, so that no mask is needed."""
        halves = [rows(key, record[f"{key}_history"]) for key in ("item", "category")]
        length = max(map(len, halves))
        return np.hstack([np.pad(half, [(0, length - len(half)), (0, 0)]) for half in halves])

    def attended(target: np.ndarray, steps: np.ndarray) -> np.ndarray:
        x = np.array([np.hstack([target, step, target - step, target * step]) for step in steps])
        for layer in range(len(network["attention_widths"])):
            x = _sigmoid(affine(x, f"attention/{layer}"))
        return np.asarray(_softmax(affine(x, "attention/logit").ravel()) @ steps)

    def joined(record: dict[str, list[float]]) -> np.ndarray:
        user, *halves = (rows(key, record[key]).sum(axis=0) for key in ("user", "item", "category"))
        target, steps = np.hstack(halves), history(record)
        mean = interest = np.zeros_like(target)
        if len(steps):
            mean, interest = steps.mean(axis=0), attended(target, steps)
        return np.hstack([user, target, mean, target * mean, interest])

    top = mlp(np.array([joined(record) for record in records]), "top", "top_widths")
    experts = [mlp(top, f"experts/{n}", "expert_widths") for n in range(network["experts"])]
    outputs = {}
    for task in ("ctr", "cvr"):
        mixed = np.einsum("re,erw->rw", _softmax(affine(top, f"{task}/gate")), np.array(experts))
        tower = mlp(mixed, f"{task}/tower", "tower_widths")
        outputs[task] = _sigmoid(affine(tower, f"{task}/head"))
    return outputs


def _softmax(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))
