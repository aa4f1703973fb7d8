"""How values flow: what reaches an output, and where a tensor really comes from."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, TypeVar

from recqual.analysis.graph.nodes import Node, node_name, output_number

T = TypeVar("T", bound=Hashable)

# Ops that hand on their first input as it is, without a copy.
_ALIASES = frozenset(
    {
        *("Identity", "RefIdentity", "ReadVariableOp", "StopGradient", "PreventGradient"),
        *("Enter", "RefEnter", "Switch", "RefSwitch", "EnsureShape", "GuaranteeConst"),
        "PlaceholderWithDefault",
    }
)


def reach(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts and all that can be reached from them."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        for item in neighbours(stack.pop()):
            if item not in seen:
                seen.add(item)
                stack.append(item)
    return seen


def is_alias(node: Node) -> bool:
    return bool(node.inputs) and (node.op in _ALIASES or node.op == "IdentityN")


class Flow:
    def __init__(self, nodes: dict[str, Node], outputs: list[str]) -> None:
        self.nodes = nodes
        self.outputs = outputs
        self.live_names = reach(map(node_name, outputs), self._needs)
        self.live = [node for node in nodes.values() if node.name in self.live_names]
        self._origins: dict[str, str] = {}
        # Live readers of each tensor, looking through aliases.
        self._readers: dict[str, list[tuple[Node, int]]] = defaultdict(list)
        for node in self.live:
            if not is_alias(node):
                for position, tensor in enumerate(node.inputs):
                    self._readers[self.origin(tensor)].append((node, position))

    def _needs(self, name: str) -> list[str]:
        node = self.nodes[name]
        caller = [node.caller] if node.caller else []
        return [*map(node_name, node.inputs), *node.control_inputs, *caller]

    def origin(self, tensor: str) -> str:
        """The tensor before any Identity, ReadVariableOp and the like."""
        passed = set()
        while tensor not in self._origins and tensor not in passed:
            passed.add(tensor)
            node = self.nodes[node_name(tensor)]
            position = output_number(tensor) if node.op == "IdentityN" else 0
            if is_alias(node) and position < len(node.inputs):
                tensor = node.inputs[position]
        origin = self._origins.get(tensor, tensor)
        self._origins.update(dict.fromkeys(passed, origin))
        return origin

    def source(self, node: Node, position: int) -> Node | None:
        """The node that computes or holds an input of `node`."""
        if not -len(node.inputs) <= position < len(node.inputs):
            return None
        return self.nodes[node_name(self.origin(node.inputs[position]))]

    def sources(self, node: Node) -> list[Node]:
        return [self.nodes[node_name(self.origin(tensor))] for tensor in node.inputs]

    def integers(self, node: Node, position: int) -> list[int] | None:
        """An input that is a constant, such as an axis."""
        source = self.source(node, position)
        values = source.constant() if source else None
        return values if values and isinstance(values[0], int) else None

    def readers(self, node: Node) -> list[tuple[Node, int]]:
        """The live nodes that use the first output of `node`, with the position at which."""
        return self._readers.get(f"{node.name}:0", [])


def called_functions(graph_def: Any, nodes: Iterable[Any]) -> list[Any]:
    """The functions of its library that these NodeDefs call, however indirectly, by name."""
    library = {each.signature.name: each for each in graph_def.library.function}

    def called(callers: Iterable[Any]) -> Iterator[str]:
        for node in callers:
            listed = (f for attr in node.attr.values() for f in (attr.func, *attr.list.func))
            yield from {node.op, *(function.name for function in listed)} & library.keys()

    needed = reach(called(nodes), lambda name: called(library[name].node_def))
    return [library[name] for name in sorted(needed)]
