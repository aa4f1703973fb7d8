"""What values each variable should start from, told from what the graph does with it."""

import math
import re
from collections.abc import Collection
from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph import Graph, Node, Variable
from recqual.analysis.inspection.following import Follower
from recqual.builders.twin import NoTwin
from recqual.worker.model.stored import marks

Use = tuple[Node, int]

_PRODUCTS = re.compile(r".*MatMul.*|Einsum|Conv\dD|DepthwiseConv2dNative")
# Ops that rearrange a variable on its way to its use.
_ARRANGING = {"Reshape", "Transpose", "ExpandDims", "Squeeze", "Cast", "Merge", "Tile", "Unpack"}
_ARRANGING |= {"Concat", "ConcatV2", "Split", "SplitV", "Slice", "StridedSlice", "Abs"}
_SUMS = {"Add", "AddV2", "Maximum"}
# Each op with the input that must be positive.
_POSITIVE = {("Rsqrt", 0), ("Sqrt", 0), ("Log", 0), ("Reciprocal", 0), ("Pow", 0), ("RealDiv", 1)}
_NORM_SCALE, _NORM_VARIANCE = 1, 4
_FACTOR, _OFFSET = (1.0, 0.1), (0.0, 0.05)


def mark_variables(graph: Graph, graph_def: Any) -> int:
    """Note on each variable of `graph_def` how to seed and store it, and count them."""
    stored = {node.name: node for node in graph_def.node}
    variables = [each for each in graph.variables if not stored.keys().isdisjoint(each.nodes)]
    for variable in variables:
        for node in (graph.nodes[name] for name in variable.nodes if name in stored):
            if node.declared_shape is None or -1 in node.declared_shape:
                raise NoTwin(graph, f"the shape of the variable {node.name} is not stated")
            attrs = stored[node.name].attr
            if "float" in variable.dtype:
                _mark_weights(graph, node, variable.shape or (), attrs)
            elif _dim(graph, node) and (limit := _rows_indexed(graph, _uses(graph, node))):
                attrs[marks.LIMIT].i = limit
        _mark_partitions(graph, variable, stored)
    return len(variables)


def mark_constant(graph: Graph, node: Node) -> tuple[float, float]:
    """The mean and the standard deviation for frozen weights, which the trial may then scale."""
    is_scaled = node.op == "Const" and "float" in node.declared_dtype and not node.control_inputs
    attrs = node.proto.attr if is_scaled else protos.GraphDef().node.add().attr
    _mark_weights(graph, node, node.declared_shape or (), attrs)
    return attrs[marks.MEAN].f, attrs[marks.STDDEV].f


def _dim(graph: Graph, node: Node) -> int | None:
    return next((table.dim for table in graph.tables if node.name in table.nodes), None)


def _mark_weights(graph: Graph, node: Node, shape: tuple[int, ...], attrs: Any) -> None:
    uses = _uses(graph, node)
    # The scales of quantised weights count as those.
    scaled = [u for user, _ in uses if _scales_integers(graph, user) for u in _uses(graph, user)]
    products = [user for user, _ in uses + scaled if _PRODUCTS.fullmatch(user.op)]
    if dim := _dim(graph, node):
        mean, stddev = 0.0, max(dim, 16) ** -0.5
    else:
        mean, stddev = _spread(graph, shape, uses, bool(products))
    attrs[marks.MEAN].f, attrs[marks.STDDEV].f = mean, stddev
    if products and graph.is_inlined(products[0]):
        attrs[marks.PRODUCT].s = products[0].name.encode()


def _scales_integers(graph: Graph, node: Node) -> bool:
    types = (str(each.attr("SrcT")) for each in graph.flow.sources(node))
    return node.op == "Mul" and graph.is_fixed(node) and any("int" in each for each in types)


def _rows_indexed(graph: Graph, lookups: list[Use]) -> int:
    """For a table of ids, such as each item's category: the rows of the table that they index."""
    follower = Follower(graph)
    uses = (use for node, _ in lookups for use in follower.uses(f"{node.name}:0"))
    return min((table.rows for use in uses for table in graph.lookups.get(use, ())), default=0)


def _uses(graph: Graph, variable: Node) -> list[Use]:
    nodes, uses = [variable], []
    for node in nodes:
        for user, position in graph.flow.readers(node):
            if user.op not in _ARRANGING:
                uses.append((user, position))
            elif user not in nodes:
                nodes.append(user)
    return uses


def _spread(
    graph: Graph, shape: tuple[int, ...], uses: list[Use], is_multiplied: bool
) -> tuple[float, float]:
    """The mean and the standard deviation of a variable that is no table."""
    sizes = [size for size in shape if size > 1]

    def after(ops: Collection[str]) -> list[Use]:
        return [use for user, _ in uses if user.op in ops for use in _uses(graph, user)]

    def norm_input(position: int) -> bool:
        return any(user.op.startswith("FusedBatchNorm") and at == position for user, at in uses)

    if is_multiplied and shape:
        fan_in = math.prod(shape[:-1]) if len(shape) in (1, 2, 4) else shape[-2]
        return 0.0, (fan_in if len(shape) > 1 else shape[0]) ** -0.5
    needs_positive = any((user.op, at) in _POSITIVE for user, at in uses + after(_SUMS))
    if needs_positive or norm_input(_NORM_VARIANCE) or norm_input(_NORM_SCALE):
        return _FACTOR
    if products := {(user.op, at) for user, at in after({"Mul"})}:
        if ("Sum", 0) in products:  # a dot product, written out
            return 0.0, math.prod(sizes) ** -0.5
        # Batch norm subtracts its mean after scaling it.
        is_mean = products == {("Sub", 1)}
        return _OFFSET if is_mean else _FACTOR
    return (0.0, sizes[0] ** -0.5) if len(sizes) > 1 else _OFFSET


def _mark_partitions(graph: Graph, variable: Variable, stored: dict[str, Any]) -> None:
    """So that the twin's checkpoint, like the reference's, holds the parts as one variable."""
    whole = variable.shape or ()
    if variable.name in variable.nodes or not stored.keys() >= set(variable.nodes):
        return
    offset = [0] * len(whole)
    for name in variable.nodes:
        attrs, shape = stored[name].attr, graph.nodes[name].declared_shape or ()
        attrs[marks.WHOLE_NAME].s = variable.name.encode()
        attrs[marks.WHOLE_SHAPE].list.i.extend(whole)
        attrs[marks.OFFSET].list.i.extend(offset)
        offset = [
            at + (size if size < total else 0)
            for at, size, total in zip(offset, shape, whole, strict=True)
        ]
