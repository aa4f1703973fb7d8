"""Making a profile's calls: which, on what records, and in a fresh worker or through a server."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from recqual.analysis.labelled import Labelled
from recqual.analysis.tsv import Records
from recqual.core.config.family import Family
from recqual.core.config.modes import Mode
from recqual.core.config.settings import Settings
from recqual.core.errors import InputError, ProcessError
from recqual.core.results.entries import Data, Runtime
from recqual.core.results.entries.profile import TimedCalls
from recqual.serving.activity import judge_activity
from recqual.serving.client.result import Outputs
from recqual.serving.engines.server import Server
from recqual.serving.engines.worker import record_worker
from recqual.serving.subject import Subject
from recqual.worker.profiling.calls import (
    RESPONSES_FILE,
    SCORED,
    SINGLES,
    TIMINGS_FILE,
    Calls,
    Refusal,
    singles,
)

# The worker holds them in memory, beside the model.
_POOL_BYTES = 32 << 20


@dataclass(frozen=True)
class Plan:
    batches: list[int]  # of the latencies
    batch: int  # of all else
    warmup: int
    repeats: int
    duration: float


def plan_of(settings: Settings, family: Family, mode: Mode) -> Plan:
    batches, usual = settings.profile_batches, family.declaration.contract.batch
    return Plan(
        batches,
        usual if usual in batches else max(batches),
        max(settings.profile_warmup, 1 if mode.compile_log else 0),
        settings.profile_repeats,
        settings.profile_duration,
    )


def pool_of(records: Records) -> list[bytes]:
    pool, size = [], 0
    for row in range(len(records)):
        pool.append(records[row])
        size += len(pool[-1])
        if size > _POOL_BYTES:
            break
    return pool


_TIMED = r"recqual-profile: timing starts(.*?)recqual-profile: timing stops"


class Series(Data):
    """The timed calls of one batch size, in order."""

    name: str
    batch: int
    first_row: int
    start_us: list[float]
    latency_us: list[float]


def files_of_calls(calls: TimedCalls) -> list[str]:
    return [f"{calls.folder}/{name}" for name in (TIMINGS_FILE, RESPONSES_FILE)]


def timings(subject: Subject, calls: TimedCalls) -> list[Series]:
    text = (subject.host.folder / calls.folder / TIMINGS_FILE).read_text()
    return [Series(**each) for each in json.loads(text)]


def responses(subject: Subject, calls: TimedCalls, name: str) -> Outputs:
    with np.load(subject.host.folder / calls.folder / RESPONSES_FILE) as saved:
        own = (key for key in saved.files if key.startswith(f"{name}/"))
        return {key.partition("/")[2]: saved[key] for key in own}


def in_worker(
    subject: Subject,
    mode: Mode,
    model: Path,
    plan: Plan,
    folder: Path,
    pool: Sequence[bytes] = (),
    scored: Labelled | None = None,
) -> TimedCalls:
    """Time the model on `pool`, then score `scored`."""
    host = subject.host
    host.workspace.tmp.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="profile-", dir=host.workspace.tmp) as scratch:
        paths = {"model": model, "out": folder}
        Path(scratch).chmod(0o755)  # a container's user may be another
        for name, records in ("pool", pool), ("scored", scored.records if scored else ()):
            paths[name] = Path(scratch, name)
            with paths[name].open("wb") as file:
                file.writelines(record + b"\n" for record in records)
        trace = bool(mode.evidence.ops or mode.evidence.no_ops)
        answer = host.run_job(
            "profile",
            {**paths, "plan": asdict(plan), "trace": trace},
            purpose=f"the {subject.family.name} worker ({mode.label})",
            folder=folder,
            python=mode.python,
            env=mode.environment,
            container=mode.container,
            cpus=mode.cpus,
            memory_nodes=mode.memory_nodes,
            timed_s=plan.duration,
        )
    log = (folder / "profile.log").read_text(errors="replace")
    record_worker(host, mode, Runtime(**answer.pop("runtime")))
    if scored and (refused := answer.pop("refused", None)):
        raise _refused(scored, *refused)
    active, evidence = judge_activity(mode.evidence, answer.pop("ops", []), log)
    compiled = _compiled(mode, re.findall(_TIMED, log, re.DOTALL))
    return TimedCalls(
        folder=host.evidence(folder), active=active, evidence=evidence, compiled=compiled, **answer
    )


def through_server(
    subject: Subject,
    server: Server,
    plan: Plan,
    folder: Path,
    pool: Sequence[bytes] = (),
    scored: Labelled | None = None,
) -> TimedCalls:
    edges: list[int] = []  # of the log, where timing started and stopped
    try:
        with server.connect() as connection:
            calls = Calls(connection.predict, lambda _: edges.append(len(server.log())))
            if pool:
                calls.time(pool, asdict(plan))
                calls.score(SINGLES, singles(pool), 1)
            calls.score(SCORED, scored.records if scored else (), plan.batch)
    except Refusal as refusal:
        if scored:
            raise _refused(scored, refusal.row, str(refusal)) from None
        raise ProcessError(str(refusal)) from None
    if logged := server.diagnosis():  # predictor_server answers "success" whatever happened
        raise ProcessError(f"a request failed{logged}")
    folder.mkdir(exist_ok=True)
    calls.save(folder)
    log = server.log()
    timed = [log[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    return TimedCalls(folder=subject.host.evidence(folder), compiled=_compiled(server.mode, timed))


def size_on_disk(saved_model: Path) -> int:
    return sum(path.stat().st_size for path in saved_model.rglob("*") if path.is_file())


def _compiled(mode: Mode, logs: Sequence[str]) -> bool:
    return any(mode.compile_log and re.search(mode.compile_log, log, re.MULTILINE) for log in logs)


def _refused(scored: Labelled, row: int, reason: str) -> InputError:
    return InputError(f"{scored.place(row)}: the model could not score this record: {reason}")
