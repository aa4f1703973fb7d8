"""What a section is made of. The page and the terminal each draw these in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass

from recqual.core.results.entries.subjects import Exhibit
from recqual.reports.charts.plot import Plot


@dataclass(frozen=True)
class Cell:
    text: str
    small: str = ""  # beneath it, such as an interval
    is_verdict: bool = False  # drawn as a badge, in that verdict's colour
    link: str | None = None  # a file in the run folder


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    numbers: Sequence[str] = ()  # the headers of the columns that are set flush right
    title: str = ""
    in_terminal: bool = True

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


@dataclass(frozen=True)
class Remark:
    text: str  # `backticks` mark code
    is_warning: bool = False
    in_terminal: bool = True


@dataclass(frozen=True)
class Gallery:
    """Text and pictures from a family's own code. Only the page has them."""

    title: str
    exhibits: Sequence[Exhibit]


Part = Table | Remark | Plot | Gallery


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    parts: Sequence[Part]
    is_result: bool = True  # it stands on the first screen and in the terminal; else with evidence
