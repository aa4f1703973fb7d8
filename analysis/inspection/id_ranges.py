"""How many ids a table takes, where they are shifted or divided on the way to its rows."""

from recqual.analysis.graph import Graph, Node, Table

_KEEP_VALUES = {"Cast", "Reshape", "ExpandDims", "Squeeze", "Transpose", "Unique"}
_GATHERS = {"Gather", "GatherV2", "ResourceGather"}


def id_ranges(graph: Graph, uses: list[Node]) -> dict[Table, int]:
    """For each table that `uses` index with `id + offset` or `id // divisor`, the ids that fit."""
    ranges: dict[Table, int] = {}
    used = set(uses)
    for node in uses:
        if node.op in _GATHERS or node.op.startswith("SparseSegment"):
            for table in graph.lookups.get(node, ()):
                count = _ids_that_fit(graph, node, table.rows, used)
                if table.parts == 1 and count > 0 and count != table.rows:
                    ranges[table] = min(count, ranges.get(table, count))
    return ranges


def _ids_that_fit(graph: Graph, lookup: Node, count: int, uses: set[Node]) -> int:
    """Undo each step from the lookup back to the input. 0 if one cannot be undone."""
    flow = graph.flow
    node = flow.source(lookup, 1)
    passed = set()
    while node is not None and node in uses and node not in passed:
        passed.add(node)
        first, second = flow.integers(node, 0), flow.integers(node, 1)
        position = 0
        if node.op in ("Add", "AddV2") and (offsets := second or first) and min(offsets) >= 0:
            count, position = count - max(offsets), 0 if second else 1
        elif node.op in ("FloorDiv", "Div", "TruncateDiv") and second and min(second) > 0:
            count *= min(second)
        elif node.op not in _KEEP_VALUES:
            return 0
        node = flow.source(node, position)
    return count
