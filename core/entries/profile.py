"""Entries about a model that is measured alone."""

from typing import Literal

from recqual.core.entries.base import Entry


class Profiled(Entry):
    kind: Literal["profile"] = "profile"
    host: str
    model: str


class VariantCompared(Entry):
    kind: Literal["variant_compared"] = "variant_compared"
    host: str
    model: str
