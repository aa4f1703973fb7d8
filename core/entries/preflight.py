"""The entry of a preflight check."""

from typing import Literal

from recqual.core.entries.base import Data, Entry

State = Literal["blocked", "skipped", "warning", "ready", "not checked"]


class ReadinessItem(Data):
    item: str  # such as "interpreter" or "free disk"
    state: State
    found: str
    remedy: str | None = None


class Readiness(Entry):
    identity = ("host", "subject")
    kind: Literal["readiness"] = "readiness"
    host: str
    subject: str  # "machine", "build", "validation", "legacy" or "mode NAME"
    # A warning does not block, and stays with its item.
    state: Literal["ready", "blocked", "skipped"] = "ready"
    items: list[ReadinessItem] = []
