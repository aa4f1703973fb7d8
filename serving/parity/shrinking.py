"""From a wrong reply to the smallest request that shows it, and to what that request needs."""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from recqual.analysis.records import fields_of
from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import ANY_FINITE
from recqual.core.errors import CutShort, ProcessError
from recqual.core.files import replacing
from recqual.core.results.entries import Divergence
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.asking import Answer, Asker, Fault, fault_in, fresh_asker
from recqual.serving.parity.comparing import beyond_rounding, differences
from recqual.serving.parity.nodes import first_wrong_node
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.requests import Request

_STEP_S = 40.0  # for each of: replaying, replaying with overlap, and shrinking
_AGAIN_S, _AGAIN = 3.0, 400  # for a fault that comes only now and then
_EVERY_SIZE_UP_TO = 64
_AT_ONCE = 64
_NEAR = 0.003  # of the difference that the fault makes
_OF_THE_INPUT = ("any request", "a record", "a size", "records together")


def explain(
    subject: ModelUnderTest,
    mode: Mode,
    reference: Reference,
    fault: Fault,
    history: Iterable[Request] | None,
    is_logged: bool = False,
    instance: int = 0,
    found_in: str = "parity",
) -> Divergence:
    """`history` is what the server had been sent. None: the reference sees no fault to shrink."""
    subject.say(mode.label, "its scores are wrong. Looking for the smallest request and the node")
    shrinker = _Shrinker(subject, mode, reference, fault)
    # What has been found stands, if the server dies on a later request.
    with contextlib.suppress(ProcessError, CutShort):
        if history is not None:
            with fresh_asker(subject, mode, is_logged, instance) as asker:
                shrinker.run(asker, history)
        if shrinker.may_owe_to_state(fault) and subject.engine(mode).is_started:
            with fresh_asker(subject, mode, is_logged, instance) as asker:
                shrinker.confirm(asker)
    bound = reference.tolerance(mode)
    reference.close()
    found = Divergence(**subject.key(mode), **shrinker.fields(), found_in=found_in)
    if history is not None and shrinker.fault.rows and subject.engine(mode).is_started:
        request, is_steady = shrinker.fault.request, found.needs in _OF_THE_INPUT
        before = [] if is_steady else shrinker.replayed
        requests = request.records, shrinker.right, before
        node = first_wrong_node(subject, mode, bound, *requests, is_steady)
        found.node, found.op = node or (None, None)
    return found


class _Shrinker:
    def __init__(
        self, subject: ModelUnderTest, mode: Mode, reference: Reference, fault: Fault
    ) -> None:
        self._subject, self._mode, self._reference = subject, mode, reference
        self.fault = fault  # on the smallest request so far
        self.right: Sequence[bytes] = ()  # a request on which the mode is right
        self.replayed: list[Sequence[bytes]] = []
        self._needs, self._features = "unknown", list[str]()
        self._after: int | None = None
        self._asked = 0

    def run(self, asker: Asker, history: Iterable[Request]) -> None:
        """First one request at a time, so that overlap is blamed only if it is needed."""
        self._asker, first = asker, self.fault.request
        history, again = itertools.tee(history)
        self._allow(_STEP_S)
        for before, request in enumerate(itertools.chain([first], history, self._again(first))):
            if self._shows(request):
                self._shrink_alone(before)
                return
            self.replayed.append(request.records)
        self._allow(_STEP_S)
        if self._shows_with_overlap(again) or self._shows_with_overlap(self._again(first)):
            self._needs = "overlap"
            self._shrink_unsteady(self._shows_with_overlap)

    def may_owe_to_state(self, original: Fault) -> bool:
        """The requests that shrank it may have left something behind, such as in a cache."""
        is_shrunk = self.fault.request.records != original.request.records
        return is_shrunk and self._needs in _OF_THE_INPUT

    def confirm(self, fresh: Asker) -> None:
        self._asker, asked = fresh, self._asked
        self._allow(_STEP_S)
        if not self._shows(self.fault.request):
            self._needs, self._after, self._features = "earlier requests", asked, []

    def fields(self) -> dict[str, Any]:
        """Those of a `Divergence`."""
        subject, request = self._subject, self.fault.request
        named = subject.edge_records().named
        kinds = [named[each] for each in request.records if each in named]
        rows = [row for row in request.rows if row is not None]
        return {
            "remark": self.fault.remark,
            "needs": self._needs,
            "about": ", and ".join(list(dict.fromkeys(kinds))[:3]) or request.about,
            "rows": rows,
            "lines": [subject.records.line_number(row) for row in rows[:3]],
            "unit": subject.records.unit,
            "batch": len(request.records),
            "features": self._features,
            "needs_concurrency": self._needs == "overlap",
            "after_requests": self._after,
            "largest_difference": self.fault.largest_difference,
            "records_file": self._saved(),
        }

    def _saved(self) -> str | None:
        """Generated rows alone, which a search with no load to follow might not send."""
        subject, request = self._subject, self.fault.request
        if subject.is_supplied or request.about or self._needs not in _OF_THE_INPUT[1:]:
            return None
        path = subject.new_folder(self._mode.label, "divergence") / "request.tsv"
        with replacing(path) as file:
            file.write(b"id\tmodel_input\n")
            file.writelines(b"%d\t%s\n" % each for each in enumerate(request.records))
        subject.host.evidence(path, as_it_is=True)
        return str(path.relative_to(subject.host.folder))

    def _shrink_alone(self, before: int) -> None:
        self._allow(_STEP_S)
        request, is_started = self.fault.request, self._asker.server.process is not None
        if before or not (self._shows(request) and self._shows(request)):
            self._needs, self._after = "earlier requests", before
            if not before and is_started:
                self._needs = "a fresh server"
            if not (self._shows(request) and self._shows(request)):
                self._shrink_unsteady(lambda requests: any(map(self._shows, requests)))
                return
        needs = self._shrink_steady()
        self._needs = self._needs if before else needs

    def _shrink_steady(self) -> str:
        whole, wrong = self.fault.request, self.fault.rows
        # A file that holds only the wrong request cannot show what other records do.
        has_others = len(self._subject.records) > len(set(whole.rows))
        if not any(self._shows(_part(whole, [place])) for place in wrong[:3]):
            if (
                has_others
                and whole.records[1:]
                and self._shows(self._ordinary(len(whole.records), whole))
            ):
                self._least_size(whole)
                size = len(self.fault.request.records)
                others = [self._ordinary(size, whole, skip) for skip in range(1, 5)]
                if size > 1 and sum(map(self._shows, others)) >= 2:
                    return "a size"
            self._fewest_records()
        if self.fault.request.records[1:]:
            first, *rest = map(fields_of, self.fault.request.records)
            self._features = self._declared(
                key for key in first if all(each.get(key) == first[key] for each in rest)
            )
            return "records together"
        if not has_others:
            return "a record"
        single = self.fault
        others = [self._ordinary(1, single.request, skip) for skip in range(3)]
        self.right = ()
        for other in others:
            self.fault = single
            if not self._shows(other) and self.right:
                self._find_features()
                return "a record"
        return "any request"

    def _least_size(self, whole: Request) -> None:
        low, high = 0, len(whole.records)
        while high - low > 1:
            size = low + 1 if low < _EVERY_SIZE_UP_TO else (low + high) // 2
            low, high = (low, size) if self._shows(self._ordinary(size, whole)) else (size, high)

    def _fewest_records(self) -> None:
        """Ever shorter stretches are left out, as long as the fault stays."""
        step = len(self.fault.request.records) // 2
        while step and not self._is_late():
            at = 0
            while at < (count := len(self.fault.request.records)) and step < count:
                kept = [place for place in range(count) if not at <= place < at + step]
                at += 0 if self._shows(_part(self.fault.request, kept)) else step
            step //= 2

    def _find_features(self) -> None:
        """Each field is taken from a record that is scored right. Those that matter remain."""
        single = self.fault
        if len(self.right) != 1 or single.request.about or not self._subject.family.features:
            return
        own, other = (fields_of(each[0]) for each in (single.request.records, self.right))
        for key in [key for key in own if key in other]:
            changed = own | {key: other[key]}
            own = changed if self._shows(Request([b";".join(changed.values())])) else own
        self.fault = single
        self._features = self._declared(key for key in own if own[key] != other.get(key))

    def _declared(self, keys: Iterable[bytes]) -> list[str]:
        """Any other key may be part of a user's record."""
        own = set(keys)
        return [each.key for each in self._subject.family.features if each.key.encode() in own]

    def _shrink_unsteady(self, shows: Callable[[Iterable[Request]], bool]) -> None:
        self._allow(_STEP_S)
        whole = self.fault.request
        count = len(whole.records)
        for size in (2**power for power in range(11) if 2**power < count):
            parts = [_part(whole, range(at, at + size)) for at in range(0, count - size + 1, size)]
            if shows(self._again(*parts)):
                return

    def _ordinary(self, size: int, unlike: Request, skip: int = 0) -> Request:
        records = self._subject.records
        first = max((row + 1 for row in unlike.rows if row is not None), default=1) + skip * size
        rows = [row % len(records) for row in range(first, first + size)]
        return Request(records.batch(first, size), rows, is_optional=True)

    def _again(self, *requests: Request) -> Iterator[Request]:
        until = time.monotonic() + _AGAIN_S
        for request in itertools.islice(itertools.cycle(requests), _AGAIN):
            if time.monotonic() < until:
                yield request

    def _allow(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def _is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def _shows(self, request: Request) -> bool:
        return not self._is_late() and self._keeps(request, self._asker.ask(request))

    def _shows_with_overlap(self, requests: Iterable[Request]) -> bool:
        pending = iter(requests)
        while not self._is_late() and (some := list(itertools.islice(pending, _AT_ONCE))):
            if any(map(self._keeps, some, self._asker.ask_together(some))):
                return True
        return False

    def _keeps(self, request: Request, answer: Answer) -> bool:
        """Whether the answer has the same kind of fault, which then replaces the old one."""
        self._asked += 1
        fault = fault_in(self._subject, self._mode, self._reference, request, answer)
        if fault is None:
            if not (request.about or len(self.right) == 1) and self._is_near(request, answer):
                self.right = request.records
            return False
        huge = self._subject.edge_records().huge
        is_new = huge.isdisjoint(self.fault.request.records) != huge.isdisjoint(request.records)
        if is_new or fault.is_refusal != self.fault.is_refusal:
            return False
        self.fault = fault
        return True

    def _is_near(self, request: Request, answer: Answer) -> bool:
        """A score can be within the tolerance, and have the same fault all the same."""
        wanted = self._reference.answer(request.records)
        if not (wanted and isinstance(answer, dict)):
            return False
        off = differences(answer, wanted, ANY_FINITE)[0]
        is_small = off < _NEAR * (self.fault.largest_difference or math.inf)
        return bool(self._mode.accept) or is_small or not beyond_rounding(answer, wanted)


def _part(request: Request, places: Iterable[int]) -> Request:
    kept = list(places)
    rows = [request.rows[place] for place in kept] if request.rows else []
    is_rows = bool(rows) and None not in rows
    records = [request.records[place] for place in kept]
    return Request(records, rows, "" if is_rows else request.about, is_optional=True)
