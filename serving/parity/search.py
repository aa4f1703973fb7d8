"""The search for a request on which a mode's server differs from the reference."""

import contextlib
import itertools
import math
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import ANY_FINITE, SAME_BITS
from recqual.core.errors import InputError
from recqual.core.results.entries import Criterion, ModeChecked
from recqual.serving.client.replies import RequestError
from recqual.serving.client.result import Outputs
from recqual.serving.engines.logged_scores import CutLog
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.acceptance import judge_accept
from recqual.serving.parity.asking import Answer, Asker, Fault, fault_in, is_finite
from recqual.serving.parity.comparing import (
    beyond_rounding,
    differences,
    largest_gap,
    rows_with_new_ids,
    stacked,
    typical_difference,
)
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.requests import Request, Requests
from recqual.serving.parity.store import ScoreStore, key_of
from recqual.serving.profile.accuracy import accuracies

LIMIT_S = 300  # for the rows and sizes of the load, unless --budget is longer
_STANDS_OUT = 300  # times the median difference, which lossy sums stay far below
_CHUNK_S, _MOST_IN_A_CHUNK = 1.0, 512


class Search:
    """It ends at the first `fault`. It goes on from what `earlier` found of the same mode."""

    def __init__(
        self,
        subject: ModelUnderTest,
        mode: Mode,
        reference: Reference,
        plain: Reference,
        earlier: ModeChecked | None = None,
    ) -> None:
        """`plain` gives the bits that `exact` asks for, if there is no first mode to give them."""
        self._plain = plain
        self._subject, self._mode, self._reference = subject, mode, reference
        self.searched = rows_searched(len(subject.records), earlier)
        self._requests = Requests(subject, self.searched)
        self.fault: Fault | None = None
        self._exact_by: str | None = None  # whose bits it lacks, if that is its fault
        self.is_cut = False  # the log lost scores of a request that the load may send
        self.unsent: list[str] = []  # the parts that ran out of time
        self._sent: list[Request] = []
        self._sizes = set(earlier.batch_sizes if earlier else ())
        self._others: set[int] = set()
        self._with_new_ids: set[int] = set()
        self._takes_size: dict[int, bool] = {}
        self._earlier = earlier
        self._replies, self._largest, self._beyond, self._apart = 0, 0.0, 0.0, -1.0
        self._typical: list[float] = []  # difference, of each chunk
        self._furthest: Request | None = None
        self._s_per_record = 0.0
        self._own = ScoreStore(self._scores_file(earlier))
        is_first = not subject.modes or subject.modes[0].label == mode.label
        firsts = [] if is_first else subject.recorded(ModeChecked, subject.modes[0])
        self._first = ScoreStore(self._scores_file(firsts[0] if firsts else None))
        self._lossy: list[tuple[Request, Outputs]] = []

    def begin(self, asker: Asker) -> bool:
        """A fresh server's first requests, all at once. False if it gives no scores."""
        most = self._subject.host.settings.batches.most
        requests = [self._requests.ordinary(most) for _ in range(min(4, asker.most_open))]
        answers = asker.ask_together(requests)
        refusals = [each for each in answers if isinstance(each, RequestError)]
        if not any(isinstance(each, dict | CutLog) for each in answers):
            if refusals:
                raise asker.server.failure(refusals[0])
            return False
        asker.be_patient()
        self._judge(asker, requests, answers)
        return True

    def everything(self, asker: Asker) -> None:
        subject, requests = self._subject, self._requests
        extra_s = subject.family.declaration.parity.seconds
        self._send(asker, self._edges(), extra_s, "edge records")
        self._send(asker, requests.sizes_of_load(), self._limit_s, "batch sizes of the load")
        self._send(asker, requests.other_sizes(), extra_s, "large batches")
        self._send(asker, requests.many(), extra_s, "small requests")
        if subject.validation:
            batches = self._in_batches(list(Records(subject.validation)), "the validation data")
            self._send(asker, batches, self._limit_s, "validation data")
        self.rows(asker)

    def rows(self, asker: Asker) -> None:
        """Every supplied row, or every generated one that a load will send."""
        remaining = self._requests.remaining(self._subject.rows_to_check)
        self._send(asker, remaining, self._limit_s, "rows")

    def criteria(self, asker: Asker) -> list[Criterion]:
        """Of a lossy mode, on the rows that were sent and on any labelled records."""
        subject, accept = self._subject, self._mode.accept
        if accept is None or self.fault:
            return []
        of_rows = [
            (self._reference.scores(r.records), own) for r, own in self._lossy if not r.about
        ]
        held_out = subject.held_out() if accept.auc_loss is not None else None
        labelled = self._score(asker, held_out) if held_out and not held_out.no_labels else None
        sizes = subject.host.settings.batches.sizes
        of_load = [pair for pair in of_rows if len(next(iter(pair[0].values()))) in sizes]
        usual = self._reference.tolerance()
        return judge_accept(accept, subject.family, of_load, held_out, labelled, usual)

    def accuracy(self, asker: Asker) -> dict[str, Any]:
        """Fields of a `ModeChecked`, if the user's requests have labels."""
        family = self._subject.family
        is_seeded = family.is_twin and not self._subject.host.settings.saved_model
        if self.fault or is_seeded or not family.converted or family.converted.no_labels:
            return {}
        held_out = self._subject.held_out()
        if not (held_out and (both := self._score(asker, held_out))):
            return {}
        with contextlib.suppress(InputError):  # its outputs are not what such labels are for
            found = accuracies(family, held_out, both[1])
            areas = {each.output: each.auc for each in found if each.auc.value is not None}
            return {"auc": areas, "labelled_records": len(held_out.data.records)}
        return {}

    def _score(self, asker: Asker, held_out: HeldOut) -> tuple[Outputs, Outputs] | None:
        """The reference's scores and its own. None unless each record got one."""
        batches = list(self._in_batches(held_out.data.records, "the labelled data"))
        keys = [key_of(*each.records) for each in batches]
        new = (each for each, key in zip(batches, keys, strict=True) if key not in self._own.places)
        self._send(asker, new, math.inf, "labelled data")
        own = self._own.get(keys)
        wanted = (self._reference.scores(each.records) for each in batches)
        return (stacked(list(wanted)), own) if own else None

    def history(self) -> Iterator[Request]:
        """All that was sent, in order."""
        for each in self._sent:
            rows = (row for row in each.rows if row is not None)
            yield each if each.records else self._requests.of_rows(rows, each.is_optional)

    def fields(self, folder: Path) -> dict[str, Any]:
        """Those of a `ModeChecked`."""
        subject, earlier = self._subject, self._earlier
        rows = np.flatnonzero(self.searched).tolist()
        distinct = len({key_of(subject.records[row]) for row in rows})
        edges = np.flatnonzero(np.diff(self.searched, prepend=False, append=False)).tolist()
        self._own.save(folder / "scores.bin")

        def most(name: str, value: float) -> float:
            return max(value, before) if (before := getattr(earlier, name, None)) else value

        apart = most("from_first_mode", self._apart)
        return {
            "reference": self._exact_by or self._reference.name,
            "records_checked": distinct,
            "distinct_records": distinct,
            "of_records": len(subject.records) - (len(rows) - distinct),
            "rows_searched": list(zip(edges[::2], edges[1::2], strict=True)),
            "other_records": earlier.other_records if earlier else len(self._others),
            "unsent": list(dict.fromkeys([*(earlier.unsent if earlier else ()), *self.unsent])),
            "batch_sizes": sorted(self._sizes),
            "replies_checked": self._replies + ((earlier and earlier.replies_checked) or 0),
            "largest_difference": most("largest_difference", self._largest),
            "beyond_rounding": most("beyond_rounding", self._beyond) or None,
            "from_first_mode": apart if 0 <= apart < math.inf else None,
            "scores_file": subject.host.evidence(folder / "scores.bin"),
        }

    @property
    def outlier(self) -> Fault | None:
        """A few scores that are far off, among others that are exact. Lossy sums do not do that."""
        if not self._furthest or self._beyond < _STANDS_OUT * statistics.median(self._typical):
            return None
        remark = f"a score is off by {self._beyond:.2g}"
        return Fault(self._furthest, remark, range(len(self._furthest.records)), self._beyond)

    @property
    def new_ids(self) -> tuple[int, int]:
        """How many records got a top K with an id that the reference lacks, and of how many."""
        return len(self._with_new_ids), int(self.searched.sum()) + len(self._others)

    @property
    def is_inexact(self) -> bool:
        return self._exact_by is not None

    @property
    def _limit_s(self) -> float:
        return max(LIMIT_S, self._subject.host.settings.budget)

    def _edges(self) -> Iterator[Request]:
        edges, reference = self._subject.edge_records(), self._reference
        drawn = [record for records in edges.drawn.values() for record in records]
        reference.learn(([record] for record in edges.named), alone=True)
        if not reference.is_by_request:
            reference.learn([drawn])
        tried = edges.named if reference.is_by_request else [*edges.named, *drawn]
        answers = {record: reference.answer([record]) for record in tried}
        lost = [record for record, found in answers.items() if found and not is_finite(found)]
        if lost := lost + sorted(reference.broken_by):
            self._subject.note(
                f"{reference.name} gives no finite score for {len(lost):,} edge records, such as "
                f"{edges.named.get(lost[0], 'a short one')}, so no mode is checked on them."
            )
        refused = {record for record, found in answers.items() if not found} - {*lost}
        batches = reference.spoilt_batches(sorted(refused & edges.named.keys()))
        yield from self._requests.edges({*drawn, *answers} - {*lost, *refused}, batches)

    def _scores_file(self, checked: ModeChecked | None) -> Path | None:
        is_usable = checked and checked.scores_file and checked.scores != "wrong"
        return (
            self._subject.host.folder / str(checked.scores_file) if checked and is_usable else None
        )

    def _in_batches(self, records: Sequence[bytes], about: str) -> Iterator[Request]:
        most = self._subject.host.settings.batches.most
        return self._requests.in_batches(records, f"records of {about}", most)

    def _send(self, asker: Asker, requests: Iterable[Request], limit_s: float, what: str) -> None:
        pending, deadline = iter(requests), time.monotonic() + limit_s
        if not limit_s:
            self.unsent.append(what)
        while limit_s and not self.fault and (chunk := self._chunk(pending, asker.most_open)):
            records, began = sum(len(each.records) for each in chunk), time.monotonic()
            if began + records * self._s_per_record / 2 > deadline:
                self.unsent.append(what)
                return
            self._judge(asker, chunk, asker.ask_together(chunk))
            self._s_per_record = (time.monotonic() - began) / records

    def _chunk(self, pending: Iterator[Request], most_open: int) -> list[Request]:
        """About a second's work, and enough requests to keep every worker busy."""
        chunk, records = [], 0
        for request in itertools.islice(pending, _MOST_IN_A_CHUNK):
            chunk.append(request)
            records += len(request.records)
            if len(chunk) >= most_open and not 0 < records * self._s_per_record < _CHUNK_S:
                break
        return chunk

    def _judge(self, asker: Asker, requests: Sequence[Request], answers: Sequence[Answer]) -> None:
        subject, reference = self._subject, self._reference
        edges, ordinary = subject.edge_records(), []
        reference.learn(each.records for each in requests)
        self._sent += [each if each.about else each._replace(records=()) for each in requests]
        for request, answer in zip(requests, answers, strict=True):
            key, wanted = key_of(*request.records), reference.answer(request.records)
            if wanted is None and not request.about:
                reference.require_rows([0, *(row for row in request.rows if row is not None)])
            if fault := fault_in(subject, self._mode, reference, request, answer):
                # Float32 itself fails on some huge values, and a server may limit its batches.
                is_beyond_all = not edges.huge.isdisjoint(request.records)
                if request.is_optional and isinstance(answer, RequestError):
                    is_beyond_all |= not (request.about and self._takes(asker, request))
                if key in self._first.places or not is_beyond_all:
                    self.fault = fault
                    self._largest = max(self._largest, fault.largest_difference or 0)
                    return
            elif isinstance(answer, CutLog):
                self.is_cut |= not request.is_optional
            elif not (wanted and isinstance(answer, dict)) or (
                request.about and not is_finite(wanted)
            ):
                self._replies += 1
            else:
                own = {name: answer[name] for name in wanted}
                self._count(request, key, own)
                if edges.extreme.isdisjoint(request.records):
                    ordinary.append((request, own, wanted))
                    new = (request.records[row] for row in rows_with_new_ids(own, wanted))
                    self._with_new_ids.update(map(key_of, new))
                if self._set_against_first(request, key, own):
                    return
        if ordinary:
            self._weigh(ordinary)
        if self._mode.exact and not self._first.places:
            self._set_against_plain(requests)

    def _takes(self, asker: Asker, request: Request) -> bool:
        """Whether it scores ordinary records at this size. Then the size is no excuse."""
        if (size := len(request.records)) not in self._takes_size:
            rows = np.arange(size) % len(self._subject.records)
            answer = asker.ask(self._requests.of_rows(rows.tolist(), is_optional=True))
            self._takes_size[size] = not isinstance(answer, RequestError)
        return self._takes_size[size]

    def _weigh(self, replies: Sequence[tuple[Request, Outputs, Outputs]]) -> None:
        """How far replies that are within the tolerance are off."""
        found, wanted = stacked([r[1] for r in replies]), stacked([r[2] for r in replies])
        self._largest = max(self._largest, differences(found, wanted, ANY_FINITE)[0])
        self._typical.append(typical_difference(found, wanted))
        if not self._mode.accept and (far := beyond_rounding(found, wanted) or 0) > self._beyond:
            self._beyond = far
            self._furthest = max(replies, key=lambda r: differences(r[1], r[2], ANY_FINITE)[0])[0]

    def _count(self, request: Request, key: int, outputs: Outputs) -> None:
        self._replies += 1
        self._sizes.add(len(request.records))
        self.searched[[row for row in request.rows if row is not None]] = True
        if not request.rows:
            self._others.update(map(key_of, request.records))
        if key not in self._own.places:
            self._own.add([key], [len(request.records)], outputs)
        if self._mode.accept:
            self._lossy.append((request, outputs))

    def _set_against_first(self, request: Request, key: int, own: Outputs) -> bool:
        """Whether that shows a fault."""
        if not (first := self._first.get([key])):
            return False
        self._apart = max(self._apart, largest_gap(own, first))
        return self._mode.exact and self._lacks_bits(
            request, own, first, self._subject.modes[0].label
        )

    def _set_against_plain(self, requests: Sequence[Request]) -> None:
        """With no first mode to hold it to, its bits must be plain TensorFlow's."""
        self._plain.learn(each.records for each in requests)
        for request in requests:
            own, wanted = (
                self._own.get([key_of(*request.records)]),
                self._plain.answer(request.records),
            )
            if own and wanted and self._lacks_bits(request, own, wanted, self._plain.name):
                return

    def _lacks_bits(self, request: Request, own: Outputs, wanted: Outputs, whose: str) -> bool:
        largest, remark = differences(own, wanted, SAME_BITS)
        if remark:
            remark = f"`exact` asks for the bits of {whose}, but {remark}"
            self.fault = Fault(request, remark, (), largest if math.isfinite(largest) else None)
            self._exact_by = whose
        return bool(remark)


def rows_searched(count: int, checked: ModeChecked | None) -> np.ndarray:
    """For each row of a TSV. A longer TSV begins with the rows of a shorter one."""
    searched = np.zeros(count, bool)
    for start, stop in checked.rows_searched if checked else ():
        searched[start:stop] = True
    return searched
