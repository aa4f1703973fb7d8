"""The entry of a container that a run used."""

from typing import Literal

from recqual.core.entries.base import Data, Entry


class Mount(Data):
    source: str | None  # None for one that is no folder of the machine, such as a tmpfs
    target: str
    writable: bool = True


class ContainerUsed(Entry):
    """The limits and mounts are those that the engine really applied."""

    identity = ("host", "name")
    kind: Literal["container"] = "container"
    host: str
    name: str
    origin: Literal["reused", "temporary", "absent"] = "reused"
    reason: str = ""  # why an optional one is absent
    image: str | None = None
    image_id: str | None = None
    image_checked: bool = False
    cpus: str | None = None
    memory_nodes: str | None = None
    quota_cores: float | None = None  # None: it has no CFS quota
    mounts: list[Mount] = []
