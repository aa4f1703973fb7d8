"""One built-in variant of a graph: pruned weights, or narrower tables.

Each lookup of a narrower table gathers narrow rows, and only those become float32 again.
"""

import math
from dataclasses import dataclass
from typing import Any

from recqual.analysis.graph import Graph, Node, Table
from recqual.analysis.graph.flow import is_alias
from recqual.analysis.graph.inlining import FUNCTIONAL_OPS
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.graph.state import identity
from recqual.analysis.protos import DTYPES, set_shape
from recqual.analysis.pruning import prunable
from recqual.analysis.storage import storage
from recqual.builders.compression.draft import CannotRewrite, Draft, Step, add_saver, plain_steps
from recqual.builders.variant_label import read_label
from recqual.core.errors import Unavailable


@dataclass(frozen=True)
class Rewritten:
    saved_model: bytes
    steps: list[Step]
    changed: list[str]
    left: dict[str, str]  # why, by table or weight


def rewrite(graph: Graph, name: str, prune_pct: float) -> Rewritten:
    if label := read_label(graph.path):
        raise CannotRewrite(f"that is the variant {label.name}, not an original")
    if name != "pruned" and not graph.tables:
        raise Unavailable("it has no embedding table")
    if problems := storage(graph).problems:
        raise CannotRewrite(problems[0])
    draft = Draft(graph)
    steps = plain_steps(draft)
    if name == "pruned":
        changed, left = _prune(graph, steps, prune_pct)
    else:
        left = {t.name: why for t in graph.tables if (why := obstacle(draft, t, steps))}
        changed = [table.name for table in graph.tables if table.name not in left]
        for table in graph.tables:
            if table.name not in left:
                narrow(draft, table, steps, name)
    if not changed and left:
        raise CannotRewrite("; ".join(f"{key}: {why}" for key, why in list(left.items())[:3]))
    if not changed:
        raise Unavailable("it has no weight matrix")
    add_saver(draft, steps)
    return Rewritten(draft.serialised(), steps, changed, left)


def _prune(graph: Graph, steps: list[Step], percent: float) -> tuple[list[str], dict[str, str]]:
    variables = prunable(graph)
    keys = {variable.stored_as for variable in variables}
    for step in steps:
        if step.key in keys:
            step.encoding, step.prune_pct = "pruned", percent
    held = [graph.nodes[table.nodes[0]] for table in graph.tables]
    held += [source for layer in graph.layers for source in graph.flow.sources(layer.node)]
    frozen = [n.name for n in held if n.op == "Const" and len(n.declared_shape or ()) > 1]
    return [each.name for each in variables], dict.fromkeys(frozen, "it is a constant of the graph")


# For each op that may read a table, the attribute that holds the table's type.
_GATHERS = {"Gather": "Tparams", "GatherV2": "Tparams", "ResourceGather": "dtype"}
_QUERIES = {"Shape": "T", "Size": "T", "Rank": "T", "VariableShape": "", "VarIsInitializedOp": ""}
STORED_AS = {"fp16": "float16", "int8": "int8"}


def obstacle(draft: Draft, table: Table, steps: list[Step]) -> str | None:
    """Why a table must stay as it is."""
    graph = draft.graph
    if table.dtype != "float32":
        return f"it is {table.dtype}, not float32"
    if not any(step.node in table.nodes for step in steps):
        return "it is a constant of the graph, or is not in the checkpoint"
    if table.name in graph.tables_read_whole():
        return "the original reads all of it for each request"
    if any(draft.nodes[name].op.endswith("Enter") for name, _ in _aliases(draft, table)):
        return "it is read inside a loop"
    for holder in table.nodes:
        for reader, position in draft.flow.readers(graph.nodes[holder]):
            if reader.name not in draft.nodes or reader.op in FUNCTIONAL_OPS:
                return "it is read inside a branch or a loop"
            is_lookup = reader in graph.lookups and not reader.attr("batch_dims") and not position
            is_known = reader.op in _GATHERS or reader.op.startswith("SparseSegment")
            if reader.op not in _QUERIES and not (is_lookup and is_known):
                return f"{reader.name} reads it, and its op, {reader.op}, cannot be rewritten"
    return None


def narrow(draft: Draft, table: Table, steps: list[Step], encoding: str) -> None:
    graph, stored = draft.graph, DTYPES[STORED_AS[encoding]]
    for name, position in _aliases(draft, table):
        alias = draft.nodes[name]
        attr = alias.attr["dtype" if "dtype" in alias.attr else "T"]
        if attr.type == DTYPES["float32"]:
            attr.type = stored
        elif attr.list.type[position : position + 1] == [DTYPES["float32"]]:
            attr.list.type[position] = stored
    own = {identity(graph.nodes[step.node]): step for step in steps if step.node in table.nodes}
    for step in own.values():
        step.encoding = encoding
        if encoding == "int8":
            _add_scales(draft, step)
    for holder in (graph.nodes[name] for name in table.nodes if name in draft.nodes):
        draft.nodes[holder.name].attr["dtype"].type = stored
        for reader, _ in draft.flow.readers(holder):
            if reader.op not in _QUERIES:
                _decode(draft, reader, own[identity(holder)], stored)
            elif _QUERIES[reader.op]:
                draft.nodes[reader.name].attr[_QUERIES[reader.op]].type = stored


def _aliases(draft: Draft, table: Table) -> list[tuple[str, int]]:
    """The nodes that hand the table on as it is, each with the position at which."""
    graph = draft.graph
    return [
        (name, position)
        for name, proto in draft.nodes.items()
        if proto.op == "IdentityN" or (name in graph.nodes and is_alias(graph.nodes[name]))
        for position, tensor in enumerate(proto.input)
        if graph.has(tensor) and node_name(draft.flow.origin(graph.resolve(tensor))) in table.nodes
    ]


def _add_scales(draft: Draft, step: Step) -> None:
    """A scale for each row would make a table of single values larger, so that gets just one."""
    rows, *row = draft.graph.nodes[step.node].declared_shape or (0,)
    step.scale_each_row = math.prod(row) > 1
    scales = draft.add(f"{step.node}/scales", "VariableV2", dtype=DTYPES["float32"])
    set_shape(scales.attr["shape"].shape, [rows, *(1 for _ in row)] if step.scale_each_row else [])
    step.scale_key = scales.name


def _decode(draft: Draft, reader: Node, step: Step, stored: int) -> None:
    name, lookup = reader.name, draft.nodes[reader.name]
    if reader.op in _GATHERS:
        # What read the lookup now reads the float32 rows, which take over its name.
        gather = draft.add(f"{name}/stored", reader.op)
        own_name = gather.name
        gather.CopyFrom(lookup)
        gather.name = own_name
        gather.attr[_GATHERS[reader.op]].type = stored
        rows = _as_float32(draft, gather, step, stored)
        del draft.nodes[rows.name]
        rows.name = name
        draft.nodes[name] = rows
        return
    # A segment reduction that read the table itself now reads the rows that it needs.
    ids = lookup.attr["Tidx"].type or DTYPES["int32"]
    unique = draft.add(f"{name}/unique", "Unique", lookup.input[1], T=ids)
    gather = draft.add(
        f"{name}/stored", "Gather", lookup.input[0], unique.name, Tparams=stored, Tindices=ids
    )
    lookup.input[:2] = [_as_float32(draft, gather, step, stored).name, f"{unique.name}:1"]
    lookup.attr["Tidx"].type = DTYPES["int32"]


def _as_float32(draft: Draft, gather: Any, step: Step, stored: int) -> Any:
    name, wide = gather.name, DTYPES["float32"]
    rows = draft.add(f"{name}/Cast", "Cast", name, SrcT=stored, DstT=wide)
    if not (scales := step.scale_key):
        return rows
    if step.scale_each_row:
        types = {"Tparams": wide, "Tindices": gather.attr["Tindices"].type}
        scales = draft.add(f"{name}/scales", "Gather", scales, gather.input[1], **types).name
    return draft.add(f"{name}/Mul", "Mul", rows.name, scales, T=wide)
