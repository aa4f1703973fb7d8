"""Kinds of op."""

import re
from functools import cache

from recqual.analysis import protos
from recqual.analysis.graph.nodes import Node

SHAPE_QUERIES = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape"})


def is_stock(op: str) -> bool:
    """Whether TensorFlow has this op without any library being loaded."""
    return op in protos.stock_ops()


def most_outputs(node: Node) -> int | None:
    """How many outputs a node can have. None if its op is custom or may return a list."""
    if not is_stock(node.op):
        return None
    if outputs := protos.stock_ops()[node.op].output_arg:
        has_list = any(each.number_attr or each.type_list_attr for each in outputs)
        return None if has_list else len(outputs)
    # A sole output is not described, but a list takes its length from a number or a list of types.
    attrs = node.proto.attr.values()
    return None if any(each.HasField("i") or each.list.type for each in attrs) else 1


# The ops that decide what a CPU is measured on. The first pattern that fits names the kind.
_HEAVY = {
    "matmuls": re.compile(r".*MatMul.*|Einsum|GRUBlockCell|LSTMBlockCell|BlockLSTM(V2)?"),
    "segment reductions": re.compile(r".*Segment(Sum|Mean|SqrtN|Max|Min|Prod).*"),
    "sparse ops": re.compile(r"Sparse.*"),
    "convolutions": re.compile(r".*Conv(\dD.*|2d.*)?"),
}


@cache
def heavy_kind(op: str) -> str | None:
    kinds = (kind for kind, pattern in _HEAVY.items() if pattern.fullmatch(op))
    return next(kinds, None) if is_stock(op) else None
