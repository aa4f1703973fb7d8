"""The reference's live nodes as a graph of their own, with its function calls inlined."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.flow import called_functions, reach
from recqual.analysis.graph.nodes import is_stock, node_name, tensor_name
from recqual.analysis.protos import DTYPES, set_shape
from recqual.builders.twin import NoTwin, some
from recqual.builders.twin.inputs import Inputs
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.worker.model.stored import marks

# What takes its values from outside the graph.
_SOURCES = {"Placeholder", "PlaceholderV2", "IteratorGetNext", "IteratorGetNextSync", "PyFunc"}
_SOURCES |= {"PyFuncStateless", "EagerPyFunc", "QueueDequeueV2", "QueueDequeueManyV2"}
_LISTS = {"string": "string_val", "int32": "int_val", "int64": "int64_val"}
_LISTS |= {"float32": "float_val", "float64": "double_val"}


def pruned(
    graph: Graph,
    inputs: Inputs,
    outputs: Mapping[str, TensorInfo],
    vocabularies: Iterable[Vocabulary],
) -> Any:
    """A MetaGraphDef whose signature has the twin's keys. Nodes keep their names."""
    pruner = _Pruner(graph)
    stored, meta = pruner.stored, graph.meta
    signature = stored.signature_def["serving_default"]
    for each in inputs.live:
        pruner.add_input(each.info, signature.inputs[each.key])
    pruner.leave_out_parsing(graph.inputs[name].tensor for name in inputs.unpacked)
    for key, info in outputs.items():
        signature.outputs[key].name = pruner.add_output(key, info)
        signature.outputs[key].dtype = DTYPES.get(info.dtype, 0)
        set_shape(signature.outputs[key].tensor_shape, info.shape)
    for vocabulary in vocabularies:
        pruner.add_filler(vocabulary)
    pruner.add_what_they_need()

    stored.meta_info_def.tags.append("serve")
    stored.meta_info_def.tensorflow_version = meta.meta_info_def.tensorflow_version
    stored.graph_def.versions.CopyFrom(meta.graph_def.versions)
    called = called_functions(meta.graph_def, stored.graph_def.node)
    stored.graph_def.library.function.extend(called)
    for function in stored.graph_def.library.function:
        for node in function.node_def:
            _strip(node, keep_shapes=False)
    _rename_lookup_tables(stored.graph_def)
    return stored


def _strip(node: Any, keep_shapes: bool) -> None:
    """Devices, colocations and notes for the compiler were true of the reference alone."""
    node.ClearField("device")
    node.ClearField("experimental_debug_info")
    kept = (marks.MEAN, marks.STDDEV, marks.PRODUCT) if node.op == "Const" else ()
    for name in list(node.attr):
        is_private = name.startswith("_") and not (keep_shapes and name == "_output_shapes")
        if (is_private and name not in kept) or name == "debug_name":
            del node.attr[name]


def _rename_lookup_tables(graph_def: Any) -> None:
    """TensorFlow names a table after the path of its file."""
    names: dict[bytes, bytes] = {}
    for body in graph_def.node, *(each.node_def for each in graph_def.library.function):
        for node in body:
            if "HashTable" in node.op and (shared := node.attr.get("shared_name")) and shared.s:
                shared.s = names.setdefault(shared.s, b"lookup_table_%d" % len(names))


class _Pruner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.stored = protos.MetaGraphDef()
        # The placeholder that stands for each tensor at which the graph is cut, and for its node.
        self._cuts: dict[str, str] = {}
        self._cut_nodes: dict[str, str] = {}
        self._made: set[str] = set()
        self._roots: list[str] = []
        self._parsing: set[str] = set()

    def add_input(self, info: TensorInfo, declared: Any) -> None:
        declared.dtype = DTYPES[info.dtype]
        set_shape(declared.tensor_shape, info.shape)
        if not info.components:
            declared.name = self._cut(info.tensor, info.dtype, info.shape)
            return
        values, indices, shape = info.components
        rank = len(info.shape or (-1, -1))
        declared.coo_sparse.values_tensor_name = self._cut(values, info.dtype, (-1,))
        declared.coo_sparse.indices_tensor_name = self._cut(indices, "int64", (-1, rank))
        declared.coo_sparse.dense_shape_tensor_name = self._cut(shape, "int64", (rank,))

    def leave_out_parsing(self, records: Iterable[str]) -> None:
        """Nothing may wait for what lies between whole records and the cuts, such as a loop."""
        readers: dict[str, list[str]] = {}
        for node in self._graph.live():
            for tensor in set(node.inputs) - self._cuts.keys():
                readers.setdefault(node_name(tensor), []).append(node.name)
        self._parsing = reach(map(node_name, records), lambda name: readers.get(name, []))

    def add_output(self, key: str, info: TensorInfo) -> str:
        """The output waits for what its calls waited for, such as their Asserts."""
        tensor = self._graph.resolve(info.tensor)
        self._roots.append(tensor)
        calls = [n.name for n in self._graph.live() if self._graph.is_call(n) and not n.caller]
        if not calls and tensor.endswith(":0"):
            return self._cuts.get(tensor, tensor)
        if info.dtype not in DTYPES:
            raise NoTwin(self._graph, f"the type of {key} is not stated", "Name the node after it")
        self._roots += calls
        node = self._add(f"outputs/{key}", "Identity", tensor, *(f"^{name}" for name in calls))
        node.attr["T"].type = DTYPES[info.dtype]
        return f"{node.name}:0"

    def add_filler(self, vocabulary: Vocabulary) -> None:
        table, filler = vocabulary.table, vocabulary.filler
        types = table.attr("key_dtype"), table.attr("value_dtype")
        if filler and vocabulary.values is None:
            contents = list(filler.inputs[1:])
            self._roots += contents
        else:
            row = table.attr("value_shape") or ()
            contents = [
                self._constant(f"{table.name}/keys", vocabulary.keys, types[0], ()),
                self._constant(f"{table.name}/values", vocabulary.values or [], types[1], row),
            ]
        # What a dense table imports is its own buckets.
        op = "LookupTableInsert" if "Dense" in table.op and not filler else "LookupTableImport"
        op += "V2" if table.op.endswith("V2") else ""
        node = self._add(f"{table.name}/fill", op, table.name, *contents)
        node.attr["Tin"].type, node.attr["Tout"].type = (DTYPES[dtype] for dtype in types)
        self.stored.collection_def[marks.TABLE_INITIALIZERS].node_list.value.append(node.name)

    def add_what_they_need(self) -> None:
        nodes = self._graph.nodes

        def needs(name: str) -> list[str]:
            known = (node_name(each.lstrip("^")) for each in self._inputs(nodes[name]))
            return [each for each in known if each not in self._made]

        roots = (node_name(self._cuts.get(tensor_name(root), root)) for root in self._roots)
        kept = reach((root for root in roots if root not in self._made), needs)
        live = [node for node in nodes.values() if node.name in kept]
        if unfed := [f"{node.name} ({node.op})" for node in live if node.op in _SOURCES]:
            raise NoTwin(
                self._graph,
                f"its outputs need {some(unfed)}, which no input of it feeds",
                "Export it with a placeholder in the signature for each",
            )
        custom = [node for node in live if not is_stock(node.op)]
        before_custom = {node_name(tensor) for node in custom for tensor in node.inputs}
        for node in live:
            proto = self.stored.graph_def.node.add()
            if self._graph.is_call(node):
                proto.op = "NoOp"
            else:
                proto.CopyFrom(node.proto)
                _strip(proto, keep_shapes=node.name in before_custom)
            proto.name = node.name
            proto.input[:] = [each.removesuffix(":0") for each in self._inputs(node)]

    def _inputs(self, node: Node) -> list[str]:
        nodes = self._graph.nodes
        awaited = (name for name in node.control_inputs if self._graph.is_inlined(nodes[name]))
        awaited = (name for name in awaited if name in self._cut_nodes or name not in self._parsing)
        controls = dict.fromkeys(f"^{self._cut_nodes.get(name, name)}" for name in awaited)
        return [*(self._cuts.get(tensor, tensor) for tensor in node.inputs), *controls]

    def _cut(self, name: str, dtype: str, shape: tuple[int, ...] | None) -> str:
        tensor = self._graph.resolve(name)
        source = self._graph.nodes[node_name(tensor)]
        if tensor not in self._cuts:
            node = self._add(tensor.replace(":", "/"), "Placeholder")
            if source.op.startswith("Placeholder"):
                node.name = source.name
                self._made.add(node.name)
            node.attr["dtype"].type = DTYPES[dtype]
            set_shape(node.attr["shape"].shape, shape)
            self._cuts[tensor], self._cut_nodes[source.name] = f"{node.name}:0", node.name
        return self._cuts[tensor]

    def _constant(self, name: str, items: list[Any], dtype: str, row: tuple[int, ...]) -> str:
        node = self._add(name, "Const")
        tensor = node.attr["value"].tensor
        node.attr["dtype"].type = tensor.dtype = DTYPES[dtype]
        set_shape(tensor.tensor_shape, [len(items) // math.prod(row), *row])
        getattr(tensor, _LISTS[dtype]).extend(items)
        return str(node.name)

    def _add(self, name: str, op: str, *inputs: str) -> Any:
        while name in self._made or name in self._graph.nodes:
            name += "_"
        self._made.add(name)
        sources = [self._cuts.get(tensor, tensor) for tensor in inputs]
        return self.stored.graph_def.node.add(name=name, op=op, input=sources)
