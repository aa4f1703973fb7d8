"""A process's CPU quota, throttling and memory limits, under cgroup v1 and v2."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

_NO_LIMIT = 1 << 62  # cgroup v1 writes a number above this
_CACHES = ("active_file", "inactive_file", "slab_reclaimable")


def quota_cores(pid: int | None = None, proc: Path = Path("/proc")) -> float:
    """The cores that a process may use: the least of its CFS quotas, cpuset and affinity."""
    pid = pid or os.getpid()
    # The kernel keeps the affinity inside the cpuset, so it stands for both.
    limits = [float(len(os.sched_getaffinity(pid)))]
    return min(limits + list(cfs_quotas(pid, proc).values()))


def throttling_files(pid: int, proc: Path = Path("/proc")) -> list[Path]:
    """The `cpu.stat` of each cgroup whose quota applies to the process."""
    return [folder / "cpu.stat" for folder in cfs_quotas(pid, proc)]


def throttled_s(files: list[Path]) -> float | None:
    """Seconds for which those cgroups have been held back. None if there is no quota."""
    found = []
    for words in map(_words, files):
        for key, unit in (("throttled_usec", 1e-6), ("throttled_time", 1e-9)):
            if key in words:
                found.append(int(words[words.index(key) + 1]) * unit)
    return sum(found) if found else None


def cfs_quotas(pid: int, proc: Path = Path("/proc")) -> dict[Path, float]:
    quotas = {}
    for folder in _folders("cpu", pid, proc):
        v1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if found := re.fullmatch(r"(\d+) ([1-9]\d*)", " ".join(_words(folder / "cpu.max") or v1)):
            quotas[folder] = int(found[1]) / int(found[2])
    return quotas


def free_memory_bytes(pid: int, proc: Path = Path("/proc")) -> dict[Path, int]:
    """What each of the process's cgroups that has a limit still allows. Caches count as free."""
    found = {}
    for folder in _folders("memory", pid, proc):
        limits = _numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
        if (limit := min(limits, default=_NO_LIMIT)) < _NO_LIMIT:
            words = _words(folder / "memory.stat")
            stat = dict(zip(words[::2], words[1::2], strict=False))
            cached = sum(int(stat.get(f"total_{key}", stat.get(key, 0))) for key in _CACHES)
            used = sum(_numbers(folder, "memory.current", "memory.usage_in_bytes"))
            found[folder] = max(0, limit - max(0, used - cached))
    return found


def _numbers(folder: Path, *files: str) -> list[int]:
    return [int(word) for name in files for word in _words(folder / name) if word.isdigit()]


def _folders(controller: str, pid: int, proc: Path) -> Iterator[Path]:
    """The process's cgroup and each one above it, as far as they are mounted here."""
    groups = {}
    for controllers, path in re.findall(
        r"\d+:([^:]*):(.*)", kernel_text(proc / str(pid) / "cgroup")
    ):
        groups.update(dict.fromkeys(controllers.split(","), Path(path)))
    for line in kernel_text(proc / "self" / "mountinfo").splitlines():
        if len(fields := line.split()) < 8:
            continue
        root, mount, kind, options = Path(fields[3]), Path(fields[4]), fields[-3], fields[-1]
        is_v1 = kind == "cgroup" and controller in options.split(",")
        group = groups.get(controller) if is_v1 else groups.get("") if kind == "cgroup2" else None
        if group is not None:
            below = group.relative_to(root) if group.is_relative_to(root) else Path()
            yield from (mount / each for each in (below, *below.parents))


def _words(path: Path) -> list[str]:
    return kernel_text(path).split()


def kernel_text(path: Path | str) -> str:
    """Empty if the kernel will not give it, as for an offline CPU. No such fact may stop a run."""
    try:
        with open(path, "rb", buffering=0) as file:  # unbuffered, since turns read these often
            return file.read().decode(errors="replace")
    except OSError:
        return ""
