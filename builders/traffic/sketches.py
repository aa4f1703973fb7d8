"""What a stream of values is like, in memory that does not grow with it."""

import numpy as np

from recqual.builders.traffic.replay import mixed, quantile_levels

_KEPT = 16_384
_BUFFERED = 65_536
_EXACT_UP_TO, _BIN_GROWTH = 16, 1.1
_QUANTILES = 65
_DIGITS = 4  # of a float, too few to give an id away

_Counts = tuple[np.ndarray, np.ndarray]  # keys, and how often each occurred


class Reuse:
    """How many ids occur how often. It is exact for up to 16,384 different ids.

    Of more, it counts the most frequent, and a sample of the others. That is chosen by a hash of
    the id, so each is counted every time or never.
    """

    def __init__(self) -> None:
        self._waiting: list[np.ndarray] = []
        self._total = self._merged = self._dropped = 0
        self._frequent: _Counts = np.zeros(0, np.uint64), np.zeros(0, np.int64)
        self._sampled = self._frequent

    def add(self, ids: np.ndarray) -> None:
        self._waiting.append(mixed(ids.astype(np.uint64)))
        self._total += len(ids)
        if self._total - self._merged >= _BUFFERED:
            self._merge()

    def bins(self) -> list[tuple[int, int]]:
        """Each count of occurrences, with the number of ids that have about that count."""
        self._merge()
        # The least frequent of those may have been dropped and met again, so their counts are low.
        is_sure = self._frequent[1] > 4 * self._dropped
        keys, counts = (each[is_sure] for each in self._frequent)
        others = self._sampled[1][~np.isin(self._sampled[0], keys)]
        times = np.concatenate([counts, others])
        scale = (self._total - counts.sum()) / max(1, others.sum())
        ids = np.concatenate([np.ones(len(counts)), np.full(len(others), scale)])
        steps = np.log(np.maximum(times / _EXACT_UP_TO, 1)) / np.log(_BIN_GROWTH)
        bins = np.minimum(times, _EXACT_UP_TO) + np.ceil(steps).astype(int)
        totals = zip(np.bincount(bins, ids * times), np.bincount(bins, ids), strict=True)
        return [(round(values / count), max(1, round(count))) for values, count in totals if count]

    def _merge(self) -> None:
        new = np.concatenate([np.zeros(0, np.uint64), *self._waiting])
        self._waiting, self._merged = [], self._total
        keys, counts = _counted(self._sampled, new)
        self._sampled = keys[:_KEPT].copy(), counts[:_KEPT].copy()
        keys, counts = _counted(self._frequent, new)
        kept, dropped = np.split(np.argsort(-counts, kind="stable"), [_KEPT])
        self._dropped = max(self._dropped, counts[dropped].max(initial=0))
        self._frequent = keys[kept], counts[kept]


def _counted(known: _Counts, new: np.ndarray) -> _Counts:
    """In the order of the keys."""
    keys, places = np.unique(np.concatenate([known[0], new]), return_inverse=True)
    weights = np.concatenate([known[1], np.ones(len(new))])
    return keys, np.bincount(places, weights).astype(np.int64)


class Spread:
    """The quantiles of floats, from an even sample of them. The range is that of all."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._values = self._lots = self._range = np.zeros(0)

    def add(self, values: np.ndarray) -> None:
        both = np.concatenate([self._range, values])
        self._range = np.array([both.min(), both.max()])
        lots = np.concatenate([self._lots, self._rng.random(len(values))])
        kept = np.argpartition(lots, min(_KEPT, len(lots)) - 1)[:_KEPT]
        self._values, self._lots = np.concatenate([self._values, values])[kept], lots[kept]

    def quantiles(self) -> list[float]:
        if not self._values.size:
            return []
        found = np.quantile(self._values, quantile_levels(_QUANTILES))
        found[[0, -1]] = self._range
        return [float(f"{each:.{_DIGITS}g}") for each in found]
