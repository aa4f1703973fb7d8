"""Letting a graph take any batch, where training wrote its batch size into constants."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.flow import is_alias
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.protos import DTYPES, set_shape

# For each op, the input that is a shape or a count. The first ones take -1 for an open size.
_MAY_BE_OPEN = {"Reshape": 1, "TensorListFromTensor": 1, "TensorListReserve": 0}
_MAY_BE_OPEN |= {"TensorListStack": 1, "Slice": 2}
_SIZES = _MAY_BE_OPEN | {"Fill": 0, "Tile": 1, "BroadcastTo": 1, "Range": 1, "ScatterNd": 2}
_SIZES |= {"SparseToDense": 1, "UnsortedSegmentSum": 2, "Equal": 1}
_ASSEMBLING = {"Pack", "ConcatV2", "ExpandDims"}
_INT32 = DTYPES["int32"]


class _Size(NamedTuple):
    """An input that is a constant, and whose first value may count records."""

    node: Node
    position: int
    values: list[int]
    is_scalar: bool


def likely_batch_sizes(graph: Graph) -> list[int]:
    """The likeliest first: the one that divides most of the graph's leading sizes."""
    firsts = [size.values[0] for size in _sizes(graph) if size.values[0] > 1]
    return sorted(set(firsts), key=lambda n: (-sum(first % n == 0 for first in firsts), -n))


def open_batch(graph: Graph, stored: Any, batch: int, features: Sequence[str]) -> None:
    """Change `stored`, the MetaGraphDef that `graph` was read from. Only a trial can confirm it.

    `features` are the inputs that have a row for each record.
    """
    by_record = min((graph.inputs[key] for key in features), key=lambda info: len(info.components))
    editor = _Editor(graph, stored.graph_def, batch, by_record)
    for size in _sizes(graph):
        # Anywhere else, a 1 says that an axis is left as it is.
        may_count = batch > 1 or (size.node.op == "Reshape" and size.values[0] == 1)
        if may_count and size.values[0] > 0 and size.values[0] % batch == 0:
            editor.open_size(size)
    for node in graph.live("Const") if batch > 1 else ():
        tensor, shape = node.attr("value"), node.declared_shape or ()
        is_uniform = not tensor.tensor_content and len(tensor.float_val) < 2
        is_state = len(shape) > 1 and shape[0] == batch and "float" in node.declared_dtype
        if is_uniform and is_state and not node.caller:
            editor.open_filled(node.name, shape)
    dense = {info.tensor for info in graph.inputs.values() if not info.components}
    shapes = [info.tensor_shape for info in stored.signature_def["serving_default"].inputs.values()]
    for node in stored.graph_def.node:
        is_data = f"{node.name}:0" in dense or node.op == "EnsureShape"
        if (name := "shape" if is_data else "element_shape") in node.attr:
            shapes.append(node.attr[name].shape)
    for shape in shapes:
        if shape.dim and shape.dim[0].size == batch:
            shape.dim[0].size = -1


def _sizes(graph: Graph) -> Iterator[_Size]:
    for node in graph.live(*_SIZES):
        position, first = _SIZES[node.op], graph.flow.sources(node)[0]
        is_of_weights = node.op in ("Reshape", "Slice") and graph.is_fixed(node)
        if node.caller or is_of_weights or (node.op == "Equal" and first.op != "Shape"):
            continue
        while (source := graph.flow.sources(node)[position]).op in _ASSEMBLING:
            node, position = source, 0
        if source.declared_dtype == "int32" and (values := source.constant()):
            yield _Size(node, position, values, not source.declared_shape)


class _Editor:
    def __init__(self, graph: Graph, graph_def: Any, batch: int, by_record: TensorInfo) -> None:
        self._by_record = by_record
        self._graph, self._graph_def, self._batch = graph, graph_def, batch
        self._nodes = {node.name: node for node in graph_def.node}
        self._records: str | None = None

    def open_size(self, size: _Size) -> None:
        """The constant may serve others too, so this reader gets its own."""
        node, position = size.node, size.position
        while is_alias(source := self._graph.nodes[node_name(node.inputs[position])]):
            node, position = source, 0
        if size.node.op in _MAY_BE_OPEN and -1 not in size.values:
            made = self._constant([-1, *size.values[1:]], size.is_scalar)
            self._nodes[made].input.extend(self._nodes[source.name].input)  # its loop or branch
        else:
            made = self._counted(size.values, size.is_scalar)
        self._nodes[node.name].input[position] = made

    def open_filled(self, name: str, shape: Sequence[int]) -> None:
        """Such as a first state of zeros."""
        node = self._nodes[name]
        value, dtype = self._add("Const"), node.attr["dtype"].type
        value.attr["dtype"].type = dtype
        value.attr["value"].CopyFrom(node.attr["value"])
        set_shape(value.attr["value"].tensor.tensor_shape, ())
        node.op, node.input[:] = "Fill", [self._counted(shape), value.name, *node.input]
        node.ClearField("attr")
        node.attr["T"].type = dtype

    def _counted(self, values: Sequence[int], is_scalar: bool = False) -> str:
        """These values, with the first in proportion to the request's records."""
        factors = self._constant([values[0] // self._batch] + [0] * (len(values) - 1), is_scalar)
        product = self._add("Mul", self._count_of_records(), factors, T=_INT32).name
        rest = self._constant([0, *values[1:]], is_scalar)
        return str(self._add("AddV2", product, rest, T=_INT32).name)

    def _count_of_records(self) -> str:
        if self._records is None:
            info = self._by_record
            if info.components:
                shape = self._add("Cast", info.components[2], SrcT=DTYPES["int64"], DstT=_INT32)
            else:
                shape = self._add("Shape", info.tensor, T=DTYPES[info.dtype])
            zero, types = self._constant([0], True), ("Tparams", "Tindices", "Taxis")
            first = self._add("GatherV2", shape.name, zero, zero, **dict.fromkeys(types, _INT32))
            self._records = first.name
        return str(self._records)

    def _constant(self, values: Sequence[int], is_scalar: bool) -> str:
        tensor = (node := self._add("Const", dtype=_INT32)).attr["value"].tensor
        tensor.dtype, tensor.int_val[:] = _INT32, values
        set_shape(tensor.tensor_shape, () if is_scalar else [len(values)])
        return str(node.name)

    def _add(self, op: str, *inputs: str, **types: int) -> Any:
        name = f"open_batch/{op}_{len(self._nodes)}"
        node = self._nodes[name] = self._graph_def.node.add(name=name, op=op, input=inputs)
        for key, value in types.items():
            node.attr[key].type = value
        return node
