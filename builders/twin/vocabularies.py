"""The words of each lookup table, which a twin holds as constants."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.lookup_tables import FROM_FILE
from recqual.analysis.graph.state import identity
from recqual.analysis.inspection.following import Follower
from recqual.builders.twin import NoTwin

_LINE_NUMBER, _WHOLE_LINE = -1, -2
_GUESSED_WORDS, _MOST_MADE_UP = 1000, 200_000


@dataclass(frozen=True)
class Vocabulary:
    table: Node
    filler: Node | None
    keys: list[Any]
    # Only where the graph does not hold them. A row of them for each key, if the table has rows.
    values: list[Any] | None = None
    # What held the words, if numbers stand in for them.
    lost: str | None = None


def find_vocabularies(graph: Graph) -> dict[str, Vocabulary]:
    """For each live lookup table, by its identity."""
    tables, found = graph.lookup_tables, {}
    for key, table in tables.live.items():
        if (filler := tables.filler(table)) and filler.op in FROM_FILE:
            found[key] = _from_file(graph, table, filler)
        elif filler:
            found[key] = Vocabulary(table, filler, tables.keys(table))
        elif tables.starts_empty(table):
            found[key] = _made_up(graph, table)
        else:
            raise NoTwin(
                graph,
                f"nothing in it fills the lookup table {table.name}",
                "Give the SavedModel, or freeze the graph with its table initialisers",
            )
    return found


def _made_up(graph: Graph, table: Node) -> Vocabulary:
    """A word for each row of what its results index."""
    flow, follower = graph.flow, Follower(graph)
    finds = graph.live("LookupTableFind", "LookupTableFindV2")
    own = (node for node in finds if identity(flow.sources(node)[0]) == identity(table))
    uses = [use for node in own for use in follower.uses(f"{node.name}:0")]
    sizes = [each.rows for use in uses for each in graph.lookups.get(use, ())]
    sizes += [size for use in uses if use.op == "OneHot" for size in flow.integers(use, 1) or ()]
    rows = min(sizes, default=_GUESSED_WORDS)
    numbers = range(0, rows, -(-rows // _MOST_MADE_UP))
    # A dense table keeps two keys to itself, which it takes as inputs.
    taken = {key for source in flow.sources(table) for key in source.constant() or ()}
    keys = [b"%d" % n if table.attr("key_dtype") == "string" else n for n in range(1, rows + 3)]
    keys = [key for key in keys if key not in taken][: len(numbers)]
    dtype, width = table.attr("value_dtype"), (table.attr("value_shape") or (1,))[0]
    cells = (
        row * width + at if "int" not in dtype else row for row in numbers for at in range(width)
    )
    return Vocabulary(table, None, keys, [_value(cell, dtype) for cell in cells], table.name)


def _value(number: int, dtype: str) -> Any:
    if "float" in dtype:
        return (number * 0.618034 % 1 - 0.5) / 2  # evenly spread, and in no order
    return b"%d" % number if dtype == "string" else number


def _from_file(graph: Graph, table: Node, filler: Node) -> Vocabulary:
    name, size = _file_name(graph, filler), filler.attr("vocab_size", -1)
    folder = graph.path if graph.path.is_dir() else graph.path.parent
    file = next((p for p in (folder / "assets" / name, folder / name) if p.is_file()), None)
    if file is None and size <= 0:
        raise NoTwin(
            graph, f"{table.name} is filled from {name}", f"Put that in {folder / 'assets'}"
        )
    lines = file.read_bytes().splitlines() if file else [b"%d" % n for n in range(size)]
    delimiter, offset = filler.attr("delimiter", b"\t"), filler.attr("offset", 0)

    def column(index: int, dtype: str) -> list[Any]:
        texts = lines[:size] if size > 0 else lines
        if index == _LINE_NUMBER:
            return [offset + number for number in range(len(texts))]
        if index != _WHOLE_LINE and file:
            texts = [line.split(delimiter)[index] for line in texts]
        return texts if dtype == "string" else list(map(int if "int" in dtype else float, texts))

    try:
        keys = column(filler.attr("key_index"), table.attr("key_dtype"))
        values = column(filler.attr("value_index"), table.attr("value_dtype"))
    except (IndexError, ValueError):
        raise NoTwin(graph, f"{file} is not the file that fills {table.name}") from None
    return Vocabulary(table, filler, keys, values, None if file else name)


def _file_name(graph: Graph, filler: Node) -> str:
    flow = graph.flow
    source = flow.sources(filler)[1]
    # TF2 keeps the path in a variable, which is set from a placeholder when the model is loaded.
    setters = (flow.sources(n) for n in graph.nodes.values() if n.op == "AssignVariableOp")
    holders = [source, *(value for target, value in setters if target is source)]
    for holder in holders:
        if name := graph.lookup_tables.assets.get(holder.name):
            return name
    path = (source.constant() or [b"a file"])[0]
    return PurePosixPath(path.decode(errors="replace")).name
