"""What the build notes say of each model."""

import re
import signal
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from recqual.analysis.statistics.intervals import Interval
from recqual.core.config.tables import short_id
from recqual.core.results import entries, outcomes, points
from recqual.core.results.entries import Command, Measurement
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.hosts.host import file_name
from recqual.reports import capacity, overview, profiles, units, wording
from recqual.reports import document as doc
from recqual.reports.document import Blocks, Code, Content, Text
from recqual.reports.renderers import markdown
from recqual.reports.sections import models, reference
from recqual.reports.sections.verdict import three_answers


def sections(record: Record) -> dict[str, str]:
    """Each model's text, by the name that its markers have."""
    names = dict.fromkeys(each.model for each in overview.groups(record, outcomes.outcomes(record)))
    return {file_name(name): markdown.render(_Notes(record, name).blocks()) for name in names}


class _Notes:
    def __init__(self, record: Record, model: str) -> None:
        self._record, self._model, self._on = record, model, wording.on_host(record)
        self._builds = [each for each in record.all(entries.ModelUsed) if each.model == model]

    def blocks(self) -> doc.Blocks:
        record, run = self._record, self._record.started
        yield doc.Heading(self._model, level=2)
        yield "From recqual run ", doc.code(run.run_id), f" of {units.moment(run.time)}, which was "
        yield three_answers(record), " Report: ", self._path("report.html"), ". "
        yield doc.code("recqual notes")
        yield " replaces this section, so write your own notes outside its markers."
        yield doc.Heading("Model and data"), _listed(self._files(), "The run recorded no model.")
        features = next((model.inventory for model in self._builds if model.inventory), [])
        yield doc.Heading("Feature inventory")
        yield models.inventory(features) if features else "None was recorded."
        yield doc.Heading("Contract"), list(self._contract()) or "Not checked."
        yield doc.Heading("Deviations from the reference"), self._deviations()
        yield doc.Heading("Container and image")
        yield _listed(self._containers(), "Container: none. Image: none.")
        yield doc.Heading("Server and client")
        yield _listed(processes(record, self._model), "None was started.")
        yield doc.Heading("Timeline"), _listed(self._timelines(), "None was taken.")
        yield profiles_and_variants(record, self._model)

    def _files(self) -> doc.Blocks:
        for model in self._builds:
            built = model.origin == "built" and "built by recqual"
            version = model.built_with and f"TensorFlow {model.built_with}"
            facts = doc.joined(", ", [built, version, models.extent(model)])
            command = model.build_command and doc.Code(model.build_command, "command")
            name = f"SavedModel{self._on(model.host)}: "
            yield name, self._path(model.path), " (", facts, ")", command
        for data in self._record.all(entries.DataUsed):
            if data.model == self._model:
                facts = [f" ({units.counted(data.rows, 'record')}, ", models.data_origin(data), ")"]
                command = data.command and doc.Code(data.command, "command")
                name = f"TSV, {data.case}{self._on(data.host)}: "
                yield name, self._path(data.path), facts, command

    def _contract(self) -> doc.Blocks:
        every = outcomes.outcomes(self._record)
        checks = [c for c in every if (c.model, c.marker) == (self._model, "contract")]
        if not checks:
            return
        tally = ", ".join(f"{count} {verdict}" for verdict, count in outcomes.tally(checks).items())
        yield doc.Text(f"Of {units.counted(len(checks), 'check')}: {tally}.")
        if any(check.verdict == outcomes.NEVER_RAN for check in every):
            yield doc.Text("Some of the run's checks never ran, so this result may be partial.")
        lines = [f"{c.verdict}: {c.short_name}: {c.headline}" for c in outcomes.problems(checks)]
        skipped = outcomes.skipped_by_reason(checks).items()
        yield doc.Items(lines + [f"{len(group)} skipped: {reason}" for reason, group in skipped])
        named = [op for model in self._builds[:1] for op in model.ops if op.expected is not None]
        counts = [(op.op, str(op.expected), str(op.live)) for op in named]
        yield counts and doc.Table(counts, headers=["Op", *doc.numbers("Contract", "Live")])

    def _deviations(self) -> doc.Blocks:
        compared = [
            c for c in self._record.all(entries.ReferenceCompared) if c.model == self._model
        ]
        lines = [deviation for model in self._builds for deviation in model.deviations]
        for each in compared:
            yield doc.Text(
                ["Against ", doc.code(each.path), f", it has {reference.finding(each)}."]
            )
            lines += [
                f"{row.item} ({row.status}): {row.reference} in the reference, {row.model} here. "
                f"{row.note}"
                for row in each.rows
                if row.status in ("differs", "deviation", "by rule")
            ]
        if not compared:
            yield "This run did not compare it with a reference graph. It declares "
            yield "these deviations:" if lines else "no deviation."
        yield doc.Items(dict.fromkeys(lines))

    def _containers(self) -> doc.Blocks:
        for mode in self._record.all(entries.ModeUsed):
            container, image = (doc.code(n) if n else "none" for n in (mode.container, mode.image))
            name = "Mode ", doc.code(mode.mode), self._on(mode.host)
            yield name, ": container ", container, ", image ", image
        # Those that built or validated too, and the id: an image's name can be given to another.
        for each in self._record.all(entries.ContainerUsed):
            if each.image_id:
                tag = doc.code(each.image or "unknown")
                known = tag, ", id ", doc.code(short_id(each.image_id))
                yield "Container ", doc.code(each.name), self._on(each.host), ": image ", known

    def _timelines(self) -> doc.Blocks:
        for each in self._record.all(entries.TimelineTaken):
            if each.model == self._model:
                about = f", {each.case}{self._on(each.host)}: batch size {each.batch}, "
                about += f"feature counts {units.pairs(each.counts)}"
                files = {"RunMetadata": each.runmeta, "Chrome trace": each.chrome_trace}
                paths = doc.Facts([(name, self._path(path)) for name, path in files.items()])
                yield "Mode ", doc.code(each.label), about, paths

    def _path(self, path: str) -> doc.Span:
        """In full: the notes lie elsewhere than the run."""
        return doc.code(str(Path(self._record.folder.resolve(), path)))


def _listed(items: doc.Blocks, otherwise: str) -> doc.Content:
    return doc.Items(found) if (found := list(items)) else otherwise


def profiles_and_variants(record: Record, model: str) -> doc.Blocks:
    own = [(n, each) for n, each in profiles.named(record, entries.Profiled) if each.model == model]
    compared = [
        (n, each)
        for n, each in profiles.named(record, entries.VariantCompared)
        if each.model == model
    ]
    lines = [f"Profile of {name}: {'; '.join(_profile(each))}." for name, each in own]
    lines += [f"Variant {name}: {'; '.join(_variant(each))}." for name, each in compared]
    lines += (
        each.replace("`", "") for each in profiles.about_labels([e for _, e in own + compared])
    )
    yield lines and [doc.Heading("Profile and variants"), doc.Items(lines)]


def _profile(found: entries.Profiled) -> Iterator[str]:
    if not (flow := found.throughput):
        yield f"no figures, since {found.remark}"
        return
    for each in found.latencies:
        yield f"p50 at batch {each.batch} {_figure(each.p50_us, units.ms, ' ms')}"
    yield f"{_figure(flow.records_per_s, units.rate, ' records/s')} at batch {flow.batch}"
    yield from ["unstable"] * (flow.stable is False)
    yield from [f"outputs not checked: {found.unchecked}"] * bool(found.unchecked)
    for scored in found.accuracy:
        for name, value in ("accuracy", scored.accuracy), ("AUC", scored.auc):
            if value.value is not None:
                yield f"{name} of {scored.output} {_figure(value, units.ratio)}"


def _variant(found: entries.VariantCompared) -> Iterator[str]:
    if found.fault:
        yield f"no figures, since {found.remark}"
        return
    yield f"limits {found.verdict}"
    for each in found.accuracy:
        yield f"accuracy of {each.output} {_figure(each.change, profiles.in_points, ' points')}"
    if found.largest_score_change is not None:
        yield f"largest score change {found.largest_score_change:.2g}"
    yield f"speed-up {_figure(found.speedup, profiles.times)}"
    yield f"size {profiles.times(found.size_ratio)}"
    yield from [f"outputs not checked: {found.unchecked}"] * bool(found.unchecked)


def _figure(found: Interval, written: Callable[[float | None], str], unit: str = "") -> str:
    span = profiles.span(found, written)
    has_interval = found.low is not None or found.high is not None
    return f"{written(found.value)}{unit} ({'95%: ' * has_interval}{span or 'no interval'})"


_ROLES = {"server.log": "Server", "client.log": "Client"}


def processes(record: Record, model: str) -> Blocks:
    """Repeats differ only in port and seed, so the last stands for all."""
    # A process belongs to the model in whose folder its log lies.
    logged = [(PurePosixPath(each.log), each) for each in record.all(Command) if each.log]
    own = [
        (log, c) for log, c in logged if log.name in _ROLES and file_name(model) in log.parts[:-1]
    ]
    shown = set()
    for outcome, window in _results(record, model):
        item: list[Content] = [outcome]
        around = PurePosixPath(window.requests_file or "").parents if window else ()
        for name, role in _ROLES.items():
            ran = {_number(log): c for log, c in own if log.name == name and _step(log) in around}
            for number, command in sorted(ran.items()):
                shown.add((command.host, command.purpose, command.exit_code))
                item.append(Text(f"{role}{f' {number}' if number else ''}, {_ending(command)}:"))
                item.append(Code(command.command, "command"))
        yield item
    # Those that gave no result, or that ended in another way than the ones above.
    for key, command in {(c.host, c.purpose, c.exit_code): c for _, c in own}.items():
        if key not in shown:
            words = f"Started: {command.purpose}, {_ending(command)}. Log: {command.log}"
            yield words, Code(command.command, "command")


def _number(log: PurePosixPath) -> int:
    """Which of a step's several servers or clients wrote it. 0 for the only one."""
    found = re.fullmatch(r"(?:instance|client)-(\d+)", log.parent.name)
    return int(found[1]) if found else 0


def _step(log: PurePosixPath) -> PurePosixPath:
    return log.parent.parent if _number(log) else log.parent


def _results(record: Record, model: str) -> Iterator[tuple[str, Measurement | None]]:
    on = wording.on_host(record)
    for row in points.rows(record):
        if row.served.model == model and (row.standing or row.withheld):
            load = "" if row.target_qps is None else f" at {units.at_load(row.target_qps)}"
            where = f"{row.label}, {row.served.case}{on(row.served.host)}{load}"
            yield f"Mode {where}: {_outcome(row)}", row.samples[-1] if row.samples else None
    for each in points.searches(record):
        if each.served.model == model:
            where = f"{each.label}, {each.served.case}{on(each.served.host)}"
            words = "; ".join(
                [capacity.answer(each.found), *capacity.marks(each), *capacity.details(each.found)]
            )
            last = each.windows[-1] if each.windows else None
            yield f"Capacity of {where}: {each.verdict}. {words}.", last


def _outcome(row: Result) -> str:
    if row.withheld:
        return f"{row.withheld.label}. {row.withheld.reason}"
    assert row.figures
    figures, interval = row.figures, row.interval("p99")
    facts = [
        f"{units.counted(row.requests, 'request')}, {row.failures:,} failed",
        f"{units.rate(figures.actual_qps)} QPS at batch {figures.batch}",
        f"p99 {units.ms(figures.latency_us.p99)} ms (95%: {wording.span(interval)})",
        *row.marks,
        wording.doubt(figures, interval),
        f"{row.slo.verdict}: {wording.slo(row.slo)}" if row.slo else "",
    ]
    facts += wording.changes(row)
    last = f" The last of {len(row.samples)} windows ran these." * (len(row.samples) > 1)
    return f"{'; '.join(filter(None, facts))}.{last}"


def _ending(command: Command) -> str:
    if command.exit_code == -signal.SIGTERM:
        return "stopped before its end, as when a run is interrupted"
    return "no exit code" if command.exit_code is None else f"exit code {command.exit_code}"
