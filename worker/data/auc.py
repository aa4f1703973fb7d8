"""The area under the ROC curve, and how sure it is."""

from __future__ import annotations

import numpy as np


def auc(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The AUC, with ties counted half, and its standard error by DeLong's method."""
    positive, negative = np.sort(scores[labels]), np.sort(scores[~labels])
    if min(positive.size, negative.size) < 2:
        raise ValueError("an AUC needs records of both labels: give the records more features")
    wins, losses = _share_below(negative, positive), _share_below(positive, negative)
    variance = wins.var(ddof=1) / wins.size + losses.var(ddof=1) / losses.size
    return float(wins.mean()), float(np.sqrt(variance))


def _share_below(ordered: np.ndarray, scores: np.ndarray) -> np.ndarray:
    twice = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return twice / (2 * ordered.size)
