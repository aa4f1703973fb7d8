"""Kinds of op."""

import re
from functools import cache

from recqual.analysis import protos

SHAPE_QUERIES = frozenset({"Shape", "ShapeN", "Size", "Rank", "VariableShape"})


def is_stock(op: str) -> bool:
    """Whether TensorFlow has this op without any library being loaded."""
    return op in protos.stock_ops()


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
