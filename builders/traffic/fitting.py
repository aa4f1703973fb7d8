"""A case with the statistics of a sample of real records, and none of their ids or words.

The memory that it takes does not grow with the sample.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recqual.analysis.records import check_records, texts_by_key
from recqual.analysis.tsv import Records
from recqual.builders.traffic.replay import mixed, quantile_levels
from recqual.core.config.declaration import Case, Traffic
from recqual.core.config.family import CASE_FORMAT
from recqual.core.config.toml_files import toml_key, toml_pairs
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.worker.features import Feature

_MOST_ROWS = 1_000_000
_HEAD = """\
# The statistics of a sample of real records. It holds none of their ids or words.
#   lengths     [values, records that have so many]; with 0 values a feature is empty
#   reuse       [occurrences, ids that have about so many]
#   characters  of a string, on average
#   quantiles   of floats, to two digits, from the least to the greatest, and closer near both
"""


class _Watched:
    def __init__(self, feature: Feature) -> None:
        self._feature, self._characters = feature, 0
        self._lengths: Counter[int] = Counter()
        self._reuse, self._spread = Reuse(), Spread()

    def add(self, texts: Sequence[bytes]) -> None:
        self._lengths.update(text.count(b",") + 1 if text else 0 for text in texts)
        if not (joined := b",".join(filter(None, texts))):
            return
        if self._feature.type == "float":
            self._spread.add(np.fromstring(joined, sep=","))
        elif self._feature.type == "id":
            self._reuse.add(np.fromstring(joined, np.int64, sep=","))
        elif self._feature.type == "string":
            words = joined.split(b",")
            self._characters += sum(map(len, words))
            self._reuse.add(np.fromiter(map(zlib.crc32, words), np.int64, len(words)))

    def traffic(self) -> Traffic:
        values = sum(length * records for length, records in self._lengths.items())
        return Traffic(
            lengths=sorted(self._lengths.items()),
            reuse=self._reuse.bins(),
            characters=min(4096, round(self._characters / max(1, values))),
            quantiles=self._spread.quantiles(),
        )


def fit_case(sample: Path, family: Family) -> Case:
    features, rows = family.features, 0
    watched = {feature.key: _Watched(feature) for feature in features}
    for part in Records.in_parts(sample):
        if problems := check_records(part, family.features_of_traffic).problems:
            raise InputError(f"{problems[0]}. Fix the sample, or {family.place('features')}.")
        for key, texts in texts_by_key(list(part), features).items():
            watched[key].add(texts)
        rows += len(part)
    traffic = {key: each.traffic() for key, each in watched.items()}
    fill: dict[str, int | list[int]] = {
        each.key: [traffic[each.key].lengths[0][0], traffic[each.key].lengths[-1][0]]
        for each in features
        if not each.length_of
    }
    return Case(fill=fill, rows=min(rows, _MOST_ROWS), traffic=traffic)


def case_toml(case: Case) -> str:
    lines = [
        f"{_HEAD}format = {CASE_FORMAT}",
        f"rows = {case.rows}",
        "\n[fill]",
        *toml_pairs(case.fill),
    ]
    for key, traffic in case.traffic.items():
        lines.append(f"\n[traffic.{toml_key(key)}]  # empty in {traffic.empty_share:.1%}")
        lines += toml_pairs(traffic.model_dump(mode="json", exclude_defaults=True))
    return "\n".join(lines) + "\n"


_KEPT = 16_384
_BUFFERED = 65_536
_EXACT_UP_TO, _BIN_GROWTH = 16, 1.1
_QUANTILES = 65
_DIGITS = 2  # of a float. A quantile, above all the least and the greatest, is a real value
_MOST_FLOAT = 3.4e38  # just below the greatest float32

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
        rounded = np.array([float(f"{each:.{_DIGITS}g}") for each in found])
        return list(np.clip(rounded, -_MOST_FLOAT, _MOST_FLOAT).tolist())
