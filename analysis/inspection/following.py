"""Following an input forwards: where its values go, and to which layers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from recqual.analysis.errors import InputError
from recqual.analysis.graph import Graph, Layer, Node
from recqual.analysis.graph.flow import reach
from recqual.analysis.graph.inlining import FUNCTIONAL_OPS
from recqual.analysis.graph.nodes import SHAPE_QUERIES, node_name

# Each op that takes whole records apart, and their format.
PARSERS = {
    **dict.fromkeys(("ParseExample", "ParseExampleV2", "ParseSingleExample"), "tf.Example"),
    **dict.fromkeys(
        ("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample"),
        "tf.SequenceExample",
    ),
    "DecodeCSV": "CSV",
}
# Ops whose result tells where values are or how they compare, and no longer what they are.
_ENDS = {
    *SHAPE_QUERIES,
    *PARSERS,
    *("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "Where", "OneHot"),
    *("ZerosLike", "OnesLike", "Range", "StringLength", "StaticRegexFullMatch", "RegexFullMatch"),
}
# For each op, the inputs that carry values. Its others are indices, shapes, axes or conditions.
_CARRYING = {
    **dict.fromkeys(
        (
            *("Reshape", "Slice", "StridedSlice", "Tile", "BroadcastTo", "Pad", "PadV2", "SplitV"),
            *("Gather", "GatherV2", "GatherNd", "DynamicPartition", "Switch", "ReverseSequence"),
        ),
        (0,),
    ),
    **dict.fromkeys(("Fill", "ScatterNd", "SparseFillEmptyRows", "SparseReorder"), (1,)),
    **dict.fromkeys(("SparseSlice", "RaggedTensorToTensor"), (1,)),
    **dict.fromkeys(("Select", "SelectV2"), (1, 2)),
    "SparseToDense": (2,),
    "SparseReshape": (),
}
# For each op with several outputs, the one that has the values.
_VALUES_AT = {
    **dict.fromkeys(("Unique", "UniqueV2", "UniqueWithCounts", "Merge"), 0),
    **dict.fromkeys(("StringSplit", "StringSplitV2", "RaggedTensorToSparse", "SparseConcat"), 1),
    **dict.fromkeys(("SparseFillEmptyRows", "SparseReorder", "SparseSlice"), 1),
    **dict.fromkeys(("SparseCross", "SparseCrossV2", "SparseCrossHashed"), 1),
}
_SAME_POSITION = {"IdentityN", "While", "StatelessWhile"}
_SEGMENTS = re.compile(r".*Segment.*")
# Keeps the search linear where skip connections lead to every later layer.
_MOST_LAYERS = 8
# From a lookup to the segment reduction that belongs to it.
MOST_STEPS_TO_POOLING = 8
# For all inputs together, beyond a few for each node. Only a path that many share adds up to it.
MAX_STEPS = 1_000_000


class Follower:
    def __init__(self, graph: Graph, is_wanted: Callable[[Node], object] = bool) -> None:
        """Values are followed only towards a wanted node, so that a shared trunk costs nothing."""
        self._graph = graph
        self._steps_left = MAX_STEPS + 4 * len(graph.nodes)
        self._layers = {layer.node: layer for layer in graph.layers}
        self._read_outputs: dict[str, dict[str, None]] = defaultdict(dict)
        for node in graph.live():
            for tensor in node.inputs:
                self._read_outputs[node_name(tensor)][tensor] = None
        self._leading = reach(filter(is_wanted, graph.live()), self._passed_on_by)
        self._ahead = self._find_what_is_ahead()

    def uses(self, tensor: str) -> list[Node]:
        """The live nodes that take these values, up to a table or a layer, nearest first."""
        found: dict[Node, None] = {}
        queue, seen = [tensor], {tensor}
        for current in queue:
            for node, position in self._graph.consumers(current):
                self._count_step()
                if node not in self._leading:
                    continue
                if node in self._graph.lookups or self.carries(node, position):
                    found[node] = None
                    fresh = [each for each in self._results(node, position) if each not in seen]
                    seen.update(fresh)
                    queue += fresh
        return list(found)

    def ahead(self, tensors: Iterable[str]) -> list[Layer | str]:
        """The first layers that these have a part in, and the outputs that they reach past all."""
        found: dict[Layer | str, None] = {}
        for tensor in tensors:
            for node, _ in self._graph.consumers(tensor):
                if node.op not in SHAPE_QUERIES:
                    layer = self._layers.get(node)
                    found |= dict.fromkeys([layer] if layer else self._ahead.get(node, ()))
        return list(found)[:_MOST_LAYERS]

    def _count_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise InputError(
                f"{self._graph.path}: following its inputs to their tables takes over "
                f"{MAX_STEPS:,} steps. Name fewer outputs, or export a smaller part"
            )

    def _passed_on_by(self, node: Node) -> list[Node]:
        sources = (self._graph.nodes[node_name(tensor)] for tensor in node.inputs)
        return [source for source in sources if not self.ends(source)]

    def ends(self, node: Node) -> bool:
        return node.op in _ENDS or node in self._graph.lookups or node in self._layers

    def carries(self, node: Node, position: int) -> bool:
        if position and node.op in ("Gather", "GatherV2"):
            # Indexing a constant translates the values.
            return position == 1 and self._graph.flow.sources(node)[0].op == "Const"
        if _SEGMENTS.fullmatch(node.op):
            return position == 0
        return position in _CARRYING.get(node.op, (position,))

    def _results(self, node: Node, position: int) -> Iterable[str]:
        return () if self.ends(node) else self.values_of(node, position)

    def values_of(self, node: Node, position: int) -> Iterable[str]:
        """The outputs that hold what came in at `position`."""
        number = position if node.op in _SAME_POSITION else _VALUES_AT.get(node.op)
        return self._read_outputs[node.name] if number is None else [f"{node.name}:{number}"]

    def _find_what_is_ahead(self) -> dict[Node, list[Layer | str]]:
        graph = self._graph

        def before(node: Node) -> list[Node]:
            bodies = node.control_inputs if node.op in FUNCTIONAL_OPS else ()
            return [graph.nodes[name] for name in (*map(node_name, node.inputs), *bodies)]

        targets: list[tuple[Layer | str, list[Node]]] = [
            (layer, before(layer.node)) for layer in graph.layers
        ]
        for key, info in graph.outputs.items():
            targets.append((key, [graph.nodes[node_name(graph.resolve(info.tensor))]]))
        ahead: dict[Node, list[Layer | str]] = defaultdict(list)
        for target, stack in targets:
            while stack:
                node = stack.pop()
                if node in self._layers or node.op in SHAPE_QUERIES:
                    continue
                if len(ahead[node]) < _MOST_LAYERS and ahead[node][-1:] != [target]:
                    ahead[node].append(target)
                    stack += before(node)
        return ahead


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
