"""A variant's figures against the original's, and whether it keeps to the family's limits."""

import statistics
from collections.abc import Hashable
from dataclasses import astuple
from typing import Any

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.statistics.accuracy import hits, judge_loss, paired_change
from recqual.core.errors import ProcessError
from recqual.core.family import Family
from recqual.core.results.compare import compare
from recqual.core.results.entries.profile import AccuracyChange, Judged, TimedCalls
from recqual.serving.client.result import Outputs
from recqual.serving.profile.accuracy import accuracies, has_accuracy, labelled, lost_scores
from recqual.serving.profile.running import files_of_calls, responses, size_on_disk, timings
from recqual.serving.schedules.calls import CallSets, Pair
from recqual.worker.profiling.calls import SCORED

_WORST_FIRST = ("failed", "inconclusive", "passed")


def compare_variant(held_out: HeldOut, sets: CallSets, pair: Pair) -> dict[str, Any]:
    """Fields of a `VariantCompared`. Each side's first worker scored the held-out records."""
    subject, settings = sets.subject, sets.subject.host.settings
    original, variant = ({t.repeat: t.calls for t in sets.timed(s) if t.calls} for s in pair)
    before, after = (responses(subject, side[min(side)], SCORED) for side in (original, variant))
    fields = compare_scores(subject.family, held_out, before, after)
    fields["files"] = [
        name for calls in (*variant.values(), *original.values()) for name in files_of_calls(calls)
    ]
    if "fault" in fields:
        return fields
    found, margin = sets.progress(pair), settings.margin
    speedup = compare(found.candidate, found.baseline, margin, False, not settings.repeat)
    series = [timings(subject, calls)[0] for calls in variant.values()]
    original_size, size = (size_on_disk(side.model or subject.saved_model()) for side in pair)
    return (
        fields
        | found.how
        | {
            "batch": series[0].batch,
            "calls": round(statistics.fmean(len(each.latency_us) for each in series)),
            "repeats": speedup.blocks,
            "speedup": speedup.interval,
            "speed_verdict": speedup.verdict,
            "size_bytes": size,
            "size_ratio": size / original_size,
            "memory_bytes": round(statistics.median(_memory(variant).values())) or None,
            "memory_ratio": compare(_memory(original), _memory(variant), margin).interval,
        }
    )


def compare_scores(
    family: Family, held_out: HeldOut, before: Outputs, after: Outputs
) -> dict[str, Any]:
    if problem := lost_scores(held_out, before):
        raise ProcessError(f"the original: {problem}")
    if problem := _unlike(before, after) or lost_scores(held_out, after):
        return {"fault": "wrong scores", "remark": problem}
    limits = family.declaration.compression
    moved = [
        float(np.abs(after[key].astype(np.float64) - scores).max(initial=0))
        for key, scores in before.items()
        if scores.dtype.kind == "f"
    ]
    largest = max(moved, default=None)
    changes = [] if held_out.no_labels else _accuracy_changes(family, held_out, before, after)
    judged = _judge_accuracy(family, held_out, before, changes) if changes else []
    if limits.score_change is not None and largest is not None:
        remark = f"a score moves by {largest:.2g}, and {limits.score_change:g} is accepted"
        judged.append(("passed" if largest <= limits.score_change else "failed", remark))
    why = "there is no accuracy to compare" if held_out.is_trained else "the model is untrained"
    no_limit = f"loss not judged: {why}, and model.toml sets no compression.score_change"
    verdict, reason = min(
        judged, key=lambda each: _WORST_FIRST.index(each[0]), default=("skipped", no_limit)
    )
    return {
        "records": len(held_out.data.records),
        "accuracy": changes,
        "largest_score_change": largest,
        "accepted_accuracy_loss": limits.accuracy_loss if changes and held_out.is_trained else None,
        "accepted_score_change": limits.score_change,
        "verdict": verdict,
        "reason": reason,
    }


def _unlike(before: Outputs, after: Outputs) -> str | None:
    for key, scores in before.items():
        if key not in after or after[key].shape != scores.shape:
            found = list(after[key].shape) if key in after else "missing"
            return f"`{key}` is {found}, and the original's is {list(scores.shape)}"
        if (after[key].dtype.kind == "f") != (scores.dtype.kind == "f"):
            return f"`{key}` is {after[key].dtype}, and the original's is {scores.dtype}"
    return None


def _accuracy_changes(
    family: Family, held_out: HeldOut, before: Outputs, after: Outputs
) -> list[AccuracyChange]:
    changes = []
    for key, scores, labels in labelled(family, held_out, before):
        if has_accuracy(scores):
            old, new = hits(scores, labels), hits(after[key].reshape(scores.shape), labels)
            change = paired_change(old, new)
            changes.append(
                AccuracyChange(output=key, original=old.mean(), variant=new.mean(), change=change)
            )
    return changes


def _judge_accuracy(
    family: Family, held_out: HeldOut, before: Outputs, changes: list[AccuracyChange]
) -> list[tuple[Judged, str]]:
    if not held_out.is_trained:
        return []
    accepted = family.declaration.compression.accuracy_loss
    judged: list[tuple[Judged, str]] = []
    skill = {each.output: each for each in accuracies(family, held_out, before)}
    for each in changes:
        value, low, high = (side or 0.0 for side in astuple(each.change))
        verdict = judge_loss(low, high, accepted)
        remark = (
            f"the accuracy of `{each.output}` changes by {100 * value:+.2f} points (95%: "
            f"{100 * low:+.2f} to {100 * high:+.2f}), and a loss of {100 * accepted:g} is accepted"
        )
        if verdict != "failed" and skill[each.output].verdict != "passed":
            verdict = "inconclusive"
            remark = f"the original may have no accuracy to lose: {skill[each.output].reason}"
        elif verdict == "inconclusive":
            remark += ". More labelled records would settle it: --labelled"
        judged.append((verdict, remark))
    return judged


def _memory(runs: dict[int, TimedCalls]) -> dict[Hashable, float]:
    """TensorFlow itself would hide most of a difference."""
    return {n: (c.peak_memory_bytes or 0) - (c.base_memory_bytes or 0) for n, c in runs.items()}
