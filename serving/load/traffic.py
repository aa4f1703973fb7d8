"""The records of a step's loads: enough of them, and every one checked, before and under load."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.errors import ProcessError, Unavailable
from recqual.core.results.entries import (
    BaselineUsed,
    DataExtended,
    Divergence,
    Measurement,
    ModeChecked,
)
from recqual.serving import estimates
from recqual.serving.client.flags import first_rows
from recqual.serving.mode_check import check_mode, check_rows
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.serving.parity.reference import Reference, reference_of
from recqual.serving.parity.under_load import explain_window

MOST_BYTES = 1 << 30
# Twice the time below which repeating is a doubt, so that runs on either side of it are alike work.
_LONG_ENOUGH_S = 10.0
_SPARE = 1.1  # batch sizes are drawn at random


def rows_for(settings: Settings, rows: int, size_bytes: int, qps: float, window_s: float) -> int:
    """`rows` take `size_bytes`. They are doubled, so that similar loads share one file."""
    per_s, warm_up_s = qps * settings.batches.mean, settings.warmup + settings.prewarm / 10
    # The warm-up starts halfway through the file.
    needed = _SPARE * per_s * (warm_up_s + max(window_s, warm_up_s))
    if rows >= min(needed, per_s * _LONG_ENOUGH_S):
        return rows
    return _within_limit(rows << math.ceil(math.log2(needed / rows)), rows, size_bytes)


def _within_limit(wanted: int, rows: int, size_bytes: int) -> int:
    # Later rows have longer numbers.
    return max(rows, min(wanted, int(MOST_BYTES / (size_bytes / rows + 4))))


@contextlib.contextmanager
def checked_traffic(
    subject: ModelUnderTest,
    step: str,
    loads: Sequence[tuple[float, float]],
    modes: Sequence[Mode],
) -> Iterator[tuple[ModelUnderTest, Reference]]:
    """For the block that measures these modes, which may turn out wrong on the loads' rows."""
    fed = with_enough_records(subject, step, loads)
    fed = replace(fed, rows_sent=[rows for load in loads for rows in _rows_sent(fed, *load)])
    with reference_of(fed) as reference:
        for mode in modes:
            with contextlib.suppress(Unavailable):
                check_rows(fed, mode, reference)
        reference.close()  # so that its worker holds no memory while they are timed
        with stage(subject, "benchmarking"):
            yield fed, reference
        for mode in modes:
            _account_for_replies(fed, mode, reference)


def _rows_sent(subject: ModelUnderTest, qps: float, window_s: float) -> Iterator[range]:
    settings, batches = subject.host.settings, subject.host.settings.batches
    rate = qps or _SPARE * _highest_qps(subject)
    turns_s = estimates.turns_s(settings, window_s) if subject.modes[1:] else 0
    phases = window_s, turns_s, estimates.warm_up_s(settings, window_s) + settings.prewarm / 10
    for first, seconds in zip(first_rows(len(subject.records)), phases, strict=True):
        requests = math.ceil(rate * seconds)
        luck = 1.2 * (batches.most - batches.least) * math.sqrt(requests)  # of the sizes drawn
        yield range(first, first + math.ceil(requests * batches.mean + luck))


def _account_for_replies(subject: ModelUnderTest, mode: Mode, reference: Reference) -> None:
    windows, checked = subject.recorded(Measurement, mode), subject.recorded(ModeChecked, mode)
    if checked and checked[0].replies_checked is not None:
        count = sum(each.replies_checked or 0 for each in windows)
        total = checked[0].replies_checked - checked[0].replies_under_load + count
        counts = {"replies_checked": total, "replies_under_load": count}
        subject.host.record(checked[0].model_copy(update=counts))
    wrong = next((each for each in windows if each.wrong_request), None)
    if wrong and all(each.is_within_tolerance for each in subject.recorded(Divergence, mode)):
        subject.host.record(explain_window(subject, mode, reference, wrong))


def with_enough_records(
    subject: ModelUnderTest, step: str, loads: Sequence[tuple[float, float]]
) -> ModelUnderTest:
    """For all modes and loads of a step. Each load is its QPS, 0 for saturation, and its seconds.

    A resumed step keeps its records, and a step that a baseline run took too gets as many as that.
    """
    if subject.more_records is None:
        return subject
    own = len(subject.records), subject.records.path.stat().st_size
    key = f"{subject.family.name}/{subject.case}/{step}"
    settled = [each.rows for each in subject.recorded(DataExtended) if each.step == step]
    settled += [b.rows[key] for b in subject.host.recorded().all(BaselineUsed) if key in b.rows]
    wanted = settled[:1] or [
        rows_for(subject.host.settings, *own, qps or _highest_qps(subject), seconds)
        for qps, seconds in loads
    ]
    if (rows := _within_limit(max(wanted, default=0), *own)) == len(subject.records):
        return subject
    records = subject.more_records(rows)
    subject.host.record(DataExtended(**subject.key(), step=step, rows=rows))
    return replace(subject, records=records, more_records=None)


def _highest_qps(subject: ModelUnderTest) -> float:
    """The fastest mode's saturation. An endpoint that was given a load has none."""
    found = [_saturation_qps(subject, mode) for mode in subject.modes]
    return max(found, default=0) or max(subject.host.settings.qps or [0])


def _saturation_qps(subject: ModelUnderTest, mode: Mode) -> float:
    try:
        return check_mode(subject, mode).saturation_qps or 0
    except (ProcessError, Unavailable):  # its own checks say why
        return 0
