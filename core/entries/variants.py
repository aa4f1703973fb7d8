"""The entry of a compressed variant."""

from typing import Literal

from recqual.core.entries.base import Entry


class VariantUsed(Entry):
    identity = ("host", "model", "name")
    kind: Literal["variant"] = "variant"
    host: str
    model: str
    name: str = ""
    description: str = ""
    origin: Literal["built", "supplied"] = "built"
    path: str = ""
    work: str | None = None  # as for a model
    bytes: int | None = None  # all of its files
    prune_pct: float | None = None
    changed: list[str] = []  # the variables that were rewritten
    left: dict[str, str] = {}  # tables and weights that could not be, each with the reason
    build_command: str | None = None
