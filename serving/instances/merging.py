"""The requests of several client processes as one result, and one instance's part of that."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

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
    )


def part_of(result: LoadResult, instance: int, instances: int) -> LoadResult:
    own = result.instance == instance
    columns = {name: getattr(result, name)[own] for name in _COLUMNS}
    return dataclasses.replace(
        result, **columns, instance=None, target_qps=result.target_qps / instances, causes={}
    )
