"""Timelines of single requests, from a server that is restarted for them and warmed up first."""

import json
import re
import statistics
from dataclasses import asdict
from pathlib import Path

from recqual.analysis.records import counts_to_show
from recqual.analysis.timeline import Timeline, read_ops, read_timeline
from recqual.analysis.timeline_changes import fusions, op_changes, read_wired_timeline
from recqual.core.config.modes import Mode
from recqual.core.config.workspace import shown
from recqual.core.errors import InputError, ProcessError
from recqual.core.files import write_text
from recqual.core.results.entries import (
    Fusion,
    OpChange,
    OpTime,
    TimelinesCompared,
    TimelineTaken,
)
from recqual.core.results.entries.timelines import Traced
from recqual.serving.model_under_test import ModelUnderTest

# Every nth request is traced, so the first n warm the server up.
_EVERY_N = 5


def trace(subject: ModelUnderTest, mode: Mode) -> list[Path]:
    """Raises ProcessError if no timeline could be taken."""

    def run() -> None:
        try:
            files = _collect(subject, mode)
            for path in files:
                read_ops(path)
        except (InputError, ProcessError) as error:
            raise ProcessError(f"no timeline could be taken\n{error}") from None
        subject.host.record(
            Traced(**subject.key(mode), files=list(map(subject.host.evidence, files)))
        )

    subject.once("tracing", mode, run)
    return [subject.host.folder / name for name in subject.recorded(Traced, mode)[0].files]


def traced_ops(subject: ModelUnderTest, mode: Mode) -> list[list[str]]:
    """Of each traced request. None are traced if the mode's evidence names no op."""
    files = trace(subject, mode) if mode.evidence.needs_trace else []
    return [[event.op for event in read_ops(path).events] for path in files]


def compare_timelines(
    subject: ModelUnderTest, baseline: Mode, candidate: Mode
) -> TimelinesCompared:
    before, after = (
        list(map(read_wired_timeline, trace(subject, mode))) for mode in (baseline, candidate)
    )
    return TimelinesCompared(
        **subject.key(),
        baseline=baseline.name,
        candidate=candidate.name,
        threads=candidate.threads,
        batch=subject.host.settings.timeline_batch,
        traces=min(len(before), len(after)),
        changes=[OpChange(**asdict(change)) for change in op_changes(before, after)],
        fusions=[Fusion(**asdict(fusion)) for fusion in fusions(before, after)],
    )


def _request(subject: ModelUnderTest, number: int) -> list[bytes]:
    batch = subject.host.settings.timeline_batch
    return subject.records.batch(number * batch % len(subject.records), batch)


def _collect(subject: ModelUnderTest, mode: Mode) -> list[Path]:
    settings = subject.host.settings
    subject.say(
        mode.label, f"tracing {settings.traces} requests of {settings.timeline_batch} records"
    )
    folder = subject.new_folder(mode.label, "timeline")
    flags = [
        "--enable_tf_timeline=true",
        f"--tf_timeline_dir={subject.host.inside(mode.container, folder)}",
        f"--tf_timeline_every_n={_EVERY_N}",
        f"--tf_timeline_max_dumps={settings.traces}",
        "--tf_timeline_dump_warmup=false",
    ]
    engine = subject.engine(mode)
    first_instance = {folder: engine.instances()[0]}
    with engine.launch(subject.family.name, subject.saved_model, first_instance, flags) as ready:
        (server,) = ready()
        for number in range(_EVERY_N * settings.traces + 1):
            server.predict(_request(subject, number))
    files = sorted(
        folder.glob("*.runmeta.pb"), key=lambda p: [*map(int, re.findall(r"\d+", p.name))]
    )
    if not files:
        raise ProcessError(f"the server wrote no trace\n  log: {shown(folder / 'server.log')}")
    return files


def timeline_of(subject: ModelUnderTest, mode: Mode) -> TimelineTaken:
    host, files = subject.host, trace(subject, mode)
    timelines = {path: read_timeline(path) for path in files}
    typical = sorted(files, key=lambda path: timelines[path].wall_us)[len(files) // 2]
    chrome_trace = typical.with_name("timeline.json")
    write_text(chrome_trace, json.dumps(timelines[typical].chrome_trace()))
    first_row = _EVERY_N * host.settings.timeline_batch % len(subject.records)
    return TimelineTaken(
        **subject.key(mode),
        batch=host.settings.timeline_batch,
        counts=counts_to_show(subject.records, first_row, subject.family.features),
        warmup_requests=_EVERY_N,
        traces=len(files),
        wall_us=statistics.fmean(each.wall_us for each in timelines.values()),
        ops=_mean_times(list(timelines.values())),
        runmeta=host.evidence(typical),
        chrome_trace=host.evidence(chrome_trace),
    )


def _mean_times(timelines: list[Timeline]) -> list[OpTime]:
    means: dict[str, OpTime] = {}
    for each in (time for timeline in timelines for time in timeline.time_by_op()):
        mean = means.setdefault(each.op, OpTime(op=each.op, count=each.count, total_us=0))
        mean.total_us += each.total_us / len(timelines)
    return sorted(means.values(), key=lambda each: -each.total_us)
