"""One mode's scores, from its first requests to the verdict on them."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recqual.analysis.wording import some
from recqual.core.config.modes import Mode
from recqual.core.config.tolerances import Accept
from recqual.core.errors import ProcessError
from recqual.core.results.entries import HOW_TO_CHECK, Criterion, ModeChecked
from recqual.serving.client.result import LoadResult
from recqual.serving.engines.server import Server
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.acceptance import decisive
from recqual.serving.parity.asking import Asker, Fault, fresh_asker
from recqual.serving.parity.comparing import MOST_NEW_IDS, proves_nothing
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.search import Search, rows_searched
from recqual.serving.parity.sensitivity import sensitivity
from recqual.serving.parity.shrinking import explain
from recqual.serving.parity.under_load import check_replies, request_at

_CUT = "its log cuts the scores of a large request short. Lower the largest --batch"
_LOSSY = 0.05  # as far as bfloat16 or int8 moves a score
_TIES, _TIES_BY_CHANCE = 0.001, 2  # as a share of the records, and as a count
_TOO_WIDE = "one constant score would pass its `accept`. Lower `rtol` and `atol`, or add `top_k`"


class ScoresCheck(contextlib.ExitStack):
    """Instances are alike, but each replica of an endpoint may hold another model.

    Leaving it closes its connections to the servers that `begin` was given.
    """

    def __init__(
        self, subject: ModelUnderTest, mode: Mode, reference: Reference, plain: Reference
    ) -> None:
        super().__init__()
        self._subject, self._mode, self._references = subject, mode, (reference, plain)
        self._searches: list[tuple[Search, Asker]] = []
        self._is_logged = False
        self._criteria: list[Criterion] = []
        self._accuracy: dict[str, Any] = {}
        self._calibrating = 0  # replies

    @property
    def is_wrong(self) -> bool:
        return any(search.fault for search, _ in self._searches)

    def begin(self, servers: Sequence[Server]) -> bool:
        """Whether their replies hold scores that can be checked."""
        subject = self._subject
        for server in servers[: 1 if servers[0].process else None] if subject.has_reference else ():
            self._begin(self.enter_context(Asker(subject, server)))
        if self._searches and len(self._searches) < len(servers) and not servers[0].process:
            raise ProcessError("some of the endpoints return scores, and others do not")
        return bool(self._searches)

    def search(self) -> None:
        for search, asker in self._searches:
            if not self.is_wrong:
                search.everything(asker)
                self._criteria += search.criteria(asker)
                self._accuracy = search.accuracy(asker)

    def search_log(self) -> None:
        """In a server of its own, since logging would slow the one that is calibrated."""
        if not (self._subject.has_reference and self._subject.engine(self._mode).flags_for_scores):
            return
        with contextlib.ExitStack() as stack:
            try:
                asker = stack.enter_context(fresh_asker(self._subject, self._mode, is_logged=True))
            except ProcessError:  # it has just started without the flag, so it does not take that
                return
            self._is_logged = self._begin(asker)
            self.search()

    def check_load(self, result: LoadResult) -> None:
        if self._searches and not self.is_wrong:
            subject, search = self._subject, self._searches[0][0]
            found = check_replies(subject, self._mode, self._references[0], result, True)
            self._calibrating += found["replies_checked"]
            if remark := found.get("wrong_outputs"):
                request = request_at(subject, *found.get("wrong_request", (0, 1)))
                search.fault = Fault(request, remark, range(len(request.records)))

    def conclude(self, frozen: Sequence[bytes], folder: Path) -> dict[str, Any]:
        """Fields of a `ModeChecked`. The servers have ended, and a fault gets a fresh one."""
        subject, mode, reference = self._subject, self._mode, self._references[0]
        if not self._searches:
            why = "the server returns no scores" if subject.has_reference else "no model was named"
            exact = f"`exact` asks for the same bits, but {HOW_TO_CHECK.partition(', or')[0]}"
            return {
                "scores": "not checked",
                "remark": why,
                "vacuous": exact if mode.exact else None,
                "unchecked_scores": mode.unchecked_scores,
            }
        found = self._findings(folder)
        found["replies_checked"] += self._calibrating
        found["criteria"] = self._criteria
        if self.is_wrong:
            return found
        found |= self._accuracy
        verdict, reason = decisive(self._criteria)
        if verdict == "failed":
            return found | {"scores": "wrong", "remark": f"it is beyond its `accept`: {reason}"}
        new, records = max(search.new_ids for search, _ in self._searches)
        new_ids = f"{new:,} of {records:,} records get a top K with an id that the reference lacks"
        if new > max(_TIES_BY_CHANCE, MOST_NEW_IDS * records):
            return found | {"scores": "wrong", "remark": f"{new_ids}. That is too many for ties."}
        vacuous = proves_nothing(reference.answer(frozen) or {}, reference.tolerance())
        vacuous = vacuous and f"{vacuous}. Use a model and records whose scores vary"
        if {each.name for each in self._criteria if each.verdict != "skipped"} == {"tolerance"}:
            is_wide = proves_nothing(reference.answer(frozen) or {}, reference.tolerance(mode))
            vacuous = vacuous or (is_wide and _TOO_WIDE)
        vacuous = vacuous or (_CUT if any(each.is_cut for each, _ in self._searches) else None)
        if new > max(_TIES_BY_CHANCE, _TIES * records) and not mode.accept:
            vacuous = vacuous or f"{new_ids}. If those are ties, give its mode an `accept`"
        elif new:
            subject.note(f"In {mode.label}, {new_ids}. They were taken for ties with the last id.")
        if mode.accept and verdict != "passed":
            vacuous = vacuous or f"its `accept` is undecided: {reason}"
        if vacuous:
            return found | {"scores": "not checked", "remark": vacuous, "vacuous": vacuous}
        found |= sensitivity(subject.family, reference, frozen, reference.tolerance(mode))
        words = {each.key for each in subject.family.features if each.type == "string"}
        missed = [f"`{key}`" for key in found.get("ineffective_features", ()) if key in words]
        if missed and subject.is_supplied and not mode.accept:
            remedy = "Look for ids that were saved as 7.0 for 7"
            remedy = "Make the twin with --keep-words" if subject.family.is_twin else remedy
            subject.note(
                f"The values of {some(missed)} change no score, so they may all miss the model's "
                f"vocabulary and read one row of its table. {remedy}."
            )
        return found | {"scores": "accepted" if mode.accept else "match", "remark": ""}

    def go_on(self, earlier: ModeChecked) -> dict[str, Any]:
        """With the rows that are still to be checked, if any. It gives the fields that change."""
        subject, mode = self._subject, self._mode
        left = int((subject.rows_to_check & ~rows_searched(len(subject.records), earlier)).sum())
        # Supplied rows are left only by a search that has had its time.
        if subject.is_supplied or not (left and earlier.is_right) or earlier.objection:
            return {}
        subject.say(mode.label, f"checking scores on {left:,} more records of the load")
        self._is_logged, engine = earlier.scores_from == "log", subject.engine(mode)
        for instance in range(1 if engine.is_started else len(engine.instances())):
            with fresh_asker(subject, mode, self._is_logged, instance) as asker:
                self._searches.append((Search(subject, mode, *self._references, earlier), asker))
                self._searches[-1][0].rows(asker)
        found = self._findings(subject.new_folder(mode.label, "vetting"))
        return found | {"is_found_late": self.is_wrong}

    def _begin(self, asker: Asker) -> bool:
        search = Search(self._subject, self._mode, *self._references)
        if has_scores := search.begin(asker):
            self._searches.append((search, asker))
        return has_scores

    def _findings(self, folder: Path) -> dict[str, Any]:
        """Those of the replica that is wrong, if one is."""
        subject, reference = self._subject, self._references[0]
        instance = next((n for n, (each, _) in enumerate(self._searches) if each.fault), 0)
        search, asker = self._searches[instance]
        found = search.fields(folder) | {"scores_from": "log" if self._is_logged else "replies"}
        where = self._is_logged, instance
        if search.fault is None:
            if not (outlier := search.outlier):
                return found
            tight = Accept(rtol=0, atol=(outlier.largest_difference or 0) / 4)
            strict = self._mode.model_copy(update={"accept": tight})
            divergence = explain(subject, strict, reference, outlier, search.history(), *where)
            subject.host.record(divergence.model_copy(update={"is_within_tolerance": True}))
            return found | {"has_outliers": True}
        history = None if search.is_inexact else search.history()
        divergence = explain(subject, self._mode, reference, search.fault, history, *where)
        subject.host.record(divergence)
        remark = f"at batch {divergence.batch}{asker.server.origin}, {divergence.remark}."
        lines = [remark, divergence.cause]
        off = divergence.largest_difference or math.inf
        if divergence.needs == "any request" and off < _LOSSY and not self._mode.accept:
            lines.append("If it loses precision on purpose, give its mode an `accept`.")
        return found | {"scores": "wrong", "remark": "\n".join(lines)}
