"""What turns the rows of a narrow table back into floats, after they were looked up."""

import math
from collections.abc import Collection

from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import Node

_NARROW = {"float16", "bfloat16", "int8", "uint8", "int16", "uint16"}


class Decoding:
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
