"""The places where a graph reshapes a sparse tensor, and the tensors that make it up."""

from dataclasses import dataclass

from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import Node

# For each op, where it takes a sparse tensor's values, by where it takes the indices.
_VALUES = {
    op: {0: 1}
    for op in (
        *("SparseTensorDenseMatMul", "SparseTensorDenseAdd", "SparseFillEmptyRows"),
        *("SparseReorder", "SparseSlice", "SparseSoftmax", "SparseReduceSum"),
        *("SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse", "ScatterNd"),
        *("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"),
    )
} | {"SparseToDense": {0: 2}, "SparseSplit": {1: 2}, "SparseAdd": {0: 1, 3: 4}}
# Ops that change a sparse tensor's indices but keep the number and the order of its entries.
_KEEPING = ("Cast", "SparseReshape")
# A mask such as tf.sparse.retain drops entries with these.
_DROPPING = ("Gather", "GatherV2")


@dataclass(frozen=True)
class SparseBoundary:
    """Tensor names that a session can fetch, unless `node.caller` says they are in a function."""

    node: Node
    indices: str
    shape: str
    values: str | None


def sparse_boundaries(flow: Flow) -> list[SparseBoundary]:
    uses = _uses(flow)
    return [
        SparseBoundary(node, indices, f"{node.name}:1", values)
        for node in flow.live
        if node.op == "SparseReshape"
        for indices, values in uses.get(node) or [(f"{node.name}:0", None)]
    ]


def _uses(flow: Flow) -> dict[Node, list[tuple[str, str | None]]]:
    """For each node that makes indices, the indices and values that later ops really take."""
    uses: dict[Node, list[tuple[str, str | None]]] = {}
    for node in flow.live:
        positions = _VALUES.get(node.op, {})
        if node.op == "SparseConcat":
            count = len(node.inputs) // 3
            positions = {i: count + i for i in range(count)}
        for indices, values in positions.items():
            source = flow.source(node, indices) if values < len(node.inputs) else None
            kept, passed = None, set()
            while source and source not in passed:
                passed.add(source)
                if source.op in _DROPPING:
                    kept = kept or f"{source.name}:0"
                use = (kept or f"{source.name}:0", node.inputs[values])
                if use not in uses.setdefault(source, []):
                    uses[source].append(use)
                source = flow.source(source, 0) if source.op in _KEEPING + _DROPPING else None
    return uses
