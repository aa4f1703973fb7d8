"""A graph's variables. Its saver says what each is stored as, and which are partitions of one."""

import math
from dataclasses import dataclass

from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import VARIABLE_OPS, Node
from recqual.analysis.protos import dtype_bytes


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple[int, ...] | None
    dtype: str
    live: bool
    # The names of its nodes: one, or one for each partition.
    nodes: tuple[str, ...]
    # Its key in variables.index; None if the graph does not restore it.
    stored_as: str | None

    @property
    def bytes(self) -> int:
        """0 where the graph does not say: for strings, and shapes that are left open."""
        if self.shape is None or -1 in self.shape:
            return 0
        return math.prod(self.shape) * dtype_bytes(self.dtype)


# A key in the checkpoint; for a partition also the shape of the whole, and the saver's spec.
_Stored = tuple[str, tuple[int, ...] | None, str]


def restored_tensors(flow: Flow) -> dict[str, _Stored]:
    """What each output of a RestoreV2 is read from."""
    restored = {}
    for node in flow.nodes.values():
        if node.op == "RestoreV2" and len(node.inputs) == 3:
            keys, slices = (_strings(source) for source in flow.sources(node)[1:])
            for number, (key, spec) in enumerate(zip(keys, slices, strict=False)):
                # A partition's spec is the whole shape and then its place: `100 8 0,50:0,8`.
                whole = tuple(int(size) for size in spec.split()[:-1] if size.isdecimal())
                restored[f"{node.name}:{number}"] = key, whole or None, spec
    return restored


def find_variables(flow: Flow) -> list[Variable]:
    stored = _stored_variables(flow)
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in flow.nodes.values():
        if node.op in VARIABLE_OPS:
            key, whole, _ = stored.get(identity(node), ("", None, ""))
            group = ("partitioned", key) if whole else ("single", identity(node))
            groups.setdefault(group, []).append(node)
    variables = []
    for nodes in groups.values():
        first, names = nodes[0], tuple(node.name for node in nodes)
        key, whole, _ = stored.get(identity(first), ("", None, ""))
        name, shape = (key, whole) if whole else (first.name, first.declared_shape)
        is_live = not flow.live_names.isdisjoint(names)
        variables.append(Variable(name, shape, first.declared_dtype, is_live, names, key or None))
    return variables


def stored_parts(flow: Flow) -> dict[str, str]:
    """The saver's spec of each restored variable, by `identity`. Empty unless it is a partition."""
    return {name: spec for name, (_, _, spec) in _stored_variables(flow).items()}


def _stored_variables(flow: Flow) -> dict[str, _Stored]:
    restored = restored_tensors(flow)
    stored = {}
    for node in flow.nodes.values():
        if node.op in ("Assign", "AssignVariableOp") and len(node.inputs) == 2:
            target, value = flow.sources(node)
            tensor = node.inputs[1]
            if value.op in ("Cast", "Reshape") and value.inputs:
                tensor = value.inputs[0]
            if target.op in VARIABLE_OPS and flow.origin(tensor) in restored:
                stored[identity(target)] = restored[flow.origin(tensor)]
    return stored


def identity(node: Node) -> str:
    """Nodes with the same shared name are handles of one variable."""
    shared = node.attr("shared_name")
    return shared.decode(errors="replace") if shared and isinstance(shared, bytes) else node.name


def _strings(node: Node) -> list[str]:
    values = node.constant() or []
    return [value.decode(errors="replace") for value in values if isinstance(value, bytes)]
