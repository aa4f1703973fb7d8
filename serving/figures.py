"""The figures of one measured window."""

import math
from typing import Any

import numpy as np

from recqual.core.entries import Latency
from recqual.core.errors import ProcessError
from recqual.serving.client.result import LoadResult, Outcome


def ranked_latencies(result: LoadResult) -> np.ndarray:
    """Each request's latency in due order. A failure counts as slower than any bound."""
    return np.where(result.outcome == Outcome.SUCCESS, result.latency_us, np.inf)


def percentile(ascending: np.ndarray, share: float) -> float | None:
    """The nearest rank: always a latency that some request had. None if that request failed."""
    if not len(ascending):
        return None
    value = float(ascending[math.ceil(round(share * len(ascending), 9)) - 1])
    return value if math.isfinite(value) else None


def load_figures(result: LoadResult) -> dict[str, Any]:
    """The fields of a Measurement that the client's result decides."""
    if result.unconfirmed:
        raise ProcessError(
            f'{result.unconfirmed} replies ended in neither "success!" nor "fail!", so nothing '
            "shows that a model ran. Is this a plain echo server?"
        )
    succeeded = result.outcome == Outcome.SUCCESS
    success, total = int(succeeded.sum()), len(result.outcome)
    ascending = np.sort(ranked_latencies(result))
    lateness = np.sort(result.lateness_us[~np.isnan(result.lateness_us)])
    return {
        "target_qps": result.target_qps,
        "duration_s": result.duration_s,
        "actual_qps": success / result.elapsed_s,
        "records_per_s": int(result.batch_size[succeeded].sum()) / result.elapsed_s,
        "total": total,
        "success": success,
        "failure": total - success,
        "dropped": int((result.outcome == Outcome.DROPPED).sum()),
        "causes": result.causes,
        "latency_us": Latency(
            mean=float(ascending[:success].mean()) if success else None,
            p50=percentile(ascending, 0.50),
            p95=percentile(ascending, 0.95),
            p99=percentile(ascending, 0.99),
        ),
        "send_lateness_p99_us": percentile(lateness, 0.99),
        "tsv_wraps": result.wraps,
    }
