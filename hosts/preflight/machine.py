"""Whether the machine is fit to measure on: other work, a clock that changes, and free disk."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.preflight.items import blocked, not_checked, ready, warning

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
    before = stat.read_text()
    time.sleep(_SAMPLE_S)
    return judge_load(before, stat.read_text(), os.sched_getaffinity(0))


def judge_load(before: str, after: str, cpus: set[int]) -> Iterator[Item]:
    """What happened on these CPUs between two readings of /proc/stat."""
    ticks = [b - a for a, b in zip(_ticks(before, cpus), _ticks(after, cpus), strict=True)]
    if (total := sum(ticks)) <= 0:
        yield not_checked("host load", "This kernel does not count CPU time.")
        return
    stolen = ticks[_STEAL] / total
    busy = (total - ticks[_IDLE] - ticks[_IO_WAIT] - ticks[_STEAL]) / total
    found = f"{busy * len(cpus):.1f} of {len(cpus)} CPUs busy for {_SAMPLE_S:g} s"
    found += f", load average {os.getloadavg()[0]:.1f}"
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
    return [sum(int(row[column]) for row in rows) for column in range(_STEAL + 1)]


def free_disk(folders: Mapping[str, Path]) -> Iterator[Item]:
    """An item for each file system that these folders, by purpose, lie on or will."""
    by_device: dict[int, dict[str, Path]] = {}
    for purpose, folder in folders.items():
        existing = next(each for each in (folder, *folder.parents) if each.exists())
        if existing.is_dir() and os.access(existing, os.W_OK):
            by_device.setdefault(existing.stat().st_dev, {})[purpose] = existing
        else:
            found = f"{existing}, for {purpose}, is no folder that you can write to."
            yield blocked("free disk", found, "Make it one, or move the workspace.")
    for sharing in by_device.values():
        folder = next(iter(sharing.values()))
        free = shutil.disk_usage(folder).free
        found = f"{free / _GIB:,.1f} GiB for {', '.join(sharing)}"
        remedy = f"Make room on the disk of {folder}, or move the workspace or `--run-dir`."
        if free < _LEAST_BYTES:
            yield blocked("free disk", f"Only {found}.", remedy)
        elif free < _AMPLE_BYTES:
            yield warning("free disk", f"Only {found}: too little for a large model.", remedy)
        else:
            yield ready("free disk", found)
