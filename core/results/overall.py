"""One figure for a candidate over several models: the geometric mean, and the worst of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.ratios import geometric_mean
from recqual.core.results import outcomes
from recqual.core.results.entries import BaselineJudged, Comparison
from recqual.core.results.judge import Rules
from recqual.core.results.metrics import PEAK_MEMORY, Metric
from recqual.core.results.pairs import as_cost
from recqual.core.results.points import grouped
from recqual.core.results.record import Record


@dataclass(frozen=True)
class Overall:
    """The mean covers these models, and predicts nothing of others."""

    pairs: list[Comparison]  # a model has one for each of its cases and loads
    mean: Comparison
    by_model: dict[str, Comparison]
    worst: Comparison
    memory: Comparison | None
    memory_by_model: dict[str, Comparison]


def every_comparison(record: Record) -> list[Comparison]:
    """Those against a baseline run are among them, each with its gate's verdict."""
    found = record.all(Comparison)
    for each in record.all(BaselineJudged):
        gated = {"gate_verdict": each.verdict}
        found += [p.model_copy(update=gated) if p.headline else p for p in each.comparisons]
    return found


def changes(record: Record) -> list[Comparison]:
    """Each candidate against its baseline, in the primary metric."""
    return [each for each in every_comparison(record) if each.headline and _is_change(each)]


def memory_of(record: Record, pair: Comparison) -> Comparison | None:
    """The same two sides, compared in peak memory."""
    return next(
        (
            each
            for each in every_comparison(record)
            if each.metric == PEAK_MEMORY.name and _place(each) == _place(pair) and each.ratio
        ),
        None,
    )


def worst_of(pairs: Sequence[Comparison], metric: Metric) -> Comparison:
    """One without a result is the worst."""
    return max(pairs, key=lambda each: as_cost(each.interval, metric).value or math.inf)


def overall(record: Record) -> list[Overall]:
    found = []
    for pairs in grouped(changes(record), lambda each: (*_sides(each), each.metric)).values():
        pairs += _missing(record, pairs)
        if len({each.model for each in pairs}) < 2:
            continue
        metric = record.metrics[pairs[0].metric]
        by_model = _by_model(pairs, metric)
        mean = _mean(list(by_model.values()), metric, is_independent=True)
        memories = [each for pair in pairs if (each := memory_of(record, pair))]
        memory_by_model, memory = _by_model(memories, PEAK_MEMORY), None
        if len(memories) == len(pairs):
            memory = _mean(list(memory_by_model.values()), PEAK_MEMORY, is_independent=True)
        found.append(
            Overall(pairs, mean, by_model, worst_of(pairs, metric), memory, memory_by_model)
        )
    return found


def _missing(record: Record, pairs: list[Comparison]) -> list[Comparison]:
    """A model or case that was not measured must not drop out of the mean."""
    first, made = pairs[0], {(each.model, each.case) for each in pairs}
    checks = [each for each in outcomes.outcomes(record) if each.host == first.host]
    places = [(c.model, c.case) for c in checks if c.model and c.case and c.marker == first.marker]
    named = {model for model, _ in (*made, *places)}
    places += [
        (m, "") for host, m in outcomes.models(record) if host == first.host and m not in named
    ]
    causes = {each.model: each.summary for each in reversed(outcomes.problems(checks))}
    nothing = dict.fromkeys(("ratio", "low", "high")) | {"verdict": "inconclusive", "trade": []}
    return [
        first.model_copy(
            update=nothing
            | {"model": model, "case": case, "reason": causes.get(model, "It was not measured.")}
            | {"gate_verdict": first.gate_verdict and "inconclusive"}
        )
        for model, case in dict.fromkeys(places)
        if (model, case) not in made
    ]


def _is_change(pair: Comparison) -> bool:
    return not pair.is_control and (pair.baseline != pair.candidate or bool(pair.baseline_run))


def _sides(pair: Comparison) -> tuple[str | None, ...]:
    baseline = pair.baseline_run, pair.baseline, pair.baseline_threads
    return pair.host, *baseline, pair.candidate, pair.candidate_threads


def _place(pair: Comparison) -> tuple[object, ...]:
    return *_sides(pair), pair.model, pair.case, pair.target_qps


def _by_model(pairs: Sequence[Comparison], metric: Metric) -> dict[str, Comparison]:
    """Each model counts once. Its loads share their processes, so their errors do not cancel."""
    return {
        model: _mean(own, metric, is_independent=False) if own[1:] else own[0]
        for model, own in grouped(pairs, lambda each: each.model).items()
    }


def _mean(pairs: Sequence[Comparison], metric: Metric, is_independent: bool) -> Comparison:
    rules = Rules(pairs[0].margin_pct)
    found = geometric_mean([each.interval for each in pairs], is_independent)
    verdict, reason = rules.verdict(found, metric), ""
    # The judge overruled these pairs' intervals, so the verdict must also stand without them.
    doubted = [p for p in pairs if p.verdict != rules.verdict(p.interval, metric)]
    if doubted and found.low:
        neutral = [_centred(each.interval) if each in doubted else each.interval for each in pairs]
        without = rules.verdict(geometric_mean(neutral, is_independent), metric)
        if verdict == "no_difference" or without != verdict:
            verdict, reason = "inconclusive", doubted[0].reason
    if lacking := next((each for each in pairs if each.ratio is None), None):
        reason = lacking.reason
    fields = {"ratio": found.value, "low": found.low, "high": found.high, "verdict": verdict}
    gate = min((each.gate_verdict for each in pairs), key=(*outcomes.WORST_FIRST, None).index)
    return pairs[0].model_copy(
        update=fields | {"reason": reason, "gate_verdict": gate, "trade": []}
    )


def _centred(found: Interval) -> Interval:
    if not (found.value and found.low and found.high):
        return found
    return replace(found, value=1.0, low=found.low / found.value, high=found.high / found.value)
