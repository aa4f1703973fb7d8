"""How well scores fit labels, and how two models differ on the same records. Intervals are 95%."""

import math
from typing import Literal

import numpy as np

from recqual.analysis.statistics.intervals import UNKNOWN, Interval
from recqual.analysis.statistics.tails import t_quantile

Verdict = Literal["passed", "failed", "inconclusive"]

_Z = 1.959964
_LEAST_PROBABILITY = 1e-7
# A model fails only if the sample rules out that it is this much better than chance.
_NEAR_CHANCE = 0.05


def are_probabilities(scores: np.ndarray) -> bool:
    """`scores` is [records] for one probability each, or [records, classes]."""
    in_range = bool(((scores >= 0) & (scores <= 1)).all())
    return in_range and (scores.ndim == 1 or bool(np.allclose(scores.sum(axis=1), 1, atol=0.01)))


def hits(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray((scores > 0.5 if scores.ndim == 1 else scores.argmax(axis=1)) == labels)


def share_error(share: float, trials: float) -> float:
    return math.sqrt(share * (1 - share) / trials)


def share_interval(share: float, trials: float) -> Interval:
    """Wilson's, which keeps its width when every trial is a hit."""
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = _Z * math.sqrt(share * (1 - share) / trials + pull / trials / 4) / (1 + pull)
    return Interval(
        share, max(0.0, min(share, centre - reach)), min(1.0, max(share, centre + reach))
    )


def auc_interval(area: float, error: float, rarer_label: int) -> Interval:
    """Wilson's, at the sample size that the standard error implies.

    Constant or perfect scores have an error of 0. The rarer label's count is then the safe size.
    """
    return share_interval(area, area * (1 - area) / error**2 if error > 1e-12 else rarer_label)


def log_loss(scores: np.ndarray, labels: np.ndarray) -> Interval:
    if not are_probabilities(scores):
        return UNKNOWN
    if scores.ndim == 1:
        given = np.where(labels == 1, scores, 1 - scores)
    else:
        given = scores[np.arange(len(labels)), labels]
    losses = -np.log(given.clip(_LEAST_PROBABILITY, 1))
    mean = float(losses.mean())
    if len(losses) < 3:
        return Interval(mean, None, None)
    reach = t_quantile(len(losses)) * float(losses.std(ddof=1)) / math.sqrt(len(losses))
    return Interval(mean, max(0.0, mean - reach), mean + reach)


def paired_change(before: np.ndarray, after: np.ndarray) -> Interval:
    """The change in the share of hits, by Bonett and Price: one more record is taken to have
    changed each way, so that a few records on which two models agree prove little."""
    won, lost, count = int((after & ~before).sum()), int((before & ~after).sum()), len(before)
    up, down = (won + 1) / (count + 2), (lost + 1) / (count + 2)
    reach = _Z * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
    return Interval((won - lost) / count, max(-1.0, up - down - reach), min(1.0, up - down + reach))


def judge_skill(low: float, high: float, chance: float) -> Verdict:
    if low > chance:
        return "passed"
    return "failed" if high < chance + _NEAR_CHANCE and chance < 1 else "inconclusive"


def judge_loss(low: float, high: float, accepted: float) -> Verdict:
    """Of a change, in which a loss is negative."""
    return "passed" if low >= -accepted else "failed" if high < -accepted else "inconclusive"


def paired_auc_change(labels: np.ndarray, before: np.ndarray, after: np.ndarray) -> Interval:
    """`after`'s AUC less `before`'s on the same records, by DeLong's method. Labels are bool."""

    def placements(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positive, negative = scores[labels], scores[~labels]
        return _share_below(negative, positive), _share_below(positive, negative)

    wins, losses = (new - old for old, new in zip(*map(placements, (before, after)), strict=True))
    change = float(wins.mean())
    reach = _Z * math.sqrt(wins.var(ddof=1) / wins.size + losses.var(ddof=1) / losses.size)
    return Interval(change, change - reach, change + reach)


def _share_below(others: np.ndarray, scores: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    twice = ordered.searchsorted(scores, "left") + ordered.searchsorted(scores, "right")
    return np.asarray(twice / (2 * ordered.size))
