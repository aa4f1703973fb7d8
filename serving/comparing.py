"""Modes against the first mode, and thread settings against the best one."""

import statistics
from collections.abc import Mapping, Sequence

from recqual.analysis.statistics.ratios import paired_ratio
from recqual.core.config.modes import Mode
from recqual.core.results.compare import (
    METRIC_NAMES,
    conclude,
    flaw_in,
    last_attempts,
    metric_of,
    metrics_at,
    readable,
)
from recqual.core.results.entries import Comparison, Measurement
from recqual.core.results.entries.measuring import Metric
from recqual.serving.points import windows_of
from recqual.serving.subject import Subject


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
    at_load = _ModesAtLoad(subject, modes, qps, windows, objections)
    pairs = [(baseline, mode) for mode in modes if (baseline := baseline_of(mode, modes))]
    comparisons = [each for pair in pairs for each in at_load.compare(*pair)]
    for name in dict.fromkeys(mode.name for mode in modes):
        comparisons += at_load.rank_threads([mode for mode in modes if mode.name == name])
    return comparisons


class _ModesAtLoad:
    def __init__(
        self,
        subject: Subject,
        modes: Sequence[Mode],
        qps: float,
        windows: Sequence[Measurement],
        objections: Mapping[str, str | None],
    ) -> None:
        self._subject, self._qps = subject, qps
        self._load = f"{qps:g} QPS" if qps else "saturation"
        self._settings = subject.host.settings
        own = {mode.label: windows_of(windows, mode, qps) for mode in modes}
        self._counted = {label: last_attempts(each) for label, each in own.items()}
        self._metrics, self._headline = (
            metrics_at(qps, windows),
            readable(self._settings.metric, windows),
        )
        self._flaws = {
            label: objections[label] or flaw_in(each, self._metrics[0])
            for label, each in own.items()
        }

    def compare(self, baseline: Mode, candidate: Mode) -> list[Comparison]:
        found = [self._compare(baseline, candidate, metric) for metric in self._metrics]
        # The headline alone would hide a mode that saves CPU and answers slowly, or the reverse.
        headline = next(each for each in found if each.headline)
        others = (
            each for each in found if each.verdict in {"better", "worse"} - {headline.verdict}
        )
        if against := [f"{c.verdict} in {METRIC_NAMES[c.metric]} (×{c.ratio:.2f})" for c in others]:
            self._subject.note(
                f"Unlike its headline, {candidate.label} is {', '.join(against)}, "
                f"against {baseline.label} at {self._load}."
            )
        return found

    def rank_threads(self, tried: Sequence[Mode]) -> list[Comparison]:
        """Name the best setting, and say which others cannot be told from it."""
        metric = self._headline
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
        self._subject.note(
            f"The best threads for {best.name} at {self._load} are {best.threads}, "
            f"by {METRIC_NAMES[metric]}{doubt}."
        )
        return comparisons

    def _values(self, mode: Mode, metric: Metric) -> list[float]:
        return [metric_of(window, metric) or 0.0 for window in self._counted[mode.label].values()]

    def _compare(self, baseline: Mode, candidate: Mode, metric: Metric) -> Comparison:
        comparison = Comparison(
            **self._subject.key(),
            target_qps=self._qps,
            baseline=baseline.name,
            candidate=candidate.name,
            baseline_threads=baseline.threads,
            candidate_threads=candidate.threads,
            metric=metric,
            headline=metric == self._headline,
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
        comparison.pairs = len(after)
        windows = [w for mode in (baseline, candidate) for w in self._counted[mode.label].values()]
        conclude(comparison, paired_ratio(before, after), windows, self._settings.gate)
        return comparison
