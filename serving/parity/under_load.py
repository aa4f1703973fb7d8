"""Every reply of a measured load is set against the reference, once that load is over."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recqual.core.config.modes import Mode
from recqual.core.results.entries import Divergence, Measurement
from recqual.serving.client.result import LoadResult, Outcome, ScoreSample
from recqual.serving.model_under_test import ModelUnderTest
from recqual.serving.parity.asking import Fault, fault_in
from recqual.serving.parity.comparing import differences, has_rows, stacked
from recqual.serving.parity.reference import Reference
from recqual.serving.parity.requests import Request
from recqual.serving.parity.shrinking import explain

_AT_ONCE = 256


def check_replies(
    subject: ModelUnderTest, mode: Mode, reference: Reference, result: LoadResult, has_scores: bool
) -> dict[str, Any]:
    """Fields of a `Measurement`. `has_scores`: the server has given some before."""
    samples = result.samples if subject.has_reference else []
    for at in range(0, len(samples), _AT_ONCE):
        some = samples[at : at + _AT_ONCE]
        if _are_right(subject, mode, reference, some):
            continue
        requests = [request_at(subject, each.first_row, each.batch_size) for each in some]
        reference.learn(each.records for each in requests)
        for sample, request in zip(some, requests, strict=True):
            if fault := fault_in(subject, mode, reference, request, _outputs(sample)):
                return {
                    "replies_checked": len(samples),
                    "wrong_outputs": f"under load{sample.origin}, {fault.remark}",
                    "wrong_request": (sample.first_row, sample.batch_size),
                }
    lacking = int((result.outcome == Outcome.SUCCESS).sum()) - len(samples)
    if lacking > 0 and has_scores:
        remark = f"under load, {lacking:,} replies had no scores, but others had them"
        return {"replies_checked": len(samples), "wrong_outputs": remark}
    return {"replies_checked": len(samples)}


def explain_window(
    subject: ModelUnderTest, mode: Mode, reference: Reference, window: Measurement
) -> Divergence:
    assert window.wrong_request
    result = LoadResult.load(subject.host.folder / str(window.requests_file))
    found_in = {"serving": "serving", "tuning": "tune"}.get(window.purpose, "capacity")
    request = request_at(subject, *window.wrong_request)
    fault = Fault(request, str(window.wrong_outputs), range(len(request.records)))
    return explain(
        subject, mode, reference, fault, _requests_of(subject, result), found_in=found_in
    )


def request_at(subject: ModelUnderTest, first_row: int, size: int) -> Request:
    rows = [row % len(subject.records) for row in range(first_row, first_row + size)]
    return Request(subject.records.batch(first_row, size), rows)


def _requests_of(subject: ModelUnderTest, result: LoadResult) -> Iterator[Request]:
    sent = zip(result.first_row.tolist(), result.batch_size.tolist(), strict=True)
    return (request_at(subject, *each) for each in sent)


def _outputs(sample: ScoreSample) -> dict[str, Any]:
    try:
        return sample.outputs
    except ValueError:  # they are damaged, and so count as missing
        return {}


def _are_right(
    subject: ModelUnderTest, mode: Mode, reference: Reference, samples: Sequence[ScoreSample]
) -> bool:
    """A quick test of many replies. After False, each must be looked at."""
    outputs = list(map(_outputs, samples))
    rows = np.concatenate([each.first_row + np.arange(each.batch_size) for each in samples])
    wanted = reference.of_rows(rows % len(subject.records))
    if not (wanted and all(map(has_rows, outputs, (each.batch_size for each in samples)))):
        return False
    try:
        return not differences(stacked(outputs), wanted, reference.tolerance(mode))[1]
    except (KeyError, ValueError):
        return False
