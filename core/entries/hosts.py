"""The entry of a machine that was reached through xdist."""

from typing import Any, Literal

from recqual.core.entries.base import Entry

HOSTS_FOLDER = "hosts"  # in a run's folder; it has each host's evidence under its name


class RemoteHost(Entry):
    identity = ("host",)
    kind: Literal["remote_host"] = "remote_host"
    host: str
    state: Literal["started", "finished", "lost"] = "started"
    reason: str = ""  # how it was lost
    hostname: str | None = None  # what it calls itself
    folder: str | None = None  # its working folder
    settings: dict[str, Any] = {}  # those that its own table set
    modes: dict[str, dict[str, Any]] = {}  # the selected ones, as they are declared there
