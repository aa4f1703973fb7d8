"""Several servers or client processes, measured as one."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from recqual.hosts.usage import Usage
from recqual.serving.client.result import LoadResult

_COLUMNS = ("due_s", "lateness_us", "latency_us", "outcome", "batch_size", "first_row")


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


def part_of(result: LoadResult, instance: int, instances: int) -> LoadResult:
    own = result.instance == instance
    columns = {name: getattr(result, name)[own] for name in _COLUMNS}
    return dataclasses.replace(
        result, **columns, instance=None, target_qps=result.target_qps / instances, causes={}
    )


class TotalUsage:
    """Instances share one cgroup, and so its quota and its throttling."""

    def __init__(self, parts: Sequence[Usage]) -> None:
        self.parts = parts
        self.cpus = set().union(*(each.cpus for each in parts))
        own = sum(each.quota_cores for each in parts)
        self.quota_cores = min(own, parts[0].cfs_quota_cores or own)

    def sample(self) -> None:
        for each in self.parts:
            each.sample()

    def cpu_s(self, edges: Sequence[float]) -> np.ndarray:
        return np.asarray(np.sum([each.cpu_s(edges) for each in self.parts], axis=0))

    def throttled_s(self, start: float, end: float) -> float | None:
        return self.parts[0].throttled_s(start, end)

    def peak_memory_bytes(self, start: float, end: float) -> int | None:
        return sum(each.peak_memory_bytes(start, end) or 0 for each in self.parts) or None

    def memory_growth(self, edges: Sequence[float]) -> np.ndarray:
        return np.asarray(np.sum([each.memory_growth(edges) for each in self.parts], axis=0))

    def logged(self, start: float, end: float) -> str:
        return "".join(each.logged(start, end) for each in self.parts)
