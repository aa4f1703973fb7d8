"""What the client saw: latency, throughput and failures, and whether it kept to its load."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recqual.analysis.capacity_search import typable
from recqual.core.results import metrics
from recqual.core.results.sample import Values
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.collectors.base import Collector
from recqual.serving.load.figures import is_overloaded, load_figures

_LEAST_OFFERED = 0.98
_LEAST_OVERLAP = 0.9
_REAL_PART_OF_LATENCY = 0.1
# One late request in a short window says nothing about the client's rate.
_LEAST_LAG_S = 0.05


class LatencyCollector(Collector):
    metrics = (
        *(metrics.MEAN_LATENCY, metrics.P99_LATENCY),
        *(metrics.RECORDS_PER_S, metrics.REQUESTS_PER_S),
    )
    needs_processes = False

    def collect(self, window: LoadResult) -> dict[str, Any]:
        found = load_figures([window])
        if is_overloaded(window):
            found["overload"] = (
                f"overloaded: it served only {typable(found['actual_qps']):g} of "
                f"{window.target_qps:g} QPS, and its backlog kept growing"
            )
        doubts = {"void": why_invalid(window), "client_limit": client_limit(window)}
        return found | doubts | {"values": client_values(found)}


def client_values(figures: Mapping[str, Any]) -> Values:
    """From `load_figures`. In an open loop the load fixes the throughput, so it is no metric."""
    latency = figures["latency_us"]
    values = {metrics.MEAN_LATENCY.name: latency.mean, metrics.P99_LATENCY.name: latency.p99}
    if figures["target_qps"]:
        return values
    if figures["records_per_s"] is None:
        return values | {metrics.REQUESTS_PER_S.name: figures["actual_qps"]}
    return values | {metrics.RECORDS_PER_S.name: figures["records_per_s"]}


def why_invalid(result: LoadResult) -> str | None:
    if remark := shortfall(result):
        more = "a higher --thread_num in `client`" if result.wraps is None else "--client-processes"
        return f"{remark}. Lower --qps, or use {more} and --client-cpus"
    if result.start_spread_s > (1 - _LEAST_OVERLAP) * result.duration_s:
        return (
            f"the clients began {result.start_spread_s:.1f} s apart, so the instances were not "
            "loaded over the same window. Use a longer --duration, or recqual's own client"
        )
    return None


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
        return f"the client used {busy:.0%} of a core, and cannot use more" if busy > 0.9 else None
    succeeded = result.outcome == Outcome.SUCCESS
    if np.isnan(result.lateness_us[succeeded]).all():
        return None
    latency, lateness = result.latency_us[succeeded], result.lateness_us[succeeded]
    for name, figure in (("mean", np.mean), ("p99", lambda values: np.quantile(values, 0.99))):
        part = 1 - float(figure(latency - lateness) / figure(latency))
        if part > _REAL_PART_OF_LATENCY:
            return shortfall(result) or f"late sending makes up {part:.0%} of the {name} latency"
    return shortfall(result)
