"""Judging a model's outputs."""

import numpy as np

from recqual.analysis.quoting import quoted
from recqual.core.config.tolerances import Accept, Parity
from recqual.core.family import Family
from recqual.qualification.wording import excerpt, shape
from recqual.serving.client.result import Outputs
from recqual.serving.parity.comparing import differences
from recqual.serving.predictor import Predictor, Refused

# Float32 sums in another order differ by about 1e-7; a wrong model, by 1e-3 or more.
TOLERANCE = 1e-5


def first_difference(
    found: Outputs, wanted: Outputs, accept: Accept | None = None
) -> tuple[int, str] | None:
    """The record whose score is furthest off, with a remark; None if all agree.

    A lossy mode may round a record otherwise in another batch, as far as it may be off at all.
    """
    if accept and differences(found, wanted, accept.tolerance(Parity()))[1] is None:
        return None
    for key, expected in wanted.items():
        if key not in found or found[key].shape != expected.shape:
            actual = shape(found[key].shape) if key in found else "missing"
            return 0, f"`{key}` is {actual}, not {shape(expected.shape)}"
        if expected.dtype == object:
            if (rows := np.argwhere(found[key] != expected)).size:
                return int(rows[0][0]), f"`{key}` has different strings"
            continue
        actual_values = found[key].astype(np.float64)
        excess = np.abs(actual_values - expected) / np.maximum(1, np.abs(expected))
        excess = np.nan_to_num(excess, nan=np.inf)
        if excess.size and excess.max() > TOLERANCE:
            worst = np.unravel_index(excess.argmax(), excess.shape)
            row = int(worst[0]) if worst else 0
            values = f"{actual_values[worst]:.7g}, not {expected[worst]:.7g}"
            return row, f"`{key}` is {values if expected.dtype.kind == 'f' else quoted(values)}"
    return None


def unusable(outputs: Outputs, family: Family, batch: int) -> str:
    """Why these are not the contract's outputs, finite and a row a record. Empty if they are."""
    declared = family.declaration
    for key, written in declared.contract.outputs.items():
        wanted = tuple(batch if size == -1 else size for size in declared.shape(written))
        if key not in outputs or outputs[key].shape != wanted:
            found = shape(outputs[key].shape) if key in outputs else "missing"
            return f"`{key}` of {batch} records is {found}, not {shape(wanted)}"
    return lost_scores(outputs, batch)


def lost_scores(outputs: Outputs, batch: int) -> str:
    """Why some record of the batch has no finite score. Empty if each has one."""
    for key, scores in outputs.items():
        if scores.shape[:1] != (batch,):
            return (
                f"`{key}` is {shape(scores.shape)} for a batch of {batch}, not one row per record"
            )
        if scores.dtype.kind == "f" and (count := int((~np.isfinite(scores)).sum())):
            return f"{count} of {scores.size} values of `{key}` are NaN or infinite"
    return ""


def scores_of_valid(predict: Predictor, batch: list[bytes]) -> Outputs:
    """Scores that are fit to compare. Without them a clause fails for that reason, not its own."""
    try:
        outputs = predict(batch)
        problem = lost_scores(outputs, len(batch))
    except Refused as refusal:
        problem = str(refusal)
    if problem:
        shortest = quoted(excerpt(min(batch, key=len)))
        raise AssertionError(f"{problem}\n  every record was valid; the shortest is {shortest}")
    return outputs
