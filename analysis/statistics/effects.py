"""What each choice costs, from rounds in which several combinations of them were measured."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

import numpy as np

from recqual.analysis.statistics.intervals import UNKNOWN, Interval
from recqual.analysis.statistics.tails import t_quantile

Setting = TypeVar("Setting", bound=Hashable)
_LEAST_DEGREES_OF_FREEDOM = 3


class Effects(Generic[Setting]):
    """Least squares: the log of a cost is its round's term, plus one for each of its choices.

    Choices that are worth more or less together count as noise, and so widen the intervals.
    """

    def __init__(
        self,
        costs: Mapping[Setting, Mapping[int, float]],
        choices: Callable[[Setting], Iterable[Hashable]],
    ) -> None:
        rows = [
            ([("round", number), *choices(setting)], math.log(cost))
            for setting, by_round in costs.items()
            for number, cost in by_round.items()
        ]
        terms = dict.fromkeys(term for own, _ in rows for term in own)
        self._choices, self._columns = choices, {term: n for n, term in enumerate(terms)}
        design = np.array([self._row(own) for own, _ in rows]).reshape(len(rows), len(terms))
        logs, inverse = np.array([log for _, log in rows]), np.linalg.pinv(design, 1e-9)
        self._terms, self._covariance = inverse @ logs, inverse @ inverse.T
        self._estimable = inverse @ design
        self._freedom = len(rows) - round(self._estimable.trace())
        self._variance = np.square(logs - design @ self._terms).sum() / max(1, self._freedom)

    def estimate(self, setting: Setting) -> float:
        """For ranking: the log of its cost, but for a constant."""
        return float(self._row(self._choices(setting)) @ self._terms)

    def ratio(self, candidate: Setting, baseline: Setting, level: float = 0.975) -> Interval:
        """Unknown if the rounds do not tell the two apart from their own drift."""
        after, before = (set(self._choices(each)) for each in (candidate, baseline))
        contrast = self._row(after) - self._row(before)
        is_known = all(term in self._columns for term in after ^ before)
        if not (is_known and np.allclose(self._estimable @ contrast, contrast, atol=1e-6)):
            return UNKNOWN
        log = float(contrast @ self._terms)
        if self._freedom < _LEAST_DEGREES_OF_FREEDOM:
            return Interval(math.exp(log))
        error = math.sqrt(max(0.0, self._variance * (contrast @ self._covariance @ contrast)))
        reach = t_quantile(self._freedom + 1, level) * error
        return Interval(math.exp(log), math.exp(log - reach), math.exp(log + reach))

    def _row(self, terms: Iterable[Hashable]) -> np.ndarray:
        row = np.zeros(len(self._columns))
        row[[self._columns[term] for term in terms if term in self._columns]] = 1
        return row
