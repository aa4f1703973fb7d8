"""Tensors that no request changes, with their shapes, and the weights of matmuls among them."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from recqual.analysis.graph.flow import Flow, is_alias
from recqual.analysis.graph.nodes import VARIABLE_OPS, Node, heavy_kind, is_stock

Shape = tuple[int, ...]

CONCATS = frozenset({"Concat", "ConcatV2"})
CONVERSIONS = frozenset({"Cast", "Dequantize", "Snapshot", "DeepCopy", "CheckNumerics"})
ARITHMETIC = frozenset({"Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum"})

# For each op, the operands that may be its weight: the position and the attribute that transposes.
_MATMUL = (1, "transpose_b"), (0, "transpose_a")
_BATCH_MATMUL = (1, "adj_y"), (0, "adj_x")
OPERANDS = {
    **dict.fromkeys(["MatMul", "SparseMatMul", "_FusedMatMul"], _MATMUL),
    **dict.fromkeys(["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"], _BATCH_MATMUL),
    "SparseTensorDenseMatMul": ((3, "adjoint_b"),),
    "Conv2D": ((1, ""),),
}
WEIGHTED = ("matmuls", "convolutions")


@dataclass(frozen=True)
class Layer:
    """A matmul, convolution or custom op that has a weight."""

    node: Node
    # [in, out], or as it is stored where the op does not say which is which.
    shape: Shape


def fixed_tensors(flow: Flow) -> dict[Node, Shape | None]:
    """Live nodes computed from variables and constants alone, with their shape where known."""
    fixed: dict[Node, Shape | None] = {}
    waiting = {node: len(node.inputs) for node in flow.live if not is_alias(node)}
    ready = [node for node in flow.live if node.op == "Const" or node.op in VARIABLE_OPS]
    while ready:
        node = ready.pop()
        if node in fixed:
            continue
        fixed[node] = None
        with suppress(ValueError, IndexError, ZeroDivisionError):  # shapes that do not fit
            fixed[node] = _shape(node, [fixed.get(source) for source in flow.sources(node)], flow)
        for reader, _ in flow.readers(node):
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return fixed


def _shape(node: Node, inputs: list[Shape | None], flow: Flow) -> Shape | None:
    if not inputs:
        return node.declared_shape
    shapes = [shape for shape in inputs if shape is not None]
    if len(shapes) < len(inputs):
        return None
    first = shapes[0]
    if node.op in CONVERSIONS or node.op == "Abs":
        return first
    if node.op in ARITHMETIC:
        return np.broadcast_shapes(*shapes)
    if node.op not in (*CONCATS, "Transpose", "Reshape", "ExpandDims"):
        return None
    given = flow.integers(node, 0 if node.op == "Concat" else -1)
    if given is None:
        return None
    if node.op == "Transpose":
        return tuple(first[axis] for axis in given)
    if node.op == "Reshape":
        return tuple(n if n >= 0 else math.prod(first) // -math.prod(given) for n in given)
    if node.op == "ExpandDims":
        axis = given[0] % (len(first) + 1)
        return *first[:axis], 1, *first[axis:]
    parts = shapes[1:] if node.op == "Concat" else shapes[:-1]
    whole = list(parts[0])
    whole[given[0]] = sum(part[given[0]] for part in parts)
    return tuple(whole)


def may_have_a_weight(node: Node) -> bool:
    return heavy_kind(node.op) in WEIGHTED or not is_stock(node.op)


def find_layers(flow: Flow, fixed: dict[Node, Shape | None], nodes: Iterable[Node]) -> list[Layer]:
    layers = []
    for node in filter(may_have_a_weight, nodes):
        any_operand = ((position, "") for position in range(len(node.inputs)))
        for position, transposed in OPERANDS.get(node.op, any_operand):
            source = flow.source(node, position)
            shape = fixed.get(source) if source else None
            if not shape or len(shape) < 2:
                continue
            if node.op in OPERANDS:
                # A weight on the left multiplies columns, so it is stored as [out, in].
                flipped = bool(node.attr(transposed)) != (position == 0)
                shape = (shape[-1], shape[-2]) if flipped else shape[-2:]
            layers.append(Layer(node, shape))
            break
    return layers
