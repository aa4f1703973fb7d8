"""The tables and the contract that a twin inherits from its reference."""

from collections import Counter
from typing import Any

from recqual.analysis.graph import Graph, Table
from recqual.analysis.graph.nodes import heavy_kind
from recqual.builders.twin.inputs import TwinInput
from recqual.builders.twin.refusal import some

# Counted besides the heavy ops. The parser in front of the graph has none of either.
_ALSO_COUNTED = ("Softmax", "StringToHashBucketFast", "FusedBatchNormV3", "ResourceGather")
_WEIGHTED = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "SparseTensorDenseMatMul")


def assign_tables(inputs: list[TwinInput], tables: list[Table]) -> list[Table]:
    """Declare each table with a feature that indexes all its rows. Return those that are left."""
    own = [
        (each.declared, found)
        for each in inputs
        if (found := [t for t in each.found.tables if t.rows == each.declared.get("buckets")])
    ]
    users = Counter(found[0] for _, found in own)
    left = [table for table in tables if table not in users]
    for declared, (widest, *others) in own:
        declared["dim"] = widest.dim
        if users[widest] > 1:
            declared["table"] = widest.name
        elif more := [table for table in others if table in left]:
            declared["more_dims"] = [table.dim for table in more]
            left = [table for table in left if table not in more]
    return left


def op_clauses(stored: Graph) -> dict[str, Any]:
    counts = stored.op_counts
    ops = {op: count for op, count in counts.items() if heavy_kind(op) or op in _ALSO_COUNTED}
    weights = {op: list(map(list, stored.weight_shapes(op))) for op in _WEIGHTED}
    return {
        "ops": ops | {"BiasAdd": counts["BiasAdd"]},
        "weights": {op: shapes for op, shapes in weights.items() if shapes},
    }


def inherited_faults(graph: Graph) -> list[str]:
    """The general rules that the reference breaks, and so its twin too."""
    faults = {
        "reads all of {} on every request": graph.tables_read_whole(),
        "does not store {} in float32": [
            t.name for t in graph.tables if t.holds_weights and t.dtype != "float32"
        ],
    }
    return [
        f"The reference {fault.format(some(names))}. So does the twin: its contract will fail."
        for fault, names in faults.items()
        if names
    ]
