"""Blocks as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from recqual.reports import document as doc

_Rows = list[tuple[doc.Row, list[doc.Cell]]]


def render(content: doc.Content, view: doc.View = "page") -> str:
    return "\n\n".join(filter(None, _blocks(content, view)))


def one_line(text: str) -> str:
    return _spaced(text).strip()


def _blocks(content: doc.Content, view: doc.View) -> Iterator[str]:
    for is_inline, run in groupby(
        doc.flat(content, view), lambda node: isinstance(node, doc.Span | str)
    ):
        yield from (_block(node, view) for node in ([doc.Text(list(run))] if is_inline else run))


def _block(node: doc.Block | str, view: doc.View) -> str:
    match node:
        case doc.Heading():
            return f"{'#' * node.level} {_line(node.content, view)}"
        case doc.Text():  # which must not begin a list or a rule
            start = r"^(\d*)((?<=\d)[.)]|(?<!\d)[-+])"
            return re.sub(start, r"\1\\\2", _line(node.content, view))
        case doc.Code():
            return _fenced("".join(map(str, doc.flat(node.content, view))), node.has("command"))
        case doc.Items():
            items = [render(each, view) for each in node.content]
            between = "\n\n" if any("\n\n" in each for each in items) else "\n"
            return between.join("- " + re.sub(r"\n(?=.)", "\n  ", each) for each in items)
        case doc.Facts():
            return _block(
                doc.Items([name, ": ", value] for name, value in node.content if value), view
            )
        case doc.Table():
            return _table(node, view)
        case doc.Fold():
            return render([doc.Text(node.summary), node.content], view)
        case doc.Box():
            return render(node.content, view)
    return ""


def _table(table: doc.Table, view: doc.View) -> str:
    hidden = ["picture", "detail"] if view == "brief" else ["picture"]
    headers, rows = table.laid_out(*hidden)
    if not (headers or rows):
        return ""
    if table.has("figures") and any(cell.span > 1 for _, cells in rows for cell in cells):
        headers, rows = [*headers, doc.Cell("Remarks")], _beside(rows, len(headers))
    parts = [f"### {_line(table.title, view)}"] if table.title else []
    # Markdown has no cell that runs across the columns, so such a row breaks the table.
    for is_across, run in groupby(rows, lambda row: len(row[1]) == 1 < row[1][0].span):
        lines = [[_bold(c[0]), *c[1:]] if row.has("total") else c for row, c in run]
        parts.append(
            render([doc.Box(c[0].content) for c in lines], view)
            if is_across
            else _grid(headers, lines, view)
        )
    return "\n\n".join(filter(None, parts if rows else [*parts, _grid(headers, [], view)]))


def _beside(rows: _Rows, width: int) -> _Rows:
    """What runs across the columns moves to one of its own, so that the figures stay together."""
    moved: _Rows = []
    for row, cells in rows:
        if not row.has("remarks"):
            own = [cell for cell in cells if cell.span == 1]
            moved.append((row, own + [doc.Cell(None)] * (width + 1 - len(own))))
        if cells[-1].span > 1:
            said = doc.joined(doc.BREAK, doc.flat(cells[-1].content, "brief"))
            moved[-1][1][-1] = doc.Cell(said)
    return moved


def _bold(cell: doc.Cell) -> doc.Cell:
    return replace(cell, content=doc.strong(cell.content))


def _grid(headers: list[doc.Cell], rows: list[list[doc.Cell]], view: doc.View) -> str:
    width = len(headers) or max(map(len, rows))
    lines = [
        [_line(cell, view) for cell in headers] or [""] * width,
        ["---:" if cell.has("n") else "---" for cell in headers] or ["---"] * width,
    ]
    for cells in rows:
        texts = (_line(each, view) for cell in cells for each in (cell, *[None] * (cell.span - 1)))
        # A bar ends a cell even within code.
        lines.append([re.sub(r"(?<!\\)\|", r"\\|", each) for each in texts])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _line(content: doc.Content, view: doc.View) -> str:
    return "".join(_inline(node, view) for node in doc.flat(content, view)).strip()


def _inline(node: doc.Block | str, view: doc.View) -> str:
    if isinstance(node, str):
        # An underscore inside a word is no markup, and most names have one.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _spaced(node))
    if node.has("code"):
        words = "".join(map(str, doc.flat(node.content, view)))
        plain = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", words)
        ticks = _more_ticks(plain, 1)
        return f"{ticks} {plain} {ticks}" if "`" in plain or not plain else f"`{plain}`"
    inner = "".join(_inline(each, view) for each in doc.flat(node.content, view))
    if node.has("strong") and inner.strip():
        return f"**{inner.strip()}**"
    if node.has("small"):
        return f" ({inner})"
    if node.has("break"):
        return " · "
    return inner if isinstance(node, doc.Span | doc.Text) else f" {inner}"


def _fenced(text: str, is_command: bool) -> str:
    ticks = _more_ticks(text, 3)
    lines = re.split(r"\r\n|\r|\n", text.replace("\0", " "))
    return "\n".join([ticks + "sh" * is_command, *lines, ticks])


def _spaced(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
