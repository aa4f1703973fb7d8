"""Did a window hold still? The ten-sample rule for its cost, and a rule for its backlog."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

_STRETCHES, _LEAST_BACKLOG, _LEAST_ERRORS = 4, 5, 4


@dataclass(frozen=True)
class Stability:
    stable: bool
    # How far the second half's median is from the first's, as a share of the first's.
    drift: float | None
    # How many samples lie within the spread of the overall median.
    within: int
    # How far the figure may be off, as a share. None where too few samples have a value.
    movement: float | None


def judge_stability(
    samples: Sequence[float], drift: float = 0.05, spread: float = 0.05, within: int = 8
) -> Stability:
    """Samples are in time order. One without a value (NaN or inf) lies outside any spread."""
    values = [float(sample) if math.isfinite(sample) else math.inf for sample in samples]
    half = len(values) // 2
    if not half:
        return Stability(False, None, 0, None)
    drifted = _distance(median(values[-half:]), median(values[:half]))
    centre = median(values)
    distances = sorted(_distance(value, centre) for value in values)
    near = sum(distance <= spread for distance in distances)
    scatter = [0.0, *distances][within] if within <= len(distances) else math.inf
    movement = max(drifted, scatter)
    return Stability(
        stable=drifted <= drift and near >= within,
        drift=drifted if math.isfinite(drifted) else None,
        within=near,
        movement=movement if math.isfinite(movement) else None,
    )


def has_growing_backlog(due_s: np.ndarray, latency_s: np.ndarray) -> bool:
    """Whether latency rose steadily up to the window's end, and requests piled up.

    A stall, or a latency that is high and level, is no growing backlog. By chance, a queue that
    just keeps up gains about the square root of its requests.
    """
    due, latency = due_s, latency_s
    # The whole window, its last half, its last quarter, and so on.
    while len(due) >= 2 * _STRETCHES:
        steps = np.diff([stretch.mean() for stretch in np.array_split(latency, _STRETCHES)])
        error_s = np.diff(latency).std() / math.sqrt(len(due) / _STRETCHES)
        if steps.min() > steps.mean() / 4 and steps.sum() > _LEAST_ERRORS * error_s:
            gained_s = steps.mean() * _STRETCHES
            piled_up = len(due) * gained_s / (due[-1] - due[0] + gained_s)
            if piled_up >= max(_LEAST_BACKLOG, math.sqrt(len(due_s))):
                return True
        due, latency = due[len(due) // 2 :], latency[len(due) // 2 :]
    return False


def _distance(value: float, reference: float) -> float:
    if math.isinf(reference):
        return math.inf
    if reference == 0:
        return 0.0 if value == 0 else math.inf
    # Rounded, so that 1.05 is within 5% of 1.
    return round(abs(value - reference) / abs(reference), 12)
