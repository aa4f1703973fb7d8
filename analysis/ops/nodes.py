"""The nodes that ran for a request, and which of them are worth a benchmark."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_MOST_SHARE, _MOST_ROWS = 0.95, 16  # of each mode
# They hold or route tensors, and have no kernel to improve.
PLUMBING = {
    *("Const", "VariableV2", "Variable", "VarHandleOp", "ReadVariableOp", "HashTableV2"),
    *("Identity", "IdentityN", "NoOp", "_Arg", "_Retval", "_Send", "_Recv", "_XlaCompile"),
    *("Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"),
}


@dataclass(frozen=True)
class Node:
    name: str
    op: str  # as it ran
    inputs: list[str]  # nodes
    input_shapes: list[list[int]] = field(default_factory=list)
    output_shapes: list[list[int]] = field(default_factory=list)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    work: str = ""  # the same for nodes of one op, attributes and shapes
    is_constant: bool = False  # it does not depend on the request
    runs: float = 1  # for each request
    run_us: float = 0

    @property
    def traced_us(self) -> float:
        return self.runs * self.run_us

    @property
    def kind(self) -> str:
        """Its op, whichever library runs it and whatever was fused onto it."""
        return re.sub(r"^_(Mkl(Native)?)?(Fused(?!BatchNorm))?", "", self.op)


Graph = Mapping[str, Node]


def hottest(graphs: Sequence[Graph]) -> list[list[str]]:
    """Rows of equal nodes: those that make up most of the time in any of the modes."""
    equal = defaultdict(list)
    for name in sorted({name for graph in graphs for name in graph}):
        own = [graph.get(name) for graph in graphs]
        if any(node and node.op not in PLUMBING for node in own):
            equal[tuple(node and node.work for node in own)].append(name)
    rows, wanted = list(equal.values()), {}
    for graph in graphs:
        times = [sum(graph[name].traced_us for name in row if name in graph) for row in rows]
        left = _MOST_SHARE * sum(times)
        for number in sorted(range(len(rows)), key=lambda n: -times[n])[:_MOST_ROWS]:
            if left > 0:
                wanted[number], left = rows[number], left - times[number]
    return list(wanted.values())
