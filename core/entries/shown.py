"""What a family's benchmark.py shows in the report."""

from typing import Literal

from recqual.core.entries.base import Entry


class Shown(Entry):
    kind: Literal["shown"] = "shown"
    host: str
    model: str
