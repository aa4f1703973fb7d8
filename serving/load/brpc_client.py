"""The C++ brpc_client, or a program that takes its flags."""

import dataclasses
import math
import re
import time
from collections import Counter
from pathlib import Path

import numpy as np

from recqual.analysis.client_log import ClientLog, read_client_log
from recqual.analysis.quoting import shortened
from recqual.core.errors import InputError
from recqual.core.files import replacing
from recqual.hosts.process import Process
from recqual.serving.client.result import LoadResult, Outcome
from recqual.serving.engines.binary import runnable
from recqual.serving.engines.server import MODEL_FAILED
from recqual.serving.load.plan import Load, Share
from recqual.serving.model_under_test import ModelUnderTest

_MOST_CAUSES = 16
_ZONE_STEP_S = 900  # every time zone is a multiple of this away from ours
_LONGEST_EXIT_S = 30
_UNEXPLAINED = "brpc_client gives no reason without --log_each_latency"


def in_whole_seconds(load: Load) -> Load:
    """The nearest load that it can be asked for."""
    duration_s, warmup_s = math.ceil(load.duration_s), math.ceil(load.warmup_s)
    return dataclasses.replace(load, duration_s=duration_s, warmup_s=warmup_s)


def command(subject: ModelUnderTest, share: Share) -> list[str]:
    host, load, mode = subject.host, share.load, share.server.mode
    flags = {
        "server": share.server.address,
        "input_data_path": host.inside(mode.container, _exact_tsv(subject)),
        "input_has_header": "true",
        "max_qps": f"{load.qps / share.count:.12g}",
        "request_min_batch_size": host.settings.batches.least,
        "request_max_batch_size": host.settings.batches.most,
        "warmup_duration_s": round(load.warmup_s),
        "test_duration_s": round(load.duration_s),
        "timeout_ms": load.timeout_ms,
        "max_inflight": share.max_inflight,
        "max_retry": 0,  # a server that turns requests away is overloaded, and must look so
    }
    if load.needs_each_latency:
        flags["log_each_latency"] = "true"
    program = runnable(host, mode, host.settings.client or [])
    return program + [f"--{name}={value}" for name, value in flags.items()]


def _exact_tsv(subject: ModelUnderTest) -> Path:
    """It drops line 1 unseen, and takes all that follows a line's first tab."""
    if subject.records.is_canonical:
        return subject.records.path
    path = subject.folder / "client.tsv"
    if not path.is_file():
        with replacing(path) as file:
            file.write(b"id\tmodel_input\n")
            file.writelines(b"%d\t%s\n" % each for each in enumerate(subject.records))
    return path


def result(subject: ModelUnderTest, share: Share, client: Process) -> LoadResult:
    """Call it as soon as the client ends. Its exit code says nothing, so its log decides."""
    load, ended_at, ended_epoch = share.load, time.monotonic(), time.time()
    log = _checked_log(client, load)
    if log.dropped and not load.qps:
        subject.note(
            "In a closed loop brpc_client counts each wait for a reply as a dropped request. "
            "Those are not requests, and are left out."
        )
        total, failure = log.total - log.dropped, log.failure - log.dropped
        log = dataclasses.replace(log, total=total, failure=failure, dropped=0)
    if not log.total:
        raise client.failure("sent no request")
    due_s, latency_us, outcome, causes = _requests(log, load)
    since_start_s = _exit_s(log, ended_epoch) + log.duration_s
    sizes = subject.host.settings.batches.sizes
    printed = {"mean": log.avg_latency_us, "p99": log.p99_latency_us}
    return LoadResult(
        due_s=due_s,
        lateness_us=np.full(log.total, np.nan),
        latency_us=latency_us,
        outcome=outcome,
        batch_size=np.full(log.total, 0 if sizes[1:] else sizes[0]),
        first_row=np.zeros(log.total, np.int64),
        started_at=ended_at - since_start_s,
        started_epoch=ended_epoch - since_start_s,
        duration_s=load.duration_s,
        elapsed_s=max(log.duration_s, load.duration_s),
        target_qps=load.qps,
        rows=len(subject.records),
        wraps=None,
        client_cpu_s=None,
        causes=causes,
        warmup_failures=0,
        samples=[],
        printed_us=None if _has_each_latency(log) else printed,
        summary_us=printed,
    )


def with_logged_failures(found: LoadResult, in_window: str, in_all: str) -> LoadResult:
    """A failed inference is RPC status 0, and so a success to the client. The log tells."""
    lines = re.findall(MODEL_FAILED, in_window)
    # Which requests they were is not known, and no figure of such a window counts.
    failed = np.flatnonzero(found.outcome == Outcome.SUCCESS)[: len(lines)]
    outcome = found.outcome.copy()
    outcome[failed] = Outcome.INFERENCE_FAILED
    cause = "brpc_client counted a success, but the server logged `Running model failed`"
    return dataclasses.replace(
        found,
        outcome=outcome,
        causes=found.causes | ({cause: len(failed)} if len(failed) else {}),
        warmup_failures=len(re.findall(MODEL_FAILED, in_all)) - len(lines),
    )


def _checked_log(client: Process, load: Load) -> ClientLog:
    try:
        log = read_client_log(client.output())
    except InputError as error:
        raise client.failure(f"{client.ending()} and {error}") from None
    if client.exit_code and not log.failure:
        raise client.failure(client.ending())
    if load.needs_each_latency and not _has_each_latency(log):
        raise client.failure(
            f"logged {len(log.requests):,} latencies for {log.total - log.dropped:,} requests. "
            "This check needs each one, from a client that has --log_each_latency"
        )
    return log


def _has_each_latency(log: ClientLog) -> bool:
    failed = sum(request.error is not None for request in log.requests)
    return (len(log.requests) - failed, failed) == (log.success, log.failure - log.dropped)


def _exit_s(log: ClientLog, ended_epoch: float) -> float:
    """How long before its exit it wrote the summary. Freeing a large TSV takes a while."""
    if log.finished_s is None:
        return 0.0
    lag_s = (ended_epoch - log.finished_s) % _ZONE_STEP_S
    return lag_s if lag_s < _LONGEST_EXIT_S else 0.0


def _requests(
    log: ClientLog, load: Load
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, int]]:
    """Send times, latencies and outcomes, in the order of sending; and the failures' causes."""
    sent = log.total - log.dropped
    due_s = np.concatenate([np.linspace(0, load.duration_s, n, False) for n in (sent, log.dropped)])
    latency_us = np.full(log.total, np.nan)
    outcome = np.full(log.total, Outcome.DROPPED, np.uint8)
    causes = Counter({"Dropped: max_inflight requests were in flight": log.dropped})
    if _has_each_latency(log):
        for number, request in enumerate(log.requests):
            latency_us[number], outcome[number] = request.latency_us, _outcome(request.error)
            if request.ended_s is not None:
                due_s[number] = max(0.0, request.ended_s - request.latency_us / 1e6)
            if request.error:
                cause = shortened(request.error, 200)
                causes[
                    cause if cause in causes or len(causes) < _MOST_CAUSES else "other causes"
                ] += 1
    else:
        outcome[:sent] = np.where(np.arange(sent) < log.success, Outcome.SUCCESS, Outcome.RPC_ERROR)
        causes[_UNEXPLAINED] = sent - log.success
    order = np.argsort(due_s, kind="stable")
    return due_s[order], latency_us[order], outcome[order], dict((+causes).most_common())


def _outcome(error: str | None) -> Outcome:
    if error is None:
        return Outcome.SUCCESS
    if error.startswith(("[E111]", "[E112]")):
        return Outcome.CONNECTION
    return Outcome.TIMEOUT if error.startswith("[E1008]") else Outcome.RPC_ERROR
