"""The entry of a container that a run used."""

from typing import Literal

from recqual.core.entries.base import Entry


class ContainerUsed(Entry):
    identity = ("host", "name")
    kind: Literal["container"] = "container"
    host: str
    name: str
