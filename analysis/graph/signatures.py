"""A graph's inputs and outputs: as its signatures declare them, or else as they appear."""

import re
from dataclasses import dataclass
from typing import Any

from recqual.analysis.graph.flow import reach
from recqual.analysis.graph.nodes import Node, node_name, output_number
from recqual.analysis.graph.training import is_training_op
from recqual.analysis.protos import dtype_name, shape_of

_CHORE = re.compile(r"Assign.*|Save.*|Restore.*|ShardedFilename|MergeV2Checkpoints|.*Summary(V2)?")
_NO_RESULT = {"Assert", "NoOp", "Placeholder", "Switch"}


@dataclass(frozen=True)
class TensorInfo:
    tensor: str
    dtype: str
    shape: tuple[int, ...] | None
    # All the tensors of a sparse or ragged value, of which `tensor` is the first.
    components: tuple[str, ...] = ()


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, TensorInfo]
    outputs: dict[str, TensorInfo]
    method: str


def read_signatures(meta_graph: Any) -> dict[str, Signature]:
    return {
        key: Signature(_infos(proto.inputs), _infos(proto.outputs), proto.method_name)
        for key, proto in sorted(meta_graph.signature_def.items())
    }


def serving_signature(signatures: dict[str, Signature]) -> Signature | None:
    """serving_default, or else the first that is not one of TensorFlow's own."""
    others = (value for key, value in signatures.items() if not key.startswith("__saved_model_"))
    return signatures.get("serving_default") or next(others, None)


def _infos(protos: Any) -> dict[str, TensorInfo]:
    infos = {}
    for key, proto in sorted(protos.items()):
        sparse = proto.coo_sparse
        names = (
            sparse.values_tensor_name,
            sparse.indices_tensor_name,
            sparse.dense_shape_tensor_name,
        )
        parts = (*filter(None, names), *(part.name for part in proto.composite_tensor.components))
        tensor = parts[0] if parts else proto.name
        infos[key] = TensorInfo(
            tensor, dtype_name(proto.dtype), shape_of(proto.tensor_shape), parts
        )
    return infos


def describe(tensor: str, node: Node) -> TensorInfo:
    """What the node itself says of a tensor that no signature declares."""
    dtype, shape = "unknown", node.declared_shape
    if node.op == "Placeholder":
        dtype = node.declared_dtype
    shapes = node.attr("_output_shapes")
    if isinstance(shapes, list) and output_number(tensor) < len(shapes):
        shape = shapes[output_number(tensor)]
    return TensorInfo(tensor, dtype, shape)


def likely_outputs(nodes: dict[str, Node]) -> list[str]:
    """The last values computed from a placeholder, leaving out savers, summaries and training."""
    users: dict[str, list[str]] = {name: [] for name in nodes}
    for node in nodes.values():
        for source in node.inputs:
            users[node_name(source)].append(node.name)

    def after(name: str) -> list[str]:
        caller = nodes[name].caller
        return [*users[name], caller] if caller else users[name]

    fed = reach((node.name for node in nodes.values() if node.op == "Placeholder"), after)
    chores = (n.name for n in nodes.values() if _CHORE.fullmatch(n.op) or is_training_op(n))
    results = fed - reach(chores, after)
    awaited = {name for node in nodes.values() for name in node.control_inputs}
    read_calls = {
        source.caller
        for node in nodes.values()
        for source in (nodes[node_name(tensor)] for tensor in node.inputs)
        if source.caller != node.caller
    }
    last = [
        name
        for name, node in nodes.items()
        if name in results and not node.caller and node.op not in _NO_RESULT
        if name not in awaited and name not in read_calls and results.isdisjoint(users[name])
    ]
    # What only a summary or an update reads is a result only if nothing else is.
    return [name for name in last if not users[name]] or last
