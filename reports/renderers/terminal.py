"""Blocks as terminal text. Users' words have no say over markup or the terminal."""

import io
import re
from collections.abc import Iterator
from itertools import groupby

import rich.table
import rich.text
from rich import box
from rich.cells import cell_len
from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding

from recqual.reports import document as doc

_MOST_ROWS = 40
_GAP = "  "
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
        console.print(part)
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
            yield from (_indented(_text(line)) for line in lines)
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
    headers, rows = table.laid_out()
    headers = [] if table.has("unheaded") else headers
    yield from _parts(table.title, width)
    if table.has("figures"):
        yield from _figures(headers, rows, width)
        return
    most = len(rows) if table.has("compact") or table.has("whole") else _MOST_ROWS
    # Rich has no cell that runs across the columns, so such a row breaks the table.
    for is_across, run in groupby(rows[:most], lambda row: len(row[1]) == 1 < row[1][0].span):
        if not is_across:
            yield from _columns(table, headers, list(run), width)
            continue
        for row, (cell,) in run:
            yield from [""] * (row.has("group") and row is not rows[0][0])
            parts = _parts(cell.content, width)
            yield from parts if row.has("group") else map(_indented, parts)
    yield from _parts(doc.more(len(rows) - most), width)


def _columns(
    table: doc.Table, headers: list[doc.Cell], rows: _Rows, width: int
) -> Iterator[RenderableType]:
    columns, is_compact = headers or rows[0][1], table.has("compact")
    # The page's column of pictures has nothing to show here.
    kept = [at for at, cell in enumerate(columns) if not cell.has("picture")]
    names = [_text(headers[at].content if headers else "") for at in kept]
    urls: dict[str, str] = {}
    lines = []
    for row, cells in rows:
        texts = [_text(each) for cell in cells for each in (cell, *[None] * (cell.span - 1))]
        texts += [_text("")] * (len(columns) - len(texts))
        texts[0].stylize("bold" if row.has("total") else "")
        if "://" in texts[0].plain:  # it would be folded over three lines, and squeeze the figures
            texts[0] = _text(urls.setdefault(texts[0].plain, f"#{len(urls) + 1}"))
        lines.append([texts[at] for at in kept])
    room = width - len(_GAP) * (len(kept) - (not is_compact) + table.has("indented"))
    by_column = list(zip(names, *lines, strict=True))
    if widths := _widths(table, [columns[at] for at in kept], by_column, room):
        if is_compact:
            drawn = rich.table.Table.grid(
                padding=(0, 0, 0, 2), pad_edge=True, collapse_padding=False
            )
            lines[:0] = [[rich.text.Text(name.plain, "dim") for name in names]] * bool(headers)
        else:
            drawn = rich.table.Table(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
            )
        for name, at, own in zip(names, kept, widths, strict=True):
            is_number = columns[at].has("n")
            is_cut = columns[at].has("cut")
            justify: JustifyMethod = "right" if is_number else "left"
            drawn.add_column(name, justify=justify, max_width=own, no_wrap=is_cut)
        for line in lines:
            drawn.add_row(*line)
        yield _indented(drawn) if table.has("indented") else drawn
    else:  # no columns could hold its words, so each row becomes a paragraph
        for first, *others in lines:
            yield _indented(first)
            for name, text in zip(names[1:], others, strict=True):
                yield from [
                    _indented(rich.text.Text.assemble(name, ": " * bool(name), text), 4)
                ] * bool(text)
    yield from (_text(doc.Span(f"{number} is {url}", "quiet")) for url, number in urls.items())


def _widths(
    table: doc.Table, columns: list[doc.Cell], texts: list[tuple[rich.text.Text, ...]], room: int
) -> list[int] | None:
    """The widest columns give way first, and none to less than its longest word."""

    def longest(column: tuple[rich.text.Text, ...], between: str | None) -> int:
        return max(
            (cell_len(part) for text in column for part in text.plain.split(between)), default=0
        )

    widths = [max(1, longest(column, "\n")) for column in texts]
    least = [
        min(whole, _LEAST_CUT)
        if cell.has("cut")
        else whole
        if cell.has("n") and table.has("whole")
        else longest(column, None)
        for cell, column, whole in zip(columns, texts, widths, strict=True)
    ]
    if sum(least) > room:
        return None
    while sum(widths) > room:
        widths[max(range(len(widths)), key=lambda n: (widths[n] > least[n], widths[n]))] -= 1
    return widths


def _figures(headers: list[doc.Cell], rows: _Rows, width: int) -> Iterator[RenderableType]:
    """Laid out by hand: a long name takes a line of its own, and remarks stand beneath a row."""
    lines = [[_text(cell) for cell in cells] for _, cells in rows]
    heading = [_text(doc.Span(cell, "quiet")) for cell in headers]
    filled = [line for line in lines if len(line) == len(headers)]
    sizes = [max(each.cell_len for each in column) for column in zip(heading, *filled, strict=True)]
    room = width - sum(size + len(_GAP) for size in sizes[1:]) - len(_GAP)
    first = max(0, min(room, max(cell_len(line[0].plain) for line in lines if line[1:])))

    def aligned(name: rich.text.Text, *figures: rich.text.Text) -> Iterator[RenderableType]:
        if name.cell_len > first:
            yield rich.text.Text.assemble(_GAP, name)
            name = _text("")
        line = rich.text.Text.assemble(_GAP, name, " " * (first - name.cell_len))
        for figure, size in zip(figures, sizes[1:], strict=True):
            line += rich.text.Text.assemble(_GAP, " " * (size - figure.cell_len), figure)
        yield line

    yield from aligned(*heading) if filled else ()
    for (_, cells), line in zip(rows, lines, strict=True):
        if len(cells) == len(headers):
            yield from aligned(*line)
        elif cells[1:]:
            named = [[cells[0], " " * (first - line[0].cell_len)], cells[1].content]
            yield from _table(doc.Table([named], "compact"), width)
        else:
            yield from (_indented(part, 4) for part in _parts(cells[0].content, width))
