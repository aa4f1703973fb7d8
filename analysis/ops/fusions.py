"""Groups of nodes that one kernel could replace, in the graph as it ran."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from recqual.analysis.ops.nodes import PLUMBING, Graph, Node

_PRODUCT = r"(Batch|SparseTensorDense)?MatMul(V\d)?|Einsum|Conv2D"
_ACTIVATION = r"Relu6?|LeakyRelu|Elu|Selu|Sigmoid|Tanh|Softplus"
_RESHAPE = r"Reshape|Squeeze|ExpandDims"
_ARITHMETIC = r"Add(V2)?|Sub|Mul|RealDiv|Maximum|Neg|Square|SquaredDifference|Rsqrt|Sqrt"
_GATHER = r"(Resource)?Gather(V2)?"
_AROUND_A_LOOK_UP = (
    rf"{_GATHER}|Unique|\w*Segment\w+|DynamicPartition|\w*DynamicStitch|Floor(Mod|Div)"
    r"|SparseFillEmptyRows|SparseReshape|Where|GatherNd|StringToHashBucket\w*|LookupTableFindV2"
)
_SMALL_US, _LONG_CHAIN = 25, 5


@dataclass(frozen=True)
class Candidate:
    pattern: str
    ops: dict[str, int]  # at one site
    sites: list[list[str]]  # the nodes at each
    traced_us: float  # of all sites, for each request


def fusion_candidates(graph: Graph) -> list[Candidate]:
    """Longest first. A node can be in several, so their times do not add up."""
    walk = _Walk(graph)
    sites: dict[tuple[str, object], dict[frozenset[str], list[Node]]] = defaultdict(dict)
    patterns: dict[str, Callable[[Node], Iterable[Node]]] = {
        "products that share an input": walk.sharing,
        "product with bias or activation": walk.layer,
        "normalisation": walk.normalisation,
        "embedding look-up": walk.look_up,
        "chain of small ops": walk.chain,
    }
    for pattern, find in patterns.items():
        for node in (each for each in graph.values() if not each.is_constant):
            if len(group := list({each.name: each for each in find(node)}.values())) > 1:
                ops = tuple(sorted(Counter(each.op for each in group).items()))
                sites[pattern, ops][frozenset(each.name for each in group)] = group
    found = [
        Candidate(
            pattern,
            dict(Counter(node.op for node in next(iter(groups.values())))),
            sorted([node.name for node in group] for group in groups.values()),
            sum(graph[name].traced_us for name in frozenset().union(*groups)),
        )
        for (pattern, _), groups in sites.items()
    ]
    return sorted(found, key=lambda each: -each.traced_us)


def _is(node: Node, kinds: str) -> bool:
    return bool(re.fullmatch(kinds, node.kind))


class _Walk:
    """Each pattern is found from one node of it. Edges to weights and shapes are left out."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._readers = graph, defaultdict[str, list[Node]](list)
        for node in graph.values():
            if not _is(node, "Shape|Size") and node.op not in ("Identity", "Enter"):
                for source in dict.fromkeys(node.inputs):
                    self._readers[source].append(node)

    def _sources(self, node: Node) -> list[Node]:
        inputs = node.inputs[:1] if _is(node, _RESHAPE) else dict.fromkeys(node.inputs)
        return [each for name in inputs if (each := self._graph.get(name)) and not each.is_constant]

    def _only_reader(self, node: Node) -> Node | None:
        readers = self._readers[node.name]
        return readers[0] if len(readers) == 1 else None

    def _past_reshapes(self, node: Node) -> Iterator[Node]:
        for reader in self._readers[node.name]:
            if not _is(reader, _RESHAPE):
                yield reader
            elif reader.inputs[0] == node.name:
                yield from self._past_reshapes(reader)

    def sharing(self, node: Node) -> list[Node]:
        def has_weights(product: Node) -> bool:
            weights = self._graph.get(product.inputs[-1 if "Sparse" in product.op else 1])
            return bool(weights and weights.is_constant)

        if _is(node, _RESHAPE) and self._sources(node):
            return []  # what it reshapes stands for it
        return [p for p in self._past_reshapes(node) if _is(p, _PRODUCT) and has_weights(p)]

    def layer(self, node: Node) -> list[Node]:
        group = [node]
        for kinds in ("BiasAdd|Add(V2)?", _ACTIVATION) if _is(node, _PRODUCT) else ():
            readers = list(self._past_reshapes(group[-1]))
            if len(readers) == 1 and _is(readers[0], kinds) and not self._sources(readers[0])[1:]:
                group += readers
        return group

    def normalisation(self, node: Node) -> list[Node]:
        """From its root back to the mean or sum, and on through all that reads nothing else."""
        group = [node] if _is(node, "R?[sS]qrt") else []
        while group and not _is(group[-1], "Mean|Sum"):
            sources = self._sources(group[-1])
            if len(sources) != 1 or len(group) > 3:
                return []
            group += sources
        squared = self._sources(group[-1]) if group else []
        if not (squared and _is(squared[0], "Square|SquaredDifference|Mul")):
            return []
        known = {each.name: each for each in (*group, *squared)}
        inputs = self._sources(squared[0])
        if len(inputs) == 1 and _is(inputs[0], "Sub"):
            known[inputs[0].name], inputs = inputs[0], self._sources(inputs[0])
        known |= {each.name: each for each in inputs if _is(each, "Mean")}
        pending, allowed = list(known.values()), {each.name for each in inputs}
        while pending:
            for reader in self._readers[pending.pop().name]:
                is_inside = all(e.name in known or e.name in allowed for e in self._sources(reader))
                if reader.name not in known and is_inside and _is(reader, _ARITHMETIC):
                    known[reader.name] = reader
                    pending.append(reader)
        return list(known.values())

    def look_up(self, node: Node) -> list[Node]:
        is_read = _is(node, rf"{_GATHER}|SparseSegment\w+") and len(node.input_shapes[0]) > 1
        table = self._graph.get(node.inputs[0]) if is_read else None
        found = {node.name: node} if table and table.is_constant else {}
        passed = f"{_AROUND_A_LOOK_UP}|{_RESHAPE}|Cast|NotEqual|StridedSlice"
        # Each way on its own, or two tables that share their ids would be one site.
        for neighbours in self._sources, self._past_reshapes:
            pending = list(found.values())[:1]
            while pending:
                for each in neighbours(pending.pop()):
                    if each.name not in found and _is(each, passed):
                        found[each.name] = each
                        pending.append(each)
        return [each for each in found.values() if not _is(each, _RESHAPE)]

    def chain(self, node: Node) -> list[Node]:
        """Back from its last node, through nodes that nothing else reads."""

        def is_small(each: Node | None) -> bool:
            return bool(each and each.run_us < _SMALL_US and each.op not in PLUMBING)

        if not is_small(node) or is_small(self._only_reader(node)):
            return []
        group, pending = [], [node]
        while pending:
            group.append(last := pending.pop())
            pending += [
                e for e in self._sources(last) if is_small(e) and self._only_reader(e) is last
            ]
        return group[::-1] if len(group) >= _LONG_CHAIN else []
