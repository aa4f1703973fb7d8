"""The pieces that the terminal's sections are made of."""

import re
from collections.abc import Iterable, Iterator

from rich.console import JustifyMethod
from rich.table import Table
from rich.text import Text

# Past this, the summary stops being short, and the report has the rest.
MOST_LINES = 12

_COLOURS = {
    **dict.fromkeys(("qualified", "passed", "better", "faster", "match"), "green"),
    **dict.fromkeys(("failed", "error", "worse", "slower", "wrong scores", "not active"), "red"),
    **dict.fromkeys(("valid", "met", "ready"), "green"),
    **dict.fromkeys(("not valid", "not met", "blocked", "lost"), "red"),
    **dict.fromkeys(("no difference", "unclear", "none set"), "default"),
}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def text(words: str, style: str = "") -> Text:
    """Users' words on one line, with no say over markup or the terminal."""
    return Text.assemble((_CONTROL.sub(" ", words), style))


def colour_of(verdict: str) -> str:
    return _COLOURS.get(verdict, "yellow")


def more(count: int) -> Iterator[Text]:
    if count > 0:
        yield text(f"… and {count} more in the report", "dim")


def grid(*columns: JustifyMethod) -> Table:
    table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True, collapse_padding=False)
    for justify in columns:
        table.add_column(justify=justify, overflow="fold")
    return table


def pairs(lines: Iterable[tuple[str, str]]) -> Table:
    table = grid("left", "left")
    for line in lines:
        table.add_row(*map(text, line))
    return table
