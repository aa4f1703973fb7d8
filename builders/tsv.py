"""A family's seeded records, as a TSV or in memory."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from recqual.builders.entries import sound_features
from recqual.builders.traffic.replay import Replay, as_in_traffic
from recqual.core.family import Family
from recqual.core.files import replacing
from recqual.worker.data.drawing import Column, Columns, Purpose, draw_columns, generator
from recqual.worker.data.formatting import format_records, format_rows
from recqual.worker.features import Feature, Fill

_HEADER = b"id\tmodel_input\n"
# Enough to hide Python's overhead, and few enough to stay in the cache.
_VALUES_AT_ONCE = 100_000
_CHUNKS_AHEAD = 2
_BYTES_BETWEEN_ADVICE = 4 << 20


def write_tsv(family: Family, case: str, path: Path, rows: int | None = None) -> None:
    """Write the first `rows` records of `case` (by default as many as it declares), atomically."""
    fill = family.fill(case)
    rows = family.declaration.cases[case].rows if rows is None else rows
    with replacing(path) as file:
        file.write(_HEADER)
        advised = 0
        for lines in _lines(family, case, fill, rows):
            file.write(lines)
            if file.tell() - advised > _BYTES_BETWEEN_ADVICE:
                # On this advice Linux starts writing out, so the last sync has little to wait for.
                os.posix_fadvise(file.fileno(), advised, 0, os.POSIX_FADV_DONTNEED)
                advised = file.tell()


def draw_records(
    family: Family, case: str, count: int, stream: int = 0, fill: Fill | None = None
) -> list[bytes]:
    """Records of `case`. Stream 0 is the TSV's; `fill` replaces the counts of the keys it names."""
    chunks = _chunks(family, case, family.fill(case) | (fill or {}), count, stream)
    features = _features(family, case)
    return [record for _, columns in chunks for record in format_records(features, columns)]


def _features(family: Family, case: str) -> list[Feature]:
    traffic = family.declaration.cases[case].traffic
    return [as_in_traffic(each, traffic.get(each.key)) for each in sound_features(family)]


def _lines(family: Family, case: str, fill: Fill, rows: int) -> Iterator[bytes]:
    """A second thread formats each chunk, while this one draws the next and writes the last."""
    features = _features(family, case)
    ahead: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(1) as formatter:
        for first, columns in _chunks(family, case, fill, rows, stream=0):
            ahead.append(formatter.submit(format_rows, features, columns, first))
            if len(ahead) > _CHUNKS_AHEAD:
                yield ahead.popleft().result()
        yield from (lines.result() for lines in ahead)


def _chunks(
    family: Family, case: str, fill: Fill, count: int, stream: int
) -> Iterator[tuple[int, Columns]]:
    """Chunks with the number of their first record. Each is drawn whole, whatever `count` is."""
    declared = family.declaration.cases[case]
    exponent = declared.zipf_exponent if declared.ids == "zipf" else None
    rng = generator(family.declaration.seed, Purpose.TSV, stream)
    size = 1 + _VALUES_AT_ONCE // sum(most + 1 for _, most in fill.values())
    features = _features(family, case)
    replay = Replay(features, declared.traffic, rng) if declared.traffic else None
    for first in range(0, count, size):
        columns = (
            replay.draw(fill, size) if replay else draw_columns(features, fill, size, rng, exponent)
        )
        kept = slice(count - first)
        yield first, {key: Column(c.codes[kept], c.counts[kept]) for key, c in columns.items()}
