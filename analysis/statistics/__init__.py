"""The rules that turn measurements into verdicts. docs/statistics.md gives their error rates."""

from recqual.analysis.statistics.bounds import BoundVerdict, judge_bound, least_requests
from recqual.analysis.statistics.intervals import (
    Interval,
    difference_interval,
    mean_interval,
    percentile_interval,
)
from recqual.analysis.statistics.ratios import (
    judge_ratio,
    paired_ratio,
    repeats_to_settle,
    welch_ratio,
)
from recqual.analysis.statistics.stability import Stability, judge_stability

__all__ = [
    "BoundVerdict",
    "Interval",
    "Stability",
    "difference_interval",
    "judge_bound",
    "judge_ratio",
    "judge_stability",
    "least_requests",
    "mean_interval",
    "paired_ratio",
    "percentile_interval",
    "repeats_to_settle",
    "welch_ratio",
]
