"""bst_mmoe in float64 NumPy. It shares no code with the graph."""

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

    def normalised(x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
        return np.asarray(x * stored[f"{name}/weights"] + stored[f"{name}/bias"])

    def encoded(steps: np.ndarray) -> np.ndarray:
        x = steps * np.sqrt(steps.shape[1]) + stored["block/positions"][: len(steps)]
        projected = (affine(x, f"block/{part}") for part in ("query", "key", "value"))
        by_head = zip(*(np.hsplit(each, network["heads"]) for each in projected), strict=True)
        heads = [_softmax(q @ k.T / np.sqrt(k.shape[1])) @ v for q, k, v in by_head]
        x = normalised(x + affine(np.hstack(heads), "block/output"), "block/attention_norm")
        inner = np.maximum(affine(x, "block/inner/0"), 0)
        return normalised(x + affine(inner, "block/outer"), "block/outer_norm")

    def joined(record: dict[str, list[float]]) -> np.ndarray:
        singles = (feature.key for feature in family.features if not feature.is_list)
        fields = {key: rows(key, record[key]).sum(axis=0) for key in singles}
        steps = np.vstack([np.hstack([fields["item"], fields["category"]]), history(record)])
        return np.hstack([*fields.values(), encoded(steps).mean(axis=0)])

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
