"""A process's CPU quota, under cgroup v1 and v2."""

import os
from collections.abc import Iterator
from pathlib import Path


def quota_cores(pid: int | None = None, proc: Path = Path("/proc")) -> float:
    """The cores that a process may use: the least of its CFS quotas, cpuset and affinity."""
    pid = pid or os.getpid()
    # The kernel keeps the affinity inside the cpuset, so it stands for both.
    limits = [float(len(os.sched_getaffinity(pid)))]
    for folder in cpu_folders(pid, proc):
        quota, period = (
            _words(folder / "cpu.max")
            or (_words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us"))
            or ("max", "")
        )
        if quota.isdigit():
            limits.append(int(quota) / int(period))
    return min(limits)


def cpu_folders(pid: int, proc: Path = Path("/proc")) -> Iterator[Path]:
    """The process's CPU cgroup and each one above it, as far as they are mounted here."""
    groups = {}
    for line in _text(proc / str(pid) / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        groups.update(dict.fromkeys(controllers.split(","), Path(path)))
    for line in _text(proc / "self" / "mountinfo").splitlines():
        fields = line.split()
        root, mount, kind, options = Path(fields[3]), Path(fields[4]), fields[-3], fields[-1]
        is_v1 = kind == "cgroup" and "cpu" in options.split(",")
        group = groups.get("cpu") if is_v1 else groups.get("") if kind == "cgroup2" else None
        if group is not None:
            below = group.relative_to(root) if group.is_relative_to(root) else Path()
            yield from (mount / each for each in (below, *below.parents))


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
