"""The entry of a preflight check."""

from typing import Literal

from recqual.core.entries.base import Entry


class Readiness(Entry):
    identity = ("host", "subject")
    kind: Literal["readiness"] = "readiness"
    host: str
    subject: str
