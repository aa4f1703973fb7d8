"""Progress, latency lines and the summary, laid out as brpc_client's."""

import asyncio
import math
import sys

import numpy as np
from numpy.typing import NDArray

from recqual.serving.client.load import Phase
from recqual.serving.client.replies import Reply
from recqual.serving.client.result import LoadResult, Outcome
from recqual.worker.brpc import log

_RECENT = 10_000  # progress looks no further back, so that drawing it delays no request
_REDRAW = "\x1b[10A\x1b[0G"


class Progress:
    """Draws a block each second. `in_place` overwrites the last one, on a terminal."""

    def __init__(self, phase: Phase, in_place: bool) -> None:
        self._phase, self._in_place = phase, in_place and sys.stderr.isatty()
        self._drawn_s = 0.0
        self._timer: asyncio.TimerHandle | None = None
        _p99(np.zeros(1))  # NumPy's first call is slow

    def schedule(self) -> None:
        ledger, second = self._phase.ledger, self._drawn_s + 1
        if second < ledger.plan.duration_s:
            # Just after the second, since a request is often due on it.
            when = ledger.started_at + second + 0.0003
            self._timer = asyncio.get_running_loop().call_at(when, self._tick, second)

    def finish(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._draw(self._phase.ledger.plan.duration_s)
        log.write("\n")

    def _tick(self, second: float) -> None:
        self._draw(second)
        self.schedule()

    def _draw(self, second: float) -> None:
        ledger, plan = self._phase.ledger, self._phase.ledger.plan
        answered = ledger.success + ledger.failure - ledger.dropped
        rows = {
            "Requests": len(ledger),
            "QPS": f"{ledger.due_between(self._drawn_s, second) / (second - self._drawn_s):.1f}",
            "Inflight": f"{self._phase.inflight}/{plan.max_inflight}",
            "Success": ledger.success,
            "Failure": ledger.failure,
            "Dropped": ledger.dropped,
            "Avg Latency": f"{ledger.latency_sum_us / max(answered, 1):.1f} us",
            "P99 Latency": f"{_p99(np.array(ledger.latency_us[-_RECENT:]))} us",
            "Remaining": f"{plan.duration_s - second:g} seconds",
        }
        log.write(
            (_REDRAW if self._in_place and self._drawn_s else "")
            + f"========== Progress [{second:g}/{plan.duration_s:g} seconds] ==========\n"
            + "".join(f"{name + ':':<14}{value}   \n" for name, value in rows.items())
        )
        self._drawn_s = second


def log_latency(number: int, latency_us: float, reply: Reply) -> None:
    failed = "0" if reply.outcome == Outcome.SUCCESS else f"1 error_text={reply.cause}"
    log.info(f"CLIENT_LATENCY log_id={number} latency_us={latency_us:.0f} failed={failed}")


def log_summary(result: LoadResult) -> None:
    """What went wrong, then the summary, which stays last for the scripts that read it."""
    total = len(result.outcome)
    for cause, count in result.causes.items():
        log.error(f"{count} of {total} requests failed: {cause}")
    if result.warmup_failures:
        log.warning(f"{result.warmup_failures} requests failed during the warm-up")
    if result.retries:
        log.warning(f"{result.retries} retries after error 2004: the server's queue was full")
    if result.unconfirmed:
        log.warning(
            f'{result.unconfirmed} replies lack "tf model infer success!": did a model run?'
        )
    success = int(np.count_nonzero(result.outcome == Outcome.SUCCESS))
    latency_us = result.latency_us[result.outcome != Outcome.DROPPED]
    rows = {
        "duration_s": f"{result.elapsed_s:g}",
        "target_duration_s": f"{result.duration_s:g}",
        "total": total,
        "success": success,
        "failure": total - success,
        "dropped": total - len(latency_us),
        "avg_latency_us": f"{latency_us.sum() / max(len(latency_us), 1):g}",
        "p99_latency_us": _p99(latency_us),
        "actual_success_qps": f"{success / result.elapsed_s:g}",
        "actual_request_qps": f"{total / result.elapsed_s:g}",
        "target_window_request_qps": f"{total / result.duration_s:g}",
        "qps": f"{success / result.elapsed_s:g}",
    }
    rule = "-" * 28 + "\n"
    log.info("Load test finished.")
    log.write(rule + "".join(f"{name:<26}: {value}\n" for name, value in rows.items()) + rule)


def _p99(latency_us: NDArray[np.float64]) -> int:
    """By nearest rank, over the requests that have a latency."""
    known = latency_us[~np.isnan(latency_us)]
    rank = math.ceil(len(known) * 99 / 100) - 1
    return round(float(np.partition(known, rank)[rank])) if len(known) else 0
