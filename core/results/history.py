"""Many runs as series: one for each machine, work, mode and metric, with its steps."""

import functools
import itertools
import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from recqual.analysis.statistics.intervals import Interval
from recqual.analysis.statistics.steps import levels
from recqual.core.errors import InputError
from recqual.core.results.comparability import work_of
from recqual.core.results.entries import Comparison, DataUsed, Machine, ModelUsed, Served
from recqual.core.results.metrics import CAPACITY, Metric
from recqual.core.results.outcomes import never_ran
from recqual.core.results.pairs import ratio_of
from recqual.core.results.points import by_mode, key_of
from recqual.core.results.record import RECORD_FILE, Record
from recqual.core.results.repetition import Place, repeated_rows, windows_by_step
from recqual.core.results.set_up import Difference, differences, set_up_of

_INTERVALS = {"mean_latency": "mean", "p99_latency": "p99"}  # as a point names them


@dataclass(frozen=True)
class Topic:
    """What all figures of one series have in common."""

    host: str
    cpu: str
    model: str
    case: str
    load: str
    mode: str
    threads: str | None
    metric: str
    schedule: str | None  # in which its own figures were taken
    baseline: str | None  # the mode of the same run to which the figures are ratios
    model_work: Hashable
    other_work: Hashable  # the data, and the load's settings
    measure: Metric = field(compare=False)  # the metric's declaration


@dataclass(frozen=True)
class Figure:
    run_id: str
    time: datetime
    folder: Path
    interval: Interval  # in the metric's unit, or a ratio


@dataclass(frozen=True)
class Step:
    at: int  # the first figure of the new level
    ratio: Interval  # of the new level to the old
    is_better: bool
    set_up: list[Difference]  # from the run before


@dataclass
class Series:
    topic: Topic
    figures: list[Figure] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)


@dataclass
class History:
    series: list[Series] = field(default_factory=list)
    runs: int = 0
    passed_over: dict[Path, str] = field(default_factory=dict)


def read_history(paths: Sequence[Path]) -> History:
    history, seen = History(), dict[tuple[str, str], Path]()
    found: list[tuple[Topic, Figure]] = []
    renamed: dict[Hashable, Hashable] = {}  # older runs have another digest for the same model
    for folder in {each.resolve(): each for path in paths for each in _run_folders(path)}.values():
        try:
            record = _finished(folder)
            run = record.started
            if (first := seen.setdefault((run.run_id, run.time), folder)) != folder:
                raise InputError(f"it is the same run as {first}")
            time = datetime.fromisoformat(run.time).astimezone()
            if not (own := list(_figures(record))):
                raise InputError("it has no valid figure of serving, capacity or a comparison")
        except (InputError, OSError, ValueError) as error:
            history.passed_over[folder] = str(error).removeprefix(f"{folder}").lstrip("/: ")
            continue
        history.runs += 1
        found += [(topic, Figure(run.run_id, time, folder, value)) for topic, value in own]
        renamed |= {e.work_by_text: e.work for e in record.all(ModelUsed) if e.work_by_text}
    by_topic: dict[Topic, Series] = {}
    for topic, figure in sorted(found, key=lambda each: (each[1].time, each[1].run_id)):
        topic = replace(topic, model_work=renamed.get(topic.model_work, topic.model_work))
        by_topic.setdefault(topic, Series(topic)).figures.append(figure)
    history.series = [replace(each, steps=list(_steps(each))) for each in by_topic.values()]
    return history


def _run_folders(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Name runs, or a folder of them.")
    for parent, folders, files in os.walk(path):
        if {RECORD_FILE, "report.json"} & set(files):
            folders.clear()
            yield Path(parent)
        folders.sort()
        yield from (link for f in folders if (link := Path(parent, f)).is_symlink())


def _finished(folder: Path) -> Record:
    record = Record.read(folder)
    if not record.ended or record.ended.interruption or never_ran(record):
        raise InputError("it is unfinished")
    return record


def _figures(record: Record) -> Iterator[tuple[Topic, Interval]]:
    """A mode that took turns with a baseline has only its ratios, which survive a noisy machine."""
    sides = {key_of(each.served): each for each in by_mode(record)}
    cpus = {each.host: each.cpu_model or each.architecture for each in record.all(Machine)}
    metrics = record.metrics
    built = {(e.host, e.model, e.case) for e in record.all(DataUsed) if e.origin == "built"}

    @functools.cache
    def work_at(place: Place, step: str, qps: float | None) -> tuple[Hashable, Hashable]:
        """Generated records that repeated are other work than more of them that did not."""
        windows = windows_by_step(record, place).get(step, []) if place in built else []
        loaded = [each for each in windows if step != "serving" or each.target_qps == qps]
        model, rest = work_of(record, place)
        return model, (rest, repeated_rows(record, loaded))

    def topic(
        served: Served,
        load: str,
        name: str,
        measured: tuple[str, float | None],
        schedule: str | None = None,
        baseline: str | None = None,
    ) -> Topic:
        where = served.host, cpus.get(served.host, ""), served.model, served.case, load
        what = served.mode, served.threads, name, schedule, baseline
        work = work_at((served.host, served.model, served.case), *measured)
        return Topic(*where, *what, *work, metrics[name])

    def load_of(served: Served, qps: float) -> str:
        side = sides.get(key_of(served))
        if not (side and qps in side.by_load) or record.setting("qps"):
            return f"{qps:g} QPS" if qps else "a closed loop"
        # Each run calibrates its own, at the same share of saturation.
        rank = sorted(side.by_load, reverse=True).index(qps)
        load = f"the calibrated load, {rank} below the highest" if rank else "the calibrated load"
        return f"{load} for an SLO" if record.setting("slo_p99_ms") else load

    compared = set()
    for pair in record.all(Comparison):
        if pair.ratio and not pair.is_control and pair.baseline != pair.candidate:
            compared.add((key_of(pair.served), pair.target_qps))
            load = (
                load_of(pair.served, pair.target_qps) if pair.marker == "serving" else pair.marker
            )
            measured = pair.marker, pair.target_qps
            yield (
                topic(pair.served, load, pair.metric, measured, None, pair.baseline),
                pair.interval,
            )
    for key, side in sides.items():
        is_control = record.setting("control") and side.served.mode not in record.setting("mode")
        for qps, row in side.by_load.items():
            if row.point is None or (key, qps) in compared or is_control:
                continue
            for metric in (each for each in metrics.values() if row.figure(each)):
                span = row.interval(_INTERVALS.get(metric.name, metric.name)) or Interval()
                ends = (each and each / metric.scale for each in (span.low, span.high))
                schedule = "interleaved" if row.is_bent else "windows"
                load = load_of(row.served, qps)
                about = topic(row.served, load, metric.name, ("serving", qps), schedule)
                yield about, Interval(row.figure(metric), *ends)
        if (found := side.capacity) and found.verdict == "passed" and found.qps:
            goals = {"% CPU": found.cpu_target_pct, " ms at p99": found.slo_p99_ms}
            load = " and ".join(f"{goal:g}{unit}" for unit, goal in goals.items() if goal)
            yield (
                topic(found, load, CAPACITY.name, ("capacity", None)),
                replace(found.qps_interval, value=found.qps),
            )


def _steps(series: Series) -> Iterator[Step]:
    topic, figures, at = series.topic, series.figures, 0
    for before, after in itertools.pairwise(levels([f.interval.value or 1 for f in figures])):
        at += len(before)
        old, new = (
            dict[Hashable, float](enumerate(before)),
            dict[Hashable, float](enumerate(after, at)),
        )
        ratio = ratio_of(old, new)
        is_better = ((ratio.value or 1) < 1) == topic.measure.lower_is_better
        runs = (Record.read(each.folder) for each in figures[at - 1 : at + 1])
        yield Step(at, ratio, is_better, _what_changed(topic, *runs))


def _what_changed(topic: Topic, before: Record, after: Record) -> list[Difference]:
    modes = [(mode, mode) for mode in (topic.mode, topic.baseline) if mode]
    found = differences(set_up_of(before, topic.host), set_up_of(after, topic.host), modes)
    old, new = (each.started.revision and each.started.revision[:10] for each in (before, after))
    return found + [Difference(None, "workspace's commit", old, new)] * (old != new)
