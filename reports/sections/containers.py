"""The containers that a run used."""

from recqual.core.config.tables import short_id
from recqual.core.results.entries import ContainerUsed
from recqual.core.results.record import Record
from recqual.reports.sections.parts import Cell, Part, Section, Table

_HEADERS = ("Container", "Image", "CPUs", "Memory nodes", "Quota")


def section(record: Record) -> Section | None:
    """An absent one has its reason among the notes."""
    used = [each for each in record.all(ContainerUsed) if each.origin != "absent"]
    if not used:
        return None
    several_hosts = len({each.host for each in used}) > 1
    names = [f"{each.name} on {each.host}" if several_hosts else each.name for each in used]
    parts: list[Part] = [Table(_HEADERS, list(map(_row, names, used)))]
    mounts = [
        [
            name,
            mount.source or "none",
            mount.target,
            "read-write" if mount.writable else "read-only",
        ]
        for name, each in zip(names, used, strict=True)
        for mount in each.mounts
    ]
    if mounts:
        headers = ("Container", "On the machine", "Inside", "Access")
        parts.append(Table(headers, mounts, title="Mounts", in_terminal=False))
    return Section("containers", "Containers", parts, is_result=False)


def _row(name: str, used: ContainerUsed) -> list[Cell | str]:
    origin = "started for this run" if used.origin == "temporary" else "already running"
    identity = short_id(used.image_id or "") + ("" if used.image_checked else ", not checked")
    return [
        Cell(name, origin),
        Cell(used.image or "unknown", identity),
        used.cpus or "unknown",
        used.memory_nodes or "unknown",
        f"{used.quota_cores:g} core{'s' * (used.quota_cores != 1)}" if used.quota_cores else "none",
    ]
