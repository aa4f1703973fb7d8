"""Lookup tables, and what fills them. No output needs that part of a graph, but a server does."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from google.protobuf.message import DecodeError

from recqual.analysis import protos
from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import Node, node_name
from recqual.analysis.graph.state import identity

INIT_SIGNATURE = "__saved_model_init_op"
MAIN_OP, ASSETS = "saved_model_main_op", "saved_model_assets"  # collections
FROM_FILE = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
_FROM_TENSORS = ("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2")
_STATIC = ("HashTable", "HashTableV2")


class LookupTables:
    def __init__(self, flow: Flow, meta: Any) -> None:
        self._flow, self._meta = flow, meta
        # By their identity, as are the fillers.
        self.live = {identity(node): node for node in flow.live if "HashTable" in node.op}
        self._fillers: dict[str, list[Node]] = {}
        for node in flow.nodes.values():
            if node.op in _FROM_TENSORS + FROM_FILE and len(node.inputs) > 1:
                self._fillers.setdefault(identity(flow.sources(node)[0]), []).append(node)
        # Each file's name, by the node that a loader gives its path to.
        self.assets = {
            node_name(each.tensor_info.name): PurePosixPath(each.filename).name
            for each in asset_files(meta)
        }

    def filler(self, table: Node) -> Node | None:
        """What fills it from the graph itself or from a file, and not from a checkpoint."""
        fillers = self._fillers.get(identity(table), [])
        return next((each for each in reversed(fillers) if not self._restores(each)), None)

    def keys(self, table: Node) -> list[Any]:
        """Empty unless they are a constant."""
        filler = self.filler(table)
        is_listed = filler and filler.op in _FROM_TENSORS
        return (self._flow.sources(filler)[1].constant() or []) if filler and is_listed else []

    def starts_empty(self, table: Node) -> bool:
        """Whether it is sound for the graph alone not to fill it."""
        fillers = self._fillers.get(identity(table), [])
        return table.op not in _STATIC or any(map(self._restores, fillers))

    def faults_at_loading(self, files: set[str]) -> Iterator[tuple[str, str]]:
        """Each table or file at fault, and how. `files` are those in the export's assets/."""
        nodes = self._flow.nodes
        ran = Flow(nodes, [name for name in init_ops(self._meta) if name in nodes]).live_names
        for key, table in self.live.items():
            fillers = [each for each in self._fillers.get(key, []) if each.name in ran]
            if not fillers and not self.starts_empty(table):
                yield table.name, "never filled"
            for source in (self._flow.sources(f)[1] for f in fillers if f.op in FROM_FILE):
                if source.name not in self.assets and (path := source.constant()):
                    yield path[0].decode(errors="replace"), "no asset"
        for node, name in self.assets.items():
            if node in ran and name not in files:
                yield name, "missing"

    def _restores(self, filler: Node) -> bool:
        return self._flow.sources(filler)[1].op.startswith("Restore")


def init_ops(meta: Any) -> list[str]:
    """The nodes that fill lookup tables. Each version of TensorFlow names them in its own way."""
    if signature := meta.signature_def.get(INIT_SIGNATURE):
        return [node_name(each.name) for each in signature.outputs.values()]
    listed = map(meta.collection_def.get, (MAIN_OP, "legacy_init_op"))
    return list(map(node_name, next((each.node_list.value for each in listed if each), [])))


def asset_files(meta: Any) -> Any:
    """TensorFlow 1 lists them in a collection."""
    if meta.asset_file_def or ASSETS not in meta.collection_def:
        return meta.asset_file_def
    try:
        packed = meta.collection_def[ASSETS].any_list.value
        return [protos.AssetFileDef.FromString(each.value) for each in packed]
    except DecodeError:
        return []
