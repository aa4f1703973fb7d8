"""A graph's inputs and outputs: as its signatures declare them, or else as they appear."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from recqual.analysis.graph.flow import Flow, reach
from recqual.analysis.graph.nodes import ITERATORS, Node, node_name, output_number
from recqual.analysis.protos import dtype_name, shape_of


@dataclass(frozen=True)
class TensorInfo:
    tensor: str
    dtype: str
    shape: tuple[int, ...] | None
    # All the tensors of a sparse or ragged value, of which `tensor` is the first.
    components: tuple[str, ...] = ()
    # Of a ragged value, whose other components are row splits, the outermost first.
    splits_dtype: str | None = None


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
        names = [sparse.values_tensor_name, sparse.indices_tensor_name]
        names.append(sparse.dense_shape_tensor_name)
        ragged = proto.composite_tensor.components
        parts = (*filter(None, names), *(part.name for part in ragged))
        infos[key] = TensorInfo(
            parts[0] if parts else proto.name,
            dtype_name(ragged[0].dtype if ragged else proto.dtype),
            shape_of(proto.tensor_shape),
            parts,
            dtype_name(ragged[-1].dtype) if ragged else None,
        )
    return infos


def describe(tensor: str, node: Node) -> TensorInfo:
    """What the node itself says of a tensor that no signature declares."""
    dtype, shape = "unknown", node.declared_shape
    if node.op == "Placeholder":
        dtype = node.declared_dtype
    shapes = node.attr("_output_shapes")
    if isinstance(shapes, list) and output_number(tensor) < len(shapes):
        shape = _shape_or_none(shapes[output_number(tensor)])
    return TensorInfo(tensor, dtype, shape)


def _shape_or_none(value: Any) -> tuple[int, ...] | None:
    return value if isinstance(value, tuple) else None


def fed_tensors(nodes: Iterable[Node]) -> dict[str, TensorInfo]:
    """What enters at these nodes, by name. A function's captured variables are not data."""
    found = {}
    for node in nodes:
        if node.op == "Placeholder" and node.declared_dtype != "resource":
            found[node.name] = describe(f"{node.name}:0", node)
        elif node.op in ITERATORS:
            types, shapes = node.attr("output_types"), node.attr("output_shapes")
            if isinstance(types, list) and isinstance(shapes, list):
                for number, (dtype, shape) in enumerate(zip(types, shapes, strict=False)):
                    tensor = f"{node.name}:{number}"
                    found[tensor] = TensorInfo(tensor, str(dtype), _shape_or_none(shape))
    return found


def live_inputs(flow: Flow) -> dict[str, TensorInfo]:
    """Where no signature names them. What only feeds a dataset, such as a file name, is none."""

    def needs(name: str) -> list[str]:
        node = flow.nodes[name]
        before = [*map(node_name, node.inputs), *node.control_inputs, *filter(None, [node.caller])]
        return [] if node.op in ITERATORS else before

    after = reach(map(node_name, flow.outputs), needs)
    found = fed_tensors(node for node in flow.live if node.name in after)
    for node in flow.live:  # an iterator packs each sparse tensor into one value
        if node.op == "DeserializeSparse" and (packed := flow.origin(node.inputs[0])) in found:
            found[packed] = _unpacked(flow, node)
    return found


def _unpacked(flow: Flow, node: Node) -> TensorInfo:
    indices, values, dense_shape = (f"{node.name}:{number}" for number in range(3))
    shape = (-1,) * max(2, (describe(indices, node).shape or (2,))[-1])
    for reader, _ in flow.readers(node):  # a shape that is known stands in a constant instead
        for source in flow.sources(reader)[1:3] if reader.op.startswith("Sparse") else ():
            if len(sizes := source.constant() or []) > 1 and -1 in shape:
                shape, dense_shape = tuple(sizes), f"{source.name}:0"
    return TensorInfo(values, node.attr("dtype"), shape, (values, indices, dense_shape))


def saver_inputs(nodes: dict[str, Node]) -> set[str]:
    """The nodes that give a saver its file name, or an assignment its value."""
    savers = (name for name, node in nodes.items() if node.op in ("SaveV2", "RestoreV2"))
    assigned = (n.inputs[-1:] for n in nodes.values() if n.op in ("Assign", "AssignVariableOp"))
    found = reach(savers, lambda name: map(node_name, nodes[name].inputs))
    return found | {node_name(tensor) for tensors in assigned for tensor in tensors}
