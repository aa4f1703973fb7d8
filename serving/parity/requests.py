"""The requests of a search for wrong scores. Every mode gets the same, in the same order."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recqual.serving.client.flags import first_rows
from recqual.serving.model_under_test import ModelUnderTest

LARGEST_SIZE = 1024
_AROUND_POWERS = sorted(
    {min(2**n + step, LARGEST_SIZE) for n in range(1, 11) for step in (-1, 0, 1)}
)
_USUAL_SHARES = (1, 0.7, 0.3)  # the rows of a window, of turns, and of a warm-up
_SMALL_SIZES = (1, 1, 1, 2)
_MOST_BYTES = 32 << 20  # half of what a frame can hold
_ROWS_TOGETHER = 128  # neighbours in real traffic are often candidates for one user
_COPIES = 17
_EDGES_TOGETHER = 40


class Request(NamedTuple):
    records: Sequence[bytes]
    rows: Sequence[int | None] = ()  # where each lies in the TSV, if any does
    about: str = ""  # what its records are, if they are no rows
    # The load has no such size, so a server that is first to be asked may refuse it.
    is_optional: bool = False


class Requests:
    """Each method gives one part of the search. Rows are dealt out so that none comes twice."""

    def __init__(self, subject: ModelUnderTest, searched: np.ndarray) -> None:
        """`searched` is true for each row that has been sent, and is kept up to date elsewhere."""
        self._subject, self._searched = subject, searched
        self._batches = subject.host.settings.batches
        count = len(subject.records)
        # First those that a load reaches first.
        firsts = np.arange(0, count, _ROWS_TOGETHER)
        starts = zip(first_rows(count), _USUAL_SHARES, strict=True)
        reached = [(firsts - row + _ROWS_TOGETHER - 1) % count / share for row, share in starts]
        self._firsts = firsts[np.argsort(np.min(reached, axis=0), kind="stable")]
        self._next = (row for _ in itertools.count() for row in self._in_order())

    def _in_order(self) -> Iterator[int]:
        count = len(self._subject.records)
        return (row for at in self._firsts for row in range(at, min(at + _ROWS_TOGETHER, count)))

    def of_rows(self, rows: Iterable[int], is_optional: bool = False) -> Request:
        own = list(rows)
        return Request([self._subject.records[row] for row in own], own, "", is_optional)

    def ordinary(self, size: int, is_optional: bool = False) -> Request:
        return self.of_rows(itertools.islice(self._next, size), is_optional)

    def sizes_of_load(self) -> Iterator[Request]:
        return map(self.ordinary, self._batches.sizes)

    def other_sizes(self) -> Iterator[Request]:
        benchmark = self._subject.family.benchmark
        largest = (benchmark and benchmark.largest_batch) or LARGEST_SIZE
        for size in _AROUND_POWERS:
            if size <= largest and size not in self._batches.sizes:
                request = self.ordinary(size, is_optional=True)
                if sum(map(len, request.records)) < _MOST_BYTES:
                    yield request

    def many(self) -> Iterator[Request]:
        """Small ones, which cost little. A model may take nothing but the load's sizes."""
        sizes = itertools.cycle(_SMALL_SIZES)
        for size in itertools.islice(sizes, self._subject.family.declaration.parity.requests):
            yield self.ordinary(size, size not in self._batches.sizes)

    def remaining(self, wanted: np.ndarray) -> Iterator[Request]:
        """The rows of `wanted` that have not been sent, at the load's sizes."""
        left = wanted & ~self._searched
        rows = filter(left.__getitem__, self._in_order())
        for size in itertools.cycle(self._batches.sizes[::-1]):
            if not (own := list(itertools.islice(rows, size))):
                return
            yield self.of_rows([*own, *itertools.islice(self._next, size - len(own))])

    def edges(
        self, scored: Collection[bytes], refused: Mapping[bytes, Sequence[bytes]]
    ) -> Iterator[Request]:
        """Those that the reference scores, or refuses. A fault may need their place in a batch.

        Each refused one comes with a batch that it spoils for the reference, or an empty one.
        """
        edges, usual = self._subject.edge_records(), self._subject.records[0]
        for record, about in edges.named.items():
            if record in scored or record in refused:
                yield self._of([record], about)
            if batch := refused.get(record):
                yield self._of(batch, about, [0, None, 0])
        yield self._of([usual] * _COPIES, "one record repeated", [0] * _COPIES)
        for record in filter(scored.__contains__, edges.named):
            mixed = [record, usual, record, record, usual, record]
            yield self._of(mixed, edges.named[record], [None, 0, None, None, 0, None])
        moderate = [record for record in edges.named if record not in edges.extreme]
        for about, records in {"records of all edges": moderate, **edges.drawn}.items():
            own = [record for record in records if record in scored]
            yield from self.in_batches(own, about, _EDGES_TOGETHER)

    def in_batches(self, records: Sequence[bytes], about: str, size: int) -> Iterator[Request]:
        size = min(size, self._batches.most)
        return (self._of(records[at : at + size], about) for at in range(0, len(records), size))

    def _of(self, records: Sequence[bytes], about: str, rows: Sequence[int | None] = ()) -> Request:
        is_optional = len(records) not in self._batches.sizes
        return Request(records, rows, about, is_optional)
