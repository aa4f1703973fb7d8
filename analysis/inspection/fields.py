"""The fields that TensorFlow's parsers take out of a tf.Example, SequenceExample or CSV line."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.flow import reach
from recqual.analysis.graph.nodes import SHAPE_QUERIES, node_name
from recqual.analysis.inspection.following import as_text

# A loop over records writes each one's results to an array, and stacks those when it ends.
_WRITES = ("TensorListSetItem", "TensorArrayWriteV3")
_LOOPS = ("Merge", "While", "StatelessWhile")
_STACKS = {"TensorListStack": "element_dtype", "TensorArrayGatherV3": "dtype"}


@dataclass(frozen=True)
class Field(TensorInfo):
    key: str = ""  # in the record
    is_feature_list: bool = False
    lengths: str | None = None  # the tensor that counts a dense feature list's steps
    is_from_loop: bool = False


def parsed_fields(graph: Graph, parser: Node) -> dict[str, Field]:
    """By name. A sparse or ragged field's tensor is its values, as in a signature.

    Where a loop parses one record at a time, the fields are the results of that loop.
    """
    own = _Outputs(graph, parser).fields()
    named: dict[str, Field] = {}
    for field in _of_loop(graph, parser, own) or own:
        name = field.key
        while name in named:
            name += "_"
        named[name] = field
    return named if parser.op == "DecodeCSV" else dict(sorted(named.items()))


def loop_around(graph: Graph, parser: Node) -> set[Node]:
    """What follows a parser within a loop over records. Empty if it takes the batch at once."""
    if not (writes := graph.live(*_WRITES)):
        return set()
    stacked = {graph.flow.origin(node.inputs[0]) for node in graph.live(*_STACKS)}
    if not any(n.op in _LOOPS for n in reach(graph.flow.sources(parser)[:1], graph.flow.sources)):
        return set()
    ends = [node for node in writes if graph.flow.origin(node.inputs[0]) in stacked]
    before = reach(ends, lambda node: _sources(graph, node, parser))
    return before if parser in before else set()


def _sources(graph: Graph, node: Node, parser: Node) -> list[Node]:
    """Within one turn of the loop."""
    if node is parser or node.op in _LOOPS:
        return []
    tensors = node.inputs[2:3] if node.op in _WRITES else node.inputs
    return [graph.nodes[node_name(tensor)] for tensor in tensors]


def _of_loop(graph: Graph, parser: Node, parsed: list[Field]) -> list[Field]:
    flow = graph.flow
    writes = {flow.origin(n.inputs[0]): n for n in loop_around(graph, parser) if n.op in _WRITES}

    def keys(write: Node, stops: frozenset[str]) -> list[str]:
        nodes = reach([write], lambda n: [] if n.op in stops else _sources(graph, n, parser))
        read = {tensor for node in nodes if node.op not in stops for tensor in node.inputs}
        return [each.key for each in parsed if each.tensor in read]

    found = []
    for stack in graph.live(*_STACKS):
        write = writes.get(flow.origin(stack.inputs[0]))
        if write and (sources := keys(write, frozenset())):
            # What tells only where a field has values is a mask of it.
            key = "+".join(keys(write, SHAPE_QUERIES)) or f"{sources[0]}_mask"
            dtype, shape = stack.attr(_STACKS[stack.op]), _stacked_shape(graph, stack)
            found.append(Field(f"{stack.name}:0", dtype, shape, key=key, is_from_loop=True))
    return found


def _stacked_shape(graph: Graph, stack: Node) -> tuple[int, ...] | None:
    if stack.op == "TensorArrayGatherV3":
        sizes = stack.attr("element_shape")
    elif (shape := graph.flow.sources(stack)[1]).declared_shape:
        sizes = shape.constant()
    else:
        sizes = None
    return None if sizes is None else (-1, *sizes)


class _Outputs:
    """A parser's outputs, which come in groups whose sizes its attributes give."""

    def __init__(self, graph: Graph, parser: Node) -> None:
        self._graph, self._parser = graph, parser
        self._names = (f"{parser.name}:{number}" for number in itertools.count())

    def fields(self) -> list[Field]:
        op = self._parser.op
        if op == "DecodeCSV":
            types = enumerate(self._listed("OUT_TYPE"))
            return [Field(next(self._names), dtype, (-1,), key=f"column {n}") for n, dtype in types]
        if "Sequence" not in op:
            found = self._sparse("sparse_types", 2) + self._dense("Tdense", "dense_shapes")
            return self._keyed(found + self._ragged("", 1), "sparse_keys", "dense_keys")
        found = self._sparse("context_sparse_types", 2)
        found += self._dense("Tcontext_dense", "context_dense_shapes") + self._ragged("context_", 1)
        lists = self._sparse("feature_list_sparse_types", 3)
        dense = self._dense("feature_list_dense_types", "feature_list_dense_shapes", -1)
        if op != "ParseSingleSequenceExample":
            dense = [replace(each, lengths=next(self._names)) for each in dense]
        lists += dense + self._ragged("feature_list_", 2)
        found += [replace(each, is_feature_list=True) for each in lists]
        parts = itertools.product(("context", "feature_list"), ("sparse", "dense"))
        return self._keyed(found, *(f"{part}_{kind}_keys" for part, kind in parts))

    def _keyed(self, found: list[Field], *attributes: str) -> list[Field]:
        """Keys are attributes, or else follow the first two inputs: one each, or one a group."""
        keys = [key for name in attributes for key in self._listed(name, bytes)]
        sources = self._graph.flow.sources(self._parser)[2:]
        keys = keys or [key for source in sources for key in source.constant() or []][: len(found)]
        if len(keys) != len(found):
            keys = [f"field {number}" for number in range(len(found))]
        return [replace(each, key=as_text(key)) for each, key in zip(found, keys, strict=True)]

    def _sparse(self, attribute: str, rank: int) -> list[Field]:
        types = self._listed(attribute)
        indices, values, shapes = (self._take(len(types)) for _ in range(3))
        return [
            Field(parts[0], dtype, (-1,) * rank, tuple(parts))
            for dtype, *parts in zip(types, values, indices, shapes, strict=True)
        ]

    def _dense(self, types: str, shapes: str, *steps: int) -> list[Field]:
        pairs = zip(self._listed(types), self._listed(shapes, tuple | None), strict=False)
        return [
            Field(next(self._names), dtype, None if shape is None else (-1, *steps, *shape))
            for dtype, shape in pairs
        ]

    def _ragged(self, prefix: str, levels: int) -> list[Field]:
        types, splits = (self._listed(f"{prefix}ragged_{of}_types") for of in ("value", "split"))
        groups = [self._take(len(types)) for _ in range(1 + levels)]
        return [
            Field(parts[0], dtype, (-1,) * (1 + levels), tuple(parts), splits_dtype)
            for dtype, splits_dtype, *parts in zip(types, splits, *groups, strict=False)
        ]

    def _take(self, count: int) -> list[str]:
        return list(itertools.islice(self._names, count))

    def _listed(self, name: str, kind: Any = str) -> list[Any]:
        values = self._parser.attr(name)
        return [v for v in values if isinstance(v, kind)] if isinstance(values, list) else []
