"""The one comparison. Modes, threads, runs, hosts and variants all go through `compare`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from recqual.analysis.statistics import sequential
from recqual.analysis.statistics.intervals import LEAST_REPEATS, Interval
from recqual.analysis.statistics.ratios import (
    judge_ratio,
    paired_ratio,
    repeats_to_settle,
    welch_ratio,
)
from recqual.core.results.entries import Comparison, Measurement
from recqual.core.results.entries.measuring import Judgement, RatioVerdict, Stopped
from recqual.core.results.metrics import METRICS, Metric, metrics_of, primary_metric
from recqual.core.results.sides import Side


@dataclass(frozen=True)
class Ratio:
    interval: Interval  # candidate ÷ baseline
    verdict: RatioVerdict
    blocks: int
    is_paired: bool


def compare(
    baseline: Mapping[Hashable, float],
    candidate: Mapping[Hashable, float],
    margin_pct: float,
    lower_is_better: bool = True,
    is_sequential: bool = False,
    among: int = 1,
) -> Ratio:
    """Each side has a value for each block. Sides that share blocks are paired by them.

    It is sequential if the values decided how many blocks were measured. The intervals of `among`
    paired comparisons hold all together, by Bonferroni's correction.
    """
    shared, partners = paired(baseline, candidate)
    if shared:
        level = sequential.LEVEL if is_sequential else 0.975
        interval = paired_ratio(shared, partners, 1 - (1 - level) / among)
    else:
        interval = welch_ratio(list(baseline.values()), list(candidate.values()))
    blocks = len(shared) or min(len(baseline), len(candidate))
    verdict = judge_ratio(interval, margin_pct / 100, lower_is_better)
    return Ratio(interval, verdict, blocks, bool(shared))


def paired(
    baseline: Mapping[Hashable, float], candidate: Mapping[Hashable, float]
) -> tuple[list[float], list[float]]:
    blocks = [block for block in baseline if block in candidate]
    return [baseline[block] for block in blocks], [candidate[block] for block in blocks]


@dataclass(frozen=True)
class Gate:
    rule: str  # "better" or "not_worse"
    margin_pct: float

    @property
    def limit(self) -> float:
        """The ratio of costs that a candidate must stay under."""
        return 1.0 if self.rule == "better" else 1 + self.margin_pct / 100

    def holds(self, found: Comparison, drift: float = 0.0) -> bool | None:
        """Whether the interval, widened by `drift`, shows that it holds, that not, or neither."""
        if found.low is None or found.high is None:
            return None
        low, high = found.low / (1 + drift), found.high * (1 + drift)
        if not METRICS[found.metric].lower_is_better:
            low, high = 1 / high, 1 / low
        return True if high < self.limit else False if low >= self.limit else None

    def judge(self, found: Comparison, windows: Sequence[Measurement]) -> tuple[Judgement, str]:
        """Inconclusive also where drift or the client could have decided it, and then why."""
        holds = self.holds(found)
        # Drift within one window, shared out over the windows that the ratio averages.
        drift = sum(w.movement or 0.0 for w in windows if w.stable is False) / max(1, len(windows))
        if self.holds(found, drift) != holds:
            holds, found.drift_matters, found.verdict = None, True, "inconclusive"
            found.reason = (
                f"The run was unstable, and its drift of {drift:.0%} could change the answer. "
                "Use a quieter machine, or a longer --warmup and --duration."
            )
        if holds is None:
            more = "More repeats in both runs" if found.baseline_run else "More repeats"
            more = "A larger --budget would" if found.stopped == "budget" else more
            return (
                "inconclusive",
                found.reason or f"The interval spans the margin. {more} narrow it.",
            )
        # A client at its limit makes both sides look alike, which is all that `not_worse` asks.
        limit = _client_limit(windows, METRICS[found.metric])
        if holds and limit and self.rule == "not_worse":
            return "inconclusive", limit
        # No verdict contradicts its gate, whose margin is its own.
        if holds and self.rule == "better":
            found.verdict, found.reason = "better", ""
        elif holds and found.verdict == "worse":
            found.verdict, found.margin_pct = "no_difference", self.margin_pct
            found.reason = f"It costs more, but less than the gate's {self.margin_pct:g}%."
        return "passed" if holds else "failed", ""


@dataclass(frozen=True)
class AtLoad:
    """Two sides at one load each. The loads differ only where unlike work was allowed."""

    before: Side
    before_qps: float
    after: Side
    after_qps: float
    stopped: Stopped | None = None  # why their schedule did, if they shared one

    @property
    def counted(self) -> list[Measurement]:
        return self.before.counted(self.before_qps) + self.after.counted(self.after_qps)

    def compare(
        self, primary: str, margin_pct: float, gate: Gate | None = None
    ) -> list[Comparison]:
        """By every metric that applies. The gate judges the primary one."""
        found = {metric: self.ratio(metric, margin_pct) for metric in metrics_of(self.counted)}
        main = found[primary_metric(primary, self.counted)]
        main.headline = True
        if gate:
            main.gate_verdict, main.gate_reason = gate.judge(main, self.counted)
        return list(found.values())

    def ratio(self, metric: Metric, margin_pct: float) -> Comparison:
        ends = ((self.before, self.before_qps), (self.after, self.after_qps))
        old, new = (side.values(qps, metric) for side, qps in ends)
        is_sequential, served = self.stopped not in (None, "repeats"), self.after.served
        ratio = compare(old, new, margin_pct, metric.lower_is_better, is_sequential)
        is_one_run = self.before.run_id == self.after.run_id
        found = Comparison(
            host=served.host,
            model=served.model,
            case=served.case,
            target_qps=self.after_qps,
            baseline=self.before.served.mode,
            baseline_threads=self.before.served.threads,
            baseline_run=None if is_one_run else self.before.run_id,
            candidate=served.mode,
            candidate_threads=served.threads,
            metric=metric.name,
            headline=False,
            pairs=ratio.blocks,
            margin_pct=margin_pct,
            ratio=ratio.interval.value,
            low=ratio.interval.low,
            high=ratio.interval.high,
            verdict=ratio.verdict,
            stopped=self.stopped,
        )
        flawed = [(side, flaw) for side, qps in ends if (flaw := side.flaw(qps, metric))]
        if flawed:
            side, flaw = flawed[0]
            where = "" if self.before.run == self.after.run else f" in {side.run}"
            found.reason = f"{side.label} has no result{where}: {flaw.splitlines()[0].rstrip('.')}."
        elif ratio.verdict == "inconclusive":
            repeats = {self.before.run: len(old), self.after.run: len(new)}
            found.reason = _what_would_settle(found, ratio, repeats)
        elif ratio.verdict == "no_difference" and (limit := _client_limit(self.counted, metric)):
            found.verdict, found.reason = "inconclusive", limit
        elif ratio.verdict == "no_difference" and not (found.low or 1) <= 1 <= (found.high or 1):
            found.reason = f"It differs, but by less than the margin of {margin_pct:g}%."
        return found


def _client_limit(windows: Sequence[Measurement], metric: Metric) -> str | None:
    """Why a small difference in this metric cannot be believed."""
    limit = next((window.client_limit for window in windows if window.client_limit), None)
    if limit and metric.is_from_client:
        return f"The client was the limit ({limit}), which can hide a difference."
    return None


def _what_would_settle(found: Comparison, ratio: Ratio, repeats: Mapping[str, int]) -> str:
    if ratio.is_paired and ratio.blocks < LEAST_REPEATS:
        return f"An interval needs at least {LEAST_REPEATS} repeats: --repeat 5."
    if few := [f"{run} has {count}" for run, count in repeats.items() if count < LEAST_REPEATS]:
        return (
            f"An interval needs {LEAST_REPEATS} repeats in each run, and {' and '.join(few)}. "
            f"Make {'them' if few[1:] else 'it'} again with --repeat 5."
        )
    if found.stopped == "budget":
        return "The budget ran out with the interval this wide. A larger --budget narrows it."
    if found.stopped == "precise":
        return "No change was shown at this precision. A smaller --precision would see further."
    if found.stopped == "settled":
        return "It stopped once the gate was settled. Without --gate it measures on."
    where = " in both runs" if found.baseline_run else ""
    if needed := repeats_to_settle(ratio.interval, ratio.blocks, found.margin_pct / 100):
        return f"The interval is too wide; about --repeat {needed}{where} would settle it."
    return f"The interval is too wide for more repeats to settle. Use a longer --duration{where}."
