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
from recqual.serving.client.result import LoadResult
from recqual.serving.collectors.base import Watch
from recqual.serving.collectors.cpu import CpuCollector
from recqual.serving.collectors.memory import MemoryCollector
from recqual.serving.engines.server import Server, diagnosis
from recqual.serving.load.clients import run_load
from recqual.serving.load.plan import Load
from recqual.serving.model_under_test import ModelUnderTest, has_hooks, stage
from recqual.serving.priming import prime
from recqual.serving.reference import (
    Reference,
    Reply,
    proves_nothing,
    reference_of,
    set_against_first_mode,
)
from recqual.serving.responses import keep_responses
from recqual.serving.signs_of_a_model import lacks_sign_of_a_model
from recqual.serving.tracing import traced_ops

_FROZEN_RECORDS = 64
_SINGLE_REQUESTS = 16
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
    """The records on which every mode is checked: from all over the TSV, and kept with the run."""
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
    with reference_of(subject) as reference:
        subject.host.record(_checked(subject, mode, reference))


def _checked(subject: ModelUnderTest, mode: Mode, reference: Reference) -> ModeChecked:
    subject.say(mode.label, "checking scores")
    if (batch := subject.host.settings.batch) != subject.host.configuration.settings.batch:
        subject.note(f"Its benchmark.py caps the default batch at {batch}. See --batch.")
    frozen, unready, vacuous = frozen_records(subject), None, None
    saturation: dict[str, Any] = {}
    by_size = False
    folder = subject.new_folder(mode.label, "vetting")
    with subject.serve(mode, folder) as servers:
        # Instances are alike, but each replica of an endpoint may hold another model.
        asked = servers[:1] if subject.engine(mode).is_started else servers
        replies = [reply for server in asked for reply in _ask(subject, server, frozen)]
        asked_in_turn = list(replies)
        if subject.family.benchmark:
            with servers[0].connect() as client:
                keep_responses(subject, mode, client.predict, frozen, folder)
        try:
            for server in () if replies or subject.engine(mode).is_started else servers:
                if lacking := lacks_sign_of_a_model(server, subject.records):
                    raise Inconclusive(lacking)
            by_size = prime(subject, servers, None)
        except Inconclusive as error:
            unready = str(error)
        else:
            if burst := _saturate(subject, servers):
                saturation = _saturation(subject, *burst)
                replies += reference.sampled_replies(burst[0])
                unready = cpu.uncounted if (cpu := burst[1].get(CpuCollector)) else None
                # Another process may have had the CPUs for those few seconds.
                is_short = saturation.get("saturation_cpu_pct", 100) < FULL_CPU_PCT
                if (
                    is_short
                    and not subject.host.settings.qps
                    and (burst := _saturate(subject, servers))
                ):
                    both = saturation, _saturation(subject, *burst)
                    saturation = max(both, key=lambda each: each["saturation_qps"])
                if cpu and subject.modes[1:] and subject.host.settings.schedule == "interleaved":
                    saturation["idle_cpu_pct"] = _idle_cpu_pct(servers, cpu.quota_cores)
        logs = [server.log() for server in servers]

    agreement = reference.compare(replies)
    against_first, inexact = set_against_first_mode(subject, mode, asked_in_turn, folder)
    problem = inexact or agreement.problem
    if replies:
        vacuous = proves_nothing(reference.scores(frozen), subject.family.declaration.parity)
    why_not = "the server returns no scores" if subject.has_reference else "no model was named"
    unchecked = vacuous if replies else why_not
    reference.close()  # it may hold a model, and tracing loads another
    active, evidence = judge_activity(mode, traced_ops(subject, mode), logs)
    return ModeChecked(
        **subject.key(mode),
        active=active,
        evidence=evidence,
        scores="wrong" if problem else "not checked" if unchecked else "match",
        remark=problem or unchecked or "",
        **{"reference": reference.name if replies else None} | against_first,
        records_checked=agreement.records,
        largest_difference=agreement.largest_difference,
        vacuous=vacuous,
        unready=unready,
        primed_by_size=by_size,
        **saturation,
    )


def _ask(subject: ModelUnderTest, server: Server, frozen: list[bytes]) -> list[Reply]:
    """The frozen records alone and in batches. Empty if the server returns no scores."""
    sizes = {subject.family.declaration.contract.batch, subject.host.settings.batches.most}
    requests = [[record] for record in frozen[:_SINGLE_REQUESTS]]
    for size in sorted(sizes - {1}):
        starts = range(0, len(frozen), size)[:4]
        requests += [[frozen[(at + n) % len(frozen)] for n in range(size)] for at in starts]
    replies: list[Reply] = []
    with server.connect() as client:
        for records in requests:
            outputs = client.predict(records)
            if not replies and (outputs is None or not subject.has_reference):
                return []
            replies.append((f"at batch {len(records)}{server.origin}", records, outputs or {}))
    return replies


def _saturate(subject: ModelUnderTest, servers: list[Server]) -> tuple[LoadResult, Watch] | None:
    """A short closed loop. It calibrates the load, and shows scores under concurrent requests.

    It is always recqual's own client, which alone reads the replies.
    """
    settings, server = subject.host.settings, servers[0]
    if server.process is None and settings.qps:
        return None  # someone else's server is not saturated without need
    duration_s = min(1.0 if settings.qps else _CALIBRATION_S, settings.duration)
    timeout_ms = max(settings.timeout_ms, min(_BURST_TIMEOUT_MS, int(server.timeout_s * 1000)))
    folder = subject.new_folder(server.mode.label, "saturation")
    result, watch = run_load(
        subject, servers, Load(0, duration_s, duration_s / 4, timeout_ms), folder
    )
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
