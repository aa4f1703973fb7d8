"""What a container sees of this machine's files, and under which names."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from recqual.core.results.entries.subjects import Mount


def mounts_of(details: Mapping[str, Any]) -> list[Mount]:
    """From the engine's account of a running container."""
    mounts = [
        Mount(source=each.get("Source") or None, target=each["Destination"], writable=each["RW"])
        for each in details["Mounts"]
    ]
    scratch = details["HostConfig"].get("Tmpfs") or {}
    mounts += [Mount(source=None, target=target) for target in scratch]
    return sorted(mounts, key=lambda mount: mount.target)


def translate(mounts: Sequence[Mount], path: Path) -> str | None:
    """The name of `path` inside, or None. `path` is taken as it is, links and all."""
    found = []
    for mount in mounts:
        if mount.source and path.is_relative_to(source := os.path.realpath(mount.source)):
            inside = Path(mount.target) / path.relative_to(source)
            if _mount_at(mounts, inside) is mount:  # else another mount lies over that place
                found.append((mount.writable, len(source), str(inside)))
    return max(found)[2] if found else None


def outside(mounts: Sequence[Mount], inside: Path) -> Path | None:
    """The path of this machine that `inside` stands for. None if it is part of the image."""
    if not any(inside.is_relative_to(mount.target) for mount in mounts):
        return None
    mount = _mount_at(mounts, inside)
    return Path(mount.source, inside.relative_to(mount.target)) if mount.source else None


def _mount_at(mounts: Sequence[Mount], inside: Path) -> Mount:
    above = (mount for mount in mounts if inside.is_relative_to(mount.target))
    return max(above, key=lambda mount: len(Path(mount.target).parts))
