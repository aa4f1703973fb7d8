"""A GraphDef and its function library as one flat set of nodes.

A call's results are rewired to the nodes of its body. The call itself stays, with control inputs
from the side effects of its body. An If or While keeps its inputs and outputs, and waits for the
results of its bodies too.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph.nodes import Node, node_name, tensor_name

MAX_NODES = 1_000_000
MAX_INLINED_NODES = 500_000
# Each name within a function starts with those of all its callers.
MAX_INLINED_CHARACTERS = 500_000_000
MAX_CALL_DEPTH = 100
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_LOOPS = {"While", "StatelessWhile"}
_BRANCHES = {"If", "StatelessIf", "Case", "StatelessCase"}
FUNCTIONAL_OPS = frozenset(_LOOPS | _BRANCHES)


class FlatGraph:
    """Raises ValueError with the cause if the graph is not well formed."""

    def __init__(self, meta_graph: Any) -> None:
        graph_def = meta_graph.graph_def
        self.nodes: dict[str, Node] = {}
        self._functions = {f.signature.name: f for f in graph_def.library.function}
        self._op_defs = {op.name: op for op in meta_graph.meta_info_def.stripped_op_list.op}
        self._op_defs |= {name: f.signature for name, f in self._functions.items()}
        self._results: dict[str, str] = {}
        self._pending: deque[Node] = deque()
        self._sizes: dict[tuple[str, int], int] = {}
        self._characters = 0
        if len(graph_def.node) > MAX_NODES:
            raise ValueError(f"it has over {MAX_NODES:,} nodes")
        self._add(graph_def.node, "", tensor_name, None)
        if sum(self._size_of_calls(node, 0) for node in self._pending) > MAX_INLINED_NODES:
            raise ValueError(f"its functions expand to over {MAX_INLINED_NODES:,} nodes")
        while self._pending:
            self._expand(self._pending.popleft())
        for node in self.nodes.values():
            if self._results:
                node.inputs = tuple(map(self.resolve, node.inputs))
            for name in *map(node_name, node.inputs), *node.control_inputs:
                if name not in self.nodes:
                    raise ValueError(f"{node.name} reads {name}, which is not in the graph")

    def resolve(self, tensor: str) -> str:
        """The tensor in a function's body that a call's result stands for; else the same."""
        passed = []
        while tensor in self._results:
            passed.append(tensor)
            tensor = self._results[tensor]
            if len(passed) > len(self._results):
                raise ValueError(f"{tensor} is its own input")
        self._results.update(dict.fromkeys(passed, tensor))
        return tensor

    def _add(
        self,
        node_defs: Iterable[Any],
        prefix: str,
        tensor: Callable[[str], str],
        caller: str | None,
    ) -> None:
        for proto in node_defs:
            name, inputs, controls = prefix + proto.name, [], []
            for source in proto.input:
                if source.startswith("^"):
                    controls.append(node_name(tensor(source[1:])))
                else:
                    inputs.append(tensor(source))
            if name in self.nodes:
                raise ValueError(f"two nodes are named {name}")
            self.nodes[name] = Node(name, proto.op, tuple(inputs), tuple(controls), proto, caller)
            if self._functions:
                self._pending.append(self.nodes[name])

    def _size_of_calls(self, node: Node, depth: int) -> int:
        """How many nodes inlining would add for this one, found before any is made."""
        called, size = self._called(node), 0
        for name in [called] if called is not None else [each for _, each in self._bodies(node)]:
            if depth >= MAX_CALL_DEPTH:
                raise ValueError(f"{name} calls itself, or calls nest over {MAX_CALL_DEPTH} deep")
            if (name, depth) not in self._sizes:
                self._sizes[name, depth] = sum(
                    1 + self._size_of_calls(Node(each.name, each.op, (), (), each), depth + 1)
                    for each in self._functions[name].node_def
                )
            size += self._sizes[name, depth]
        return size

    def _called(self, node: Node) -> str | None:
        called = node.attr("f") if node.op in CALLS else node.op
        return called if isinstance(called, str) and called in self._functions else None

    def _expand(self, node: Node) -> None:
        if (called := self._called(node)) is not None:
            results = self._inline(node, f"{node.name}/", called, node.inputs)
            self._results.update({f"{node.name}:{i}": name for i, name in enumerate(results)})
            node.inputs = ()
            return
        for label, function in self._bodies(node):
            results = self._inline(node, f"{node.name}/{label}/", function, self._arguments(node))
            node.control_inputs += tuple(map(node_name, results))

    def _bodies(self, node: Node) -> list[tuple[str, str]]:
        bodies = []
        for name in sorted(name for name in node.proto.attr if not name.startswith("_")):
            value = node.proto.attr[name]
            if value.HasField("func"):
                bodies.append((name, value.func.name))
            elif value.HasField("list"):
                bodies += [(f"{name}_{i}", f.name) for i, f in enumerate(value.list.func)]
        return [(label, function) for label, function in bodies if function in self._functions]

    def _arguments(self, node: Node) -> tuple[str, ...]:
        if node.op in _BRANCHES:
            return node.inputs[1:]
        body = self._functions.get(str(node.attr("body")))
        if node.op not in _LOOPS or body is None:
            return ()
        # What the body hands on unchanged, such as a table, is the loop's input on every turn.
        copies = {n.name: n.input[0] for n in body.node_def if n.op == "Identity" and n.input}
        signature = body.signature
        arguments = []
        for i, (tensor, given, handed_on) in enumerate(
            zip(node.inputs, signature.input_arg, signature.output_arg, strict=False)
        ):
            result = body.ret.get(handed_on.name, "")
            while node_name(result) in copies:
                result = copies.pop(node_name(result))
            arguments.append(tensor if result == given.name else f"{node.name}:{i}")
        return tuple(arguments)

    def _inline(
        self, caller: Node, prefix: str, name: str, arguments: tuple[str, ...]
    ) -> list[str]:
        function = self._functions[name]
        body = {proto.name: proto for proto in function.node_def}
        while any(prefix + inner in self.nodes for inner in body):
            prefix += "body/"
        names = sum(1 + len(proto.input) for proto in function.node_def) + len(function.ret)
        self._characters += names * len(prefix)
        if self._characters > MAX_INLINED_CHARACTERS:
            raise ValueError(f"its functions expand to over {MAX_INLINED_CHARACTERS:,} characters")
        given = {
            arg.name: arguments[i] if i < len(arguments) else f"{caller.name}:0"
            for i, arg in enumerate(function.signature.input_arg)
        }

        def tensor(reference: str) -> str:
            if reference in given:
                return given[reference]
            inner, output, number, *_ = *reference.split(":"), "", ""
            first = self._first_output(body[inner], output) if inner in body else 0
            return f"{prefix}{inner}:{first + int(number or 0)}"

        self._add(function.node_def, prefix, tensor, caller.name)
        caller.control_inputs += tuple(prefix + n for n in sorted(function.control_ret.values()))
        return [tensor(function.ret.get(arg.name, "")) for arg in function.signature.output_arg]

    def _first_output(self, proto: Any, output: str) -> int:
        """The number of the first tensor of an op's named output."""
        op_def = self._op_defs.get(proto.op) or protos.stock_ops().get(proto.op)
        first = 0
        for arg in op_def.output_arg if op_def else ():
            if arg.name == output:
                return first
            if not (name := arg.number_attr or arg.type_list_attr):
                first += 1
            elif count := proto.attr.get(name):  # an export omits it where the list is empty
                first += count.i + len(count.list.type)
        return 0
