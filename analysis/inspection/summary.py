"""All that `recqual inspect` says of a graph. Its JSON names are an interface: only add to them."""

import math
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from recqual.analysis.graph import Graph, Layer, Node, TensorInfo
from recqual.analysis.graph.lookup_tables import INIT_SIGNATURE
from recqual.analysis.graph.nodes import heavy_kind, is_stock, node_name
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.following import MOST_STEPS_TO_POOLING, PARSERS
from recqual.analysis.protos import dtype_bytes
from recqual.analysis.storage import Storage, storage
from recqual.analysis.wording import some

FORMAT = 1
_DIRECTIONS = ("text to sparse", "dense to sparse", "sparse to sparse", "sparse to dense")

_DENSIFYING = {"SparseToDense", "SparseTensorDenseMatMul", "SparseTensorDenseAdd", "ScatterNd"}


@dataclass(frozen=True)
class Boundary:
    """A place where data changes between sparse and dense form."""

    direction: str
    op: str
    # The last dimension of the result, where the graph states it.
    width: int | None
    nodes: list[str]


@dataclass(frozen=True)
class Bytes:
    tables: int
    # Live, and no table.
    other_variables: int
    float_constants: int
    # Saved, but needed by no output.
    dead_variables: int
    # None if there are no variable files.
    on_disk: int | None


@dataclass(frozen=True)
class Summary:
    graph: Graph
    # In natural order, with the fields of a parsed input in its place.
    features: list[FoundFeature]
    dead_layers: list[Layer]
    boundaries: list[Boundary]
    storage: Bytes
    # Node names by op.
    training_nodes: dict[str, list[str]]
    custom_ops: dict[str, list[str]]
    dead_custom_ops: dict[str, list[str]]
    cannot_serve: list[str]

    @property
    def kind(self) -> str:
        return "SavedModel" if self.graph.path.is_dir() else "GraphDef"

    def as_json(self) -> dict[str, Any]:
        graph = self.graph
        return {
            "format": FORMAT,
            "path": str(graph.path),
            "kind": self.kind,
            "tensorflow": graph.tensorflow_version,
            "tags": graph.tags if self.kind == "SavedModel" else [],
            "signatures": list(graph.signatures),
            "inputs": _tensors(graph.inputs | graph.unused_placeholders),
            "outputs": _tensors(graph.outputs),
            "outputs_proposed": graph.outputs_are_proposed,
            "nodes": len(graph.nodes),
            "live_nodes": len(graph.live()),
            "ops": dict(graph.op_counts),
            "features": list(map(_feature, self.features)),
            "tables": list(map(asdict, graph.tables)),
            "layers": list(map(_layer, graph.layers)),
            "boundaries": list(map(asdict, self.boundaries)),
            "storage_bytes": asdict(self.storage),
            "dead_inputs": [each.name for each in self.features if not each.live],
            "dead_layers": list(map(_layer, self.dead_layers)),
            "training_nodes": self.training_nodes,
            "custom_ops": self.custom_ops,
            "dead_custom_ops": self.dead_custom_ops,
            "cannot_serve": self.cannot_serve,
        }


def summarise(graph: Graph) -> Summary:
    inputs, stored = find_features(graph), storage(graph)
    features = [each for feature in inputs for each in feature.fields or [feature]]
    training: dict[str, list[str]] = {}
    for node in graph.training_nodes():
        training.setdefault(node.op, []).append(node.name)
    dead_custom = {
        op: dead
        for op, names in custom_ops(graph, dead_too=True).items()
        if (dead := [name for name in names if name not in graph.flow.live_names])
    }
    return Summary(
        graph=graph,
        features=sorted(features, key=lambda each: natural_order(each.name)),
        dead_layers=graph.dead_layers(),
        boundaries=boundaries(graph),
        storage=_bytes(graph, stored.file_bytes),
        training_nodes=training,
        custom_ops=custom_ops(graph),
        dead_custom_ops=dead_custom,
        cannot_serve=obstacles(graph, inputs, stored),
    )


def natural_order(name: str) -> str:
    """C2 before C10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _bytes(graph: Graph, on_disk: int | None) -> Bytes:
    in_tables = {name for table in graph.tables for name in table.nodes}
    others = [each for each in graph.variables if each.nodes[0] not in in_tables]
    return Bytes(
        tables=sum(table.bytes for table in graph.tables),
        other_variables=sum(each.bytes for each in others if each.live),
        float_constants=sum(
            math.prod(node.declared_shape or ()) * dtype_bytes(node.declared_dtype)
            for node in graph.live("Const")
            if "float" in node.declared_dtype and node.name not in in_tables
        ),
        dead_variables=sum(each.bytes for each in others if each.stored_as and not each.live),
        on_disk=on_disk,
    )


def _tensors(infos: dict[str, TensorInfo]) -> dict[str, Any]:
    return {key: asdict(info) for key, info in infos.items()}


def _feature(feature: FoundFeature) -> dict[str, Any]:
    values = {
        name: value for name, value in vars(feature).items() if name not in ("fields", "parsers")
    }
    tables = [table.name for table in feature.tables]
    return values | {"tables": tables, "embedding_dim": feature.embedding_dim}


def _layer(layer: Layer) -> dict[str, Any]:
    return {"name": layer.node.name, "op": layer.node.op, "shape": layer.shape}


def boundaries(graph: Graph) -> list[Boundary]:
    widths = {layer.node: layer.shape[-1] for layer in graph.layers}
    groups: dict[tuple[str, str, int | None], list[str]] = {}
    for node in graph.live():
        if direction := _direction(graph, node):
            width = widths.get(node) or _width(graph, node)
            groups.setdefault((direction, node.op, width), []).append(node.name)
    found = [Boundary(*key, nodes) for key, nodes in groups.items()]
    return sorted(found, key=lambda each: (_DIRECTIONS.index(each.direction), each.op))


def _direction(graph: Graph, node: Node) -> str | None:
    if node.op in ("StringSplit", "StringSplitV2") or (
        node.op in PARSERS
        and any(node.attr(a) for a in node.proto.attr if a.endswith("sparse_types"))
    ):
        return "text to sparse"
    if node.op == "Where" and any(r.op == "GatherNd" for r, _ in graph.flow.readers(node)):
        return "dense to sparse"
    if node.op == "SparseReshape":
        return "sparse to sparse"
    fused = node in graph.lookups and not is_stock(node.op)
    pools = fused or heavy_kind(node.op) == "segment reductions"
    return "sparse to dense" if pools or node.op in _DENSIFYING else None


def _width(graph: Graph, node: Node) -> int | None:
    if node.op == "SparseReshape":
        size = (graph.flow.integers(node, 2) or [-1])[-1]
        return size if size > 0 else None
    if node not in graph.lookups and "Segment" not in node.op:
        return None
    # The pooled rows were looked up a few steps earlier: weighted, cast or stitched since.
    for _ in range(MOST_STEPS_TO_POOLING):
        if tables := graph.lookups.get(node):
            return tables[0].dim
        node = graph.flow.source(node, -1 if "Stitch" in node.op else 0) or node
    return None


_KEY = "model_input"
_AT_LOADING = {
    "never filled": "The init op does not fill the lookup table {}, so every request fails. "
    "Export it with main_op=tf.tables_initializer().",
    "no asset": "A lookup table is filled from {}, which is not among the export's assets.",
    "missing": "Its assets/ lacks {}, so it cannot be loaded.",
}


def obstacles(graph: Graph, features: list[FoundFeature], stored: Storage) -> list[str]:
    """Why predictor_server could not serve it. It hides most of these behind a healthy reply."""
    found = [*_in_the_export(graph, stored), *_in_the_inputs(graph, features)]
    if custom := custom_ops(graph, dead_too=True):
        found.append(
            f"Stock TensorFlow lacks {some(custom)}: the graph loads only in a server that "
            "was built with its custom ops, even if those ops are dead."
        )
    return found


def _in_the_export(graph: Graph, stored: Storage) -> Iterator[str]:
    if not graph.path.is_dir():
        yield "It is a bare GraphDef, and the server loads only a SavedModel."
        return
    if ["serve"] not in graph.tags:
        yield f"No graph has just the tag `serve`: the tags are {graph.tags}."
    if graph.signature is None:
        yield "It has no signature, so the server has nothing to run."
    if INIT_SIGNATURE in graph.signatures:
        yield f"The server runs every signature, and `{INIT_SIGNATURE}` cannot be fetched."
    if len(names := [key for key in graph.signatures if key != INIT_SIGNATURE]) > 1:
        yield f"The server would run its {len(names)} signatures on every request: {some(names)}."
    if stored.problems and stored.file_bytes is None:
        yield "Its weights are missing: there is no variables/variables.data-* file."
    elif stored.problems:
        yield f"Its variable files do not fit the graph: {stored.problems[0]}."
    files = {path.name for path in graph.path.glob("assets/*") if path.is_file()}
    faults = dict(graph.lookup_tables.faults_at_loading(files))
    for kind, sentence in _AT_LOADING.items():
        if names := [name for name, fault in faults.items() if fault == kind]:
            yield sentence.format(some(names))


def _in_the_inputs(graph: Graph, features: list[FoundFeature]) -> Iterator[str]:
    others = [key for key in graph.inputs if key != _KEY]
    records = next((each for each in features if each.name == _KEY), None)
    if records is None:
        yield f"No input has the key `{_KEY}`, the only one that the server feeds records to."
    elif records.dtype != "string" or records.shape not in (None, (-1,)):
        shape = list(records.shape or ())
        yield f"`{_KEY}` is {records.dtype} {shape}, but the server feeds string [-1]."
    if others:
        count = "1 input" if len(others) == 1 else f"{len(others)} inputs"
        yield f"{count} would silently get filler values at batch 1: {some(others)}."
    if binary := [each for each in features if str(each.encoding).endswith("Example")]:
        yield (
            f"`{binary[0].name}` takes binary {binary[0].encoding} records, but the server splits "
            "a request at every line feed."
        )
    if graph.signature:
        fed = {node_name(t) for i in graph.inputs.values() for t in i.components or [i.tensor]}
        if unfed := [node.name for node in graph.live("Placeholder") if node.name not in fed]:
            yield f"The outputs need placeholders that the signature lacks: {some(unfed)}."


def custom_ops(graph: Graph, *, dead_too: bool = False) -> dict[str, list[str]]:
    """The names of the live nodes of each op that stock TensorFlow lacks."""
    found: dict[str, list[str]] = {}
    for node in graph.nodes.values() if dead_too else graph.live():
        if not is_stock(node.op) and node.op not in graph.functions:
            found.setdefault(node.op, []).append(node.name)
    return dict(sorted(found.items()))
