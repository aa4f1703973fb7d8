"""The places where data changes between sparse and dense form."""

from dataclasses import dataclass

from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.nodes import heavy_kind, is_stock
from recqual.analysis.inspection.fields import EXAMPLE_PARSERS
from recqual.analysis.inspection.following import MOST_STEPS_TO_POOLING

_DIRECTIONS = ("text to sparse", "dense to sparse", "sparse to sparse", "sparse to dense")
_DENSIFYING = {"SparseToDense", "SparseTensorDenseMatMul", "SparseTensorDenseAdd", "ScatterNd"}


@dataclass(frozen=True)
class Boundary:
    direction: str
    op: str
    # The last dimension of the result, where the graph states it.
    width: int | None
    nodes: list[str]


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
        node.op in EXAMPLE_PARSERS and node.attr("sparse_types")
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
