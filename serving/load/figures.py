"""The figures of a window's requests, or of several windows, clients or instances pooled."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recqual.analysis.quoting import quoted
from recqual.analysis.statistics.intervals import percentile_interval
from recqual.analysis.statistics.percentiles import nearest_rank
from recqual.analysis.statistics.stability import has_growing_backlog
from recqual.core.config.modes import Mode
from recqual.core.results.entries import Cpu, InstanceFigures, Latency, Measurement
from recqual.serving.client.result import LoadResult, Outcome

LEAST_FOR_P999 = 4603  # requests; with fewer, its interval has no upper end
SAMPLES = 10  # of the stability rule
_LEAST_REQUESTS_A_SAMPLE = 3
_COLUMNS = ("due_s", "lateness_us", "latency_us", "outcome", "batch_size", "first_row")
_stored = functools.lru_cache(maxsize=256)(LoadResult.load)


def stored_requests(run_folder: Path, windows: Sequence[Measurement]) -> list[LoadResult]:
    return [_stored(run_folder / str(window.requests_file)) for window in windows]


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


def successes(results: Sequence[LoadResult]) -> int:
    return sum(int((each.outcome == Outcome.SUCCESS).sum()) for each in results)


def is_overloaded(result: LoadResult) -> bool:
    """Whether it fell ever further behind, although it answered every request in time."""
    if not result.target_qps or result.causes or result.printed_us:
        return False
    if result.instance is not None:  # the others must not cover for one
        return any(map(is_overloaded, by_instance(result, int(result.instance.max()) + 1)))
    since_sent_us = result.latency_us - np.nan_to_num(result.lateness_us)
    return has_growing_backlog(result.due_s, since_sent_us / 1e6)


def offered_s(result: LoadResult) -> float:
    """What the rates are over. The wait for the last replies counts only if work was left."""
    if not result.target_qps or is_overloaded(result):
        return result.elapsed_s
    # 19 requests at 3.7 QPS stand for 5.14 s, though they fit in a window of 5.
    return max(result.duration_s, len(result.outcome) / result.target_qps)


def load_figures(results: Sequence[LoadResult]) -> dict[str, Any]:
    """The fields of `Figures` that the client's results decide."""
    outcomes = np.concatenate([result.outcome for result in results])
    success, records = successes(results), records_served(results)
    seconds = sum(map(offered_s, results))
    lateness = np.concatenate([result.lateness_us for result in results])
    return {
        "target_qps": results[0].target_qps,
        "duration_s": results[0].duration_s,
        "actual_qps": success / seconds,
        "records_per_s": None if records is None else records / seconds,
        "total": len(outcomes),
        "success": success,
        "failure": len(outcomes) - success,
        "dropped": int((outcomes == Outcome.DROPPED).sum()),
        "causes": _causes(results),
        "latency_us": _latency(results),
        "printed_us": pooled_summary(results),
        "send_lateness_p99_us": percentile(np.sort(lateness[~np.isnan(lateness)]), 0.99),
        "tsv_wraps": max((r.wraps for r in results if r.wraps is not None), default=None),
    }


def _causes(results: Sequence[LoadResult]) -> dict[str, int]:
    causes = Counter[str]()
    for cause, count in (each for result in results for each in result.causes.items()):
        causes[cause if cause.startswith("Dropped: ") else quoted(cause)] += count
    return dict(causes)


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


def stability_samples(
    result: LoadResult, cpu_s: Callable[[Sequence[float]], np.ndarray] | None
) -> list[float] | None:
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
    cost = cpu_s((result.started_at + edges).tolist()) if cpu_s else np.diff(waited)
    work = np.diff(records)
    return list(map(float, cost / work)) if (work > 0).all() and (cost > 0).all() else None


def merge(results: Sequence[LoadResult], instances: int) -> LoadResult:
    """Process n loaded instance n % instances. Latencies are pooled, never averaged."""
    first = min(results, key=lambda each: each.started_at)
    if len(results) == 1:
        return first
    leads = [each.started_at - first.started_at for each in results]
    counts = [len(each.outcome) for each in results]
    columns = {name: np.concatenate([getattr(each, name) for each in results]) for name in _COLUMNS}
    columns["due_s"] += np.repeat(leads, counts)
    if instances > 1:
        columns["instance"] = np.repeat(np.arange(len(results)) % instances, counts)
    order = np.argsort(columns["due_s"], kind="stable")
    ordered: dict[str, Any] = {name: column[order] for name, column in columns.items()}
    records = int(columns["batch_size"].sum())
    return dataclasses.replace(
        first,
        **ordered,
        # Each client's own span, so that a late start does not read as a lower rate.
        elapsed_s=max(each.elapsed_s for each in results),
        wraps=None if first.wraps is None else max(records - 1, 0) // first.rows,
        client_cpu_s=max(filter(None, (each.client_cpu_s for each in results)), default=None),
        causes=dict(sum((Counter(each.causes) for each in results), Counter[str]())),
        warmup_failures=sum(each.warmup_failures for each in results),
        samples=[sample for each in results for sample in each.samples],
        start_spread_s=max(leads),
        summary_us=pooled_summary(results),
    )


def pooled_summary(results: Sequence[LoadResult]) -> dict[str, float] | None:
    """Of what brpc_client printed. No pooled p99 is higher than the highest of its parts."""
    if len(printed := [each.summary_us for each in results if each.summary_us]) < len(results):
        return None
    counts = [len(each.outcome) for each in results]
    mean = float(np.average([each["mean"] for each in printed], weights=counts))
    return {"mean": mean, "p99": max(each["p99"] for each in printed)}


def by_instance(result: LoadResult, instances: int) -> list[LoadResult]:
    """Empty for a single server."""
    shared: dict[str, Any] = {"instance": None, "target_qps": result.target_qps / instances}
    return [
        dataclasses.replace(
            result, **{name: getattr(result, name)[own] for name in _COLUMNS}, **shared, causes={}
        )
        for own in (result.instance == number for number in range(instances) if instances > 1)
    ]


def instance_figures(
    results: Sequence[LoadResult],
    places: Sequence[Mode | InstanceFigures],
    cpu: Sequence[Cpu | None],
) -> list[InstanceFigures]:
    """Of one window, or of several pooled. Empty for a single server."""
    found = []
    split = zip(*(by_instance(result, len(places) or 1) for result in results), strict=True)
    for number, (place, parts) in enumerate(zip(places, split, strict=False)):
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
