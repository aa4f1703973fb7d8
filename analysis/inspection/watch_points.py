"""Where to look, in a running graph, to see whether records reach its vocabularies and tables."""

import math
from dataclasses import dataclass

from recqual.analysis.graph import Graph, Node, Table
from recqual.analysis.graph.flow import reach
from recqual.analysis.graph.nodes import is_stock, node_name
from recqual.analysis.inspection.following import Follower

_MOST_NESTING = 8


@dataclass(frozen=True)
class Lookup:
    table: Table
    part: str  # rows of different parts are different rows
    rows: str  # the tensor
    most_rows: float  # that the ops in front of it can give, whatever the records are


def finds(graph: Graph) -> list[Node]:
    """The lookups in vocabularies whose inputs and results can be fetched."""
    hidden = _in_loops_and_branches(graph)
    return [n for n in graph.live("LookupTableFind", "LookupTableFindV2") if n not in hidden]


def lookups(graph: Graph) -> list[Lookup]:
    """Those in which features pick the rows, of tables whose lookups can all be fetched."""
    hidden, limits = _in_loops_and_branches(graph), _Limits(graph)
    unseen = {
        table
        for node, tables in graph.lookups.items()
        for table in tables
        if node in hidden or not is_stock(node.op) or tables[1:]
    }
    return [
        Lookup(table, graph.flow.origin(node.inputs[0]), node.inputs[1], most)
        for node, (table, *others) in graph.lookups.items()
        if table not in unseen and not others and (most := limits.of(node.inputs[1])) > 1
    ]


def _in_loops_and_branches(graph: Graph) -> set[Node]:
    readers: dict[str, list[Node]] = {}
    for node in graph.live():
        for source in (*map(node_name, node.inputs), *node.control_inputs):
            readers.setdefault(source, []).append(node)

    def between(starts: set[Node], end: str) -> set[Node]:
        return reach(starts, lambda node: [] if node.op == end else readers.get(node.name, []))

    loops = between(set(graph.live("Enter", "RefEnter")), "Exit")
    branches = between(set(graph.live("Switch", "RefSwitch")) - loops, "Merge")
    return loops | branches | {node for node in graph.live() if node.caller}


class _Limits:
    """How many different values a tensor can hold. Where in doubt, it says fewer."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._follower = graph, Follower(graph)

    def of(self, tensor: str, depth: int = 0) -> float:
        nodes = self._graph.nodes

        def before(node: Node) -> list[Node]:
            if self._own(node, _MOST_NESTING) is not None:
                return []
            carried = (t for at, t in enumerate(node.inputs) if self._follower.carries(node, at))
            return [nodes[node_name(each)] for each in carried]

        sources = reach([nodes[node_name(tensor)]], before)
        return max(self._own(node, depth + 1) or 1 for node in sources)

    def _own(self, node: Node, depth: int) -> float | None:
        """None for an op that hands values on."""
        graph = self._graph

        def given(*positions: int) -> float:
            if depth >= _MOST_NESTING:
                return 1
            return math.prod(self.of(node.inputs[at], depth) for at in positions)

        if node.op == "Placeholder":
            return math.inf
        if node.op.startswith("LookupTableFind"):
            return len(graph.lookup_tables.keys(graph.flow.sources(node)[0])) or math.inf
        if maps := [each.rows for each in graph.lookups.get(node, ()) if not each.holds_weights]:
            return min(*maps, given(1))
        if node.op == "Bucketize":
            return len(node.attr("boundaries") or ()) + 1
        if node.op.startswith("StringToHashBucket"):
            return min(node.attr("num_buckets"), given(0))
        if node.op.startswith("SparseCross"):
            count = node.attr("N", 0)
            dense = range(3 * count, 3 * count + len(node.attr("dense_types") or ()))
            return min(
                node.attr("num_buckets") or math.inf, given(*range(count, 2 * count), *dense)
            )
        if node.op in ("FloorMod", "Mod", "Minimum") and (limit := graph.flow.integers(node, 1)):
            return min(limit[0], given(0))
        is_computed = self._follower.ends(node) or node.op in ("TopKV2", "ArgMax", "ArgMin")
        is_rounded = node.op == "Cast" and "float" in node.attr("SrcT", "")
        return 1 if is_computed or is_rounded else None
