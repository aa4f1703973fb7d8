"""The running account of one phase, at 41 bytes a request."""

import math
import time
from array import array
from bisect import bisect_left
from collections import Counter

import numpy as np

from recqual.serving.client.replies import Reply
from recqual.serving.client.result import LoadResult, Outcome, ScoreSample
from recqual.serving.client.schedule import Plan
from recqual.worker.brpc.scores import pack_outputs

_MAX_CAUSES = 16
_SUCCESS, _DROPPED = Outcome.SUCCESS, Outcome.DROPPED  # an enum is slow to look into


class Ledger:
    """Requests are known by their index in the phase; times are seconds from its start."""

    def __init__(self, plan: Plan, rows: int) -> None:
        self.plan, self._rows = plan, rows
        self._due_s, self._lateness_us, self.latency_us = array("d"), array("d"), array("d")
        self._outcome, self._batch_size, self._first_row = array("B"), array("q"), array("q")
        self._causes: Counter[str] = Counter()
        self._samples: dict[int, ScoreSample] = {}
        self._unconfirmed = 0
        self._last_end_s = 0.0
        self.success = self.failure = self.dropped = 0
        self.latency_sum_us = 0.0

    def __len__(self) -> int:
        return len(self._due_s)

    def due_between(self, start_s: float, end_s: float) -> int:
        return bisect_left(self._due_s, end_s) - bisect_left(self._due_s, start_s)

    def start(self, at: float) -> None:
        self.started_at, self._started_cpu = at, time.process_time()
        self._started_epoch = time.time() + at - time.monotonic()

    def add(self, due_s: float, sent_s: float, first_row: int, batch_size: int) -> None:
        self._due_s.append(due_s)
        self._lateness_us.append((sent_s - due_s) * 1e6)
        self.latency_us.append(math.nan)
        self._outcome.append(_DROPPED)
        self._first_row.append(first_row)
        self._batch_size.append(batch_size)

    def settle(self, index: int, reply: Reply, end_s: float) -> None:
        self._outcome[index] = reply.outcome
        if not reply.sent:
            self._lateness_us[index] = math.nan
        if reply.outcome == _DROPPED:
            self.dropped += 1
        else:
            self.latency_us[index] = latency_us = (end_s - self._due_s[index]) * 1e6
            self.latency_sum_us += latency_us
            self._last_end_s = end_s
        if reply.outcome != _SUCCESS:
            self.failure += 1
            listed = reply.cause in self._causes or len(self._causes) < _MAX_CAUSES
            self._causes[reply.cause if listed else "other causes"] += 1
            return
        self.success += 1
        self._unconfirmed += not reply.confirmed
        if (reply.packed or reply.outputs is not None) and len(
            self._samples
        ) != self.plan.sample_scores:
            row, size = self._first_row[index], self._batch_size[index]
            packed = reply.packed or pack_outputs(reply.outputs or {})
            self._samples[index] = ScoreSample(row, size, packed)

    def result(self, warmup_failures: int, retries: int) -> LoadResult:
        batch_size = np.array(self._batch_size, np.int64)
        return LoadResult(
            due_s=np.array(self._due_s),
            lateness_us=np.array(self._lateness_us),
            latency_us=np.array(self.latency_us),
            outcome=np.array(self._outcome, np.uint8),
            batch_size=batch_size,
            first_row=np.array(self._first_row, np.int64),
            started_at=self.started_at,
            started_epoch=self._started_epoch,
            duration_s=self.plan.duration_s,
            elapsed_s=max(self._last_end_s, self.plan.duration_s),
            target_qps=self.plan.qps,
            rows=self._rows,
            wraps=max(self.plan.first_row + int(batch_size.sum()) - 1, 0) // self._rows,
            client_cpu_s=time.process_time() - self._started_cpu,
            causes=dict(self._causes.most_common()),
            warmup_failures=warmup_failures,
            samples=[self._samples[index] for index in sorted(self._samples)],
            retries=retries,
            unconfirmed=self._unconfirmed,
        )
