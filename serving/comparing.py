"""Modes against the first mode, and thread settings against the best one."""

import statistics
from collections.abc import Mapping, Sequence

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.ratios import judge_ratio, paired_ratio, repeats_to_settle
from recqual.core.entries import Comparison, Measurement
from recqual.core.entries.measuring import Metric
from recqual.core.modes import Mode
from recqual.serving.points import last_attempts, metric_of, windows_of
from recqual.serving.subject import Subject

METRIC_NAMES: dict[Metric, str] = {
    "cpu_per_record": "CPU per record",
    "mean_latency": "mean latency",
    "p99_latency": "p99 latency",
    "records_per_s": "records a second",
}


def baseline_of(mode: Mode, modes: Sequence[Mode]) -> Mode | None:
    """The first mode, at the same place in `--threads`. None for the first mode itself."""
    place = [each for each in modes if each.name == mode.name].index(mode)
    return None if mode.name == modes[0].name else modes[place]


def compare_modes(
    subject: Subject,
    modes: Sequence[Mode],
    qps: float,
    windows: Sequence[Measurement],
    objections: Mapping[str, str | None],
) -> list[Comparison]:
    at_load = _AtLoad(subject, modes, qps, windows, objections)
    pairs = [(baseline, mode) for mode in modes if (baseline := baseline_of(mode, modes))]
    comparisons = [each for pair in pairs for each in at_load.compare(*pair)]
    for name in dict.fromkeys(mode.name for mode in modes):
        comparisons += at_load.rank_threads([mode for mode in modes if mode.name == name])
    return comparisons


class _AtLoad:
    def __init__(
        self,
        subject: Subject,
        modes: Sequence[Mode],
        qps: float,
        windows: Sequence[Measurement],
        objections: Mapping[str, str | None],
    ) -> None:
        self._subject, self._qps = subject, qps
        self._settings = subject.host.settings
        own = {mode.label: windows_of(windows, mode, qps) for mode in modes}
        self._counted = {label: last_attempts(each) for label, each in own.items()}
        self._flaws = {label: objections[label] or _flaw(each) for label, each in own.items()}

    def compare(self, baseline: Mode, candidate: Mode) -> list[Comparison]:
        # In an open loop every mode serves the same records a second.
        metrics = [each for each in METRIC_NAMES if each != "records_per_s" or not self._qps]
        return [self._compare(baseline, candidate, metric) for metric in metrics]

    def rank_threads(self, tried: Sequence[Mode]) -> list[Comparison]:
        """Name the best setting, and say which others cannot be told from it."""
        metric = self._settings.metric
        usable = [mode for mode in tried if not self._flaws[mode.label]]
        if len(tried) < 2 or not usable:
            return []
        best = min(usable, key=lambda mode: statistics.geometric_mean(self._values(mode, metric)))
        comparisons = [c for mode in tried if mode is not best for c in self.compare(best, mode)]
        unsure = [
            str(each.candidate_threads)
            for each in comparisons
            if each.headline and each.ratio and each.verdict != "worse"
        ]
        doubt = f"; {', '.join(unsure)} cannot be told from it" if unsure else ""
        load = f"{self._qps:g} QPS" if self._qps else "saturation"
        self._subject.note(
            f"The best threads for {best.name} at {load} are {best.threads}, "
            f"by {METRIC_NAMES[metric]}{doubt}."
        )
        return comparisons

    def _values(self, mode: Mode, metric: Metric) -> list[float]:
        return [metric_of(window, metric) or 0.0 for window in self._counted[mode.label].values()]

    def _compare(self, baseline: Mode, candidate: Mode, metric: Metric) -> Comparison:
        margin = self._settings.margin / 100
        comparison = Comparison(
            **self._subject.key(),
            target_qps=self._qps,
            baseline=baseline.name,
            candidate=candidate.name,
            baseline_threads=baseline.threads,
            candidate_threads=candidate.threads,
            metric=metric,
            headline=metric == self._settings.metric,
            pairs=0,
            margin_pct=self._settings.margin,
            ratio=None,
            verdict="inconclusive",
        )
        for mode in (candidate, baseline):
            if flaw := self._flaws[mode.label]:
                comparison.reason = f"{mode.label} has no result: {flaw.splitlines()[0]}."
                return comparison
        before, after = self._values(baseline, metric), self._values(candidate, metric)
        interval = paired_ratio(before, after)
        comparison.pairs, comparison.ratio = len(after), interval.value
        comparison.low, comparison.high = interval.low, interval.high
        comparison.verdict = judge_ratio(interval, margin, metric != "records_per_s")
        if comparison.verdict == "inconclusive":
            comparison.reason = _what_would_settle(interval, len(after), margin)
        windows = [
            *self._counted[baseline.label].values(),
            *self._counted[candidate.label].values(),
        ]
        limit = next((window.client_limit for window in windows if window.client_limit), None)
        if limit and metric != "cpu_per_record" and comparison.verdict == "no_difference":
            comparison.verdict = "inconclusive"
            comparison.reason = f"The client was the limit ({limit}), which can hide a difference."
        if comparison.headline and self._settings.gate:
            _weigh_drift(comparison, windows, self._settings.gate)
        return comparison


def _weigh_drift(comparison: Comparison, windows: Sequence[Measurement], gate: str) -> None:
    # Drift within one window, shared out over the windows that the ratio averages.
    drift = sum(each.movement or 0.0 for each in windows if each.stable is False) / len(windows)
    if comparison.low is None or comparison.high is None:
        return
    wider = {"low": comparison.low / (1 + drift), "high": comparison.high * (1 + drift)}
    if judge_gate(comparison.model_copy(update=wider), gate) != judge_gate(comparison, gate):
        comparison.drift_matters, comparison.verdict = True, "inconclusive"
        comparison.reason = (
            f"The run was unstable, and its drift of {drift:.0%} could change the answer. "
            "Use a quieter machine, or a longer --warmup and --duration."
        )


def judge_gate(comparison: Comparison, gate: str) -> bool | None:
    """Whether the interval shows that the gate holds, shows that it does not, or neither."""
    if comparison.low is None or comparison.high is None:
        return None
    limit = 1.0 if gate == "better" else 1 + comparison.margin_pct / 100
    if comparison.high < limit:
        return True
    return False if comparison.low >= limit else None


def _flaw(windows: Sequence[Measurement]) -> str | None:
    for window in windows:
        if window.wrong_outputs:
            return "its scores were wrong under load"
        if window.void or window.failure:
            return window.void or f"{window.failure} of {window.total} requests failed"
        if not (window.cpu and window.cpu.us_per_record):
            return "its CPU time could not be read"
    return None if windows else "it was not measured"


def _what_would_settle(interval: Interval, pairs: int, margin: float) -> str:
    if interval.low is None:
        return "An interval needs at least 3 repeats: --repeat 5."
    if needed := repeats_to_settle(interval, pairs, margin):
        return f"The interval is too wide; about --repeat {needed} would settle it."
    return "The interval is too wide for more repeats to settle. Use a longer --duration."
