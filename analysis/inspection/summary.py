"""All that `recqual inspect` says of a graph. Its JSON names are an interface: only add to them."""

import math
import re
from dataclasses import asdict, dataclass
from typing import Any

from recqual.analysis.graph import Graph, Layer, TensorInfo
from recqual.analysis.inspection.boundaries import Boundary, boundaries
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.servability import custom_ops, obstacles
from recqual.analysis.protos import dtype_bytes
from recqual.analysis.storage import storage

FORMAT = 1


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
    values = {name: value for name, value in vars(feature).items() if name != "fields"}
    tables = [table.name for table in feature.tables]
    return values | {"tables": tables, "embedding_dim": feature.embedding_dim}


def _layer(layer: Layer) -> dict[str, Any]:
    return {"name": layer.node.name, "op": layer.node.op, "shape": layer.shape}
