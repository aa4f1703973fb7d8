"""Correct before fast: what must hold of a mode before it is measured."""

import contextlib
import time
from functools import partial
from typing import Any

import numpy as np

from recqual.analysis.quoting import quoted
from recqual.analysis.tsv import Records
from recqual.core.config.modes import Mode
from recqual.core.errors import Inconclusive, ProcessError, Unavailable
from recqual.core.files import replacing
from recqual.core.results.entries import ModeChecked
from recqual.serving.activity import judge_activity
from recqual.serving.client.replies import FAILED, is_turned_away
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Watch
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.collectors.memory import MemoryCollector
from recqual.serving.engines.server import Server, diagnosis
from recqual.serving.load.clients import run_load
from recqual.serving.load.plan import Load
from recqual.serving.model_under_test import ModelUnderTest, has_hooks, stage
from recqual.serving.parity.reference import Reference, reference_of
from recqual.serving.parity.scores_check import ScoresCheck
from recqual.serving.priming import prime
from recqual.serving.responses import keep_responses
from recqual.serving.signs_of_a_model import lacks_sign_of_a_model
from recqual.serving.tracing import traced_ops

_FROZEN_RECORDS, _PRIMING_ROWS = 64, 8192
_CALIBRATION_S = 3.0
_SPINNING_S, _IDLE_S = 0.25, 1.0  # OpenMP's threads spin for 0.2 s after their last work
_HOUSEKEEPING_S = 0.0015  # of CPU time in that second, which any server may take
FULL_CPU_PCT = 80  # a saturated server that uses less was held back by something else
# Saturation makes requests wait, which is no failure here.
_BURST_TIMEOUT_MS = 30_000


def check_mode(subject: ModelUnderTest, mode: Mode) -> ModeChecked:
    """Raises ProcessError if its server does not start, or a request fails."""

    def check_all() -> None:
        with stage(subject, "validation"):
            for each in subject.modes or [mode]:
                with contextlib.suppress(Unavailable, ProcessError):  # its own tests will say so
                    subject.once("mode check", each, partial(_check, subject, each))

    if has_hooks(subject, "validation"):  # they run once, around all modes
        subject.once("mode check", None, check_all)
    subject.once("mode check", mode, partial(_check, subject, mode))
    return subject.recorded(ModeChecked, mode)[0]


def frozen_records(subject: ModelUnderTest) -> list[bytes]:
    """A few records from all over the TSV, or the validation data. They are kept with the run."""
    if subject.validation:  # the run already has its own copy
        validation = Records(subject.validation)
        return [validation[row] for row in _frozen_rows(validation)]
    path, records = subject.folder / "frozen.tsv", subject.records
    if not path.is_file():
        rows = _frozen_rows(records)
        with replacing(path) as file:
            file.write(b"id\tmodel_input\n")
            file.writelines(b"%d\t%s\n" % (row, records[row]) for row in rows)
    return [line.split(b"\t", 1)[1] for line in path.read_bytes().split(b"\n")[1:-1]]


def _frozen_rows(records: Records) -> range:
    return range(0, len(records), max(1, len(records) // _FROZEN_RECORDS))[:_FROZEN_RECORDS]


def _check(subject: ModelUnderTest, mode: Mode) -> None:
    if subject.recorded(ModeChecked, mode):
        return
    if subject.modes and subject.modes[0].label != mode.label:  # whose scores it is set against
        with contextlib.suppress(Unavailable, ProcessError):  # its own tests will say so
            first = subject.modes[0]
            subject.once("mode check", first, partial(_check, subject, first))
    with reference_of(subject) as reference, reference_of(subject, is_exact=True) as plain:
        try:
            subject.host.record(_checked(subject, mode, reference, plain))
        except ProcessError as error:
            if FAILED in str(error) and subject.has_reference:
                with contextlib.suppress(ProcessError):  # the traffic may be at fault
                    reference.require_rows(range(min(len(subject.records), _PRIMING_ROWS)))
            raise


def _checked(
    subject: ModelUnderTest, mode: Mode, reference: Reference, plain: Reference
) -> ModeChecked:
    subject.say(mode.label, "checking scores")
    if (batch := subject.host.settings.batch) != subject.host.configuration.settings.batch:
        subject.note(f"The model limits the default batch to {batch}. See --batch.")
    frozen, folder = frozen_records(subject), subject.new_folder(mode.label, "vetting")
    scores, found = ScoresCheck(subject, mode, reference, plain), dict[str, Any]()
    with subject.serve(mode, folder) as servers, scores:
        has_scores = scores.begin(servers)
        if subject.family.benchmark:
            with servers[0].connect() as client:
                keep_responses(subject, mode, client.predict, frozen, folder)
        try:
            for server in () if has_scores or subject.engine(mode).is_started else servers:
                if lacking := lacks_sign_of_a_model(server, subject.records):
                    raise Inconclusive(lacking)
            found["primed_by_size"] = not scores.is_wrong and prime(subject, servers, None)
        except Inconclusive as error:
            found["unready"] = str(error)
        else:
            scores.search()
            found |= {} if scores.is_wrong else _calibrate(subject, servers, scores)
        logs = [server.log() for server in servers]
    if not has_scores and "unready" not in found:
        scores.search_log()
    found |= scores.conclude(frozen, folder)
    reference.close()  # it may hold a model, and tracing loads another
    plain.close()
    active, evidence = judge_activity(mode, traced_ops(subject, mode), logs)
    return ModeChecked(**subject.key(mode), active=active, evidence=evidence, **found)


def check_rows(subject: ModelUnderTest, mode: Mode, reference: Reference) -> None:
    """Once its loads are known, a mode that was right so far is given the rest of their rows."""
    checked = check_mode(subject, mode)
    with reference_of(subject, is_exact=True) as plain:
        if found := ScoresCheck(subject, mode, reference, plain).go_on(checked):
            subject.host.record(checked.model_copy(update=found))


def _calibrate(
    subject: ModelUnderTest, servers: list[Server], scores: ScoresCheck
) -> dict[str, Any]:
    """Fields of a `ModeChecked`."""
    settings = subject.host.settings
    if not (burst := _saturate(subject, servers)):
        return {}
    scores.check_load(burst[0])
    found, cpu = _saturation(subject, *burst), burst[1].get(CpuCollector)
    # Another process may have had the CPUs for those few seconds.
    is_short = found.get("saturation_cpu_pct", 100) < FULL_CPU_PCT
    if is_short and not settings.qps and (burst := _saturate(subject, servers)):
        scores.check_load(burst[0])
        found = max(found, _saturation(subject, *burst), key=lambda each: each["saturation_qps"])
    if cpu and subject.modes[1:] and settings.schedule == "interleaved":
        found["idle_cpu_pct"] = _idle_cpu_pct(servers, cpu.quota_cores)
    return found | {"unready": cpu.uncounted} if cpu and cpu.uncounted else found


def _saturate(subject: ModelUnderTest, servers: list[Server]) -> tuple[LoadResult, Watch] | None:
    """A short closed loop. It calibrates the load.

    It is always recqual's own client, which alone reads the replies.
    """
    settings, server = subject.host.settings, servers[0]
    if server.process is None and settings.qps:
        return None  # someone else's server is not saturated without need
    duration_s = min(1.0 if settings.qps else _CALIBRATION_S, settings.duration)
    timeout_ms = max(settings.timeout_ms, min(_BURST_TIMEOUT_MS, int(server.timeout_s * 1000)))
    for most_open in (None, 32, 8, 2, 1):  # fewer, if its queue is too short for them
        folder = subject.new_folder(server.mode.label, "saturation")
        load = Load(0, duration_s, duration_s / 4, timeout_ms, max_inflight=most_open)
        result, watch = run_load(subject, servers, load, folder)
        if not result.causes or not all(map(is_turned_away, result.causes)):
            break
    if result.causes:
        said = listed_causes(result) + diagnosis(servers)
        raise ProcessError(f"requests failed in a closed loop:{said}")
    return result, watch


def _idle_cpu_pct(servers: list[Server], quota_cores: float) -> float:
    time.sleep(_SPINNING_S)
    watch = Watch(servers)
    time.sleep(_IDLE_S)
    watch.take_readings()
    cpu = watch.get(CpuCollector)
    spent_s = float(cpu.cpu_s([0, time.monotonic()])[0]) if cpu else 0.0
    return 100 * max(0.0, spent_s - _HOUSEKEEPING_S) / _IDLE_S / quota_cores


def listed_causes(result: LoadResult) -> str:
    return "".join(f"\n  {count} × {quoted(cause)}" for cause, count in result.causes.items())


def _saturation(subject: ModelUnderTest, result: LoadResult, watch: Watch) -> dict[str, Any]:
    """Fields of a `ModeChecked`. A few seconds hold few requests, whose sizes are a matter of luck,
    and end with the server half idle. So it counts the records that were served within them."""
    share = np.clip((result.duration_s - result.due_s) / (result.latency_us / 1e6), 0, 1)
    records_per_s = float(share @ result.batch_size) / result.duration_s
    found: dict[str, Any] = {"saturation_qps": records_per_s / subject.host.settings.batches.mean}
    if (cpu := watch.get(CpuCollector)) and (memory := watch.get(MemoryCollector)):
        spent_s = float(cpu.cpu_s([result.started_at, result.started_at + result.duration_s])[0])
        found["saturation_cpu_pct"] = 100 * spent_s / result.duration_s / cpu.quota_cores
        found["peak_memory_bytes"] = memory.peak_bytes(result)
    return found
