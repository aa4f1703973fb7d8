"""The entry of a machine that was reached through xdist."""

from typing import Literal

from recqual.core.entries.base import Entry


class RemoteHost(Entry):
    identity = ("host",)
    kind: Literal["remote_host"] = "remote_host"
    host: str
