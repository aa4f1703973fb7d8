"""The entry of a compressed variant."""

from typing import Literal

from recqual.core.entries.base import Entry


class VariantUsed(Entry):
    kind: Literal["variant"] = "variant"
    host: str
    model: str
