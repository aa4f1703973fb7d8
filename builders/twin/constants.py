"""Putting stand-ins in the place of the weights, ids and words that a graph holds itself.

What a constant is follows from what the graph does with it, and not from its size.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

import numpy as np

from recqual.analysis import protos
from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.flow import Flow, is_alias, reach
from recqual.analysis.graph.inlining import FUNCTIONAL_OPS
from recqual.analysis.graph.nodes import SHAPE_QUERIES, SOURCE_OPS, heavy_kind, is_stock, node_name
from recqual.analysis.graph.tensors import read_tensor, write_tensor
from recqual.builders.twin import NoTwin
from recqual.builders.twin.variables import mark_constant
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.worker import stand_ins
from recqual.worker.model.stored import marks
from recqual.worker.stand_ins import Slot

SEED = 2026
# Ops that hand values on, and those of them that do so in their second output.
_LEAST_ID = 10_000
_PASSING = re.compile(
    r"Reshape|ExpandDims|Squeeze|Transpose|Cast|Concat(V2)?|Pack|Unpack|Tile|BroadcastTo|Fill"
    r"|(Strided)?Slice|SplitV?|Select(V2)?|Merge|NextIteration|Exit|Pad(V2)?|SparseToDense|AsString"
)
_PASSING_SECOND = ("SparseFillEmptyRows", "SparseReorder")
_EQUALITY = ("Equal", "NotEqual", "ListDiff")
_ORDER = re.compile(r"(Less|Greater)(Equal)?|M(ax|in)imum|ClipByValue|(Upp|Low)erBound|.*Bucketize")
_ARITHMETIC = re.compile(r"Add(V2)?|Sub|Mul|\w*Div|\w*Mod|Pow|Bitwise\w+|\w+Shift")
_CHECKS = ("Assert", *FUNCTIONAL_OPS)


def replace_constants(
    graph: Graph, vocabularies: Mapping[str, Vocabulary], mapped: Collection[str], keep_words: bool
) -> dict[str, Vocabulary]:
    """Change the graph's nodes in place, and return the vocabularies that it then has.

    The nodes in `mapped` have a stock op, but the attributes of a custom one.
    """
    finder, found = _Finder(graph, vocabularies), dict(vocabularies)
    slots = list(finder.slots(mapped))

    def put(key: str, column: str, new: list[Any]) -> None:
        changes: dict[str, Any] = {column: new}
        found[key] = replace(found[key], **changes)

    for key, each in vocabularies.items():
        if each.values is not None and not each.lost:  # it comes from a file
            for column, uses in ("keys", {"key"}), ("values", {"rows"}):
                cells = getattr(each, column)
                values = np.array(cells, object if cells and type(cells[0]) is bytes else None)
                write = partial(_as_list, partial(put, key, column))
                slots += finder.slots_of(each.table, values, uses, write)
    for slot in slots if keep_words else ():
        if slot.kind != "number":
            slot.put(list(slot.values))
    slots = [slot for slot in slots if slot.kind == "number" or not keep_words]
    stand_ins.replace(slots, finder.edges, Random(SEED))
    for key, each in vocabularies.items():
        if each.values is None:
            put(key, "keys", graph.lookup_tables.keys(each.table))
    return found


def _as_list(put: Any, values: np.ndarray) -> None:
    put(values.tolist())


def scale_constants(graph_def: Any, factors: Mapping[str, float]) -> None:
    for node in graph_def.node:
        if node.name in factors:
            tensor = node.attr["value"].tensor
            write_tensor(tensor, read_tensor(tensor) * factors[node.name])


class _Finder:
    def __init__(self, graph: Graph, vocabularies: Mapping[str, Vocabulary]) -> None:
        self._graph = graph
        fillers = [each.filler for each in vocabularies.values() if each.values is None]
        roots = [*graph.flow.outputs, *(each.name for each in fillers if each)]
        # A twin has the whole body of an If or While, also what is dead in it.
        kept = Flow(graph.nodes, roots).live_names
        for node in graph.nodes.values():
            if node.caller in kept and not graph.is_inlined(node):
                kept.add(node.name)
        self._flow = flow = Flow(graph.nodes, sorted(kept))
        self._readers: dict[str, dict[str, list[tuple[Node, int]]]] = defaultdict(dict)
        for node in (node for node in flow.live if not is_alias(node)):
            results = node.control_inputs if node.op in FUNCTIONAL_OPS else ()
            inputs = [*enumerate(node.inputs), *((-1, f"{name}:0") for name in results)]
            for position, tensor in ((at, flow.origin(each)) for at, each in inputs):
                self._readers[node_name(tensor)].setdefault(tensor, []).append((node, position))
        fed = [node_name(t) for i in graph.inputs.values() for t in i.components or [i.tensor]]
        sources = [n for n in flow.live if n.op in SOURCE_OPS or n.name in fed]
        sources += [flow.nodes[node_name(flow.origin(f"{node.name}:0"))] for node in sources]
        # These depend on a request's values, and not only on its shapes.
        self._varying = reach(
            sources, lambda node: [n for n, _ in self._read(node) if n.op not in SHAPE_QUERIES]
        )
        # An id keeps its magnitude, and still fits each table that it fitted.
        rows = [size for node in flow.live for size in (node.declared_shape or ())[:1]]
        rows += [table.rows for table in graph.tables]
        self.edges = {*(2**n for n in range(64)), *(n + more for n in rows for more in (0, 1))}

    def slots(self, mapped: Collection[str]) -> Iterator[Slot]:
        """Weights are drawn anew on the way, since nothing else has to agree with them."""
        # The calls of one function share its NodeDefs.
        copies: dict[int, list[Node]] = defaultdict(list)
        for node in self._flow.live:
            copies[id(node.proto)].append(node)
        for nodes in copies.values():
            node = nodes[0]
            yield from stand_ins.attribute_slots(
                node.proto, is_stock(node.op) and node.name not in mapped
            )
            attrs = (node.proto.attr[name] for name in sorted(node.proto.attr))
            for attr in attrs:
                for tensor in [attr.tensor] if attr.HasField("tensor") else attr.list.tensor:
                    uses = {use for each in nodes if node.op == "Const" for use in self._uses(each)}
                    try:
                        values = read_tensor(tensor)
                    except ValueError as error:
                        reason = f"nothing can stand in for the constant {node.name}: {error}"
                        raise NoTwin(self._graph, reason) from None
                    yield from self.slots_of(node, values, uses, partial(write_tensor, tensor))

    def slots_of(self, node: Node, values: np.ndarray, uses: set[str], write: Any) -> list[Slot]:
        rng = np.random.default_rng([SEED, zlib.crc32(node.name.encode())])
        flat, kind = values.ravel(), values.dtype.kind
        is_single = bool((flat == flat[:1]).all())

        def slot(name: str, arrange: Any = np.asarray) -> list[Slot]:
            def put(new: list[Any]) -> None:
                write(arrange(np.array(new, values.dtype).reshape(values.shape)))

            return [Slot(name, flat.tolist(), put)]

        if kind == "O":
            is_syntax = uses & {"syntax", "parsed"} if is_single else uses == {"syntax"}
            if uses == {"message"}:
                write(np.full(values.shape, b"", object))
            elif not is_syntax:
                return slot("text" if "split" in uses else "word")
        elif not flat.size or _counts(flat):
            pass
        elif kind in "iu" and values.itemsize == 1 and not is_single:  # quantised
            write(_shuffled(rng, flat).reshape(values.shape))
        elif kind in "iu" or (kind == "f" and "integer" in uses and (flat % 1 == 0).all()):
            if not _are_ids(uses, int(flat[0]) if is_single else None):
                self.edges.update(map(int, flat))
                return []
            if flat.max() < 4 * flat.size:  # they may fill a range whose size no node states
                self.edges.add(int(flat.max()) + 1)
            if "key" in uses and not uses & {"rows", "order"}:
                return slot("id")
            return slot("id", _sorted if (flat[1:] >= flat[:-1]).all() else partial(_shuffled, rng))
        elif kind == "b" or (kind == "f" and _is_mask(flat)):
            if "rows" in uses and not is_single:
                write(_shuffled(rng, values))
        elif kind == "f" and (is_single or ("order" in uses and "rows" not in uses)):
            return slot("number")
        else:
            write(self._weights(node, values, rng))
        return []

    def _weights(self, node: Node, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """As many of them are 0 as before, since a kernel may skip those."""
        mean, stddev = mark_constant(self._graph, node)
        drawn = mean + stddev * rng.standard_normal(values.shape, np.float32).clip(-2, 2)
        if not mean and (zeros := np.count_nonzero(values == 0)):
            drawn.flat[rng.choice(values.size, zeros, replace=False)] = 0
        is_masked = ~(np.abs(values) < np.inf)
        if is_masked.any():
            node.proto.attr.pop(marks.STDDEV, None)
        return np.where(is_masked, values, drawn)

    def _read(self, node: Node, number: int | None = None) -> list[tuple[Node, int]]:
        outputs = self._readers.get(node.name, {})
        wanted = outputs if number is None else [f"{node.name}:{number}"]
        return [use for tensor in wanted for use in outputs.get(tensor, ())]

    def _uses(self, constant: Node) -> set[str]:
        """What becomes of its values, however they are rearranged or computed with beforehand.

        They may be a table's `rows` or a layer's, a `key` that requests are matched with, an `id`
        in a table, part of a `feature`, or thresholds in an `order`. `structure` and `syntax` say
        what an op does. Strings may also be `split`, `parsed` as numbers, or an error's `message`.
        """
        uses, waiting = set(), self._read(constant)
        seen = set(waiting)
        is_float = "float" in constant.declared_dtype
        for node, position in waiting:
            use = self._use(node, position, is_float)
            if node.op == "Cast" and is_float and "int" in str(node.attr("DstT")):
                uses.add("integer")
            if node.op.startswith("Select") and position > 0 and "int" in constant.declared_dtype:
                uses.add("fallback")
            if use is not None:
                uses.add(use)
                continue
            number = 1 if node.op in _PASSING_SECOND else None
            if node.op in FUNCTIONAL_OPS and position >= 0:  # a branch's nodes read it themselves
                number = position if "While" in node.op else -1
            fresh = [each for each in self._read(node, number) if each not in seen]
            seen.update(fresh)
            waiting += fresh
        return uses - {""}

    def _use(self, node: Node, position: int, is_float: bool) -> str | None:
        """None if the node only hands the values on."""
        op = node.op
        role = stand_ins.role(protos.stock_ops().get(op), node.proto, position)
        if op in SHAPE_QUERIES:
            return ""
        if op in FUNCTIONAL_OPS:
            return "structure" if position == 0 and "While" not in op else None
        if op in ("Assert", "Print", "PrintV2") and role != "condition":
            return None if role == "input" and op == "Print" else "message"
        if stand_ins.SYNTAX.fullmatch(role):
            return "syntax"
        if stand_ins.is_structure(role) or role.endswith("_indices") or role == "condition":
            return "structure"
        if "Table" in op:
            return {"values": "rows", "default_value": "default"}.get(role, "key")
        if role in ("indices", "segment_ids", "partitions", "index"):
            # The rows of a table that every request reads are ids, such as a list of candidates.
            is_id = role == "indices" and node in self._graph.lookups
            return "id" if is_id else "structure"
        if re.search(r"(^|_)(min|max)(_|$)", role):
            return "order"
        if op == "StringToNumber" or op.startswith("StringSplit"):
            return "parsed" if op == "StringToNumber" else "split"
        if node not in self._varying or _PASSING.fullmatch(op) or op in _PASSING_SECOND:
            return None
        if role == "params" or heavy_kind(op):
            return "rows"
        return self._use_with_requests(node, is_float)

    def _use_with_requests(self, node: Node, is_float: bool) -> str:
        readers = [reader for reader, _ in self._read(node)]
        is_text = node.attr("T") == "string"
        if node.op in _EQUALITY:
            # An assertion or a branch that rests on it may be about a sparse input's shape.
            alls = [later for each in readers if each.op == "All" for later, _ in self._read(each)]
            is_check = all(each.op in (*_CHECKS, "All") for each in readers + alls)
            return "structure" if is_check else "key"
        is_order = bool(_ORDER.fullmatch(node.op))
        if is_float or "float" in str(node.attr("T")) or "Bound" in node.op:
            return "order" if is_order else "other"
        if is_text or not (is_order or _ARITHMETIC.fullmatch(node.op)):
            return "other"
        # Integers place ids in tables and bound them, unless the result is only a model's input.
        casts = (each.op == "Cast" and "float" in str(each.attr("DstT")) for each in readers)
        return "feature" if readers and all(casts) else "structure"


def _counts(values: np.ndarray) -> bool:
    """Whether they are 0, 1, 2 and so on, or that without the 0."""
    is_start = values.size > 1 and values[0] in (0, 1)
    return is_start and np.array_equal(values, np.arange(values.size) + values[0])


def _are_ids(uses: set[str], single: int | None) -> bool:
    """One integer is an id where requests are compared with it, or where a large and odd-looking
    one stands in for a request's. Several are, if in doubt."""
    if single is not None:
        is_odd = abs(single) >= _LEAST_ID and not any(map(stand_ins.is_plain, (single, single + 1)))
        stands_in = is_odd and bool(uses & {"default", "rows", "fallback"})
        return stands_in or (bool(uses & {"key", "feature"}) and "structure" not in uses)
    return bool(uses & {"key", "feature", "rows", "id"}) or "structure" not in uses


def _is_mask(values: np.ndarray) -> bool:
    """It has one or two plain numbers, so epsilon counts as one too."""
    others = values[values != values[0]]
    has_two = (others == others[:1]).all()
    return bool(has_two) and all(stand_ins.is_plain(float(x)) for x in (values[0], *others[:1]))


def _sorted(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=None).reshape(values.shape)


def _shuffled(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """Each column keeps its values. They are sorted first, so the seed cannot undo it."""
    columns = np.atleast_1d(values.squeeze())
    return rng.permuted(np.sort(columns, axis=0), axis=0).reshape(values.shape)
