"""The `Graph` that tests ask their questions of."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from recqual.analysis.errors import InputError
from recqual.analysis.graph import signatures, sparse, state, training, weights
from recqual.analysis.graph.files import read_meta_graphs
from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.inlining import CALLS, FlatGraph
from recqual.analysis.graph.lookup_tables import LookupTables
from recqual.analysis.graph.nodes import (
    Node,
    heavy_kind,
    most_outputs,
    node_name,
    output_number,
    tensor_name,
)
from recqual.analysis.graph.signatures import Signature, TensorInfo
from recqual.analysis.graph.tables import Table, Tables
from recqual.analysis.graph.training import likely_outputs


def read_graph(path: str | os.PathLike[str], outputs: Sequence[str] | None = None) -> "Graph":
    """Read a SavedModel's folder or file, or a bare GraphDef, binary or text.

    `outputs` are tensor names or keys of the signature's outputs, and decide what is live.
    Without them the serving signature does; without one, the last values computed from an input.
    """
    location, meta_graphs = read_meta_graphs(Path(path))
    try:
        return Graph(location, meta_graphs, outputs)
    except ValueError as error:
        raise InputError(f"{location} is not a usable graph: {error}. Export it again") from None


class Graph:
    """A model's graph, with its function calls inlined. A live node is one that an output needs."""

    def __init__(self, path: Path, meta_graphs: list[Any], outputs: Sequence[str] | None) -> None:
        # A SavedModel's folder, or a bare GraphDef's file.
        self.path = path
        self.tags: list[list[str]] = [list(meta.meta_info_def.tags) for meta in meta_graphs]
        meta = next((m for m in meta_graphs if "serve" in m.meta_info_def.tags), meta_graphs[0])
        self.tensorflow_version: str | None = meta.meta_info_def.tensorflow_version or None
        self.signatures: dict[str, Signature] = signatures.read_signatures(meta)
        self.functions = {each.signature.name for each in meta.graph_def.library.function}
        self.meta, self._flat = meta, FlatGraph(meta)
        self.nodes: dict[str, Node] = self._flat.nodes

        serving = signatures.serving_signature(self.signatures)
        self.signature = serving
        self.outputs_are_proposed = not outputs and not serving
        self.outputs: dict[str, TensorInfo] = serving.outputs if serving else {}
        if outputs or not serving:
            names = outputs or likely_outputs(self.nodes)
            self.outputs = {name: self.outputs.get(name) or self._describe(name) for name in names}
        roots = [
            name for info in self.outputs.values() for name in info.components or [info.tensor]
        ]
        self.flow = Flow(self.nodes, [self.resolve(name) for name in roots])
        self.inputs = serving.inputs if serving else signatures.live_inputs(self.flow)

    def __repr__(self) -> str:
        return f"<Graph {self.path}: {len(self.flow.live)} live nodes of {len(self.nodes)}>"

    def live(self, *ops: str) -> list[Node]:
        """The nodes that reach an output: those of these ops, or all."""
        return [node for node in self.flow.live if not ops or node.op in ops]

    def dead(self, *ops: str) -> list[Node]:
        """The nodes that are in the file but reach no output."""
        dead = (node for name, node in self.nodes.items() if name not in self.flow.live_names)
        return [node for node in dead if not ops or node.op in ops]

    @cached_property
    def unused_placeholders(self) -> dict[str, TensorInfo]:
        """Where there is no signature: the inputs that no output needs."""
        if self.signature:
            return {}
        chores = signatures.saver_inputs(self.nodes)
        return signatures.fed_tensors(n for n in self.dead() if n.name not in chores)

    @cached_property
    def op_counts(self) -> dict[str, int]:
        """Live nodes by op, most first. An op that is absent reads as 0."""
        return Counter(dict(Counter(node.op for node in self.flow.live).most_common()))

    def consumers(self, tensor: str) -> list[tuple[Node, int]]:
        """The live nodes that take this very tensor, each with the position at which it does."""
        return list(self._consumers.get(self.resolve(tensor), []))

    @cached_property
    def variables(self) -> list[state.Variable]:
        """Ref and resource variables, live or dead. A partitioned one comes as a whole."""
        return state.find_variables(self.flow)

    @cached_property
    def restored_keys(self) -> set[str]:
        """The keys that the graph reads from its checkpoint, for variables or anything else."""
        return {key for key, *_ in state.restored_tensors(self.flow).values()}

    @property
    def tables(self) -> list[Table]:
        """Live variables and large float constants whose rows are looked up."""
        return self._tables.all

    @cached_property
    def lookups(self) -> dict[Node, list[Table]]:
        """Each live node that looks rows up, with the tables that they come from."""
        return self._tables.lookups()

    @cached_property
    def lookup_tables(self) -> LookupTables:
        """The vocabularies, which are no embedding tables."""
        return LookupTables(self.flow, self.meta)

    @property
    def decoding(self) -> set[Node]:
        """The live nodes that turn looked-up rows of a float16 or int8 table into floats."""
        return self._tables.decoding.nodes

    def tables_feeding(self, *ops: str) -> list[str]:
        """The tables that reach a live node of these ops whole, and not as looked-up rows."""
        return self._tables.feeding(ops)

    def tables_read_whole(self) -> list[str]:
        """The tables with a live reader, even a Cast, that is no lookup or shape query."""
        return self._tables.read_whole()

    def weight_shapes(self, op: str) -> list[tuple[int, ...]]:
        """The [in, out] weight of each live node of a matmul-like op that has one."""
        if op not in weights.OPERANDS and heavy_kind(op) not in weights.WEIGHTED:
            raise ValueError(f"{op} has no weight; matmuls and convolutions have")
        return [layer.shape for layer in self.layers if layer.node.op == op]

    @cached_property
    def layers(self) -> list[weights.Layer]:
        """The live matmuls, convolutions and custom ops that have a weight."""
        found = weights.find_layers(self.flow, self._fixed, self.flow.live)
        return [layer for layer in found if layer.node not in self.lookups]

    def dead_layers(self) -> list[weights.Layer]:
        """The layers that reach no output, other than those of a gradient or of a copy.

        Keras 3 exports each signature twice, under two names.
        """
        nodes = [
            node
            for node in self.dead()
            if heavy_kind(node.op) and not training.is_training_op(node)
        ]
        flow = Flow(self.nodes, [node.name for node in nodes])
        others = [each.tensor for own in self.signatures.values() for each in own.outputs.values()]
        served = Flow(self.nodes, [self.resolve(each) for each in others if self.has(each)])
        live = {(layer.node.op, layer.shape) for layer in self.layers}
        return [
            layer
            for layer in weights.find_layers(flow, weights.fixed_tensors(flow), nodes)
            if layer.node.name not in served.live_names
            or not layer.node.caller
            or (layer.node.op, layer.shape) not in live
        ]

    def is_call(self, node: Node) -> bool:
        return node.op in CALLS or node.op in self.functions

    def is_inlined(self, node: Node) -> bool:
        """The body of an If or While stays a function."""
        caller = self.nodes[node.caller] if node.caller else None
        return caller is None or (self.is_call(caller) and self.is_inlined(caller))

    def is_fixed(self, node: Node) -> bool:
        """Whether a live node is computed from variables and constants alone."""
        return node in self._fixed

    def fixed_shapes(self, node: Node) -> list[weights.Shape]:
        """The shapes of a live node's operands that no request changes."""
        return [shape for source in self.flow.sources(node) if (shape := self._fixed.get(source))]

    def training_nodes(self) -> list[Node]:
        """Optimiser ops, gradients and slot variables, live or dead."""
        return training.training_nodes(self.flow, self.variables)

    def sparse_boundaries(self) -> list[sparse.SparseBoundary]:
        """Each live SparseReshape, once for each form in which later ops take its result."""
        return sparse.sparse_boundaries(self.flow)

    @cached_property
    def _consumers(self) -> dict[str, list[tuple[Node, int]]]:
        consumers = defaultdict(list)
        for node in self.flow.live:
            for position, tensor in enumerate(node.inputs):
                consumers[tensor].append((node, position))
        return consumers

    @cached_property
    def _fixed(self) -> dict[Node, weights.Shape | None]:
        return weights.fixed_tensors(self.flow)

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.flow, self.variables, self._fixed)

    def has(self, name: str) -> bool:
        return node_name(name) in self.nodes

    def resolve(self, name: str) -> str:
        """A tensor's full name; for a call's result, the tensor in the function's body."""
        tensor = self._flat.resolve(tensor_name(name))
        if node_name(tensor) not in self.nodes:
            close = get_close_matches(node_name(name), [*self.outputs, *self.nodes], n=1)
            remedy = f"did you mean {close[0]}?" if close else "name one of its nodes"
            raise InputError(f"{self.path} has no tensor {name}: {remedy}")
        return tensor

    def _describe(self, name: str) -> TensorInfo:
        self.resolve(name)
        node = self.nodes[node_name(name)]
        if (count := most_outputs(node)) and output_number(name) >= count:
            raise InputError(
                f"{self.path} has no tensor {name}: "
                f"the last output of that {node.op} is {node.name}:{count - 1}"
            )
        return signatures.describe(tensor_name(name), node)
