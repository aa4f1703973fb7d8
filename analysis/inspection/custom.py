"""Ops that stock TensorFlow lacks."""

from recqual.analysis.graph import Graph
from recqual.analysis.graph.ops import is_stock


def custom_ops(graph: Graph, *, dead_too: bool = False) -> dict[str, list[str]]:
    """The names of the live nodes of each op that stock TensorFlow lacks."""
    found: dict[str, list[str]] = {}
    for node in graph.nodes.values() if dead_too else graph.live():
        if not is_stock(node.op) and node.op not in graph.functions:
            found.setdefault(node.op, []).append(node.name)
    return dict(sorted(found.items()))
