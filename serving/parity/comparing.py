"""Setting one reply's outputs against those that were wanted."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recqual.core.config.tolerances import ANY_FINITE, Parity
from recqual.serving.client.result import Outputs

# Of a score, or of a typical one if that is larger. Sums in another order differ by about 1e-6.
ROUNDING = 2e-5
_OF_SMALL_SCORES = 2e-6  # a small probability has the rounding of a large logit
LEAST_ATOL = 3e-7  # a probability may be computed as 1 - p, or as 0.5 + tanh / 2
MOST_NEW_IDS = 0.1  # the share of records whose top K may end in another id


def rounding_near_zero(scores: NDArray[Any]) -> float:
    """A logit or an embedding keeps the rounding error of the terms that cancelled."""
    if scores.dtype.kind != "f" or not scores.size:
        return 0.0
    if (values := finite(scores)).min() >= 0 and values.max() <= 1:
        return 0.0
    return float(f"{ROUNDING / 2 * np.sqrt(np.mean(values**2)):.0e}")


def stacked(parts: Sequence[Outputs]) -> Outputs:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def has_rows(outputs: Outputs, count: int) -> bool:
    return all(values.shape[:1] == (count,) for values in outputs.values())


def finite(values: NDArray[Any]) -> NDArray[np.float64]:
    """A model may mask a score with -inf, which says nothing of the size of the others."""
    return np.asarray(np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0))


def _apart(found: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.float64]:
    """NaN is infinitely far from everything."""
    with np.errstate(invalid="ignore"):
        off = np.abs(found.astype(np.float64) - wanted.astype(np.float64))
    if found.dtype.kind in "iu" and wanted.dtype.kind in "iu":  # float64 rounds large ids
        off = np.maximum(off, found != wanted)
    return np.where(found == wanted, 0, np.where(np.isnan(off), np.inf, off))


def beyond(found: NDArray[Any], wanted: NDArray[Any], bound: Parity) -> NDArray[np.bool_]:
    """`bound` is that of this output."""
    # The next id or class is no nearer to being right than any other.
    is_label = wanted.dtype.kind != "f" and bound is not ANY_FINITE
    if is_label or object in (found.dtype, wanted.dtype):
        return np.asarray(found != wanted)
    return ~(_apart(found, wanted) <= bound.atol + bound.rtol * np.abs(finite(wanted)))


def _changed_tops(found: Outputs, wanted: Outputs) -> Iterator[tuple[str, str]]:
    """The keys of the ids and of the scores of each top K whose ids differ."""
    for key, ids in wanted.items():
        if ids.dtype.kind == "f" or ids.ndim != 2 or np.shape(found.get(key, ())) != ids.shape:
            continue
        ranked = (
            name
            for name, s in wanted.items()
            if s.dtype.kind == "f" and s.shape == ids.shape and ids.shape[1] > 1
            if (s[:, 1:] <= s[:, :-1]).all() or (s[:, 1:] >= s[:, :-1]).all()
        )
        if (found[key] != ids).any() and (scores := next(ranked, None)):
            yield key, scores


def _with_ties_settled(found: Outputs, wanted: Outputs, bound: Parity) -> Outputs:
    """Of a top K, ids whose scores are equal may come in any order."""
    return found | {
        ids: _untied(found[ids], wanted[ids], wanted[scores], bound.of(scores))
        for ids, scores in _changed_tops(found, wanted)
        if bound.rtol or bound.atol
    }


def _untied(
    found: NDArray[Any], ids: NDArray[Any], scores: NDArray[Any], bound: Parity
) -> NDArray[Any]:
    """`found`, with each row put right in which only ties moved."""
    settled = found.copy()
    # A new id may have tied with the last one. That is rare, and a wrong last id is not.
    newcomers = max(1, int(len(ids) * MOST_NEW_IDS))
    for row in np.flatnonzero((found != ids).any(axis=1)):
        own, score_of = found[row].tolist(), dict(zip(ids[row].tolist(), scores[row], strict=True))
        theirs = np.array([score_of.get(each, scores[row, -1]) for each in own])
        newcomers -= (is_new := not score_of.keys() >= set(own))
        is_tied = len(set(own)) == len(score_of) and not beyond(theirs, scores[row], bound).any()
        if is_tied and not (is_new and newcomers < 0):
            settled[row] = ids[row]
    return settled


def rows_with_new_ids(found: Outputs, wanted: Outputs) -> Iterator[int]:
    """Their top K has an id that the reference gave no score, so a tie cannot be confirmed."""
    for key, _ in _changed_tops(found, wanted):
        pairs = enumerate(zip(found[key].tolist(), wanted[key].tolist(), strict=True))
        yield from (row for row, (own, ids) in pairs if not set(own) <= set(ids))


def wrong_rows(found: Outputs, wanted: Outputs, bound: Parity) -> list[int]:
    """Of the outputs whose shapes are right."""
    found, rows = _with_ties_settled(found, wanted, bound), set[int]()
    for key, expected in wanted.items():
        if key in found and found[key].shape == expected.shape:
            rows.update(np.nonzero(beyond(found[key], expected, bound.of(key)))[0].tolist())
    return sorted(rows)


def differences(found: Outputs, wanted: Outputs, bound: Parity) -> tuple[float, str | None]:
    """The largest difference, and a remark if any is beyond the bound."""
    found, largest = _with_ties_settled(found, wanted, bound), 0.0
    for key, expected in wanted.items():
        if key not in found or found[key].shape != expected.shape:
            got = list(found[key].shape) if key in found else "missing"
            return np.inf, f"`{key}` is {got}, not {list(expected.shape)}"
        actual, own = found[key], bound.of(key)
        wrong = beyond(actual, expected, own)
        if object in (actual.dtype, expected.dtype):
            if wrong.any():
                return np.inf, f"the strings of `{key}` differ"
            continue
        off = _apart(actual, expected)
        largest = max(largest, float(off.max(initial=0)))
        if wrong.any():
            worst = np.where(wrong, off, -1).argmax()
            digits = 6 if own.rtol or own.atol else 9  # all that a float32 has
            both = (f"{float(each.flat[worst]):.{digits}g}" for each in (actual, expected))
            count = f"{int(wrong.sum())} of {wrong.size} values of `{key}` are wrong"
            if expected.dtype.kind != "f":  # an integer may be an id, which stays private
                return largest, count
            limits = "" if own is ANY_FINITE else f" (rtol {own.rtol:g}, atol {own.atol:g})"
            return largest, f"{count}; the worst is {', not '.join(both)}{limits}"
    return largest, None


def largest_gap(found: Outputs, wanted: Outputs) -> float:
    """With no ties settled, so 0 means the same bits. It is infinite if any id differs."""
    scores = {key: values for key, values in wanted.items() if values.dtype.kind == "f"}
    if all(np.array_equal(found[key], wanted[key]) for key in wanted.keys() - scores.keys()):
        return differences(found, scores, ANY_FINITE)[0]
    return np.inf


def beyond_rounding(found: Outputs, wanted: Outputs) -> float | None:
    """The largest difference that float32's rounding does not explain, among many records."""
    largest = 0.0
    for key, expected in wanted.items():
        if expected.dtype.kind == "f" and expected.dtype.itemsize >= 4 and expected.size:
            size = np.abs(finite(expected))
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
            alike = np.isclose(typical, scores, bound.rtol, bound.of(key).atol)
            alike |= (np.abs(scores) < 1e-4) | (np.abs(scores - 1) < 1e-4)
            if alike.reshape(len(scores), -1).all(axis=1).mean() > 0.9:
                return (
                    f"`{key}` is constant or saturated on these records, so a match proves nothing"
                )
    return None
