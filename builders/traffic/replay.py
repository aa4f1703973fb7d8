"""Records with a fitted case's statistics.

Drawing each id by its frequency would miss a third of those that occur once. So ids and lengths are
dealt like a shuffled deck, which has each as often as the sample had.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recqual.core.config.declaration import Traffic
from recqual.worker.data import drawing
from recqual.worker.features import Feature, Fill

_FLOATS = 4096
_ROUNDS = 4


def quantile_levels(count: int) -> np.ndarray:
    """Closer together in the tails, where the values are further apart."""
    return np.asarray(np.sin(np.linspace(0, np.pi / 2, count)) ** 2)


def mixed(numbers: np.ndarray) -> np.ndarray:
    """A hash that maps no two 64-bit numbers to one."""
    for factor in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        numbers = (numbers ^ numbers >> np.uint64(31)) * np.uint64(factor)
    return np.asarray(numbers ^ numbers >> np.uint64(31))


class _Deck:
    """The numbers below `size` in a random order, again and again. It stores none of them."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self._size, self._dealt = size, 0
        self._keys = rng.integers(2**62, size=_ROUNDS).astype(np.uint64)
        self._bits = np.uint64((size.bit_length() + 1) // 2)

    def deal(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The cards, and for each how often the deck had been used up."""
        passes, cards = np.divmod(np.arange(self._dealt, self._dealt + count), self._size)
        self._dealt += count
        left = np.arange(count)
        while left.size:  # a Feistel network shuffles a power of two, so it may take a few tries
            cards[left] = self._shuffled(
                cards[left].astype(np.uint64), passes[left].astype(np.uint64)
            )
            left = left[cards[left] >= self._size]
        return cards, passes

    def _shuffled(self, cards: np.ndarray, passes: np.ndarray) -> np.ndarray:
        mask = (np.uint64(1) << self._bits) - np.uint64(1)
        high, low = cards >> self._bits, cards & mask
        for key in self._keys:
            high, low = low, high ^ mixed(low + key + (passes << np.uint64(32))) & mask
        return np.asarray(high << self._bits | low)


class _Replayed:
    def __init__(self, traffic: Traffic, rng: np.random.Generator) -> None:
        self._lengths, records = np.array(traffic.lengths).T
        self._length_ends = np.cumsum(records)
        self._length_deck = _Deck(int(records.sum()), rng)
        self._times, self._ids = np.array(sorted(traffic.reuse, reverse=True) or [(1, 1)]).T
        self._id_ends = np.cumsum(self._times * self._ids)
        self._id_deck = _Deck(int(self._id_ends[-1]), rng)

    def counts(self, records: int) -> np.ndarray:
        cards, _ = self._length_deck.deal(records)
        return np.asarray(self._lengths[np.searchsorted(self._length_ends, cards, "right")])

    def ranks(self, count: int) -> np.ndarray:
        """1 is the most frequent. An id that occurred once gives way to a new one in each pass."""
        cards, passes = self._id_deck.deal(count)
        bins = np.searchsorted(self._id_ends, cards, "right")
        times, ids = self._times[bins], self._ids[bins]
        ranks = np.cumsum(self._ids)[bins] - (self._id_ends[bins] - 1 - cards) // times
        return np.asarray(ranks + (times == 1) * passes * ids)


def as_in_traffic(feature: Feature, traffic: Traffic | None) -> Feature:
    """With the values that stand for its codes."""
    if traffic and feature.type == "float" and traffic.quantiles:
        known = quantile_levels(len(traffic.quantiles))
        floats = np.interp(np.linspace(0, 1, _FLOATS), known, traffic.quantiles)
        return replace(feature, vocabulary=tuple(f"{each:.5g}" for each in floats))
    if traffic and feature.type == "string" and not feature.vocabulary:
        # Four strings are drawn for each bucket, which leaves room for those of later passes.
        different = sum(ids for _, ids in traffic.reuse)
        return replace(feature, buckets=max(1, different), characters=traffic.characters)
    return feature


class Replay:
    def __init__(
        self, features: Sequence[Feature], traffic: Mapping[str, Traffic], rng: np.random.Generator
    ) -> None:
        self._features, self._rng, self._traffic = features, rng, traffic
        self._replayed = {key: _Replayed(each, rng) for key, each in traffic.items()}

    def draw(self, fill: Fill, count: int) -> drawing.Columns:
        columns = drawing.draw_columns(self._features, fill, count, self._rng)
        for feature in sorted(self._features, key=lambda each: bool(each.length_of)):
            if replayed := self._replayed.get(key := feature.key):
                counts = replayed.counts(count).clip(*fill[key])
                if feature.length_of:
                    counts = columns[feature.length_of].counts.clip(*fill[key])
                columns[key] = column = columns[key]._replace(counts=counts)
                if self._traffic[key].reuse:
                    ranks = replayed.ranks(int(counts.sum()))
                    size = drawing.vocabulary(feature)
                    column.codes[column.filled()] = drawing.id_of_rank(ranks % size, size)
        return drawing.as_declared(self._features, fill, columns)
