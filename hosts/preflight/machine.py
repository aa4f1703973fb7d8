"""Whether the machine is fit to measure on, and a mode's CPUs, memory nodes and threads fit it."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recqual.core.config.modes import THREAD_VARIABLES, Mode
from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.cgroups import cfs_quotas, kernel_text
from recqual.hosts.host import Host
from recqual.hosts.machine import load_average
from recqual.hosts.pinning import Pinning
from recqual.hosts.preflight.items import blocked, not_checked, ready, warning
from recqual.hosts.process import Launch

_SAMPLE_S = 1.0
_BUSY_CORES, _BUSY_SHARE = 0.25, 0.02  # noisy above both
_STOLEN_SHARE = 0.02
_IDLE, _IO_WAIT, _STEAL = 3, 4, 7  # columns of /proc/stat
_GIB = 1 << 30
# A packaged family's build and its checkpoint take a few hundred MiB. Users' TSVs reach 2 GiB.
_LEAST_BYTES = _GIB // 2
_AMPLE_BYTES = 5 * _GIB


def sample_load() -> Iterator[Item]:
    stat = Path("/proc/stat")
    before = kernel_text(stat)
    time.sleep(_SAMPLE_S)
    return judge_load(before, kernel_text(stat), os.sched_getaffinity(0))


def judge_load(before: str, after: str, cpus: set[int]) -> Iterator[Item]:
    """What happened on these CPUs between two readings of /proc/stat."""
    ticks = [b - a for a, b in zip(_ticks(before, cpus), _ticks(after, cpus), strict=True)]
    if (total := sum(ticks)) <= 0:
        yield not_checked("host load", "This kernel does not count CPU time.")
        return
    stolen = ticks[_STEAL] / total
    busy = (total - ticks[_IDLE] - ticks[_IO_WAIT] - ticks[_STEAL]) / total
    found = f"{busy * len(cpus):.1f} of {len(cpus)} CPUs busy for {_SAMPLE_S:g} s"
    if (average := load_average()) is not None:
        found += f", load average {average:.1f}"
    if busy > _BUSY_SHARE and busy * len(cpus) > _BUSY_CORES:
        remedy = "Stop the other work (`top` shows it), or keep it off the CPUs that you measure."
        yield warning("host load", f"The machine is noisy: {found}.", remedy)
    else:
        yield ready("host load", found)
    found = f"{stolen:.1%} of CPU time went to other virtual machines"
    if stolen > _STOLEN_SHARE:
        yield warning("steal", f"{found}.", "Measure on dedicated CPUs, or raise `--repeat`.")
    else:
        yield ready("steal", found)


def governor(in_use: str | None) -> Item:
    if in_use is None:
        return not_checked("governor", "The kernel shows none, as in most virtual machines.")
    if in_use == "performance":
        return ready("governor", in_use)
    found = f"With {in_use}, the clock may change with the load."
    return warning("governor", found, "Run `cpupower frequency-set -g performance` as root.")


def _ticks(stat: str, cpus: set[int]) -> list[int]:
    """Summed over the CPUs. The columns after steal are counted in earlier ones."""
    names = {f"cpu{cpu}" for cpu in cpus}
    rows = [words[1:] for words in map(str.split, stat.splitlines()) if words and words[0] in names]
    return [sum(int(row[column]) for row in rows if row[column:]) for column in range(_STEAL + 1)]


def free_disk(folders: Mapping[str, Path]) -> Iterator[Item]:
    """An item for each file system that these folders, by purpose, lie on or will."""
    by_device: dict[int, dict[str, Path]] = {}
    for purpose, folder in folders.items():
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        if existing.is_dir() and os.access(existing, os.W_OK):
            by_device.setdefault(existing.stat().st_dev, {})[purpose] = existing
        else:
            found = f"{existing}, for {purpose}, is not a folder that you can write to."
            yield blocked("free disk", found, "Make it a writable folder, or move the workspace.")
    for sharing in by_device.values():
        folder = next(iter(sharing.values()))
        free = shutil.disk_usage(folder).free
        found = f"{free / _GIB:,.1f} GiB for {', '.join(sharing)}"
        remedy = f"Free space on the disk of {folder}, or move the workspace or `--run-dir`."
        if free < _LEAST_BYTES:
            yield blocked("free disk", f"Only {found}.", remedy)
        elif free < _AMPLE_BYTES:
            yield warning("free disk", f"Only {found}: too little for a large model.", remedy)
        else:
            yield ready("free disk", found)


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
    asked = [mode.environment.get(name, "0") for name in THREAD_VARIABLES]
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
    found = re.search(r"Mems_allowed_list:\s*(\S+)", kernel_text(Path("/proc/self/status")))
    return cpu_set(found[1] if found else "0")
