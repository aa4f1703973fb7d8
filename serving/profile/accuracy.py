"""Each output's accuracy on held-out records."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.statistics import accuracy as rules
from recqual.analysis.statistics.intervals import UNKNOWN, Interval
from recqual.core.errors import InputError, ProcessError
from recqual.core.family import Family
from recqual.core.results.entries import Accuracy, Judged
from recqual.serving.client.result import Outputs
from recqual.serving.model_under_test import ModelUnderTest
from recqual.worker.data.labels import auc


def accuracies(family: Family, held_out: HeldOut, outputs: Outputs) -> list[Accuracy]:
    if problem := lost_scores(held_out, outputs):
        raise ProcessError(problem)
    return [_accuracy(*each, held_out.is_trained) for each in labelled(family, held_out, outputs)]


def labels_used(subject: ModelUnderTest, held_out: HeldOut) -> dict[str, Any]:
    kind = None if held_out.no_labels else "synthetic" if held_out.is_synthetic else "supplied"
    return {"labels": kind, "records_file": subject.host.evidence(held_out.data.path)}


def lost_scores(held_out: HeldOut, outputs: Outputs) -> str | None:
    count = len(held_out.data.records)
    for key, values in outputs.items():
        if len(values) != count:
            return f"`{key}` has {len(values):,} rows for {count:,} records"
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            row = int(np.argwhere(~np.isfinite(values))[0][0])
            return f"`{key}` is NaN or infinite for {held_out.data.place(row)}"
    return None


def labelled(
    family: Family, held_out: HeldOut, outputs: Outputs
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each output that has labels: its name, its scores and those labels."""
    in_order = dict.fromkeys([*family.declaration.contract.outputs, *outputs])
    scored = [key for key in in_order if key in outputs and outputs[key].dtype.kind == "f"]
    if not scored:
        raise InputError(f"no output of {family.name} holds scores, so it takes no labels")
    for key, column in held_out.data.columns_for(scored).items():
        scores = outputs[key].reshape(len(outputs[key]), -1).astype(np.float64)
        labels = held_out.data.labels(column, classes=max(2, scores.shape[1]))
        # Of two probabilities that add up to 1, as an Estimator gives, the second says it all.
        is_one = scores.shape[1] == 1 or (scores.shape[1] == 2 and np.allclose(scores.sum(1), 1))
        yield key, scores[:, -1] if is_one else scores, labels


def has_accuracy(scores: np.ndarray) -> bool:
    """A single score that is no probability has no threshold."""
    return scores.ndim > 1 or rules.are_probabilities(scores)


def _accuracy(output: str, scores: np.ndarray, labels: np.ndarray, is_trained: bool) -> Accuracy:
    count, commonest = len(labels), int(np.bincount(labels).max())
    share = float(rules.hits(scores, labels).mean())
    accuracy = rules.share_interval(share, count) if has_accuracy(scores) else UNKNOWN
    area = UNKNOWN
    if scores.ndim == 1 and count - commonest > 1:
        area = rules.auc_interval(*auc(labels == 1, scores), count - commonest)
    verdict, reason = (
        _judge(f"the AUC of `{output}`", area, 0.5)
        if scores.ndim == 1
        else _judge(f"the top-1 accuracy of `{output}`", accuracy, commonest / count)
    )
    if not is_trained:
        verdict, reason = "skipped", "its weights are untrained, so it does not have to beat chance"
    return Accuracy(
        output=output,
        records=count,
        classes=2 if scores.ndim == 1 else scores.shape[1],
        accuracy=accuracy,
        standard_error=rules.share_error(share, count) if has_accuracy(scores) else None,
        commonest_share=commonest / count,
        auc=area,
        log_loss=rules.log_loss(scores, labels),
        verdict=verdict,
        reason=reason,
    )


def _judge(what: str, found: Interval, chance: float) -> tuple[Judged, str]:
    if found.low is None or found.high is None:
        return "inconclusive", f"{what} needs two records of each label. Add some"
    verdict = rules.judge_skill(found.low, found.high, chance)
    ending = {
        "passed": f"better than chance ({chance:.3g})",
        "failed": f"no better than chance ({chance:.3g})",
        "inconclusive": f"and chance is {chance:.3g}. More labelled records would settle it",
    }[verdict]
    return (
        verdict,
        f"{what} is {found.value:.3f} (95%: {found.low:.3f} to {found.high:.3f}), {ending}",
    )
