"""The places where a graph reshapes a sparse tensor, and the tensors that make it up."""

from dataclasses import dataclass

from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import Node

# For each op, where it takes a sparse tensor's values, by where it takes the indices.
_VALUES = {
    **{
        op: {0: 1}
        for op in (
            *("SparseTensorDenseMatMul", "SparseTensorDenseAdd", "SparseFillEmptyRows"),
            *("SparseReorder", "SparseSlice", "SparseSoftmax", "SparseReduceSum"),
            *("SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse", "ScatterNd"),
            *("SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"),
        )
    },
    "SparseToDense": {0: 2},
    "SparseSplit": {1: 2},
    "SparseAdd": {0: 1, 3: 4},
}


@dataclass(frozen=True)
class SparseBoundary:
    """Tensor names that a session can fetch, unless `node.caller` says they are in a function."""

    node: Node
    indices: str
    shape: str
    values: str | None


def sparse_boundaries(flow: Flow) -> list[SparseBoundary]:
    values = _paired_values(flow)
    return [
        SparseBoundary(node, f"{node.name}:0", f"{node.name}:1", values.get(node))
        for node in flow.live
        if node.op == "SparseReshape"
    ]


def _paired_values(flow: Flow) -> dict[Node, str]:
    """For each node that makes indices, the values that are used with them."""
    paired: dict[Node, str] = {}
    for node in flow.live:
        positions = _VALUES.get(node.op, {})
        if node.op == "SparseConcat":
            count = len(node.inputs) // 3
            positions = {i: count + i for i in range(count)}
        for indices, values in positions.items():
            source = flow.source(node, indices) if values < len(node.inputs) else None
            while source and source not in paired:
                paired[source] = node.inputs[values]
                # These keep the number and the order of the entries.
                source = flow.source(source, 0) if source.op in ("Cast", "SparseReshape") else None
    return paired
