"""Whether there is room for builds, scratch files and the run's evidence."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from recqual.core.results.entries.run import ReadinessItem as Item
from recqual.hosts.preflight.items import blocked, ready, warning

_GIB = 1 << 30
# A packaged family's build and its checkpoint take a few hundred MiB. Users' TSVs reach 2 GiB.
_LEAST_BYTES = _GIB // 2
_AMPLE_BYTES = 5 * _GIB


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
