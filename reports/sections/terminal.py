"""A section as terminal text. Charts are for the page alone."""

from collections.abc import Iterator
from dataclasses import replace

import rich.table
from rich import box
from rich.console import RenderableType
from rich.text import Text

from recqual.reports.sections.parts import Cell, Remark, Section, Table
from recqual.reports.terminal.text import colour_of, more, text

_MOST_ROWS = 40


def terminal_lines(section: Section) -> Iterator[RenderableType]:
    yield text(section.title, "bold")
    for part in section.parts:
        if isinstance(part, Remark) and part.in_terminal:
            yield text(part.text, "yellow" if part.is_warning else "dim")
        elif isinstance(part, Table) and part.in_terminal:
            if part.title:
                yield text(part.title)
            numbers = _numbered_urls(part)
            yield _table(part, numbers)
            yield from (text(f"{number} is {url}", "dim") for url, number in numbers.items())
            yield from more(len(part.rows) - _MOST_ROWS)


def _numbered_urls(part: Table) -> dict[str, str]:
    """A URL that names a row would be folded over three lines, and squeeze the figures."""
    urls = dict.fromkeys(row[0].text for row in part.cells[:_MOST_ROWS] if "://" in row[0].text)
    return {url: f"#{number}" for number, url in enumerate(urls, 1)}


def _table(part: Table, numbers: dict[str, str]) -> rich.table.Table:
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for header in part.headers:
        is_number = header in part.numbers
        table.add_column(text(header), justify="right" if is_number else "left", overflow="fold")
    for first, *rest in part.cells[:_MOST_ROWS]:
        named = replace(first, text=numbers.get(first.text, first.text))
        table.add_row(*map(_cell, (named, *rest)))
    return table


def _cell(cell: Cell) -> Text:
    upper = text(cell.text, colour_of(cell.text) if cell.is_verdict else "")
    return Text.assemble(upper, "\n", text(cell.small, "dim")) if cell.small else upper
