"""Where a process can take memory from, and how much is free there. Cached files count as free."""

import re
from pathlib import Path

from recqual.core.config.values import cpu_set
from recqual.hosts.cgroups import kernel_text

_FREE = ("MemFree", "Active(file)", "Inactive(file)", "SReclaimable")


def free_by_node(root: Path = Path("/")) -> dict[int, int]:
    """Bytes on each NUMA node. Empty if the kernel has no nodes."""
    found = {}
    for path in root.glob("sys/devices/system/node/node[0-9]*/meminfo"):
        if sizes := dict(re.findall(r"(\S+):\s*(\d+) kB", kernel_text(path))):
            found[int(path.parent.name[4:])] = 1024 * sum(int(sizes.get(k, 0)) for k in _FREE)
    return found


def allowed_nodes(pid: int, proc: Path = Path("/proc")) -> set[int]:
    """The nodes of the process's cpuset. Empty if the kernel does not say."""
    found = re.search(r"Mems_allowed_list:\s*(\d\S*)", kernel_text(proc / str(pid) / "status"))
    return set(cpu_set(found[1])) if found else set()
