"""What was run, and on what: the first screen's three columns, and the containers."""

from recqual.core.config.tables import short_id
from recqual.core.results.entries import ContainerUsed, Machine, ModelUsed, ModeUsed
from recqual.core.results.points import grouped
from recqual.core.results.record import Record
from recqual.core.results.set_up import architecture_of
from recqual.reports import document as doc
from recqual.reports import naming, units
from recqual.reports.sections.models import extent


def section(record: Record) -> doc.Blocks:
    models = "Model" if len(record.all(ModelUsed)) == 1 else "Models"
    columns = {
        "Machine": [machine(each, doc.BREAK) for each in record.all(Machine)],
        "Software": list(_software(record)),
        models: _models(record),
    }
    for title, own in columns.items():
        texts = [*map(doc.Text, own)] or doc.note("Not recorded.")
        yield doc.Box([doc.Heading(title, level=2), texts])


def lines(record: Record) -> list[doc.Content]:
    """These say what the three columns say, where there is room for one only."""
    return [*map(machine, record.all(Machine)), *_software(record), *_models(record)]


def machine(found: Machine, between: doc.Content = ", ") -> doc.Content:
    size = f"{units.counted(found.cpus, 'CPU')}, {found.quota_cores:g}-core quota, "
    size += f"{units.size(found.memory_bytes)} of memory"
    system = doc.quiet(f"{found.host} · {found.system} · {found.architecture}")
    return doc.joined(between, [doc.strong(found.cpu_model or "Unknown CPU"), size, system])


def _software(record: Record) -> doc.Blocks:
    run, on = record.started, naming.on_host(record)
    for mode in record.all(ModeUsed):
        runtime = mode.runtime.title if mode.runtime else "TensorFlow version unknown"
        words = f"{on(mode.host)}: {runtime}, {mode.run_by or mode.server}"
        if architecture := architecture_of(record, mode):
            words += f", on {architecture}"
        if mode.saved_model:
            words += f", serving {mode.saved_model.removeprefix(f'{run.workspace}/')}"
        if mode.container:
            words += f", in container {mode.container}" + (f" ({mode.image})" if mode.image else "")
        yield doc.strong(mode.mode), words, mode.client and "; load from a real client binary"
    versions = dict.fromkeys(each.built_with for each in record.all(ModelUsed) if each.built_with)
    yield doc.quiet(
        f"recqual {run.recqual_version}",
        run.revision and f" · workspace at {run.revision[:10]}",
        run.dirty and [", ", doc.warn("with uncommitted changes")],
        [f" · models built with TensorFlow {each}" for each in versions],
    )


def _models(record: Record) -> list[doc.Content]:
    alike = grouped(record.all(ModelUsed), lambda m: (m.origin, m.variant, m.source, *m.overrides))
    return [
        [doc.strong(", ".join(dict.fromkeys(m.model for m in same))), ": ", extent(same[0])]
        for same in alike.values()
    ]


def containers(record: Record) -> doc.Blocks:
    """An absent one has its reason among the notes."""
    on = naming.on_host(record)
    used = {c.name + on(c.host): c for c in record.all(ContainerUsed) if c.origin != "absent"}
    mounts = [
        [name, each.source or "none", each.target, "read-write" if each.writable else "read-only"]
        for name, container in used.items()
        for each in container.mounts
    ]
    headers = ("Container", "Image", "CPUs", "Memory nodes", "Quota")
    inside = ("Container", "On the machine", "Inside", "Access")
    yield used and doc.Table(map(_row, used, used.values()), headers=headers)
    yield mounts and doc.Table(mounts, headers=inside, title="Mounts")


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
