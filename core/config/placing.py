"""Which CPUs and memory each instance of a mode gets."""

import contextlib
from pathlib import Path

from recqual.core.config.configuration import Configuration
from recqual.core.config.modes import Mode
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.errors import InputError

_SYSTEM = Path("/sys/devices/system")


def place_instances(configuration: Configuration, mode: Mode, usable: set[int]) -> list[Mode]:
    """The mode once for each instance, pinned to that instance's share."""
    settings = configuration.settings
    if settings.instances == 1 or mode.address:
        return [mode]
    cpus = cpu_set(mode.cpus) if mode.cpus else usable
    if not mode.cpus and settings.client_cpus:
        cpus = cpus - cpu_set(settings.client_cpus)
    try:
        shares = share_out(cpus, settings.instances)
    except ValueError as error:
        raise InputError(
            f"{configuration.place('instances')}: {mode.label} {error}. "
            "Ask for fewer instances, or give the mode more `cpus`."
        ) from None
    return [
        mode.model_copy(update={"cpus": cpu_list(own), "memory_nodes": node or mode.memory_nodes})
        for own, node in shares
    ]


def share_out(
    cpus: set[int], instances: int | str, system: Path = _SYSTEM
) -> list[tuple[set[int], str | None]]:
    """Each instance's CPUs, and its memory node where the machine has a choice of them."""
    nodes = _nodes(system)
    if isinstance(instances, str):
        shares = [own for each in nodes.values() if (own := each & cpus)] or [cpus]
    else:
        # Neighbours in this order share a core or a node. Equal shares can carry equal loads.
        ordered = sorted(cpus, key=lambda cpu: (_node_of({cpu}, nodes) or 0, _core(cpu, system)))
        size = len(ordered) // instances
        shares = [set(ordered[n * size : (n + 1) * size]) for n in range(instances)]
    if not all(shares):
        has = f"only {len(cpus)} ({cpu_list(cpus)})" if cpus else "none"
        raise ValueError(f"needs a CPU for each of {len(shares)} instances, and has {has}")
    homes = [_node_of(own, nodes) if len(nodes) > 1 else None for own in shares]
    return [(own, None if n is None else str(n)) for own, n in zip(shares, homes, strict=True)]


def _nodes(system: Path) -> dict[int, set[int]]:
    found = {int(p.parent.name[4:]): _listed(p) for p in system.glob("node/node[0-9]*/cpulist")}
    return {number: cpus for number, cpus in sorted(found.items()) if cpus}


def _node_of(cpus: set[int], nodes: dict[int, set[int]]) -> int | None:
    return next((number for number, own in nodes.items() if cpus <= own), None)


def _core(cpu: int, system: Path) -> tuple[int, int]:
    siblings = _listed(system / f"cpu/cpu{cpu}/topology/thread_siblings_list")
    return min(siblings, default=cpu), cpu


def _listed(path: Path) -> set[int]:
    with contextlib.suppress(OSError, ValueError):  # a node of memory alone lists nothing
        return cpu_set(path.read_text().strip())
    return set()
