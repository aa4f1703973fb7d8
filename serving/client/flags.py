"""The client's command line, and the phases that it asks for."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from recqual.analysis.batches import Batches
from recqual.serving.client.schedule import Plan
from recqual.serving.client.target import Target, target_of
from recqual.worker.brpc.flags import LOOPBACK, FlagError, flag

_MAX_REQUESTS = 100_000_000  # 4 GB of results


class FirstRows(NamedTuple):
    window: int
    turns: int
    warm_up: int


def first_rows(rows: int) -> FirstRows:
    """Where each phase starts in a TSV. They lie apart, so that none caches another's rows."""
    return FirstRows(0, rows // 4, rows // 2)


@dataclass(frozen=True)
class ClientFlags:
    """recqual-client: load a server with the records of a TSV, as brpc_client does."""

    server: str = flag(f"{LOOPBACK}:8000", "HOST:PORT, or http:// or grpc://HOST:PORT")
    model_name: str = flag("", "in TensorFlow Serving; by default the TSV's name")
    model_version: int = flag(-1, "its version there; -1 is the latest", -1, 2**63 - 1)
    input_data_path: str = flag("", "the TSV")
    tensors_path: str = flag("", "that TSV as tensors, which a run makes for named inputs")
    input_has_header: bool = flag(True, "whether line 1 is a header; detected unless given")
    test_duration_s: float = flag(5.0, "the measured window", 0.001, 10**7)
    warmup_duration_s: float = flag(1.0, "unmeasured load at the same rate", 0, 10**7)
    prewarm_duration_s: float = flag(0.0, "a gentler phase before the warm-up", 0, 10**7)
    prewarm_qps: float = flag(0.0, "its rate; 0 is one request at a time", 0)
    pause_s: float = flag(1.0, "rest between warm-up and test", 0, 10**7)
    max_qps: float = flag(0.0, "requests a second; 0 is a closed loop", 0)
    arrivals: str = flag("even", "even or poisson")
    seed: int = flag(0, "fixes arrivals and batch sizes", 0)
    max_inflight: int = flag(0, "0 is max_qps x timeout, or thread_num in a closed loop", 0)
    thread_num: int = flag(1, "requests in flight in a closed loop", 1)
    request_min_batch_size: int = flag(1, "fewest records in a request", 1, 65_536)
    request_max_batch_size: int = flag(1, "most records in a request", 1, 65_536)
    request_batch_sizes: str = flag("", "in place of min and max: SIZE:WEIGHT,SIZE:WEIGHT")
    timeout_ms: float = flag(1000.0, "how long a reply may take, retries included", 1, 10**9)
    max_retry: int = flag(3, "retries after error 2004", 0)
    protocol: str = flag("baidu_std", "only baidu_std; a URL in --server names another")
    connection_type: str = flag("single", "only single; pooled and short give a warning")
    attachment: str = flag("", "sent with each request")
    enable_checksum: bool = flag(False, "put a CRC32C on requests")
    log_each_latency: bool = flag(False, "log a CLIENT_LATENCY line for each measured request")
    sample_scores: int = flag(0, "get scores for about this many measured requests; -1 is all", -1)
    result_path: str = flag("", "an .npz file for every measured request's figures")
    share_count: int = flag(1, "processes that send this load between them", 1, 65_536)
    share_index: int = flag(0, "this process's index among them, from 0", 0)
    start_on_signal: bool = flag(False, "say `ready` before each phase, and read its start time")
    turns: int = flag(0, "cut the test into N turns; each waits for --start_on_signal", 0, 10**6)

    def __post_init__(self) -> None:
        try:
            self.target()
        except ValueError as error:
            raise FlagError(f"--server: {error}") from None
        for name, choices in (
            ("arrivals", ("even", "poisson")),
            ("protocol", ("baidu_std",)),
            ("connection_type", ("single", "pooled", "short")),
        ):
            if (value := getattr(self, name)) and value not in choices:
                raise FlagError(f"--{name}={value} is not known: use {' or '.join(choices)}")
        if not self.input_data_path:
            raise FlagError("--input_data_path is required: give a TSV of records")
        if self.request_min_batch_size > self.request_max_batch_size:
            raise FlagError("--request_min_batch_size is above --request_max_batch_size")
        self._batches()
        if self.share_index >= self.share_count:
            raise FlagError("--share_index counts from 0, and must be below --share_count")
        longest_s = max(self.test_duration_s, self.warmup_duration_s)
        requests = max(self.max_qps * longest_s, self.prewarm_qps * self.prewarm_duration_s)
        if requests > _MAX_REQUESTS:
            raise FlagError(f"a phase has at most {_MAX_REQUESTS:,} requests: lower its rate")

    def target(self) -> Target:
        name = self.model_name or Path(self.input_data_path).stem
        found = target_of(self.server, name, None if self.model_version < 0 else self.model_version)
        return replace(found, options="--model_name and --model_version")

    def test_plan(self, rows: int) -> Plan:
        return Plan(
            duration_s=self.test_duration_s,
            qps=self.max_qps,
            max_inflight=self._inflight(self.max_qps),
            timeout_s=self.timeout_ms / 1000,
            batch_sizes=self._batches(),
            seed=(self.seed, 0),
            poisson=self.arrivals == "poisson",
            first_row=first_rows(rows).turns if self.turns else 0,
            sample_scores=self.sample_scores,
            share=(self.share_index, self.share_count),
            turns=self.turns or 1,
        )

    def warmup_plans(self, rows: int) -> dict[str, Plan]:
        first = first_rows(rows).warm_up
        base = replace(self.test_plan(rows), first_row=first, sample_scores=0, turns=1)
        plans = {
            "Prewarm": replace(
                base,
                duration_s=self.prewarm_duration_s,
                qps=self.prewarm_qps,
                max_inflight=self._inflight(self.prewarm_qps) if self.prewarm_qps else 1,
                seed=(self.seed, 1),
            ),
            "Warmup": replace(base, duration_s=self.warmup_duration_s, seed=(self.seed, 2)),
        }
        return {name: plan for name, plan in plans.items() if plan.duration_s}

    def _batches(self) -> Batches:
        both = f"{self.request_min_batch_size}-{self.request_max_batch_size}"
        try:
            return Batches.read(self.request_batch_sizes or both)
        except ValueError as error:
            raise FlagError(f"--request_batch_sizes {error}") from None

    def _inflight(self, qps: float) -> int:
        return self.max_inflight or math.ceil(qps * self.timeout_ms / 1000) or self.thread_num
