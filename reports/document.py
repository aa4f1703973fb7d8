"""What a report is made of. Sections build these blocks, and each renderer draws all of them.

A `str` is always text, never markup. Content nests freely in lists and generators, and whatever is
false is left out, so `failed and warn("…")` needs no `if`. A style is a list of words: the page
takes them as CSS classes, and the other renderers follow the ones that they know.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal, TypeAlias
from urllib.parse import quote

from markupsafe import Markup

from recqual.reports.charts.plot import Bars, Plot

# mypy takes a mixed list for one of objects, so `flat` checks what is nested.
Content: TypeAlias = "Block | str | float | Iterable[object] | None"
Blocks: TypeAlias = Iterator[Content]
View = Literal["page", "brief"]  # in full, or as short as a terminal needs it

MOST_LINES = 12  # past this a brief stops being short, and the page has the rest


@dataclass(frozen=True)
class Block:
    content: Content
    style: str = ""

    def has(self, *words: str) -> bool:
        return any(word in self.style.split() for word in words)


@dataclass(frozen=True)
class Span(Block):
    """Words within a line. The functions below make the usual ones."""

    link: str = ""
    hint: str = ""


class Text(Block):
    """A paragraph."""


@dataclass(frozen=True)
class Heading(Block):
    level: int = 3


class Code(Block):
    """Lines as they are: a "command" to copy, or a program's "output"."""


@dataclass(frozen=True)
class Items(Block):
    content: Iterable[Content]


@dataclass(frozen=True)
class Facts(Block):
    """Names and their values. One with no value is left out."""

    content: Iterable[tuple[Content, Content]]
    most: int | None = None  # in the terminal


@dataclass(frozen=True)
class Fold(Block):
    """Content that the page shows on a click. A "panel" has a frame, and unfolds in print."""

    summary: Content = None
    is_open: bool = False


@dataclass(frozen=True)
class Box(Block):
    """Blocks that the page lays out together."""

    anchor: str = ""
    tag: str = "div"


@dataclass(frozen=True)
class Chart(Block):
    """Only the page can draw one."""

    content: None = None
    figure: Plot | Bars | Markup | None = None


@dataclass(frozen=True)
class Only(Block):
    view: View = "page"


@dataclass(frozen=True)
class Cell(Block):
    """Style "n" is for numbers, and a header with it sets its whole column flush right."""

    span: int = 1  # 0: the rest of the row


@dataclass(frozen=True)
class Row(Block):
    """A "group" row heads those that follow, and a "first" one begins a group with no heading."""

    content: Sequence[object]


@dataclass(frozen=True)
class Table(Block):
    """In the terminal a "compact" one has no rule, and one of "figures" never breaks a number.

    The brief leaves out each "detail" row, and each column whose header is a "detail".
    """

    content: Iterable[Row | Sequence[object]]
    headers: Sequence[object] = ()
    title: str = ""
    named: bool = False  # each row's first cell is its name

    def laid_out(self, *without: str) -> tuple[list[Cell], list[tuple[Row, list[Cell]]]]:
        """Each cell learns its span and alignment. Rows and columns of these styles are dropped."""
        headers = [_cell(each) for each in self.headers]
        rows = [row if isinstance(row, Row) else Row(row) for row in self.content]
        width = max([len(headers), *(len(row.content) for row in rows)])
        hidden = {at for at, each in enumerate(headers) if each.has(*without)}

        def cells(row: Row) -> Iterator[Cell]:
            at = 0
            for cell in map(_cell, row.content):
                is_number = cell.span == 1 and any(each.has("n") for each in headers[at : at + 1])
                style = f"n {cell.style}".strip() if is_number else cell.style
                if span := len({*range(at, at + cell.span if cell.span else width)} - hidden):
                    yield replace(cell, style=style, span=span)
                at += cell.span

        shown = [(row, list(cells(row))) for row in rows if not row.has(*without)]
        return [each for each in headers if not each.has(*without)], shown


def flat(content: object, view: View) -> Iterator[Block | str]:
    if isinstance(content, Only):
        yield from flat(content.content if content.view == view else None, view)
    elif content and isinstance(content, Block | str):
        yield content
    elif content:
        assert isinstance(content, Iterable), f"{content!r} is neither text nor a block"
        for each in content:
            yield from flat(each, view)


def on_page(*content: Content) -> Only:
    return Only(content)


def in_brief(*content: Content) -> Only:
    return Only(content, view="brief")


def _cell(content: object) -> Cell:
    return content if isinstance(content, Cell) else Cell([content])


def numbers(*headers: str, style: str = "") -> list[Cell]:
    return [Cell(each, f"n {style}".strip()) for each in headers]


def across(*content: Content) -> Cell:
    return Cell(content, span=0)


def remarks(*content: Content, style: str = "") -> list[Row]:
    """What runs across a table beneath a row, if there is anything."""
    return [Row([across(*content)], f"remarks {style}".strip())] if any(content) else []


BREAK = Span(None, "break")


def strong(*content: Content) -> Span:
    return Span(content, "strong")


def code(*content: Content) -> Span:
    return Span(content, "code")


def quiet(*content: Content) -> Span:
    return Span(content, "quiet")


def warn(*content: Content) -> Span:
    return Span(content, "warn")


def small(*content: Content, style: str = "") -> Span | None:
    """Beneath a cell's figure, such as its interval."""
    return Span(content, f"small {style}") if any(content) else None


def tone(verdict: str) -> str:
    """The style that gives a verdict its colour."""
    return "is-" + verdict.replace(",", "").replace(" ", "-").replace("_", "-")


def badge(verdict: str, words: str = "") -> Span:
    return Span(words or verdict, f"badge {tone(verdict)}")


def file_link(path: str, words: str = "") -> Span:
    """Only a file in the run folder is linked. Any other would break when the folder moves."""
    place = PurePosixPath(path)
    is_outside = place.is_absolute() or ".." in place.parts
    return code(path) if is_outside else Span(words or path, link=quote(path))


def with_code(words: str) -> list[Content]:
    """What stands in backticks, as code."""
    parts = enumerate(re.split("`([^`]+)`", words))
    return [Span(part, "code ticked") if number % 2 else part for number, part in parts if part]


def joined(between: Content, parts: Iterable[object]) -> list[object]:
    return [each for part in parts if part for each in (between, part)][1:]


def note(*content: Content) -> Text:
    return Text(content, "quiet")


def method(words: str) -> Only:
    """Only the page says how its figures were found."""
    return on_page(note(with_code(words)))


def warning(*content: Content) -> Text:
    return Text(content, "warn")


def panel(name: str, about: Content, content: Content, is_open: bool, style: str = "") -> Fold:
    summary = strong(name), about and in_brief(":"), " ", about
    return Fold(content, f"panel {style}", summary, is_open)


def charts(*plots: Plot | None) -> Box | None:
    return Box([Chart(figure=plot) for plot in plots if plot], "charts") if any(plots) else None


def reproduce(command: str, words: str = "Reproduce") -> Only:
    return on_page(Text([Span(words), " ", code(command)], "again"))


def more(count: int) -> Text | None:
    return note(f"… and {count} more in the report") if count > 0 else None


def few(parts: Sequence[Content], most: int = MOST_LINES) -> Content:
    """The page has all the parts, and the brief has the first ones."""
    return parts[:most], on_page(parts[most:]), in_brief(more(len(parts) - most))


def long_table(table: Table, in_the_brief: int, on_the_page: int, rest: str = "") -> Blocks:
    """Each view has the first rows. The page folds the others under `rest`, if that is given."""
    rows = list(table.content)
    yield in_brief(replace(table, content=rows[:in_the_brief]))
    yield on_page(replace(table, content=rows[:on_the_page]))
    if rest and rows[on_the_page:]:
        yield on_page(Fold(replace(table, content=rows[on_the_page:], title=""), summary=rest))
