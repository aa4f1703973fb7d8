"""A variant's figures against the original's, and whether it keeps to the family's limits."""

import contextlib
import statistics
from collections.abc import Hashable, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.statistics.accuracy import hits, judge_loss, paired_change
from recqual.analysis.statistics.intervals import Interval
from recqual.core.config.modes import Mode
from recqual.core.errors import CutShort, ProcessError
from recqual.core.family import Family
from recqual.core.results import judge
from recqual.core.results.entries import AccuracyChange, Criterion, TimedCalls, VariantCompared
from recqual.core.results.metrics import CALL_TIME, RECORDS_PER_S
from recqual.core.results.pairs import as_cost, ratio_of
from recqual.serving import experiment
from recqual.serving.arms.model import ModelArm
from recqual.serving.client.result import Outputs
from recqual.serving.experiment import Experiment, Match
from recqual.serving.model_under_test import ModelUnderTest, stage
from recqual.serving.parity.acceptance import decisive, judge_accept
from recqual.serving.parity.reference import reference_of
from recqual.serving.profile.accuracy import (
    accuracies,
    has_accuracy,
    labelled,
    labels_used,
    lost_scores,
)
from recqual.serving.profile.checking import note_missing_evidence
from recqual.serving.profile.running import files_of_calls, responses, size_on_disk, timings
from recqual.worker.profiling.calls import SCORED

_PURPOSE = "compression"


def compare_variants(
    subject: ModelUnderTest,
    mode: Mode,
    held_out: HeldOut,
    variants: Mapping[str, Path],
    wanted: str,
) -> VariantCompared:
    """One step measures all that have no result yet."""
    compared = {each.variant: each for each in subject.recorded(VariantCompared, mode)}
    if wanted in compared:
        return compared[wanted]
    note_missing_evidence(subject, mode)
    with reference_of(subject) as reference, stage(subject, "profiling"):
        original = ModelArm(subject, mode, _PURPOSE, reference, scored=held_out.data)
        arms = {
            name: ModelArm(subject, mode, _PURPOSE, None, name, path, held_out.data)
            for name, path in variants.items()
            if name not in compared
        }
        matches = [Match(original, arm) for arm in arms.values()]
        among = len(variants) * max(1, len(subject.modes))
        calls = Experiment(subject, [original, *arms.values()], matches, 0, CALL_TIME.name, among)
        experiment.run(calls)
    for name, arm in arms.items():
        with contextlib.suppress(CutShort):  # its own checks say so
            fields = subject.key(mode) | labels_used(subject, held_out) | {"variant": name}
            if faulty := original.fault() or arm.fault():
                whose = "" if faulty.variant else "the original: "
                fields |= {"fault": faulty.fault, "remark": whose + faulty.remark}
            else:
                fields |= _figures(held_out, calls, original, arm)
            compared[name] = VariantCompared(**fields, unchecked=original.samples()[-1].unchecked)
            subject.host.record(compared[name])
    _ = original.fault() or arms[wanted].fault()  # which raises if either was cut short
    return compared[wanted]


def _figures(held_out: HeldOut, calls: Experiment, *arms: ModelArm) -> dict[str, Any]:
    """Fields of a `VariantCompared`. Each side's first worker scored the held-out records."""
    subject = calls.subject
    original, variant = ({s.repeat: s.calls for s in arm.samples() if s.calls} for arm in arms)
    before, after = (
        responses(subject, next(filter(None, (s.calls for s in arm.samples()))), SCORED)
        for arm in arms
    )
    fields = compare_scores(subject.family, held_out, before, after)
    fields["files"] = [
        name for each in (*variant.values(), *original.values()) for name in files_of_calls(each)
    ]
    if "fault" in fields:
        return fields
    found = judge.primary_of(calls.findings(Match(arms[0], arms[1])))
    series = [timings(subject, each)[0] for each in variant.values()]
    original_size, size = (size_on_disk(arm.model or subject.saved_model()) for arm in arms)
    return fields | {
        **found.model_dump(include={"schedule", "seconds", "stopped"}),
        "batch": series[0].batch,
        "calls": round(statistics.fmean(len(each.latency_us) for each in series)),
        "repeats": found.pairs,
        "speedup": as_cost(found.interval, RECORDS_PER_S),  # the time, turned over
        "speed_verdict": found.verdict,
        "size_bytes": size,
        "size_ratio": size / original_size,
        "memory_bytes": round(statistics.median(_memory(variant).values())) or None,
        "memory_ratio": ratio_of(_memory(original), _memory(variant)),
    }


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
        judged.append(
            Criterion(
                name="score_change",
                value=Interval(largest),
                limit=limits.score_change,
                verdict="passed" if largest <= limits.score_change else "failed",
                reason=remark,
            )
        )
    if limits.accept:
        size = family.declaration.contract.batch
        requests = [
            (_rows(before, at, size), _rows(after, at, size))
            for at in range(0, len(held_out.data.records), size)
        ]
        judged += judge_accept(limits.accept, family, requests, held_out, (before, after))
    why = "there is no accuracy to compare" if held_out.is_trained else "the model is untrained"
    no_limit = f"loss not judged: {why}, and model.toml sets no compression.score_change"
    verdict, reason = decisive(judged) if judged else ("skipped", no_limit)
    return {
        "records": len(held_out.data.records),
        "accuracy": changes,
        "largest_score_change": largest,
        "accepted_accuracy_loss": limits.accuracy_loss if changes and held_out.is_trained else None,
        "accepted_score_change": limits.score_change,
        "criteria": judged,
        "verdict": verdict,
        "reason": reason,
    }


def _rows(outputs: Outputs, first: int, size: int) -> Outputs:
    return {key: values[first : first + size] for key, values in outputs.items()}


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
) -> list[Criterion]:
    if not held_out.is_trained:
        return []
    accepted = family.declaration.compression.accuracy_loss
    judged: list[Criterion] = []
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
        loss = Interval(-value, -high, -low)
        judged.append(
            Criterion(
                name="accuracy_loss",
                output=each.output,
                value=loss,
                limit=accepted,
                verdict=verdict,
                reason=remark,
            )
        )
    return judged


def _memory(runs: dict[int, TimedCalls]) -> dict[Hashable, float]:
    """TensorFlow itself would hide most of a difference."""
    return {n: (c.peak_memory_bytes or 0) - (c.base_memory_bytes or 0) for n, c in runs.items()}
