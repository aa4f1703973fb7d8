"""The entry for a model that was compared with a reference graph."""

from typing import Literal

from recqual.core.entries.base import Data, Entry


class ReferenceRow(Data):
    section: str
    item: str
    reference: str
    model: str
    status: Literal["same", "differs", "by rule", "deviation", "not judged"]
    note: str = ""


class ReferenceCompared(Entry):
    identity = ("host", "model")
    kind: Literal["reference"] = "reference"
    host: str
    model: str
    path: str
    outputs: list[str]  # those that decided what is live in the reference
    outputs_proposed: bool = False
    rows: list[ReferenceRow]
