"""What was run, and on what: the first screen's three columns, and the containers."""

from recqual.core.config.tables import short_id
from recqual.core.results.entries import ContainerUsed, Machine, ModelUsed, ModeUsed
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.core.results.set_up import architecture_of
from recqual.reports import document as doc
from recqual.reports import units, wording
from recqual.reports.sections.models import extent


def section(record: Record) -> doc.Section:
    models = record.all(ModelUsed)
    columns: dict[str, doc.Content] = {
        "Machine": [doc.Text(_machine(each)) for each in record.all(Machine)]
        or doc.note("Not recorded."),
        "Software": _software(record),
        "Model" if len(models) == 1 else "Models": _models(models)
        or doc.note("None was recorded."),
    }
    return doc.Section(
        "setup", "", [doc.Box([doc.Heading(k, level=2), v]) for k, v in columns.items()]
    )


def _machine(machine: Machine) -> doc.Blocks:
    yield doc.strong(machine.cpu_model or "Unknown CPU"), doc.BREAK
    yield f"{units.counted(machine.cpus, 'CPU')}, {machine.quota_cores:g}-core quota, "
    yield f"{units.size(machine.memory_bytes)} of memory", doc.BREAK
    yield doc.quiet(f"{machine.host} · {machine.system} · {machine.architecture}")


def _software(record: Record) -> doc.Blocks:
    run, on = record.started, wording.on_host(record)
    for mode in record.all(ModeUsed):
        version = mode.runtime.tensorflow if mode.runtime else "version unknown"
        words = f"{on(mode.host)}: TensorFlow {version}, {mode.run_by or mode.server}"
        if architecture := architecture_of(record, mode):
            words += f", on {architecture}"
        if mode.saved_model:
            words += f", serving {mode.saved_model.removeprefix(f'{run.workspace}/')}"
        if mode.container:
            words += f", in container {mode.container}" + f" ({mode.image})" * bool(mode.image)
        yield doc.Text(
            [doc.strong(mode.mode), words, mode.client and "; load from a real client binary"]
        )
    versions = dict.fromkeys(each.built_with for each in record.all(ModelUsed) if each.built_with)
    yield doc.note(
        f"recqual {run.recqual_version}",
        run.revision and f" · workspace at {run.revision[:10]}",
        run.dirty and [", ", doc.warn("with uncommitted changes")],
        [f" · models built with TensorFlow {each}" for each in versions],
    )


def _models(models: list[ModelUsed]) -> list[doc.Text]:
    alike = grouped(models, lambda m: (m.origin, m.variant, m.source, *m.overrides))
    return [
        doc.Text(
            [doc.strong(", ".join(dict.fromkeys(m.model for m in same))), ": ", extent(same[0])]
        )
        for same in alike.values()
    ]


def containers(record: Record) -> doc.Section | None:
    """An absent one has its reason among the notes."""
    on = wording.on_host(record)
    used = {c.name + on(c.host): c for c in record.all(ContainerUsed) if c.origin != "absent"}
    mounts = [
        [name, each.source or "none", each.target, "read-write" if each.writable else "read-only"]
        for name, container in used.items()
        for each in container.mounts
    ]
    headers = ("Container", "Image", "CPUs", "Memory nodes", "Quota")
    inside = ("Container", "On the machine", "Inside", "Access")
    tables = [doc.Table(map(_row, used, used.values()), headers=headers)]
    tables += [doc.Table(mounts, headers=inside, title="Mounts")] if mounts else []
    return doc.Section("containers", "Containers", tables, link="Containers") if used else None


def _row(name: str, used: ContainerUsed) -> list[doc.Content]:
    origin = "started for this run" if used.origin == "temporary" else "already running"
    identity = short_id(used.image_id or "") + ("" if used.image_checked else ", not checked")
    return [
        [name, doc.small(origin)],
        [used.image or "unknown", doc.small(identity)],
        used.cpus or "unknown",
        used.memory_nodes or "unknown",
        units.cores(used.quota_cores) if used.quota_cores else "none",
    ]
