"""Setting one reply's outputs against those that were wanted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recqual.core.config.tolerances import Parity
from recqual.serving.client.result import Outputs

# Of a score, or of a typical one if that is larger. Sums in another order differ by about 1e-6.
ROUNDING = 2e-5
_OF_SMALL_SCORES = 2e-6  # a small probability has the rounding of a large logit
LEAST_ATOL = 3e-7  # a probability may be computed as 1 - p, or as 0.5 + tanh / 2


def rounding_near_zero(scores: NDArray[Any]) -> float:
    """A logit or an embedding keeps the rounding error of the terms that cancelled."""
    finite = scores[np.isfinite(scores)].astype(np.float64) if scores.dtype.kind == "f" else None
    if finite is None or not finite.size or 0 <= finite.min() <= finite.max() <= 1:
        return 0.0
    return float(f"{ROUNDING / 2 * np.sqrt(np.mean(finite**2)):.0e}")


def stacked(parts: Sequence[Outputs]) -> Outputs:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def has_rows(outputs: Outputs, count: int) -> bool:
    return all(values.shape[:1] == (count,) for values in outputs.values())


def _apart(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.float64]:
    """NaN is infinitely far from everything."""
    with np.errstate(invalid="ignore"):
        off = np.abs(found.astype(np.float64) - wanted.astype(np.float64))
    if found.dtype.kind in "iu" and wanted.dtype.kind in "iu":  # float64 rounds large ids
        off = np.maximum(off, found != wanted)
    return np.where(np.isnan(off), np.inf, off)


def beyond(found: NDArray[Any], wanted: NDArray[Any], bound: Parity) -> NDArray[np.bool_]:
    if object in (found.dtype, wanted.dtype):
        return np.asarray(found != wanted)
    # The next id or class is no nearer to being right than any other.
    rtol = 0 if wanted.dtype.kind in "iu" else bound.rtol
    return ~(_apart(found, wanted) <= bound.atol + rtol * np.abs(wanted.astype(np.float64)))


def _with_ties_settled(found: Outputs, wanted: Outputs, bound: Parity) -> Outputs:
    """Of a top K, ids whose scores are equal may come in any order."""
    for key, ids in wanted.items() if bound.rtol or bound.atol else ():
        if ids.dtype.kind == "f" or ids.ndim != 2 or np.shape(found.get(key, ())) != ids.shape:
            continue
        alike = (s for s in wanted.values() if s.dtype.kind == "f" and s.shape == ids.shape)
        steps = ((scores, np.diff(scores)) for scores in alike if ids.shape[1] > 1)
        ranked = next((s for s, step in steps if (step <= 0).all() or (step >= 0).all()), None)
        if ranked is not None and (found[key] != ids).any():
            found = found | {key: _untied(found[key], ids, ranked, bound)}
    return found


def _untied(
    found: NDArray[Any], ids: NDArray[Any], scores: NDArray[Any], bound: Parity
) -> NDArray[Any]:
    """`found`, with each row put right in which only ties moved."""
    settled = found.copy()
    # A new id may have tied with the last one. That is rare, and a wrong last id is not.
    newcomers = max(1, len(ids) // 10)
    for row in np.flatnonzero((found != ids).any(axis=1)):
        own, score_of = found[row].tolist(), dict(zip(ids[row].tolist(), scores[row], strict=True))
        theirs = np.array([score_of.get(each, scores[row, -1]) for each in own])
        newcomers -= (is_new := not score_of.keys() >= set(own))
        is_tied = len(set(own)) == len(score_of) and not beyond(theirs, scores[row], bound).any()
        if is_tied and not (is_new and newcomers < 0):
            settled[row] = ids[row]
    return settled


def wrong_rows(found: Outputs, wanted: Outputs, bound: Parity) -> list[int]:
    """Of the outputs whose shapes are right."""
    found, rows = _with_ties_settled(found, wanted, bound), set[int]()
    for key, expected in wanted.items():
        if key in found and found[key].shape == expected.shape:
            rows.update(np.nonzero(beyond(found[key], expected, bound))[0].tolist())
    return sorted(rows)


def differences(found: Outputs, wanted: Outputs, bound: Parity) -> tuple[float, str | None]:
    """The largest difference, and a remark if any is beyond the bound."""
    found, largest = _with_ties_settled(found, wanted, bound), 0.0
    for key, expected in wanted.items():
        if key not in found or found[key].shape != expected.shape:
            got = list(found[key].shape) if key in found else "missing"
            return np.inf, f"`{key}` is {got}, not {list(expected.shape)}"
        actual, wrong = found[key], beyond(found[key], expected, bound)
        if object in (actual.dtype, expected.dtype):
            if wrong.any():
                return np.inf, f"the strings of `{key}` differ"
            continue
        off = _apart(actual, expected)
        largest = max(largest, float(off.max(initial=0)))
        if wrong.any():
            worst = np.where(wrong, off, -1).argmax()
            digits = 6 if bound.rtol or bound.atol else 9  # all that a float32 has
            both = (f"{float(each.flat[worst]):.{digits}g}" for each in (actual, expected))
            count = f"{int(wrong.sum())} of {wrong.size} values of `{key}` are wrong"
            if expected.dtype.kind != "f":  # an integer may be an id, which stays private
                return largest, count
            limits = f" (rtol {bound.rtol:g}, atol {bound.atol:g})" if bound.atol < 1e300 else ""
            return largest, f"{count}; the worst is {', not '.join(both)}{limits}"
    return largest, None


def beyond_rounding(found: Outputs, wanted: Outputs) -> float | None:
    """The largest difference that float32's rounding does not explain, among many records."""
    largest = 0.0
    for key, expected in wanted.items():
        if expected.dtype.kind == "f" and expected.dtype.itemsize >= 4 and expected.size:
            size = np.abs(expected.astype(np.float64))
            off, typical = _apart(found[key], expected), np.sqrt(np.mean(size**2))
            allowed = ROUNDING * np.maximum(size, typical)
            far = off[off > np.clip(_OF_SMALL_SCORES, allowed, 10 * allowed)]
            largest = max(largest, float(far.max(initial=0)))
    return largest or None


def typical_difference(found: Outputs, wanted: Outputs) -> float:
    floats = (key for key, values in wanted.items() if values.dtype.kind == "f" and values.size)
    return max((float(np.median(_apart(found[key], wanted[key]))) for key in floats), default=0.0)


def proves_nothing(outputs: Outputs, bound: Parity) -> str | None:
    """A remark if one score would pass for every record, as constant or saturated ones do."""
    for key, scores in outputs.items():
        if scores.dtype.kind == "f" and len(scores) > 1:
            typical = np.broadcast_to(np.median(scores, axis=0), scores.shape)
            alike = np.isclose(typical, scores, bound.rtol, bound.atol) | (np.abs(scores) < 1e-4)
            alike |= np.abs(scores - 1) < 1e-4
            if alike.reshape(len(scores), -1).all(axis=1).mean() > 0.9:
                return (
                    f"`{key}` is constant or saturated on these records, so a match proves nothing"
                )
    return None
