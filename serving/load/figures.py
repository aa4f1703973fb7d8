"""The figures of a measured window, or of several pooled."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from recqual.analysis.statistics.intervals import Interval, mean_interval, percentile_interval
from recqual.analysis.statistics.percentiles import nearest_rank
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Cpu, InstanceFigures, Latency
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.load.instances import TotalUsage, part_of, pooled_summary

LEAST_FOR_P999 = 4603  # requests; with fewer, its interval has no upper end
SAMPLES = 10  # of the stability rule
_LEAST_REQUESTS_A_SAMPLE = 3
_LEAST_GROWTH_BYTES = 1 << 20
_LEAST_OFFERED = 0.98
_REAL_PART_OF_LATENCY = 0.1
# One late request in a short window says nothing about the client's rate.
_LEAST_LAG_S = 0.05


def ranked_latencies(result: LoadResult) -> np.ndarray:
    """Each request's latency in due order. A failure counts as slower than any SLO."""
    return np.where(result.outcome == Outcome.SUCCESS, result.latency_us, np.inf)


def percentile(ascending: np.ndarray, share: float) -> float | None:
    """The nearest rank: always a latency that some request had. None if that request failed."""
    if not len(ascending):
        return None
    value = nearest_rank(ascending, share)
    return value if math.isfinite(value) else None


def records_served(results: Sequence[LoadResult]) -> int | None:
    if not all(result.batch_size.all() for result in results):
        return None
    return sum(int(each.batch_size[each.outcome == Outcome.SUCCESS].sum()) for each in results)


def _offered_s(result: LoadResult) -> float:
    """What the rates are over. In an open loop, the wait for the last replies is no part of it."""
    if not result.target_qps:
        return result.elapsed_s
    # 19 requests at 3.7 QPS stand for 5.14 s, though they fit in a window of 5.
    return max(result.duration_s, len(result.outcome) / result.target_qps)


def load_figures(results: Sequence[LoadResult]) -> dict[str, Any]:
    """The fields of `Figures` that the client's results decide."""
    outcomes = np.concatenate([result.outcome for result in results])
    success = int((outcomes == Outcome.SUCCESS).sum())
    offered_s = sum(map(_offered_s, results))
    records = records_served(results)
    lateness = np.concatenate([result.lateness_us for result in results])
    return {
        "target_qps": results[0].target_qps,
        "duration_s": results[0].duration_s,
        "actual_qps": success / offered_s,
        "records_per_s": None if records is None else records / offered_s,
        "total": len(outcomes),
        "success": success,
        "failure": len(outcomes) - success,
        "dropped": int((outcomes == Outcome.DROPPED).sum()),
        "causes": dict(sum((Counter(result.causes) for result in results), Counter[str]())),
        "latency_us": _latency(results),
        "printed_us": pooled_summary(results),
        "send_lateness_p99_us": percentile(np.sort(lateness[~np.isnan(lateness)]), 0.99),
        "tsv_wraps": max((r.wraps for r in results if r.wraps is not None), default=None),
    }


def _latency(results: Sequence[LoadResult]) -> Latency:
    if any(result.printed_us for result in results):
        # brpc_client's figures mix failures in, and leave drops out.
        is_spoilt = any(result.causes for result in results)
        return Latency(**({} if is_spoilt else pooled_summary(results) or {}))
    ascending = np.sort(np.concatenate(list(map(ranked_latencies, results))))
    answered = ascending[np.isfinite(ascending)]
    return Latency(
        mean=float(answered.mean()) if len(answered) else None,
        p50=percentile(ascending, 0.50),
        p95=percentile(ascending, 0.95),
        p99=percentile(ascending, 0.99),
        p999=percentile(ascending, 0.999) if len(ascending) >= LEAST_FOR_P999 else None,
        max=percentile(ascending, 1.0),
    )


def cpu_figures(result: LoadResult, usage: TotalUsage) -> Cpu:
    start, end = result.started_at, result.started_at + result.elapsed_s
    edges = np.linspace(start, end, max(1, int(result.elapsed_s)) + 1)
    spent = usage.cpu_s(edges.tolist())
    # A backlog is worked off after the offered window, and must not read as over the quota.
    # Without records, CPU per request is cores over QPS, so the two must share their span.
    records = records_served([result])
    span_s = max(result.elapsed_s if records is not None else 0.0, _offered_s(result))
    mean, most = float(spent.sum()) / span_s, float((spent / np.diff(edges)).max())
    return Cpu(
        quota_cores=usage.quota_cores,
        cores_mean=mean,
        cores_max=most,
        pct_mean=100 * mean / usage.quota_cores,
        pct_max=100 * most / usage.quota_cores,
        us_per_record=1e6 * float(spent.sum()) / records if records else None,
        throttled_s=usage.throttled_s(start, end),
    )


def memory_growth(result: LoadResult, usage: TotalUsage) -> Interval | None:
    """Bytes a request, if each fifth of the window gained about as much as the others.

    An allocator that is still filling up gains by leaps, and less and less.
    """
    gained = usage.memory_growth(list(result.started_at + np.linspace(0, result.duration_s, 6)))
    if gained.sum() < _LEAST_GROWTH_BYTES or gained.min() < gained.mean() / 3:
        return None
    return mean_interval(list(gained * len(gained) / max(1, len(result.outcome))))


def stability_samples(result: LoadResult, usage: TotalUsage | None) -> list[float] | None:
    """For each tenth of the window, a figure that batch sizes do not move: CPU time per record,
    or for an endpoint, latency per record. None if there are too few requests to tell."""
    if result.causes or len(result.due_s) < SAMPLES * _LEAST_REQUESTS_A_SAMPLE:
        return None
    if result.printed_us or not result.batch_size.all():
        return None
    edges = np.linspace(0, result.duration_s, SAMPLES + 1)
    latency_s = np.maximum(result.latency_us / 1e6, 1e-9)
    records, waited = np.zeros((2, SAMPLES + 1))
    for number, edge in enumerate(edges):
        # A request that spans an edge is shared between the tenths on both sides.
        done = np.clip((edge - result.due_s) / latency_s, 0, 1)
        records[number], waited[number] = (done * result.batch_size).sum(), (done * latency_s).sum()
    cost = usage.cpu_s((result.started_at + edges).tolist()) if usage else np.diff(waited)
    work = np.diff(records)
    return list(map(float, cost / work)) if (work > 0).all() and (cost > 0).all() else None


def shortfall(result: LoadResult) -> str | None:
    """A remark if the client fell behind its schedule, so that less load was offered."""
    lateness_s = result.lateness_us[~np.isnan(result.lateness_us)] / 1e6
    if not result.target_qps:
        return None
    if len(lateness_s):
        lag_s = float(np.median(lateness_s[-max(3, len(lateness_s) // 20) :]))
    else:  # brpc_client says only how many it got round to; the last may just have been cut off
        sent_s = (len(result.outcome) + 1) / result.target_qps
        lag_s = result.duration_s * (result.duration_s / sent_s - 1)
    offered = result.duration_s / (result.duration_s + lag_s)
    if offered >= _LEAST_OFFERED or lag_s < _LEAST_LAG_S:
        return None
    return f"the client offered only {offered:.0%} of {result.target_qps:g} QPS"


def client_limit(result: LoadResult) -> str | None:
    """How the client held the figures back, if it did."""
    if not result.target_qps:
        busy = (result.client_cpu_s or 0.0) / result.elapsed_s
        return f"the client used {busy:.0%} of a core, all that it can" if busy > 0.9 else None
    succeeded = result.outcome == Outcome.SUCCESS
    if np.isnan(result.lateness_us[succeeded]).all():
        return None
    latency, lateness = result.latency_us[succeeded], result.lateness_us[succeeded]
    for name, figure in (("mean", np.mean), ("p99", lambda values: np.quantile(values, 0.99))):
        part = 1 - float(figure(latency - lateness) / figure(latency))
        if part > _REAL_PART_OF_LATENCY:
            return shortfall(result) or f"late sending makes up {part:.0%} of the {name} latency"
    return shortfall(result)


def instance_figures(
    results: Sequence[LoadResult],
    places: Sequence[Mode | InstanceFigures],
    cpu: Sequence[Cpu | None],
) -> list[InstanceFigures]:
    """Of one window, or of several pooled. Empty for a single server."""
    found = []
    for number, place in enumerate(places if len(places) > 1 else ()):
        parts = [part_of(result, number, len(places)) for result in results]
        figures = load_figures(parts)
        p99 = percentile_interval(list(map(ranked_latencies, parts)), 0.99)
        found.append(
            InstanceFigures(
                **{name: figures[name] for name in figures.keys() & InstanceFigures.model_fields},
                url=place.url,
                cpus=place.cpus,
                memory_nodes=place.memory_nodes,
                p99_interval_us=p99,
                cpu=cpu[number],
            )
        )
    return found
