"""Whether a mode's CPUs, memory nodes and threads fit where it runs."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from recqual.core.config.modes import Mode
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.cgroups import cfs_quotas
from recqual.hosts.host import Host
from recqual.hosts.pinning import Pinning
from recqual.hosts.preflight.items import blocked, ready, warning
from recqual.hosts.process import Launch

_THREADS = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")


def cpus(item: str, asked: str | None, usable: set[int], key: str) -> Item:
    if asked is None:
        return ready(item, f"{cpu_list(usable)}, not pinned")
    if missing := cpu_set(asked) - usable:
        found = f"Of {asked}, CPUs {cpu_list(missing)} cannot be used."
        return blocked(item, found, f"Choose `{key}` from {cpu_list(usable)}.")
    return ready(item, asked)


def sharing(mode: Mode, client_cpus: str | None) -> Iterator[Item]:
    if mode.cpus and client_cpus and (both := cpu_set(mode.cpus) & cpu_set(client_cpus)):
        found = f"The server and the load client share CPUs {cpu_list(both)}."
        yield warning("client CPUs", found, "Give `client_cpus` CPUs of its own.")


def memory_nodes(host: Host, mode: Mode, instances: Sequence[Mode]) -> Iterator[Item]:
    asked = {node for each in instances if each.memory_nodes for node in cpu_set(each.memory_nodes)}
    if not asked:
        return
    container = host.container(mode.container) if mode.container else None
    usable, nodes = container.memory_nodes if container else _own_nodes(), cpu_list(asked)
    if missing := asked - usable:
        remedy = f"Choose `modes.{mode.name}.memory_nodes` from {cpu_list(usable)}."
        yield blocked("memory nodes", f"Node {cpu_list(missing)} cannot be used.", remedy)
        return
    objections: list[str] = []
    Pinning(container, objections.append).numactl(Launch("", [], Path(), memory_nodes=nodes))
    if objections:
        found = f"Memory will not be bound: `numactl -m {nodes}` does not work there."
        yield warning("memory nodes", found, objections[0].partition(". ")[2])
    else:
        yield ready("memory nodes", nodes)


def quota(host: Host, mode: Mode, instances: Sequence[Mode]) -> Item:
    if mode.container:
        cfs = host.container(mode.container).quota_cores
    else:
        cfs = min(cfs_quotas(os.getpid()).values(), default=None)
    usable = host.usable_cpus(mode.container)
    each_has = min(len(cpu_set(each.cpus) if each.cpus else usable) for each in instances)
    return judge_quota(mode, each_has, cfs and cfs / len(instances))


def judge_quota(mode: Mode, cpus: int, cfs_cores: float | None) -> Item:
    """For one server on that many CPUs, with its share of a CFS quota."""
    asked = [mode.environment.get(name, "0") for name in _THREADS]
    # Left at 0, a pool gets a thread for each CPU in sight, whatever the quota.
    threads = max((int(each) or cpus) if each.isdigit() else 1 for each in asked)
    is_capped = cfs_cores is not None and cfs_cores < cpus
    cores = cfs_cores if cfs_cores and is_capped else cpus
    found = f"{threads} thread{'s' * (threads != 1)} in a pool, on "
    found += f"a quota of {cores:.3g} cores" if is_capped else f"{cpus} CPU{'s' * (cpus != 1)}"
    if threads <= cores:
        return ready("quota", found)
    effect = "will be throttled" if is_capped else "will wait for each other"
    remedy = f"Lower `modes.{mode.name}.threads`, or give the server more cores."
    return warning("quota", f"{found}: under load they {effect}.", remedy)


def _own_nodes() -> set[int]:
    found = re.search(r"Mems_allowed_list:\s*(\S+)", Path("/proc/self/status").read_text())
    return cpu_set(found[1] if found else "0")
