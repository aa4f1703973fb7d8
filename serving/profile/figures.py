"""From timed calls to figures."""

import statistics

import numpy as np

from recqual.analysis.statistics import (
    Interval,
    judge_stability,
    mean_interval,
    percentile_interval,
)
from recqual.core.config.declaration import Stability
from recqual.core.results.entries.profile import BatchLatency, Throughput
from recqual.serving.profile.running import Series

_BLOCKS = 10


def latency(series: Series) -> BatchLatency:
    spent = np.array(series.latency_us)
    p50, p95, p99 = (percentile_interval([spent], each) for each in (0.5, 0.95, 0.99))
    return BatchLatency(
        batch=series.batch,
        samples=len(spent),
        mean_us=_mean(spent),
        std_us=statistics.stdev(series.latency_us) if len(spent) > 1 else None,
        p50_us=p50,
        p95_us=p95,
        p99_us=p99,
    )


def throughput(series: Series, rule: Stability) -> Throughput:
    ends_s = (np.array(series.start_us) + series.latency_us) / 1e6
    cycles_s = np.diff(ends_s, prepend=0)  # with the time between calls
    cycle, stable = _mean(cycles_s), None
    if len(cycles_s) >= _BLOCKS:
        limits = rule.drift_pct / 100, rule.spread_pct / 100, rule.within
        stable = judge_stability(_block_means(cycles_s), *limits).stable

    def per_second(count: int) -> Interval:
        value, low, high = (count / s if s else None for s in (cycle.value, cycle.high, cycle.low))
        return Interval(value=value, low=low, high=high)

    return Throughput(
        batch=series.batch,
        batches=len(cycles_s),
        seconds=float(ends_s[-1]),
        records_per_s=per_second(series.batch),
        batches_per_s=per_second(1),
        stable=stable,
    )


def _mean(values: np.ndarray) -> Interval:
    """Slow calls come in runs, so the interval is from the means of blocks of them."""
    blocks, mean = mean_interval(_block_means(values)), float(values.mean())
    if blocks.value is None or blocks.low is None or blocks.high is None:
        return Interval(value=mean)
    shift = mean - blocks.value  # blocks may differ in size by one
    return Interval(value=mean, low=max(0.0, blocks.low + shift), high=blocks.high + shift)


def _block_means(values: np.ndarray) -> list[float]:
    return [float(each.mean()) for each in np.array_split(values, min(_BLOCKS, len(values)))]
