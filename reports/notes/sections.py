"""What the build notes say of each model."""

import re
import signal
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from recqual.core.config.tables import short_id
from recqual.core.results import entries, outcomes, points
from recqual.core.results.entries import Command, Measurement
from recqual.core.results.points import Result
from recqual.core.results.record import Record
from recqual.hosts.host import file_name
from recqual.reports import document as doc
from recqual.reports import naming, units, wording
from recqual.reports.renderers import markdown
from recqual.reports.sections import compression, models, profile, reference
from recqual.reports.sections.verdict import three_answers


def sections(record: Record) -> dict[str, str]:
    """Each model's text, by the name that its markers have."""
    names = dict.fromkeys(model for _, model in outcomes.models(record))
    return {file_name(name): markdown.render(_model(record, name), "brief") for name in names}


def _model(whole: Record, model: str) -> doc.Blocks:
    own = [each for each in whole.entries if getattr(each, "model", None) in (None, model)]
    record, run = Record(whole.folder, own), whole.started
    yield doc.Heading(model, level=2)
    yield "From recqual run ", doc.code(run.run_id), f" of {units.moment(run.time)}, which was "
    yield three_answers(whole), " Report: ", _path(record, "report.html"), ". "
    yield doc.code("recqual notes")
    yield " replaces this section, so write your own notes outside its markers."
    features = next((e.inventory for e in record.all(entries.ModelUsed) if e.inventory), [])
    # Each section's own heading comes first, and gives way to that of the notes.
    alone = [list(doc.flat(each.section(record), "brief"))[1:] for each in (profile, compression)]
    parts: dict[str, doc.Content] = {
        "Model and data": _listed(_files(record), "The run recorded no model."),
        "Feature inventory": models.inventory(features) if features else "None was recorded.",
        "Contract": list(_contract(record, outcomes.outcomes(whole), model)) or "Not checked.",
        "Deviations from the reference": _deviations(record),
        "Container and image": _listed(_containers(record), "Container: none. Image: none."),
        "Server and client": _listed(_processes(record, model), "None was started."),
        "Timeline": _listed(_timelines(record), "None was taken."),
        "Profile and variants": any(alone) and [alone, doc.Text("Intervals are 95% intervals.")],
    }
    yield [(doc.Heading(title), content) for title, content in parts.items() if content]


def _files(record: Record) -> doc.Blocks:
    on = naming.on_host(record)
    for model in record.all(entries.ModelUsed):
        built = model.origin == "built" and "built by recqual"
        version = model.built_with and f"TensorFlow {model.built_with}"
        facts = doc.joined(", ", [built, version, models.extent(model)])
        command = model.build_command and doc.Code(model.build_command, "command")
        yield f"SavedModel{on(model.host)}: ", _path(record, model.path), " (", facts, ")", command
    for data in record.all(entries.DataUsed):
        facts = [f" ({units.counted(data.rows, 'record')}, ", models.data_origin(data), ")"]
        command = data.command and doc.Code(data.command, "command")
        yield f"TSV, {data.case}{on(data.host)}: ", _path(record, data.path), facts, command


def _contract(record: Record, every: list[outcomes.Outcome], model: str) -> doc.Blocks:
    if not (checks := [c for c in every if (c.model, c.marker) == (model, "contract")]):
        return
    yield doc.Text(f"Of {units.counted(len(checks), 'check')}: {wording.tally(checks)}.")
    if any(check.verdict == outcomes.NEVER_RAN for check in every):
        yield doc.Text("Some of the run's checks never ran, so this result may be partial.")
    lines = [f"{c.verdict}: {c.short_name}: {c.summary}" for c in outcomes.problems(checks)]
    skipped = outcomes.skipped_by_reason(checks).items()
    yield doc.Items(lines + [f"{len(group)} skipped: {reason}" for reason, group in skipped])
    yield [models.contract(each.ops) for each in record.all(entries.ModelUsed)[:1]]


def _deviations(record: Record) -> doc.Blocks:
    lines = [each for model in record.all(entries.ModelUsed) for each in model.deviations]
    for each in (compared := record.all(entries.ReferenceCompared)):
        yield doc.Text(["Against ", doc.code(each.path), f", it has {reference.finding(each)}."])
        lines += [
            f"{r.item} ({r.status}): {r.reference} in the reference, {r.model} here. {r.note}"
            for r in each.rows
            if r.status in ("differs", "deviation", "by rule")
        ]
    if not compared:
        yield "This run did not compare it with a reference graph. It declares "
        yield "these deviations:" if lines else "no deviation."
    yield doc.Items(dict.fromkeys(lines))


def _containers(record: Record) -> doc.Blocks:
    on = naming.on_host(record)
    for mode in record.all(entries.ModeUsed):
        name, image = (doc.code(n) if n else "none" for n in (mode.container, mode.image))
        yield "Mode ", doc.code(mode.mode), on(mode.host), ": container ", name, ", image ", image
    # Those that built or validated too, and the id: an image's name can be given to another.
    for each in record.all(entries.ContainerUsed):
        if each.image_id:
            known = doc.code(each.image or "unknown"), ", id ", doc.code(short_id(each.image_id))
            yield "Container ", doc.code(each.name), on(each.host), ": image ", known


def _timelines(record: Record) -> doc.Blocks:
    for each in record.all(entries.TimelineTaken):
        about = f": batch size {each.batch}, feature counts {units.pairs(each.counts)}"
        files = {"RunMetadata": each.runmeta, "Chrome trace": each.chrome_trace}
        paths = doc.Facts([(name, _path(record, path)) for name, path in files.items()])
        yield naming.mode(record, each), about, paths


def _path(record: Record, path: str) -> doc.Span:
    """A path is given in full, since the notes lie elsewhere than the run."""
    return doc.code(str(Path(record.folder.resolve(), path)))


def _listed(items: doc.Blocks, otherwise: str) -> doc.Content:
    return doc.Items(found) if (found := list(items)) else otherwise


_ROLES = {"server.log": "Server", "client.log": "Client"}


def _processes(record: Record, model: str) -> doc.Blocks:
    """Repeats differ only in port and seed, so the last stands for all."""
    # A process belongs to the model in whose folder its log lies.
    logged = [(PurePosixPath(each.log), each) for each in record.all(Command) if each.log]
    own = [
        (log, c) for log, c in logged if log.name in _ROLES and file_name(model) in log.parts[:-1]
    ]
    shown = set()
    for outcome, window in _results(record):
        item: list[doc.Content] = [outcome]
        around = PurePosixPath(window.requests_file or "").parents if window else ()
        for name, role in _ROLES.items():
            ran = {_number(log): c for log, c in own if log.name == name and _step(log) in around}
            for number, command in sorted(ran.items()):
                shown.add((command.host, command.purpose, command.exit_code))
                item.append(
                    doc.Text(f"{role}{f' {number}' if number else ''}, {_ending(command)}:")
                )
                item.append(doc.Code(command.command, "command"))
        yield item
    # Those that gave no result, or that ended in another way than the ones above.
    for key, command in {(c.host, c.purpose, c.exit_code): c for _, c in own}.items():
        if key not in shown:
            words = f"Started: {command.purpose}, {_ending(command)}. Log: {command.log}"
            yield words, doc.Code(command.command, "command")


def _number(log: PurePosixPath) -> int:
    """Which of a step's several servers or clients wrote it. 0 for the only one."""
    found = re.fullmatch(r"(?:instance|client)-(\d+)", log.parent.name)
    return int(found[1]) if found else 0


def _step(log: PurePosixPath) -> PurePosixPath:
    return log.parent.parent if _number(log) else log.parent


def _results(record: Record) -> Iterator[tuple[str, Measurement | None]]:
    for row in (row for row in points.rows(record) if row.standing or row.withheld):
        name = naming.mode(record, row.served, row.target_qps)
        yield f"{name}: {_outcome(row)}", row.samples[-1] if row.samples else None
    for each in points.searches(record):
        name, last = naming.mode(record, each.served), each.windows[-1] if each.windows else None
        said = [
            wording.capacity(each.found),
            *wording.capacity_marks(each),
            *wording.capacity_details(each.found),
        ]
        yield f"Capacity of {name}: {each.verdict}. {'; '.join(said)}.", last


def _outcome(row: Result) -> str:
    if row.withheld:
        return f"{row.withheld.label}. {row.withheld.reason}"
    assert row.figures
    facts = [
        f"{units.counted(row.requests, 'request')}, {row.failures:,} failed",
        f"{units.rate(row.figures.actual_qps)} QPS at batch {row.figures.batch}",
        f"p99 {units.ms(row.figures.latency_us.p99)} ms (95%: {units.span(row.interval('p99'))})",
        *wording.remarks(row),
        *wording.changes(row),
    ]
    last = f" The last of {len(row.samples)} windows ran these." if row.samples[1:] else ""
    return f"{'; '.join(facts)}.{last}"


def _ending(command: Command) -> str:
    if command.exit_code == -signal.SIGTERM:
        return "stopped before its end, as when a run is interrupted"
    return "no exit code" if command.exit_code is None else f"exit code {command.exit_code}"
