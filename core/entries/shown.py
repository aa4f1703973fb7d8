"""What a family's benchmark.py shows in the report."""

from typing import Literal

from recqual.core.entries.base import Data, Entry


class Piece(Data):
    text: str | None = None
    jpeg: str | None = None  # in base64


class Exhibit(Data):
    name: str  # of the file
    pieces: list[Piece]


class Shown(Entry):
    identity = ("host", "model", "case", "what", "mode")
    kind: Literal["shown"] = "shown"
    host: str
    model: str
    case: str = ""
    what: Literal["data", "responses"] = "data"
    mode: str | None = None  # the label of the one that responded
    entries: int = 0  # how many there are, shown or not
    exhibits: list[Exhibit] = []
    responses: str | None = None  # the file that holds all of them
