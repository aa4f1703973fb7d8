"""The phases of a `recqual-client` run, and its exit code."""

import asyncio
import gc
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from recqual.analysis.errors import InputError
from recqual.analysis.spreadsheet_marks import spreadsheet_marks
from recqual.analysis.tsv import Records
from recqual.serving.client.brpc_channel import BrpcChannel
from recqual.serving.client.flags import ClientFlags
from recqual.serving.client.load import Channel, Phase, precise_event_loop
from recqual.serving.client.output import Progress, log_latency, log_summary
from recqual.serving.client.replies import RequestError
from recqual.serving.client.result import LoadResult
from recqual.serving.client.schedule import Plan
from recqual.serving.client.target import tfserving_caller
from recqual.serving.client.tensor_file import TensorFile
from recqual.serving.client.tfserving.signature import LEAST_PATIENCE_S
from recqual.worker.brpc import log
from recqual.worker.brpc.flags import FlagError, parse_flags

EXIT_BAD_FLAG = 1
EXIT_FAILED_REQUESTS = 2
EXIT_INTERRUPTED = 130
EXIT_BAD_FILE = 255


def main(argv: Sequence[str] | None = None) -> int:
    try:
        flags, given = parse_flags(ClientFlags, sys.argv[1:] if argv is None else argv)
        result = _run(flags, flags.input_has_header if "input_has_header" in given else None)
    except FlagError as error:
        log.write(f"ERROR: {error}\n")
        return EXIT_BAD_FLAG
    except InputError as error:
        log.error(str(error))
        return EXIT_BAD_FILE
    except KeyboardInterrupt:
        log.error("Interrupted: nothing was measured")
        return EXIT_INTERRUPTED
    return EXIT_FAILED_REQUESTS if result.causes else 0


def _run(flags: ClientFlags, has_header: bool | None) -> LoadResult:
    if flags.connection_type in ("pooled", "short"):
        log.warning(f"--connection_type={flags.connection_type} cannot take effect: using single")
    if flags.target().scheme != "brpc" and (flags.attachment or flags.enable_checksum):
        log.warning("--attachment and --enable_checksum cannot take effect: they need baidu_std")
    if flags.result_path:
        _check_writable(Path(flags.result_path))
    records = Records(flags.input_data_path, has_header)
    log.info(f"Loaded {len(records)} benchmark inputs from {flags.input_data_path}")
    for mark in () if flags.tensors_path else spreadsheet_marks(records):
        log.warning(mark)
    channel = _open_channel(flags, records)
    gc.freeze()  # a full collection would make requests late
    try:
        with asyncio.Runner(loop_factory=precise_event_loop) as runner:
            result = runner.run(_run_phases(flags, records, channel))
    finally:
        gc.unfreeze()
    log_summary(result)
    if flags.result_path:
        try:
            result.save(flags.result_path)
        except OSError as error:
            raise InputError(f"cannot write {flags.result_path}: {error.strerror}") from None
    return result


def _open_channel(flags: ClientFlags, records: Records) -> Channel:
    """InputError if TensorFlow Serving does not say how the model is called."""
    target, timeout_s = flags.target(), flags.timeout_ms / 1000
    tensors = TensorFile(Path(flags.tensors_path)) if flags.tensors_path else None
    if target.scheme == "brpc":
        return BrpcChannel(flags, tensors or records)
    target = replace(target, inputs=tensors.inputs if tensors else None)
    try:
        with closing(tfserving_caller(target, max(timeout_s, LEAST_PATIENCE_S))) as caller:
            return caller.channel(timeout_s, tensors or records)
    except RequestError as error:
        raise InputError(str(error)) from None


async def _run_phases(flags: ClientFlags, records: Records, channel: Channel) -> LoadResult:
    start_time = _signalled_start if flags.start_on_signal else time.monotonic
    with closing(channel):
        requests = warmup_failures = 0
        for name, plan in flags.warmup_plans(len(records)).items():
            _announce(name, name, plan, flags)
            warmup = Phase(plan, len(records), channel, requests)
            await warmup.run(start_time)
            requests += len(warmup.ledger)
            warmup_failures += warmup.ledger.failure
        if flags.warmup_duration_s or flags.prewarm_duration_s:
            log.info(f"Warmup finished. Waiting {flags.pause_s:g}s before main test...")
            await asyncio.sleep(flags.pause_s)

        warmup_retries = channel.retries
        test = Phase(flags.test_plan(len(records)), len(records), channel, requests)
        progress = Progress(test, in_place=not flags.log_each_latency)
        test.on_start = progress.schedule if not flags.turns else None
        test.on_settled = log_latency if flags.log_each_latency else None
        _announce("Load Test", "Load test", test.ledger.plan, flags)
        await test.run(start_time)
        if flags.turns and flags.start_on_signal:
            _signalled_start("over")  # or its summary and exit would fall in another server's turn
        progress.finish()
        return test.ledger.result(warmup_failures, channel.retries - warmup_retries)


def _signalled_start(state: str = "ready") -> float:
    print(state, flush=True)
    try:
        return float(sys.stdin.readline())
    except ValueError:
        raise FlagError("--start_on_signal needs a time of CLOCK_MONOTONIC on stdin") from None


def _announce(title: str, name: str, plan: Plan, flags: ClientFlags) -> None:
    log.info(f"Starting {title} ({plan.duration_s:g}s)...")
    log.info(
        f"{name} RPC schedule: max_qps={plan.qps:g}, max_inflight={plan.max_inflight}, "
        f"thread_num={flags.thread_num}"
    )


def _check_writable(path: Path) -> None:
    """Before the load, so that a long run is not lost to a typing mistake."""
    if path.is_dir():
        raise InputError(f"--result_path={path} is a folder: name a file")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"cannot write --result_path={path}: {error.strerror}") from None
