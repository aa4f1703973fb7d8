"""Which variables magnitude pruning applies to."""

import math

from recqual.analysis.graph import Graph, Variable

_LEAST_VALUES = 64


def prunable(graph: Graph) -> list[Variable]:
    """Stored float matrices and tables. Biases, norms and very small matrices are not pruned."""
    scales = {source.name for node in graph.decoding for source in graph.flow.sources(node)}
    return [
        each
        for each in graph.variables
        if each.live and each.stored_as and each.dtype in ("float16", "float32", "float64")
        if each.shape and len(each.shape) > 1 and each.shape[0] > 1
        if math.prod(each.shape) >= _LEAST_VALUES and scales.isdisjoint(each.nodes)
    ]
