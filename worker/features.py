"""A feature as every layer sees it, from the TSV generator to the in-graph parser."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Dict, Sequence, Tuple

# For each feature's key, the least and the most values that a generated record holds.
Fill = Dict[str, Tuple[int, int]]


@dataclass(frozen=True)
class Feature:
    """One `key=values` field of a record."""

    key: str
    # float; id (a whole number below `buckets`); string (hashed into `buckets`); bytes (base64).
    type: str
    # single: one value. slots: a value's position is its meaning. pooled: order means nothing.
    # sequence: a history of varying length.
    layout: str = "single"
    # The most values that a record may hold; None, for a pooled list, is no limit.
    slots: int | None = 1
    buckets: int | None = None
    dim: int | None = None
    # Features that name the same table share it. None where there is no embedding.
    table: str | None = None
    role: str = ""
    branch: str = ""
    # If there are any, generated records take their values from these, as they are written.
    vocabulary: Sequence[str] = ()
    # The fewest values that a record may hold. With any, a list's first id is not 0, which pads.
    least: int = 0
    # The feature that has as many values in every record, as weights have ids.
    length_of: str | None = None
    # Generated strings are filled up to this length.
    characters: int = 0

    @property
    def is_list(self) -> bool:
        return self.layout != "single"

    def width(self) -> int:
        if self.slots is None:
            raise ValueError(f"features.{self.key} has no fixed width: give it `slots`")
        return self.slots
