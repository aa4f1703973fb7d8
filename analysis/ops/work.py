"""The arithmetic and the memory traffic that a node cannot do without.

A multiply and an add are two FLOPs. Where TensorFlow's profiler has a formula, this is the same.
"""

import math
import re
from collections.abc import Sequence

from recqual.analysis.ops.nodes import Node

_FOR_EACH_OUTPUT = {
    **dict.fromkeys(["Add", "AddV2", "BiasAdd", "Sub", "Mul", "RealDiv", "DivNoNan", "Neg"], 1),
    **dict.fromkeys(["Maximum", "Minimum", "Relu", "Square", "Reciprocal"], 1),
    **dict.fromkeys(["Relu6", "LeakyRelu", "Rsqrt", "SquaredDifference"], 2),
    "Softmax": 5,
}
_LOOK_UPS = {"Gather", "GatherV2", "GatherNd", "ResourceGather"}
_PICKS = {*_LOOK_UPS, "Slice", "StridedSlice"}  # they read only what they give
_COPIES = {
    *_PICKS,
    *("ConcatV2", "Pack", "Unpack", "Split", "SplitV", "Transpose", "Tile", "Pad", "Fill"),
}
_POOLS = {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}


def flops(node: Node) -> int | None:
    """None for an op with no formula. Such a part of a fused op is left out."""
    if (own := _own_flops(node)) is None:
        return None
    fused = sum(_FOR_EACH_OUTPUT.get(each, 0) for each in node.attrs.get("fused_ops") or ())
    return own + fused * math.prod(node.output_shapes[0])


def _own_flops(node: Node) -> int | None:
    kind, shapes, attrs = node.kind.removesuffix("WithNumSegments"), node.input_shapes, node.attrs
    out = math.prod(node.output_shapes[0]) if node.output_shapes else 0
    if kind in _COPIES:
        return 0
    if kind in _FOR_EACH_OUTPUT:
        return _FOR_EACH_OUTPUT[kind] * out
    if kind in _POOLS:
        return shapes[1][0] * math.prod(shapes[0][1:]) + out * (kind != "SparseSegmentSum")
    match kind:
        case "MatMul" | "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3":
            is_turned = attrs.get("transpose_a") or attrs.get("adj_x")
            return 2 * out * shapes[0][-2 if is_turned else -1]
        case "SparseTensorDenseMatMul":
            return 2 * shapes[1][0] * node.output_shapes[0][1]
        case "Conv2D":
            return 2 * out * math.prod(shapes[1][:3])
        case "DepthwiseConv2dNative":
            return 2 * out * math.prod(shapes[1][:2])
        case "Einsum":
            return _of_einsum(attrs["equation"], shapes)
        case "MaxPool" | "AvgPool":
            return out * math.prod(map(int, attrs["ksize"]))
        case "AddN":
            return out * (len(shapes) - 1)
        case "Sum":
            return math.prod(shapes[0]) - out
        case "Mean":
            return math.prod(shapes[0])
    return None


def _of_einsum(equation: str, shapes: Sequence[Sequence[int]]) -> int | None:
    """Only of a plain product, in which each index that is summed is in both operands."""
    if not (found := re.fullmatch(r"(\w+),(\w+)->(\w*)", equation)):
        return None
    left, right, result = map(set, found.groups())
    if not (left ^ right) <= result:
        return None
    sizes = dict(zip(found[1] + found[2], [*shapes[0], *shapes[1]], strict=True))
    return math.prod(sizes.values()) * (2 if left & right - result else 1)


def bytes_moved(node: Node, inputs: Sequence[int], outputs: Sequence[int]) -> int:
    """Each tensor once, from their sizes. Of a table, only the rows that are asked for."""
    kind, shapes, read = node.kind.removesuffix("WithNumSegments"), node.input_shapes, list(inputs)

    def rows_of(table: int, rows: int, wanted: int) -> None:
        read[table] = read[table] * min(wanted, rows) // max(rows, 1)

    if kind in _PICKS:
        read[0] = min(read[0], outputs[0])
    elif kind in _POOLS:
        rows_of(0, shapes[0][0], shapes[1][0])
    elif kind == "SparseTensorDenseMatMul":
        rows_of(3, shapes[3][bool(node.attrs.get("adjoint_b"))], shapes[1][0])
    elif kind == "LookupTableFindV2":
        read[0] = read[1] + outputs[0]
    return sum(read) + sum(outputs)
