"""Embedding tables: variables and large constants whose rows are looked up."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from recqual.analysis.graph.flow import Flow, reach
from recqual.analysis.graph.inlining import FUNCTIONAL_OPS
from recqual.analysis.graph.nodes import SHAPE_QUERIES, Node, is_stock, node_name
from recqual.analysis.graph.state import Variable
from recqual.analysis.graph.weights import ARITHMETIC, CONCATS, CONVERSIONS

_LOOKUP = re.compile(r"(Resource)?Gather(V2|Nd)?|SparseSegment(Sum|Mean|SqrtN)(WithNumSegments)?")
# All that a graph says of a custom op is its name and its attributes.
_FUSED_LOOKUP = re.compile(r"embed|gather|lookup|segment|stitch|bucket|combiner", re.IGNORECASE)
_SHAPE_QUERIES = SHAPE_QUERIES | {"VarIsInitializedOp"}
_STITCHES = {"DynamicStitch", "ParallelDynamicStitch"}
# Ops that make a changed copy of a whole table.
_COPIES = CONCATS | CONVERSIONS | {"Reshape", "ExpandDims", "Squeeze", "Pad", "PadV2"}
# So do these, as long as no request has a part in them.
_FIXED_COPIES = ARITHMETIC | {"Transpose", "Pack", "Slice", "StridedSlice", "Tanh", "Neg"}
_LEAST_CONSTANT_VALUES = 128
_NARROW = {"float16", "bfloat16", "int8", "uint8", "int16", "uint16"}


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    dim: int
    dtype: str
    bytes: int
    # The names of the nodes that hold it: one, or one for each partition.
    nodes: tuple[str, ...]

    @property
    def parts(self) -> int:
        return len(self.nodes)

    @property
    def holds_weights(self) -> bool:
        """Not the identifiers of a retrieval index, or a map from one id to another."""
        return self.dtype not in ("string", "bool", "int32", "int64", "uint32", "uint64")


class Tables:
    """Finds the tables of a graph, and what reads them."""

    def __init__(self, flow: Flow, variables: list[Variable], fixed: Collection[Node]) -> None:
        self._flow, self._fixed = flow, fixed
        candidates = variables + [_as_variable(n) for n in flow.live if _is_large_constant(n)]
        self._holders = {name: v for v in candidates if v.shape for name in v.nodes}
        self._read = {node: sources for node in flow.live if (sources := self._looked_up(node))}
        self.decoding = Decoding(flow, self._read)
        read = [source for sources in self._read.values() for source in sources]
        read = [source for source in read if source not in self.decoding.scales]
        # A bias or a row of padding that is worked into a table is not itself one.
        names = {node.name for node in reach(read, self._copied_from) if _has_rows(node)}
        names |= {node.name for node in reach(read, self._joined_from) if not _is_one_row(node)}
        names |= {node.name for node in read}
        found = [v for v in candidates if v.shape and not names.isdisjoint(v.nodes)]
        self.all = [_table(group) for group in self._stitched(found)]

    def lookups(self) -> dict[Node, list[Table]]:
        by_node = {name: table for table in self.all for name in table.nodes}
        behind: dict[Node, list[Table]] = {}
        holders: dict[Node, set[str]] = {}

        def unsearched(node: Node) -> list[Node]:
            return [] if node in holders else self._copied_from(node)

        # In the order of computing, so that a copy of a copy builds on what is known.
        read = {source for sources in self._read.values() for source in sources}
        for source in (node for node in self._fixed if node in read):
            copied = reach([source], unsearched)
            holders[source] = {n for c in copied for n in holders.get(c, [c.name]) if n in by_node}
        for source in read:
            names = sorted(holders.get(source, [source.name]))
            behind[source] = [by_node[name] for name in names if name in by_node]
        return {
            node: tables
            for node, sources in self._read.items()
            if (tables := list(dict.fromkeys(t for source in sources for t in behind[source])))
        }

    def feeding(self, ops: Collection[str]) -> list[str]:
        fed = [source for n in self._flow.live if n.op in ops for source in self._flow.sources(n)]
        return self._names(reach(fed, self._copied_from))

    def read_whole(self) -> list[str]:
        flow = self._flow
        outputs = {node_name(flow.origin(tensor)) for tensor in flow.outputs}
        held = (flow.nodes[name] for table in self.all for name in table.nodes)
        return self._names(
            node
            for node in held
            if node.name in outputs or any(self._reads_all(*use) for use in flow.readers(node))
        )

    def _names(self, nodes: Iterable[Node]) -> list[str]:
        names = {node.name for node in nodes}
        return [table.name for table in self.all if not names.isdisjoint(table.nodes)]

    def _looked_up(self, node: Node) -> list[Node]:
        if _is_fused_lookup(node):
            return [source for source in self._flow.sources(node) if _has_rows(source)]
        return self._flow.sources(node)[:1] if self._looks_up(node, 0) else []

    def _looks_up(self, node: Node, position: int) -> bool:
        if _is_fused_lookup(node):
            return True
        if position or not _LOOKUP.fullmatch(node.op):
            return False
        return node.op != "GatherV2" or self._flow.integers(node, 2) in (None, [0])

    def _reads_all(self, node: Node, position: int) -> bool:
        # An If or While only hands the table to its body, whose nodes are judged themselves.
        passive = node.op in _SHAPE_QUERIES or node.op in FUNCTIONAL_OPS
        return not passive and not self._looks_up(node, position)

    def _copied_from(self, node: Node) -> list[Node]:
        if node.op in CONCATS or (node.op in _FIXED_COPIES and node in self._fixed):
            return self._flow.sources(node)
        return self._flow.sources(node)[:1] if node.op in _COPIES else []

    def _joined_from(self, node: Node) -> list[Node]:
        """As `_copied_from`, but only where a vector, too, keeps its rows."""
        return self._copied_from(node) if node.op in _COPIES and node in self._fixed else []

    def _stitched(self, found: list[Variable]) -> list[list[Variable]]:
        """Join variables whose lookups one stitch merges: partitions that no saver names."""
        partners: dict[Variable, list[Variable]] = {variable: [] for variable in found}
        for stitch in (node for node in self._flow.live if node.op in _STITCHES):
            merged = (self.decoding.lookup_of.get(n, n) for n in self._flow.sources(stitch))
            lookups = [node for node in merged if self._looks_up(node, 0)]
            holders = (
                self._holders.get(n.name) for k in lookups for n in self._flow.sources(k)[:1]
            )
            parts = [holder for holder in holders if holder in partners and holder]
            for part in parts[1:]:
                if _row(part) == _row(parts[0]):
                    partners[part].append(parts[0])
                    partners[parts[0]].append(part)
        order = {variable: position for position, variable in enumerate(found)}
        groups: list[list[Variable]] = []
        taken: set[Variable] = set()
        for variable in found:
            if variable not in taken:
                groups.append(
                    sorted(reach([variable], partners.__getitem__), key=order.__getitem__)
                )
                taken.update(groups[-1])
        return groups


def _is_fused_lookup(node: Node) -> bool:
    return not is_stock(node.op) and any(map(_FUSED_LOOKUP.search, (node.op, *node.proto.attr)))


def _is_large_constant(node: Node) -> bool:
    if node.op != "Const" or not re.search("float|int8", node.declared_dtype):
        return False
    return math.prod(node.declared_shape or ()) >= _LEAST_CONSTANT_VALUES


def _as_variable(constant: Node) -> Variable:
    name = constant.name
    return Variable(name, constant.declared_shape, constant.declared_dtype, True, (name,), None)


def _has_rows(node: Node) -> bool:
    return len(node.declared_shape or ()) > 1 and not _is_one_row(node)


def _is_one_row(node: Node) -> bool:
    return (node.declared_shape or ())[:1] == (1,)


def _row(variable: Variable) -> tuple[str, int]:
    return variable.dtype, math.prod((variable.shape or ())[1:])


def _table(parts: list[Variable]) -> Table:
    dtype, dim = _row(parts[0])
    return Table(
        name=parts[0].name,
        rows=sum(part.shape[0] for part in parts if part.shape),
        dim=dim,
        dtype=dtype,
        bytes=sum(part.bytes for part in parts),
        nodes=tuple(name for part in parts for name in part.nodes),
    )


class Decoding:
    """What turns the rows of a narrow table back into floats, after they were looked up."""

    def __init__(self, flow: Flow, lookups: Collection[Node]) -> None:
        self.nodes: set[Node] = set()
        # The variables that hold each row's scale. They belong to a table, and are not one.
        self.scales: set[Node] = set()
        # For a node that gives float rows, the lookup that they come from.
        self.lookup_of: dict[Node, Node] = {}
        for lookup in lookups:
            table = flow.sources(lookup)[:1]
            if table and table[0].declared_dtype in _NARROW:
                for cast in (node for node, _ in flow.readers(lookup) if node.op == "Cast"):
                    self.lookup_of[cast] = lookup
                    if "int" in table[0].declared_dtype:
                        self._add_scaling(flow, lookups, cast)
        self.nodes |= set(self.lookup_of)

    def _add_scaling(self, flow: Flow, lookups: Collection[Node], cast: Node) -> None:
        lookup = self.lookup_of[cast]
        for product, position in flow.readers(cast):
            factor = flow.source(product, 1 - position) if product.op == "Mul" else None
            if factor is None:
                continue
            if factor in lookups and flow.source(factor, 1) is flow.source(lookup, 1):
                scales = flow.sources(factor)[0]
                if math.prod((scales.declared_shape or (0, 0))[1:]) == 1:
                    self.scales.add(scales)
                    self.nodes.add(factor)
                    self.lookup_of[product] = lookup
            elif factor.declared_shape == ():
                self.lookup_of[product] = lookup
