"""Inputs that belong together: ids and their weights, and a list and its mask, length or splits."""

import math
import re
from collections.abc import Iterator, KeysView, Sequence
from dataclasses import replace
from functools import cache

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.flow import is_alias, reach
from recqual.analysis.graph.nodes import SHAPE_QUERIES, is_stock
from recqual.analysis.inspection.features import FoundFeature
from recqual.analysis.inspection.following import Follower
from recqual.builders.twin.values import POSITIVE, TwinInput
from recqual.worker.model.stored import marks

Found = list[tuple[FoundFeature, TensorInfo]]

# After these, a list's steps are no longer apart.
_POOLING = re.compile(
    r"Sum|Mean|Max|Min|Prod|All|Any|.*Segment(Sum|Mean|SqrtN|Max|Min|Prod).*|.*Bincount|ScatterNd"
    r"|SparseTensorDenseMatMul|BatchMatMul.*|Einsum|Exit|(Stateless)?(While|If)|TopKV2|Conv.*"
)
_ARRANGING = {"Reshape", "ExpandDims", "Squeeze", "Tile", "Transpose", "Cast", "Minimum", "Maximum"}
_TESTS = {"Equal", "NotEqual", "LogicalNot", "LogicalAnd"}
_ORDERS = {"Less", "LessEqual", "Greater", "GreaterEqual"}
_KEEP_ROWS = {"Reshape", "Select", "SelectV2", "Cast", "RealDiv", "DivNoNan"}
_FIELD_COUNT = re.compile(r"(slot|field)s?_(num|count)|num_(slot|field)s")
_COUNTERS = {"Range", "Merge", "While", "StatelessWhile"}


def with_sparse_parts_joined(graph: Graph, found: Found) -> Found:
    """A signature of TensorFlow 2 lists a sparse input as indices, values and a shape."""
    inputs = graph.inputs
    left = {f.name: (f, info) for f, info in found if info is inputs.get(f.name)}
    fields = [(f, info) for f, info in found if info is not inputs.get(f.name)]
    for name, indices in inputs.items():
        if name in left and indices.dtype == "int64" and indices.shape in ((-1, 2), (-1, 3)):
            shapes = [
                k for k, i in inputs.items() if (i.dtype, i.shape) == ("int64", indices.shape[1:])
            ]
            shape = _nearest_name(name, shapes, "_2")
            flat = [key for key, (_, info) in left.items() if info.shape == (-1,)]
            if shape and (key := _nearest_name(name, flat, "_1")):
                feature, info = left[key]
                parts = info.tensor, indices.tensor, inputs[shape].tensor
                left[key] = feature, replace(info, shape=(-1,) * indices.shape[1], components=parts)
                del left[name]
                left.pop(shape, None)
    return [*left.values(), *fields]


def _nearest_name(name: str, others: Sequence[str], suffix: str) -> str | None:
    if name + suffix in others:
        return name + suffix

    def shared(other: str) -> int:
        return sum(other.startswith(name[:end]) for end in range(1, len(name) + 1))

    return max(filter(shared, sorted(others, key=len)), key=shared, default=None)


class Companions:
    def __init__(self, graph: Graph, follower: Follower) -> None:
        self._graph, self._follower = graph, follower
        self._steps, self._after = cache(self._step_by_step), cache(self._all_after)

    def find_row_splits(self, inputs: Sequence[TwinInput]) -> None:
        """A signature of TensorFlow 2 lists a ragged input as flat values and their splits."""
        flat = [each for each in inputs if each.info.shape == (-1,) and not each.derived]
        kinds = {each: kind for each in flat if (kind := self._kind_of_splits(each))}
        for splits, kind in kinds.items():
            met = {
                e.key: e for e in flat if e not in kinds and self._after(e) & self._after(splits)
            }
            stem = re.sub(r"_\d$", "", splits.key)
            if key := _nearest_name(stem, list(met), ""):
                splits.derived = {"value_splits" if met[key].derived else kind: key}
                met[key].derived = {"values": key}

    def find_masks_and_lengths(self, features: Sequence[TwinInput]) -> None:
        """They leave the record, and are made of the list that they describe."""
        plain = (e for e in features if not (e.found.encoding or e.varies_in_length))
        kinds = {each: kind for each in plain if (kind := self._description(each))}
        lists = [each for each in features if "slots" in each.declared and each not in kinds]
        for each, kind in kinds.items():
            fitting = [
                o for o in lists if kind == "length" or _steps_of(o) == each.declared["slots"]
            ]
            if partner := self._first_met(each, fitting):
                each.declared, each.derived = {}, {kind: partner.key}
            elif kind == "mask":  # as many ones as are drawn, and then the padding
                each.declared |= {"type": "id", "buckets": 2, "vocabulary": ["1"]}
                each.varies_in_length = True

    def tie_lengths(self, inputs: Sequence[TwinInput]) -> None:
        """Lists that meet step by step, or share a mask, get `length_of`."""
        lists = {each.key: each for each in inputs if "slots" in each.declared}
        steps = {key: set(self._steps(each)) for key, each in lists.items()}
        for each in inputs:
            for key in {each.derived.get(kind) for kind in ("mask", "length")} & lists.keys():
                steps[str(key)] |= self._steps(each)
                lists[str(key)].varies_in_length = True

        def partners(key: str) -> list[str]:
            own = lists[key].declared["slots"]
            return [
                k for k, o in lists.items() if o.declared["slots"] == own and steps[k] & steps[key]
            ]

        left = {key for key, each in lists.items() if each.varies_in_length}
        while left:
            tied = reach([min(left)], partners)
            left -= tied
            group = sorted((lists[k] for k in lists if k in tied), key=_is_float)
            for each in group[1:]:
                each.declared["length_of"], each.varies_in_length = group[0].key, True
                if (
                    _is_float(each)
                    and not _is_float(group[0])
                    and each.declared["layout"] == "pooled"
                ):
                    each.declared.setdefault("vocabulary", POSITIVE)  # weights, which may divide
            group[0].varies_in_length = True

    def sparse_rows(self, each: TwinInput) -> int:
        """How many a record has: one for each field, where one lookup serves many fields."""
        flow, dim = self._graph.flow, each.found.embedding_dim
        pooled = [
            node for node in self._after(each) if "Segment" in node.op or not is_stock(node.op)
        ]
        for lookup in pooled:
            counts = (
                lookup.attr(name) for name in lookup.proto.attr if _FIELD_COUNT.fullmatch(name)
            )
            if count := next((count for count in counts if type(count) is int), None):
                return count
        node = next(
            (node for node in pooled if "Segment" in node.op), pooled[0] if pooled else None
        )
        while node and (readers := [n for n, _ in flow.readers(node) if n.op in _KEEP_ROWS]):
            node = readers[0]
            shape = flow.sources(node)[1] if node.op == "Reshape" else node
            parts = flow.sources(shape)[1:] if shape.op == "Pack" else []
            sizes = [(p.constant() or [-1])[0] for p in parts] or (shape.constant() or [])[1:]
            if sizes and min(sizes) > 0:
                return int(math.prod(sizes) // (dim or sizes[-1]))
        return 1

    def _kind_of_splits(self, each: TwinInput) -> str | None:
        if "int" not in each.info.dtype or each.found.encoding:
            return None
        ends = list(self._ends(each.info.tensor))
        if any(node.op == "Cumsum" for node, _ in ends):
            return "length"
        tails = (n for n, at in ends if n.op == "StridedSlice" and not at and n.attr("end_mask"))
        is_ragged = any(node.op.startswith("Ragged") for node, _ in ends)
        is_split = is_ragged or any(self._graph.flow.integers(node, 1) == [1] for node in tails)
        return "row_splits" if is_split else None

    def _description(self, each: TwinInput) -> str | None:
        """Whether it is a mask or a length, by what is first done with it."""
        if each.declared["type"] == "string":
            return None
        ends = list(self._ends(each.info.tensor))
        if "slots" not in each.declared:
            return "length" if any(self._takes_a_length(*end) for end in ends) else None
        ops = {node.op for node, _ in ends}
        is_flag = each.info.dtype == "bool" or "mask" in each.key.lower()
        is_tested = ops & _TESTS
        only_weighs = ops <= _TESTS | _ORDERS | {"Mul", "Sum", "Sub"}
        is_condition = ops and all(n.op.startswith("Select") and not at for n, at in ends)
        is_mask = is_flag or is_condition or (is_tested and only_weighs) or (ops and ops <= _ORDERS)
        return "mask" if is_mask else None

    def _takes_a_length(self, node: Node, position: int) -> bool:
        if node.op not in _ORDERS:
            return (node.op, position) == ("ReverseSequence", 1)
        flow = self._graph.flow
        other = flow.sources(node)[1 - position]
        while other.op in _ARRANGING:
            other = flow.sources(other)[0]
        return other.op in _COUNTERS or len(other.constant() or ()) > 1

    def _ends(self, tensor: str) -> Iterator[tuple[Node, int]]:
        """The first nodes that do more than rearrange it."""
        queue = [tensor]
        for current in queue:
            for node, position in self._graph.consumers(current):
                if is_alias(node) or (node.op in _ARRANGING and not position):
                    queue += [t for t in self._follower.values_of(node, position) if t not in queue]
                elif node.op not in SHAPE_QUERIES:
                    yield node, position

    def _step_by_step(self, each: TwinInput) -> set[Node]:
        """The nodes that take its values while each step is still by itself."""
        met = set()

        def onward(tensor: str) -> Iterator[str]:
            for node, position in self._graph.consumers(tensor):
                if not self._keeps_lists_apart(node):
                    met.add(node)
                    if not _POOLING.fullmatch(node.op):
                        yield from self._follower.values_of(node, position)

        reach([each.info.tensor], onward)
        return met

    def _keeps_lists_apart(self, node: Node) -> bool:
        if node.op == "ConcatV2":
            shape = (node.attr("_output_shapes") or [None])[0]
            is_flat = shape is not None and len(shape) < 3
            return is_flat or self._graph.flow.integers(node, -1) in ([0], [1])
        return node.op in SHAPE_QUERIES or node.op.startswith(
            ("SparseCross", "Where", "SparseConcat")
        )

    def _all_after(self, each: TwinInput) -> KeysView[Node]:
        """The nearest come first."""
        found: dict[Node, None] = {}
        queue = [each.info.tensor]
        for tensor in queue:
            for node, position in self._graph.consumers(tensor):
                if node not in found and node.op not in SHAPE_QUERIES:
                    found[node] = None
                    queue += self._follower.values_of(node, position)
        return found.keys()

    def _first_met(self, each: TwinInput, lists: Sequence[TwinInput]) -> TwinInput | None:
        near = (other for other in lists if self._steps(other) & self._steps(each))
        far = (other for node in self._after(each) for other in lists if node in self._after(other))
        return next(near, None) or next(far, None)


def _steps_of(each: TwinInput) -> int:
    return int(each.declared["slots"]) // marks.step_size(each.info.shape or ())


def _is_float(each: TwinInput) -> bool:
    return bool(each.declared["type"] == "float")
