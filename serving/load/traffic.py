"""More generated records for a load that would soon send the same ones again."""

import math
from collections.abc import Sequence
from dataclasses import replace

from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.errors import ProcessError, Unavailable
from recqual.core.results.entries import BaselineUsed, DataExtended
from recqual.serving.mode_check import check_mode
from recqual.serving.model_under_test import ModelUnderTest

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
