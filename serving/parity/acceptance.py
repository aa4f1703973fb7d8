"""Whether scores that differ on purpose, of a lossy mode or a variant, lose too much."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple

import numpy as np

from recqual.analysis.labelled import HeldOut
from recqual.analysis.statistics import accuracy as rules
from recqual.analysis.statistics.intervals import Interval
from recqual.core.config.tolerances import Accept, Parity
from recqual.core.family import Family
from recqual.core.results.entries import Criterion, Judged
from recqual.serving.client.result import Outputs
from recqual.serving.parity.comparing import stacked, wrong_rows
from recqual.serving.profile.accuracy import labelled
from recqual.worker.data.labels import auc

Both = tuple[Outputs, Outputs]  # the reference's, and those that are judged
_WORST_FIRST = ("failed", "inconclusive", "passed", "skipped")


def judge_accept(
    accept: Accept,
    family: Family,
    requests: Sequence[Both],
    held_out: HeldOut | None,
    of_held_out: Both | None,
    usual: Parity | None = None,
) -> list[Criterion]:
    """`usual` is the tolerance without an `accept`, if that is not the family's."""
    found = []
    if requests:
        wanted, own = (stacked(side) for side in zip(*requests, strict=True))
        if accept.has_tolerance:
            bound = accept.tolerance(usual or family.declaration.parity)
            found.append(_tolerance(bound, wanted, own))
        else:
            found += _same_labels(accept.agreement, wanted, own)
    if accept.top_k and accept.agreement:
        found += _top_k(accept.top_k, accept.agreement, requests)
    if accept.auc_loss is not None:
        why = held_out.no_labels if held_out else None
        losses = _auc_losses(accept.auc_loss, family, held_out, of_held_out)
        found += list(losses) or [
            _unjudged("auc_loss", accept.auc_loss, why or "no output has one")
        ]
    return found


def decisive(criteria: Sequence[Criterion]) -> tuple[Judged, str]:
    """The worst verdict, and its reason. It is skipped only if nothing could be judged."""
    worst = min(criteria, key=lambda each: _WORST_FIRST.index(each.verdict), default=None)
    return (worst.verdict, worst.reason) if worst else ("skipped", "")


def _unjudged(name: str, limit: float, why: str) -> Criterion:
    return Criterion(name=name, limit=limit, verdict="skipped", reason=f"no AUC was judged: {why}")


def _tolerance(bound: Parity, wanted: Outputs, found: Outputs) -> Criterion:
    """No record may be beyond it. The interval says how many of the unseen ones could be."""
    count, wrong = len(next(iter(wanted.values()))), len(wrong_rows(found, wanted, bound))
    share = rules.share_interval(wrong / count, count)
    return Criterion(
        name="tolerance",
        value=share,
        limit=0,
        verdict="failed" if wrong else "passed",
        reason=f"{wrong:,} of {count:,} scored records are beyond rtol {bound.rtol:g} and atol "
        f"{bound.atol:g} (95%: {share.low:.2%} to {share.high:.2%})",
    )


def _same_labels(least: float | None, wanted: Outputs, found: Outputs) -> Iterator[Criterion]:
    """Classes and ids, which neither a top K of records nor an AUC looks at."""
    for key in (key for key, values in wanted.items() if values.dtype.kind in "iub"):
        same, count = float(np.mean(found[key] == wanted[key])), len(wanted[key])
        share = rules.share_interval(same, count)
        verdict: Judged = "passed" if same == 1 else "failed"
        if least:
            verdict = _judge_share(share, least)
        reason = (
            f"`{key}` is equal in {same:.2%} of its values (95%: {share.low:.2%} to "
            f"{share.high:.2%}), and {least or 1:.1%} is asked for"
        )
        yield Criterion(
            name="labels", output=key, value=share, limit=least or 1, verdict=verdict, reason=reason
        )


def _top_k(k: int, least: float, requests: Sequence[Both]) -> Iterator[Criterion]:
    first = requests[0][0] if requests else {}
    ranked = [key for key, values in first.items() if values.dtype.kind == "f"]
    for key in ranked or ["any output"]:
        usable = [(a[key], b[key]) for a, b in requests if key in a and len(a[key]) > k]
        shares = np.array([_shared_top(wanted, found, k) for wanted, found in usable])
        what = f"the top {k} of `{key}` in a request"
        if len(shares) < 2:
            reason = f"{what} needs requests of over {k} records. Raise --batch, or lower `top_k`"
            yield Criterion(name="top_k", limit=least, verdict="inconclusive", reason=reason)
            continue
        error = float(shares.std(ddof=1)) / math.sqrt(len(shares))
        # A request's picks are not independent, so the spread between requests sets the width.
        found = rules.auc_interval(float(shares.mean()), error, len(shares) * k)
        verdict = _judge_share(found, least)
        more = ". More records would settle it" if verdict == "inconclusive" else ""
        reason = (
            f"{what} agree in {found.value:.1%} (95%: {found.low:.1%} to {found.high:.1%}) over "
            f"{len(shares):,} requests, and {least:.1%} is asked for{more}"
        )
        yield Criterion(
            name="top_k", output=key, value=found, limit=least, verdict=verdict, reason=reason
        )


def _judge_share(share: Interval, least: float) -> Judged:
    return rules.judge_loss((share.low or 0) - 1, (share.high or 1) - 1, 1 - least)


def _shared_top(wanted: np.ndarray, found: np.ndarray, k: int) -> float:
    """Over the output's columns. Records that the reference ties are as good as each other."""
    wanted, found = (each.reshape(len(each), -1).astype(np.float64) for each in (wanted, found))
    picks = np.argsort(-found, axis=0, kind="stable")[:k]
    return float((np.take_along_axis(wanted, picks, 0) >= np.sort(wanted, axis=0)[-k]).mean())


def _auc_losses(
    limit: float, family: Family, held_out: HeldOut | None, both: Both | None
) -> Iterator[Criterion]:
    if not (held_out and both) or held_out.no_labels:
        return
    for key, before, labels in labelled(family, held_out, both[0]):
        positives = int((labels == 1).sum())
        if before.ndim > 1 or (rarer := min(positives, len(labels) - positives)) < 2:
            continue
        if (rules.auc_interval(*auc(labels == 1, before), rarer).low or 0) <= 0.5:
            yield _unjudged(
                "auc_loss", limit, f"`{key}` may be no better than chance to begin with"
            )
            continue
        found = rules.paired_auc_change(labels == 1, before, both[1][key].reshape(before.shape))
        change, low, high = (each or 0.0 for each in astuple(found))
        verdict = rules.judge_loss(low, high, limit)
        more = ". More labelled records would settle it" if verdict == "inconclusive" else ""
        yield Criterion(
            name="auc_loss",
            output=key,
            value=Interval(-change, -high, -low),
            limit=limit,
            verdict=verdict,
            reason=f"the AUC of `{key}` changes by {change:+.5f} (95%: {low:+.5f} to {high:+.5f}) "
            f"on {len(labels):,} records, and a loss of {limit:g} is accepted{more}",
        )
