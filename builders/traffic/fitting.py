"""A case with the statistics of a sample of real records, and none of their ids or words."""

import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recqual.analysis.records import check_records, texts_by_key
from recqual.analysis.tsv import Records
from recqual.builders.traffic.sketches import Reuse, Spread
from recqual.core.config.declaration import Case, Traffic
from recqual.core.config.family import CASE_FORMAT
from recqual.core.config.toml_writing import toml_key, toml_pairs
from recqual.core.errors import InputError
from recqual.core.family import Family
from recqual.worker.features import Feature

_MOST_ROWS = 1_000_000
_HEAD = """\
# The statistics of a sample of real records. It holds none of their ids or words.
#   lengths     [values, records that have so many]; with 0 values a feature is empty
#   reuse       [occurrences, ids that have about so many]
#   characters  of a string, on average
#   quantiles   of floats, from the least to the greatest, and closer together near both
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
        if problems := check_records(part, features).problems:
            raise InputError(f"{problems[0]}. Mend the sample, or {family.place('features')}.")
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
