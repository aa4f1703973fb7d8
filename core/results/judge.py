"""The one judge: it turns samples into comparisons, gates, rankings and the word to stop.

It reads no file and records nothing. docs/statistics.md gives its error rates.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from recqual.analysis.statistics.intervals import LEAST_REPEATS, UNKNOWN, Interval
from recqual.analysis.statistics.ratios import (
    judge_ratio,
    reach,
    repeats_to_settle,
)
from recqual.core.results.entries import Comparison, Planned, RunStarted, Trade
from recqual.core.results.entries.measuring import Judgement, RatioVerdict, Stopped
from recqual.core.results.metrics import METRICS, Metric, primary_metric
from recqual.core.results.pairs import (
    RISK,
    Gate,
    Pair,
    ageing_of,
    as_cost,
    disagreement,
    drift_of,
    ratio,
    why_not_turns,
)
from recqual.core.results.record import Record
from recqual.core.results.sample import Side

# Where a run makes several comparisons, this part of its risk is for all but their primary metrics.
_RISK_OF_OTHER_METRICS = 0.008
# Stopping when the interval is narrow favours samples that look steady by luck. This share of the
# risk, and this many repeats first, bring its coverage back.
_SEQUENTIAL_SHARE, _REPEATS_FOR_PRECISION = 0.6, 8
_REPEATS_FOR_A_TRADE = 6
_RISK_OF_STOPPING_EARLY = 0.001  # at each repeat
_LARGE = 0.05  # a smaller difference is measured to the precision that was asked for
_MOST_REPEATS_IN_A_BUDGET = 1000
_DIFFERENT = ("better", "worse")


@dataclass(frozen=True)
class Rules:
    margin_pct: float = 1.0
    metric: str | None = None  # the primary one, if it was named
    comparisons: int = 1  # in the whole run
    is_sequential: bool = False  # the samples decided how many repeats there are
    metrics: Mapping[str, Metric] = field(default_factory=METRICS.copy)

    @classmethod
    def of_run(cls, record: Record, comparisons: int = 1) -> Self:
        """The rules by which a stored run is set against another."""
        named = record.started.settings.get("metric")
        metric = named.value if named and named.source != "default" else None
        return cls(record.setting("margin") or 1.0, metric, comparisons, False, record.metrics)

    @property
    def risk(self) -> float:
        """The chance that one interval misses the truth."""
        shared = (RISK - _RISK_OF_OTHER_METRICS) / self.comparisons
        own = RISK if self.comparisons == 1 else shared
        return own * _SEQUENTIAL_SHARE if self.is_sequential else own

    def after(self, repeats: int, stopped: Stopped | None) -> Self:
        """A budget that ended before precision could is no lucky stop, and costs no risk."""
        is_fixed = stopped == "budget" and repeats < _REPEATS_FOR_PRECISION
        return replace(self, is_sequential=False) if is_fixed else self

    def verdict(self, ratio: Interval, metric: Metric) -> RatioVerdict:
        return judge_ratio(ratio, self.margin_pct / 100, metric.lower_is_better)

    def measured(self, *sides: Side) -> list[Metric]:
        """The metrics that all these sides' samples have, and the primary one in any case."""
        samples = [sample for side in sides for sample in side.samples]
        names = [n for n in self.metrics if samples and all(n in s.values for s in samples)]
        if (primary := primary_metric(self.metric, names)) not in names:
            names.insert(0, primary)
        return [self.metrics[name] for name in names]

    def primary(self, *sides: Side) -> Metric:
        return self.metrics[primary_metric(self.metric, [m.name for m in self.measured(*sides)])]


def comparisons_in_run(record: Record, own: int) -> int:
    """Each experiment of the run gets an equal share of the risk, for its `own` comparisons."""
    hosts = max((len(each.asked.hosts) for each in record.all(RunStarted)), default=1)
    experiments = max((each.experiments for each in record.all(Planned)), default=1)
    return max(1, own) * max(1, experiments) * max(1, hosts)


def ranked_pairs(sides: int) -> int:
    """Which side is best is not known beforehand, so a ranking compares every pair."""
    return math.comb(sides, 2)


def needs_window(pair: Pair, rules: Rules) -> bool:
    """Whether a further repeat needs unbroken windows, beside its turns."""
    metric = rules.primary(*pair[:2])
    is_wanted = pair.basis(metric) is pair or disagreement(pair, metric)
    return bool(is_wanted) or _may_be_a_trade(pair, rules)


def compare(
    pair: Pair, rules: Rules, stopped: Stopped | None = None, spent_s: float | None = None
) -> list[Comparison]:
    """A finding for each metric. The primary one's also holds the gate's decision."""
    metrics, primary = rules.measured(*pair[:2]), rules.primary(*pair[:2])
    found = {metric.name: _finding(pair, metric, rules, stopped) for metric in metrics}
    main = found[primary.name]
    main.headline = True
    if stopped == "budget" and spent_s and main.low:
        main.seconds_to_settle = _seconds_to_settle(main, primary, pair.gate, rules, spent_s)
        if rules.verdict(main.interval, primary) == "inconclusive":
            main.reason = f"The budget ran out with the interval this wide. {_more_budget(main)}"
    others = [(found[metric.name], metric) for metric in metrics if metric is not primary]
    for other, metric in others:
        # A run has many such figures. Where the primary one shows nothing, they need more proof.
        risk = _RISK_OF_OTHER_METRICS / rules.comparisons / len(others)
        is_alone = other.verdict in _DIFFERENT and main.verdict not in _DIFFERENT
        if is_alone and rules.verdict(ratio(pair, metric, risk), metric) not in _DIFFERENT:
            other.verdict = "inconclusive"
            other.reason = "Among all the figures of a run, this one may differ by chance."
    limit = pair.gate.most_cost if pair.gate else math.inf
    losses = [c for c, metric in others if _is_lost(pair, c, metric, limit, rules)]
    opposed = {"better": "worse", "worse": "better"}.get(main.verdict)
    traded = (c for c, _ in others if c in losses or c.verdict == opposed)
    main.trade = [Trade.model_validate(each.model_dump()) for each in traded]
    if pair.gate:
        main.gate_verdict, why = _decision(pair, pair.gate, main, primary, losses, rules)
        # What decided it comes first.
        lines = [_demand(pair, pair.gate, main), why]
        is_other_cause = losses or pair.gate.unchecked or main.gate_verdict == "failed"
        main.gate_reason = "\n".join(reversed(lines) if is_other_cause else lines).strip()
    return list(found.values())


def scaled(found: Comparison, metric: Metric, factor: float) -> Comparison:
    """The same finding for each unit of something that is known exactly, such as a core."""
    if factor == 1 or not found.ratio:
        return found.model_copy(update={"headline": False})
    value, low, high = (each and each * factor for each in (found.ratio, found.low, found.high))
    verdict = Rules(found.margin_pct).verdict(Interval(value, low, high), metric)
    fields = {"ratio": value, "low": low, "high": high, "verdict": verdict}
    return found.model_copy(update=fields | {"headline": False, "reason": ""})


def primary_of(comparisons: Sequence[Comparison]) -> Comparison:
    return next(each for each in comparisons if each.headline)


def why_stop(pair: Pair, rules: Rules, precision_pct: float) -> Stopped | None:
    """Why this pair needs no more repeats, whatever the budget. None if it does."""
    metric = rules.primary(*pair[:2])
    found, repeats = ratio(pair, metric, rules.risk), pair.basis(metric).candidate.repeats
    if found.value is None:
        return "settled"  # a side has no result, and more repeats cannot give it one
    sure = ratio(pair, metric, _RISK_OF_STOPPING_EARLY / rules.comparisons)
    if not (found.low and found.high and sure.low and sure.high):
        return None
    if disagreement(pair, metric):
        return None
    holds = pair.gate.holds(sure, metric) if pair.gate else None
    if holds is not False and _may_be_a_trade(pair, rules):
        return None
    if repeats >= _REPEATS_FOR_PRECISION and reach(found.low, found.high) <= precision_pct / 100:
        return "precise"
    if pair.gate:
        return None if holds is None else "settled"
    large = 1 + max(_LARGE, rules.margin_pct / 100)
    return "settled" if sure.low > large or sure.high < 1 / large else None


def rank(
    sides: Sequence[Side], out: Sequence[bool], rules: Rules
) -> Iterator[tuple[int, Interval, bool]]:
    """Each side's number, best first, its ratio to the first, and whether that beats it."""
    metric = rules.primary(*sides)
    first = next((side for side in sides if not side.flaw(metric)), sides[0])

    def place(number: int) -> tuple[bool, bool, float]:
        side = sides[number]
        figure = Interval(side.figure(metric))
        if figure.value and first.turns:  # which order the sides better than their windows do
            figure = ratio(Pair(first, side), metric, rules.risk)
        cost = as_cost(figure, metric).value
        return cost is None, out[number], cost or 0

    best, *others = sorted(range(len(sides)), key=place)
    yield best, UNKNOWN, False
    for number in others:
        found = ratio(Pair(sides[best], sides[number]), metric, rules.risk)
        yield number, found, rules.verdict(found, metric) == "worse"


def _is_lost(pair: Pair, found: Comparison, metric: Metric, most_cost: float, rules: Rules) -> bool:
    """A few windows may be too noisy to show a loss. Then one that the turns show stands."""
    cost = as_cost(found.interval, metric)
    if not (metric.guards_gates and cost.high and cost.high > most_cost):
        return False
    turns = pair.in_turns(metric) if metric.needs_windows else None
    suspected = as_cost(ratio(turns, metric, rules.risk), metric).low if turns else None
    return max(cost.low or 0, suspected or 0) > most_cost


def _finding(whole: Pair, metric: Metric, rules: Rules, stopped: Stopped | None) -> Comparison:
    pair = whole.basis(metric)
    before, after, found = *pair[:2], ratio(whole, metric, rules.risk)
    served, repeats = after.served, [side.values(metric).keys() for side in (before, after)]
    shared = len(repeats[0] & repeats[1])
    comparison = Comparison(
        **served.model_dump(include={"host", "model", "case"}),
        target_qps=after.target_qps or 0,
        baseline=before.served.mode,
        baseline_threads=before.served.threads,
        baseline_run=None if before.run_id == after.run_id else before.run_id,
        candidate=served.mode,
        candidate_threads=served.threads,
        metric=metric.name,
        metric_label=metric.label,
        headline=False,
        pairs=shared or min(map(len, repeats)),
        among=rules.comparisons,
        margin_pct=rules.margin_pct,
        ratio=found.value,
        low=found.low,
        high=found.high,
        verdict=rules.verdict(found, metric),
        stopped=stopped,
    )
    if after.samples and (before.run_id, before.served.host) == (after.run_id, served.host):
        comparison.schedule = "windows" if after.turns and found.value else after.schedule
        turns = sum(sample.turns for sample in after.samples if sample.is_for_ratio)
        comparison.turns = turns or None
    if flawed := [(side, flaw) for side in (before, after) if (flaw := side.flaw(metric))]:
        side, flaw = flawed[0]
        where = "" if before.run == after.run else f" in {side.run}"
        comparison.reason = (
            f"{side.label} has no result{where}: {flaw.splitlines()[0].rstrip('.')}."
        )
    elif comparison.verdict == "inconclusive":
        comparison.reason = _what_would_settle(comparison, pair, bool(shared))
    elif comparison.verdict == "no_difference" and (limit := _client_limit(whole, metric)):
        comparison.verdict, comparison.reason = "inconclusive", limit
    elif comparison.verdict == "no_difference" and not (found.low or 1) <= 1 <= (found.high or 1):
        comparison.reason = f"It differs, but by less than the margin of {rules.margin_pct:g}%."
    moved, doubt = _doubt_about_turns(whole, metric)
    low, high = found.low and found.low / (1 + moved), found.high and found.high * (1 + moved)
    if comparison.verdict not in ("inconclusive", rules.verdict(Interval(1, low, high), metric)):
        comparison.verdict, comparison.reason = "inconclusive", doubt
    if pair is whole and not metric.needs_windows and (unused := whole.in_turns(metric)):
        why = f"This is from whole windows, since {why_not_turns(whole, unused, metric)}."
        comparison.reason = f"{why} {comparison.reason}".strip()
    return comparison


def _demand(pair: Pair, gate: Gate, found: Comparison) -> str:
    claim = "better" if gate.rule == "better" else f"at most {gate.margin_pct:g}% worse"
    other = pair.baseline.label if pair.baseline.run == pair.candidate.run else pair.baseline.run
    return f"{pair.candidate.label} must be {claim} than {other} in {_amount(found)}."


def _amount(found: Comparison) -> str:
    if not (found.low and found.high):
        return found.metric_label
    span = f"95%: {found.low:.3f} to {found.high:.3f}"
    return f"{found.metric_label}: the ratio is {found.ratio:.3f} ({span})"


def _decision(
    pair: Pair,
    gate: Gate,
    found: Comparison,
    metric: Metric,
    losses: list[Comparison],
    rules: Rules,
) -> tuple[Judgement, str]:
    """A doubt that could turn the answer makes it inconclusive. No finding is changed."""
    traded = " ".join(
        f"{pair.candidate.label} {'is' if each.verdict == 'worse' else 'may be'} "
        f"over {gate.margin_pct:g}% worse in {_amount(each)}."
        for each in losses
    )
    drift, doubt = _doubt_about_turns(pair, metric)
    drift = drift or drift_of(pair.samples)
    holds = gate.holds(found.interval, metric, drift)
    if holds is False or any(each.verdict == "worse" for each in losses):
        return "failed", traded
    first = Pair(_first_attempts(pair.baseline), _first_attempts(pair.candidate), gate)
    alone = primary_of(compare(first, rules)) if len(first.samples) < len(pair.samples) else None
    if alone and alone.gate_verdict == "failed":
        return (
            "failed",
            f"The first attempts failed, and a retry does not cancel that: {alone.gate_reason}",
        )
    if gate.unchecked:
        return "inconclusive", gate.unchecked
    if holds != gate.holds(found.interval, metric):
        found.drift_matters = True
        return "inconclusive", doubt or (
            f"The run was unstable, and its drift of {drift:.0%} could change the answer. "
            "Use a quieter machine, or a longer --warmup and --duration."
        )
    more = f"More repeats{_in_both_runs(found)}"
    more = "A larger --budget" if found.stopped == "budget" else more
    if losses:
        return "inconclusive", f"{traded} {more} would settle that."
    if holds is None:
        is_open = found.verdict == "inconclusive"
        spans = f"The interval spans the gate's limit. {more} would narrow it."
        if found.stopped == "budget" and found.low:
            return "inconclusive", f"The interval spans the gate's limit. {_more_budget(found)}"
        advice = found.low and _more_repeats(found, lambda i: gate.holds(i, metric) is not None)
        if advice:
            return "inconclusive", f"The interval spans the gate's limit. About {advice}"
        return "inconclusive", found.reason if is_open else spans
    # A client at its limit makes both sides look alike, which is all that `not_worse` asks.
    if gate.rule == "not_worse" and (limit := _client_limit(pair, metric)):
        return "inconclusive", limit
    return "passed", ""


def _first_attempts(side: Side) -> Side:
    first = {sample.repeat: sample for sample in reversed(side.samples)}
    pooled = side.pooled if len(first) == len(side.samples) else {}
    return replace(side, samples=list(first.values()), pooled=pooled)


def _doubt_about_turns(pair: Pair, metric: Metric) -> tuple[float, str]:
    """How far their ratio may be off beyond its interval, and what to say if that matters."""
    if apart := disagreement(pair, metric):
        return apart, (
            f"Whole windows differ from the short turns by {apart:.1%}, which could change the "
            "answer. Use a larger --budget or --repeat, or --schedule windows."
        )
    if moved := ageing_of(pair.basis(metric)):
        return moved, (
            f"The ratio moved by {moved:.1%} as the servers aged, which could change the answer. "
            "Use a longer --warmup and --duration."
        )
    return 0.0, ""


def _may_be_a_trade(pair: Pair, rules: Rules) -> bool:
    """A gate must not stop early while another metric looks too much worse, and is unsure."""
    if pair.gate is None:
        return False
    findings, most_cost = compare(pair, rules), pair.gate.most_cost
    if primary_of(findings).gate_verdict == "failed":
        return False
    for found in findings:
        metric = rules.metrics[found.metric]
        is_high = (as_cost(found.interval, metric).value or 0) > most_cost
        is_suspect = is_high and found.pairs < _REPEATS_FOR_A_TRADE and metric.guards_gates
        if not found.headline and (is_suspect or _is_lost(pair, found, metric, most_cost, rules)):
            return True
    return False


def _client_limit(pair: Pair, metric: Metric) -> str | None:
    """Why a small difference in this metric cannot be believed."""
    limit = next((each.client_limit for each in pair.samples if each.client_limit), None)
    if limit and metric.is_from_client:
        return f"The client was the limit ({limit}), which can hide a difference."
    return None


def _what_would_settle(found: Comparison, pair: Pair, is_paired: bool) -> str:
    if is_paired and found.pairs < LEAST_REPEATS:
        return f"An interval needs at least {LEAST_REPEATS} repeats: --repeat 5."
    if few := [f"{s.run} has {s.repeats}" for s in pair[:2] if s.repeats < LEAST_REPEATS]:
        return (
            f"An interval needs {LEAST_REPEATS} repeats in each run, and {' and '.join(few)}. "
            f"Make {'them' if few[1:] else 'it'} again with --repeat 5."
        )
    # Only with --repeat does every repeat that takes turns have its windows.
    if found.stopped == "precise" and not pair.candidate.turns:
        return "No difference was detected at this precision. A smaller --precision may find one."
    if found.stopped == "settled" and pair.gate and not pair.candidate.turns:
        return "It stopped early: the gate is decided. Without --gate it measures longer."
    margin = found.margin_pct / 100
    if advice := _more_repeats(found, lambda each: judge_ratio(each, margin) != "inconclusive"):
        return f"The interval is too wide; about {advice}"
    longer = f"Use a longer --duration{_in_both_runs(found)}."
    return f"The interval is too wide for more repeats to settle. {longer}"


def _more_repeats(found: Comparison, is_settled: Callable[[Interval], bool]) -> str | None:
    needed = repeats_to_settle(found.interval, found.pairs, is_settled)
    return f"--repeat {needed}{_in_both_runs(found)} would settle it." if needed else None


def _in_both_runs(found: Comparison) -> str:
    return " in both runs" if found.baseline_run else ""


def _seconds_to_settle(
    found: Comparison, metric: Metric, gate: Gate | None, rules: Rules, spent_s: float
) -> float | None:
    """In all, for a verdict or the gate's decision. None if it has that, or none is in reach."""

    def is_settled(interval: Interval) -> bool:
        if gate:
            return gate.holds(interval, metric) is not None
        return rules.verdict(interval, metric) != "inconclusive"

    # A longer run pays for its stopping rule, which this one may not have.
    levels = (1 - each.risk / 2 for each in (rules, replace(rules, is_sequential=True)))
    most = _MOST_REPEATS_IN_A_BUDGET
    needed = repeats_to_settle(found.interval, found.pairs, is_settled, most, *levels)
    if not needed or is_settled(found.interval):
        return None
    # One more, since a repeat begins only if it fits the budget.
    return float(f"{spent_s * (needed + 1) / found.pairs:.2g}")


def _more_budget(found: Comparison) -> str:
    if not (seconds := found.seconds_to_settle):
        return "The ratio is too near the limit for any practical --budget to settle it."
    return f"About {seconds:,.0f} s in all would settle it: --budget {seconds:.0f}."
