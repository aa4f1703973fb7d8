"""Correct before fast: whether what a process measured may count."""

from collections.abc import Sequence
from typing import Any

from recqual.core.config.modes import Evidence, Mode
from recqual.core.results.entries.profile import TimedCalls
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.comparing import proves_nothing
from recqual.serving.parity.reference import Reference, Reply
from recqual.serving.profile.running import responses, timings
from recqual.worker.profiling.calls import SINGLES, rows, singles

VACUOUS = "Use a model and records whose scores vary"


def check_scores(
    subject: ModelUnderTest,
    mode: Mode,
    calls: TimedCalls,
    pool: Sequence[bytes],
    reference: Reference,
) -> dict[str, Any]:
    """Fields of a `Profiled`, from single records and from the last timed call of each series."""
    alone, few = responses(subject, calls, SINGLES), list(singles(pool))
    if not alone:
        return {"unchecked": "the server returns no scores"}
    if not subject.has_reference:
        return {"unchecked": "no model was named"}
    replies: list[Reply] = [
        ("at batch 1", [record], {key: values[row : row + 1] for key, values in alone.items()})
        for row, record in enumerate(few)
    ]
    for series in timings(subject, calls):
        last = series.first_row + series.batch * (len(series.latency_us) - 1)
        found = responses(subject, calls, series.name)
        replies.append((f"at batch {series.batch}", rows(pool, last, series.batch), found))
    agreement = reference.compare(replies, reference.tolerance(mode))
    fields: dict[str, Any] = {
        "reference": reference.name,
        "records_checked": agreement.records,
        "largest_difference": agreement.largest_difference,
    }
    if agreement.problem:
        remark = f"it does not match {reference.name}: {agreement.problem}"
        return fields | {"fault": "wrong scores", "remark": remark}
    vacuous = proves_nothing(reference.scores(few), reference.tolerance())
    return fields | {"unchecked": vacuous and f"{vacuous}. {VACUOUS}"}


def fault_of(calls: TimedCalls) -> dict[str, Any]:
    """The fault and remark, if the mode was not active or not ready."""
    if calls.active is False:
        return {"fault": "not active", "remark": f"it was not active: {calls.evidence}"}
    if calls.compiled:
        return {"fault": "void", "remark": "it compiled while it was timed. Raise --profile-warmup"}
    return {"fault": "void", "remark": calls.lapse} if calls.lapse else {}


def note_missing_evidence(subject: ModelUnderTest, mode: Mode) -> None:
    """As the parity checks do, which do not run beside a profile."""
    if subject.engine(mode).is_started and mode.evidence == Evidence():
        subject.note(f"{mode.name} states no evidence, so nothing shows that it was active.")
