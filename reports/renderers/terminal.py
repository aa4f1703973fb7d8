"""Blocks as terminal text. Users' words have no say over markup or the terminal."""

import io
import re
from collections.abc import Iterator
from itertools import groupby

import rich.table
import rich.text
from rich import box
from rich.console import Console, JustifyMethod, RenderableType
from rich.measure import measure_renderables
from rich.padding import Padding

from recqual.reports import document as doc

_MOST_ROWS = 40
_GAP = 2
_LEAST_CUT = 12  # of a column that may end in an ellipsis
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_VERDICTS = {
    "green": "qualified passed better faster match valid met ready",
    "red": "failed error worse slower wrong_scores not_active not_valid not_met blocked lost",
    "default": "no_difference unclear none_set note not_checked skipped new removed",
}
_STYLES = {
    "badge": "yellow",  # unless its verdict has another colour
    **{"strong": "bold", "total": "bold", "quiet": "dim", "small": "dim"},
    **{"good": "green", "warn": "yellow", "bad": "red"},
    **{doc.tone(each): colour for colour, names in _VERDICTS.items() for each in names.split()},
}
_Rows = list[tuple[doc.Row, list[doc.Cell]]]
_Line = list[rich.text.Text]


class _Command(rich.text.Text):
    """It is never broken into lines, so that it can be copied."""


def render(content: doc.Content, width: int | None = None, colour: bool | None = None) -> str:
    """By default as wide and as coloured as standard output is."""
    real, output = Console(), io.StringIO()
    is_coloured = bool(real.color_system and not real.no_color) if colour is None else colour
    console = Console(
        file=output,
        width=width or real.width,
        height=25,
        color_system="standard" if is_coloured else None,
    )
    for part in _parts(content, console.width):
        console.print(part, soft_wrap=isinstance(part, _Command))
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _parts(content: doc.Content, width: int) -> Iterator[RenderableType]:
    nodes = doc.flat(content, "brief")
    for is_inline, run in groupby(nodes, lambda node: isinstance(node, doc.Span | str)):
        if is_inline:
            yield _text(run)
        else:
            yield from (part for node in run for part in _block(node, width))


def _block(node: doc.Block | str, width: int) -> Iterator[RenderableType]:
    match node:
        case doc.Heading():
            yield _text(doc.strong(doc.Span(node.content, node.style)))
        case doc.Text():
            yield _text(doc.Span(node.content, node.style))
        case doc.Code():
            lines = "".join(map(str, doc.flat(node.content, "brief"))).splitlines()
            for line in map(_text, lines):
                yield _Command.assemble("  ", line) if node.has("command") else _indented(line)
        case doc.Items():
            yield from (_indented(_text(doc.Span(each, node.style))) for each in node.content)
        case doc.Facts():
            pairs = [pair for pair in node.content if pair[1]]
            yield from _table(doc.Table(pairs[: node.most], "compact"), width)
            yield from _parts(node.most and doc.more(len(pairs) - node.most), width)
        case doc.Table():
            yield from _table(node, width)
        case doc.Fold():
            yield from _parts([doc.Text(node.summary), node.content], width)
        case doc.Box():
            yield from _parts(node.content, width)


def _text(content: doc.Content) -> rich.text.Text:
    line = rich.text.Text()
    for node in doc.flat(content, "brief"):
        if isinstance(node, str):
            line.append(_CONTROL.sub(" ", node))
        elif not isinstance(node, doc.Chart):
            if node.has("break") or (line and (node.has("small") or isinstance(node, doc.Text))):
                line.append("\n")
            inner = _text(["`", node.content, "`"] if node.has("ticked") else node.content)
            inner.stylize_before(" ".join(filter(None, map(_STYLES.get, node.style.split()))))
            line.append(inner)
    return line


def _indented(part: RenderableType, by: int = 2) -> Padding:
    return Padding(part, (0, 0, 0, by), expand=False)


def _table(table: doc.Table, width: int) -> Iterator[RenderableType]:
    headers, rows = table.laid_out("picture", "detail")
    most = len(rows) if table.has("compact", "whole", "figures") else _MOST_ROWS

    def is_across(cells: list[doc.Cell]) -> bool:
        """Rich has no cell that runs across the columns, so such a row breaks the table."""
        return cells[-1].span > 1 and (len(cells) == 1 or table.has("figures"))

    # A name before such a cell still stands in the first column.
    in_columns = [(row, cells[:-1] if is_across(cells) else cells) for row, cells in rows[:most]]
    columns, is_figures = _Columns(table, headers, in_columns, width), table.has("figures")
    yield from _parts(table.title, width)
    if is_figures and not all(is_across(cells) for _, cells in rows):
        yield from columns.draw([], is_headed=True)
    for across, run in groupby(range(len(in_columns)), lambda at: is_across(rows[at][1])):
        if not across:
            yield from columns.draw([columns.lines[at] for at in run], is_headed=not is_figures)
            continue
        for row, (*name, cell) in (rows[at] for at in run):
            if name:
                padded = [name, " " * (columns.widths[0] - _text(name).cell_len)]
                yield from _table(doc.Table([[padded, cell.content]], "compact"), width)
            elif row.has("group"):
                yield from _parts([row is not rows[0][0] and doc.Text(""), cell.content], width)
            else:
                by = 2 * _GAP if is_figures else _GAP
                yield from (_indented(part, by) for part in _parts(cell.content, width - by))
    yield from (_text(doc.quiet(f"{number} is {url}")) for url, number in columns.urls.items())
    yield from _parts(doc.more(len(rows) - most), width)


class _Columns:
    """Rich measures, wraps and aligns the cells, within widths that are set here.

    Left to itself it would cut a number to make a table fit, and not line up a table's parts.
    """

    def __init__(self, table: doc.Table, headers: list[doc.Cell], rows: _Rows, width: int) -> None:
        self._table = table
        self._heads = headers or max((cells for _, cells in rows), key=len, default=[])
        self._is_ruled = not table.has("compact", "figures")
        self.urls: dict[str, str] = {}
        self._names = self._line(headers)
        self.lines = [self._line(cells, "bold" if row.has("total") else "") for row, cells in rows]
        console, least, self.widths = Console(width=width), [], []
        for kind, *texts in zip(self._heads, self._names, *self.lines, strict=True):
            word, whole = measure_renderables(console, console.options, texts)
            is_whole = kind.has("n") and table.has("whole")
            least.append(min(whole, _LEAST_CUT) if kind.has("cut") else whole if is_whole else word)
            self.widths.append(max(1, whole))
        room = width - _GAP * (len(least) - self._is_ruled + table.has("indented"))
        if table.has("figures"):  # a long name takes a line of its own before any figure is wrapped
            least[0] = self.widths[0] = max(0, min(self.widths[0], room - sum(self.widths[1:])))
        self._fits = sum(least) <= room
        while self._fits and sum(self.widths) > room:
            wider = (at for at, own in enumerate(self.widths) if own > least[at])
            self.widths[max(wider, key=self.widths.__getitem__)] -= 1

    def draw(self, lines: list[_Line], is_headed: bool) -> Iterator[RenderableType]:
        if not self._fits:
            yield from self._paragraphs(lines)
            return
        if is_headed and not self._is_ruled and any(self._names):
            lines.insert(0, [rich.text.Text(name.plain, "dim") for name in self._names])
        if not self._table.has("figures"):
            yield self._grid(lines)
            return
        for name, *figures in lines:
            if name.cell_len > self.widths[0]:
                yield _indented(name)
                name = _text("")
            yield self._grid([[name, *figures]])

    def _line(self, cells: list[doc.Cell], name_style: str = "") -> _Line:
        texts = [_text(each) for cell in cells for each in (cell, *[None] * (cell.span - 1))]
        texts += [_text("") for _ in self._heads[len(texts) :]]
        if texts and "://" in texts[0].plain:  # it would fold, and squeeze the figures
            texts[0] = _text(self.urls.setdefault(texts[0].plain, f"#{len(self.urls) + 1}"))
        for name in texts[:1]:
            name.stylize(name_style)
        return texts[: len(self._heads)]

    def _grid(self, lines: list[_Line]) -> RenderableType:
        if self._is_ruled:
            grid = rich.table.Table(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
            )
        else:
            grid = rich.table.Table.grid(
                padding=(0, 0, 0, _GAP), pad_edge=True, collapse_padding=False
            )
        for name, kind, width in zip(self._names, self._heads, self.widths, strict=True):
            justify: JustifyMethod = "right" if kind.has("n") else "left"
            grid.add_column(name, justify=justify, width=width, no_wrap=kind.has("cut"))
        for line in lines:
            for text, kind, width in zip(line, self._heads, self.widths, strict=True):
                if kind.has("n") and text.cell_len > width:  # an interval stays in one piece
                    text.plain = text.plain.replace(" (", "\n(")
            grid.add_row(*line)
        return _indented(grid) if self._table.has("indented") else grid

    def _paragraphs(self, lines: list[_Line]) -> Iterator[RenderableType]:
        """Where no columns could hold the words, each row becomes a paragraph."""
        for first, *others in lines:
            yield _indented(first)
            for name, text in zip(self._names[1:], others, strict=True):
                if text:
                    yield _indented(name + ": " + text if name else text, 2 * _GAP)
