"""Whether a point met its latency SLO."""

import math
from collections.abc import Sequence

import numpy as np

from recqual.analysis.statistics.bounds import BoundVerdict, judge_bound
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Measurement, SloJudged
from recqual.core.results.entries.measuring import Judgement
from recqual.serving.load.figures import ranked_latencies, stored_requests
from recqual.serving.model_under_test import ModelUnderTest


def judge_slo(subject: ModelUnderTest, mode: Mode, windows: Sequence[Measurement]) -> SloJudged:
    """Every attempt counts: a retry must not wipe out a stall that users would have felt."""
    bound_ms = subject.host.settings.slo_p99_ms
    assert bound_ms is not None
    source = subject.host.configuration.place("slo_p99_ms")
    results = stored_requests(subject.host.folder, windows)
    runs = list(map(ranked_latencies, results))
    on_time = [run - np.nan_to_num(r.lateness_us) for run, r in zip(runs, results, strict=True)]
    bound_us = bound_ms * 1000
    judged, missed = judge_bound(runs, bound_us), _missed_by(runs, bound_us, windows)
    doubt = _doubt(judged, bool(missed), bool(_missed_by(on_time, bound_us, windows)), windows)
    overload = next(filter(None, (window.overload for window in windows)), None)
    verdict: Judgement = "failed" if missed or overload else judged.verdict
    verdict = "inconclusive" if doubt else verdict
    outcome = {"passed": "is met", "failed": "is missed", "inconclusive": "is not settled"}[verdict]
    reason = (
        f"p99 ≤ {bound_ms:g} ms (from {source}) {outcome}: "
        f"{judged.over:,} of {judged.requests:,} requests were over it or failed"
    )
    remark = doubt or (_drift(runs, bound_us, windows) if verdict == "passed" else None)
    if verdict == "failed" and judged.verdict != "failed":
        remark = f"It is missed in {missed} alone." if missed else f"The server was {overload}."
    return SloJudged(
        **subject.key(mode),
        target_qps=windows[0].target_qps,
        p99_ms=bound_ms,
        source=source,
        requests=judged.requests,
        over=judged.over,
        verdict=verdict,
        reason=f"{reason}.\n{remark}" if remark else reason,
    )


def _missed_by(runs: list[np.ndarray], bound_us: float, windows: Sequence[Measurement]) -> str:
    """Which attempts miss it. Good ones beside them make it no less sure that they did."""
    judged = judge_bound(runs, bound_us)
    retried = {window.repeat for window in windows if window.attempt > 1}
    parts = {"all attempts": runs}
    parts["the first attempts"] = [r for r, w in zip(runs, windows, strict=True) if w.attempt == 1]
    for run, window in zip(runs, windows, strict=True):
        # One slow moment in many repeats is within what a p99 allows.
        if window.repeat in retried or judged.over > judged.requests / 100:
            parts[f"attempt {window.attempt} of repeat {window.repeat}"] = [run]
    missed = (name for name, own in parts.items() if judge_bound(own, bound_us).verdict == "failed")
    return next(missed, "")


def _doubt(
    judged: BoundVerdict, is_missed: bool, is_missed_on_time: bool, windows: Sequence[Measurement]
) -> str | None:
    """Why the rule's answer cannot be signed, and what would settle it."""
    qps = windows[0].target_qps
    for window in windows:
        if window.void or window.wrong_outputs:
            return f"The measurement is invalid: {window.void or 'its scores were wrong'}."
    if is_missed_on_time or any(window.overload for window in windows):
        return None
    if is_missed:
        return "It is missed only because the client sent late. Give it a core with --client-cpus."
    if not qps:
        return (
            "A closed loop slows down with the server, which hides latency. Give a --qps above 0."
        )
    if judged.verdict == "inconclusive":
        if any(window.failure for window in windows):
            return "Requests failed. Fix that first."
        if judged.more_requests is None:
            return "p99 is too near the SLO for any practical number of requests to settle it."
        repeats = len({window.repeat for window in windows})
        duration_s = math.ceil((judged.requests + judged.more_requests) / qps / repeats)
        more = f"About {judged.more_requests:,} more requests"
        return f"{more} would settle it: --duration {duration_s}."
    return None


def _drift(runs: list[np.ndarray], bound_us: float, windows: Sequence[Measurement]) -> str | None:
    """A warning beside a pass. The interval already holds the drift that the run saw."""
    movement = max(w.movement or 0.0 if w.stable is False else 0.0 for w in windows)
    if not movement or judge_bound(runs, bound_us / (1 + movement)).verdict == "passed":
        return None
    return (
        f"The run was unstable, and a further drift of {movement:.0%} could change the answer. "
        "Use a quieter machine, or a longer --warmup and --duration."
    )
