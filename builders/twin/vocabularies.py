"""Lookup tables, and what fills them. No output needs that part of a graph, but a server does."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.state import identity
from recqual.builders.twin.refusal import refusal

_FROM_TENSORS = ("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2")
_FROM_FILE = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
_MUST_BE_FILLED = ("HashTable", "HashTableV2")
_LINE_NUMBER, _WHOLE_LINE = -1, -2


@dataclass(frozen=True)
class Vocabulary:
    table: Node
    filler: Node
    keys: list[Any]
    # Only where a file held them. The twin then holds keys and values as constants.
    values: list[Any] | None = None
    # The file's name, if it was not found and the keys are made up.
    lost_file: str | None = None


def find_vocabularies(graph: Graph, meta: Any) -> dict[str, Vocabulary]:
    """For each live lookup table, by its identity."""
    flow, found = graph.flow, {}
    tables = {identity(node): node for node in graph.live() if "HashTable" in node.op}
    for node in graph.nodes.values():
        if node.op in _FROM_TENSORS + _FROM_FILE:
            target, source, *_ = flow.sources(node)
            table = tables.get(identity(target))
            if table and node.op in _FROM_FILE:
                found[identity(table)] = _from_file(graph, meta, table, node)
            elif table and not source.op.startswith("Restore"):
                found[identity(table)] = Vocabulary(table, node, source.constant() or [])
    for key, table in tables.items():
        if key not in found and table.op in _MUST_BE_FILLED:
            raise refusal(
                graph,
                f"nothing in it fills the lookup table {table.name}. "
                "Give the SavedModel, or freeze the graph with its table initialisers",
            )
    return found


def _from_file(graph: Graph, meta: Any, table: Node, filler: Node) -> Vocabulary:
    name, size = _file_name(graph, meta, filler), filler.attr("vocab_size", -1)
    folder = graph.path if graph.path.is_dir() else graph.path.parent
    file = next((p for p in (folder / "assets" / name, folder / name) if p.is_file()), None)
    if file is None and size <= 0:
        raise refusal(graph, f"{table.name} is filled from {name}. Put that in {folder / 'assets'}")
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
        raise refusal(graph, f"{file} is not the file that fills {table.name}") from None
    return Vocabulary(table, filler, keys, values, None if file else name)


def _file_name(graph: Graph, meta: Any, filler: Node) -> str:
    flow = graph.flow
    source = flow.sources(filler)[1]
    # TF2 keeps the path in a variable, which is set from a placeholder when the model is loaded.
    setters = (flow.sources(n) for n in graph.nodes.values() if n.op == "AssignVariableOp")
    holders = [source, *(value for target, value in setters if target is source)]
    assets = {asset.tensor_info.name: asset.filename for asset in meta.asset_file_def}
    for holder in holders:
        if f"{holder.name}:0" in assets:
            return PurePosixPath(assets[f"{holder.name}:0"]).name
    path = (source.constant() or [b"a file"])[0]
    return PurePosixPath(path.decode(errors="replace")).name
