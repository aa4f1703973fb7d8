"""What the build notes say of each model."""

from collections.abc import Iterator
from pathlib import Path

from recqual.core.config.tables import short_id
from recqual.core.results import outcomes
from recqual.core.results.entries import (
    ContainerUsed,
    DataUsed,
    ModelUsed,
    ModeUsed,
    ReferenceCompared,
    TimelineTaken,
)
from recqual.core.results.record import Record
from recqual.core.results.verdict import judge
from recqual.hosts.host import file_name
from recqual.reports import markdown, overview, points, reference, tables, units
from recqual.reports.markdown import cells, code, escaped, item
from recqual.reports.notes.alone import profiles_and_variants
from recqual.reports.notes.processes import processes
from recqual.reports.targets import targets
from recqual.reports.validity import validity

_INVENTORY = ("Key", "Role", "Type", "Count", "Bucket range", "Dim", "Encoding", "Branch")


def sections(record: Record) -> dict[str, str]:
    """Each model's text, by the name that its markers have."""
    groups = overview.groups(record, outcomes.outcomes(record))
    models = dict.fromkeys(group.model for group in groups)
    return {file_name(model): "\n\n".join(_Section(record, model).blocks()) for model in models}


class _Section:
    def __init__(self, record: Record, model: str) -> None:
        self._record, self._model = record, model
        self._several_hosts = len(outcomes.hosts(record)) > 1
        self._builds = [each for each in record.all(ModelUsed) if each.model == model]

    def blocks(self) -> Iterator[str]:
        run, verdict = self._record.started, judge(self._record)
        yield f"## {escaped(self._model)}"
        yield (
            f"From recqual run {code(run.run_id)} of {escaped(units.moment(run.time))}, which was "
            f"**{verdict.name}**. {escaped(verdict.reason)} Measurement: "
            f"{validity(self._record).state}. Targets: {targets(self._record).state}. "
            f"Report: {self._path('report.html')}. "
            "`recqual notes` replaces this section, so write your own notes outside its markers."
        )
        for title, blocks, otherwise in (
            ("Model and data", self._files(), "The run recorded no model."),
            ("Feature inventory", self._inventory(), "None was recorded."),
            ("Contract", self._contract(), "Not checked."),
            ("Deviations from the reference", self._deviations(), ""),
            ("Container and image", self._containers(), "Container: none. Image: none."),
            ("Server and client", processes(self._record, self._model), "None was started."),
            ("Timeline", self._timelines(), "None was taken."),
        ):
            yield f"### {title}"
            yield from list(blocks) or [otherwise]
        if alone := list(profiles_and_variants(self._record, self._model)):
            yield from ("### Profile and variants", *alone)

    def _files(self) -> Iterator[str]:
        for model in self._builds:
            facts = [_origin(model, "built by recqual")]
            facts += [f"TensorFlow {escaped(model.built_with)}"] if model.built_with else []
            facts += [f"**variant** {code(model.variant)}"] if model.variant else []
            if model.overrides:
                facts.append(f"**changed** with {code(' '.join(model.overrides))}")
            elif model.origin == "built":
                facts.append("full size")
            where = f"{self._on(model.host)}: {self._path(model.path)}"
            yield f"- SavedModel{where} ({', '.join(facts)})"
            yield from [markdown.command(model.build_command)] if model.build_command else []
        for data in self._record.all(DataUsed):
            if data.model == self._model:
                origin = _origin(data, "synthetic")
                yield (
                    f"- TSV, {escaped(data.case)}{self._on(data.host)}: {self._path(data.path)} "
                    f"({units.counted(data.rows, 'record')}, {origin})"
                )
                yield from [markdown.command(data.command)] if data.command else []

    def _inventory(self) -> Iterator[str]:
        rows = next((model.inventory for model in self._builds if model.inventory), [])
        lines = [
            cells(
                (
                    *(", ".join(keys), row.role, row.type, row.count),
                    *(units.bucket_range(row.buckets), units.whole(row.dim)),
                    *(row.encoding, row.branch),
                )
            )
            for keys, row in tables.fold(rows)
        ]
        if lines:
            yield "\n".join([cells(_INVENTORY), "|" + " --- |" * len(_INVENTORY), *lines])

    def _contract(self) -> Iterator[str]:
        every = outcomes.outcomes(self._record)
        checks = [c for c in every if (c.model, c.marker) == (self._model, "contract")]
        if not checks:
            return
        tally = ", ".join(f"{count} {verdict}" for verdict, count in outcomes.tally(checks).items())
        yield f"Of {units.counted(len(checks), 'check')}: {tally}."
        if any(check.verdict == outcomes.NEVER_RAN for check in every):
            yield "Some of the run's checks never ran, so this result may be partial."
        lines = [f"{c.verdict}: {c.short_name}: {c.headline}" for c in outcomes.problems(checks)]
        skipped = outcomes.skipped_by_reason(checks).items()
        lines += [f"{len(group)} skipped: {reason}" for reason, group in skipped]
        yield from ["\n".join(map(item, lines))] if lines else []
        named = [op for model in self._builds[:1] for op in model.ops if op.expected is not None]
        if named:
            counts = [cells((op.op, str(op.expected), str(op.live))) for op in named]
            yield "\n".join(["| Op | Contract | Live |", "| --- | ---: | ---: |", *counts])

    def _deviations(self) -> Iterator[str]:
        compared = [c for c in self._record.all(ReferenceCompared) if c.model == self._model]
        lines = [deviation for model in self._builds for deviation in model.deviations]
        for each in compared:
            yield f"Against {code(each.path)}, it has {escaped(reference.finding(each))}."
            lines += [
                f"{row.item} ({row.status}): {row.reference} in the reference, {row.model} here. "
                f"{row.note}"
                for row in each.rows
                if row.status in ("differs", "deviation", "by rule")
            ]
        if not compared:
            yield "This run did not compare it with a reference graph. " + (
                "It declares these deviations:" if lines else "It declares no deviation."
            )
        yield from ["\n".join(map(item, dict.fromkeys(lines)))] if lines else []

    def _containers(self) -> Iterator[str]:
        lines = []
        for mode in self._record.all(ModeUsed):
            container, image = (getattr(mode, name, None) for name in ("container", "image"))
            lines.append(
                f"- Mode {code(mode.mode)}{self._on(mode.host)}: "
                f"container {code(container) if container else 'none'}, "
                f"image {code(image) if image else 'none'}"
            )
        # Those that built or validated too, and the id: an image's name can be given to another.
        lines += [
            f"- Container {code(each.name)}{self._on(each.host)}: "
            f"image {code(each.image or 'unknown')}, id {code(short_id(each.image_id))}"
            for each in self._record.all(ContainerUsed)
            if each.image_id
        ]
        yield from ["\n".join(lines)] if lines else []

    def _timelines(self) -> Iterator[str]:
        for each in self._record.all(TimelineTaken):
            if each.model == self._model:
                yield (
                    f"- Mode {code(points.label(each.mode, each.threads))}, "
                    f"{escaped(each.case)}{self._on(each.host)}: batch size {each.batch}, "
                    f"feature counts {escaped(units.pairs(each.counts))}\n"
                    f"  - RunMetadata: {self._path(each.runmeta)}\n"
                    f"  - Chrome trace: {self._path(each.chrome_trace)}"
                )

    def _path(self, path: str) -> str:
        """In full: the notes lie elsewhere than the run."""
        return code(str(Path(self._record.folder.resolve(), path)))

    def _on(self, host: str) -> str:
        return f" on {escaped(host)}" if self._several_hosts else ""


def _origin(used: ModelUsed | DataUsed, if_built: str) -> str:
    if used.source:
        return f"fetched from {code(used.source)}"
    return if_built if used.origin == "built" else "supplied by the user"
