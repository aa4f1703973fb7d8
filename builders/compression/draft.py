"""A copy of a model's serving graph that can be edited: calls inlined, and nothing dead."""

from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.files import read_meta_graphs
from recqual.analysis.graph.flow import Flow, reach
from recqual.analysis.graph.nodes import node_name

_SERVING, _INIT, _MAIN_OP = "serving_default", "__saved_model_init_op", "saved_model_main_op"
_ASSETS = "saved_model_assets"
# They name nodes that may be gone, or types that may change. TensorFlow 1.15 refuses the last.
_HINTS = ("_class", "_handle_dtypes", "_handle_shapes", "debug_name")
_DTYPES = {"float32": 1, "int32": 3, "int8": 6, "string": 7, "float16": 19}


class CannotRewrite(Exception):
    """The message is the reason, as a clause."""


class Draft:
    def __init__(self, graph: Graph) -> None:
        if _SERVING not in graph.signatures or ["serve"] not in graph.tags:
            raise CannotRewrite(f"it has no signature {_SERVING} under the tag `serve`")
        self.graph = graph
        self.meta = read_meta_graphs(graph.path)[1][graph.tags.index(["serve"])]
        every = {n.name: self._copy(n) for n in graph.nodes.values() if not self._in_a_body(n)}
        for proto in every.values():
            proto.input[:] = [each for each in proto.input if _named(each) in every]
        kept = reach(self._roots(), lambda name: map(_named, every[name].input))
        # A checkpoint holds a partitioned variable as a whole.
        self.variables = [each for each in graph.variables if not kept.isdisjoint(each.nodes)]
        kept |= {name for each in self.variables for name in each.nodes if name in every}
        self.nodes: dict[str, Any] = {name: each for name, each in every.items() if name in kept}
        self.flow = Flow(graph.nodes, list(self.nodes))

    def add(self, name: str, op: str, *inputs: str, **types: int) -> Any:
        """A new node, under this name or one like it."""
        while name in self.nodes:
            name += "_"
        proto = self.nodes[name] = type(self.meta.graph_def)().node.add(name=name, op=op)
        proto.input.extend(inputs)
        for attr, number in types.items():
            proto.attr[attr].type = number
        return proto

    def add_strings(self, name: str, values: list[str] | str) -> str:
        proto = self.add(name, "Const", dtype=dtype("string"))
        tensor = proto.attr["value"].tensor
        tensor.dtype = dtype("string")
        tensor.tensor_shape.SetInParent()
        if isinstance(values, list):
            tensor.tensor_shape.dim.add(size=len(values))
        tensor.string_val.extend(map(str.encode, values if isinstance(values, list) else [values]))
        return str(proto.name)

    def serialised(self) -> bytes:
        saved = protos.SavedModel(saved_model_schema_version=1)
        meta = saved.meta_graphs.add()
        meta.meta_info_def.CopyFrom(self.meta.meta_info_def)
        meta.meta_info_def.stripped_default_attrs = True
        meta.graph_def.versions.CopyFrom(self.meta.graph_def.versions)
        meta.graph_def.node.extend(self.nodes.values())
        meta.graph_def.library.function.extend(self._called_functions())
        meta.saver_def.CopyFrom(self.meta.saver_def)
        meta.signature_def[_SERVING].CopyFrom(self.meta.signature_def[_SERVING])
        meta.asset_file_def.extend(self.meta.asset_file_def)
        if _ASSETS in self.meta.collection_def:
            meta.collection_def[_ASSETS].CopyFrom(self.meta.collection_def[_ASSETS])
        for name in self._initialisers():
            meta.collection_def[_MAIN_OP].node_list.value.append(name)
        return bytes(saved.SerializeToString(deterministic=True))

    def _initialisers(self) -> list[str]:
        """Each version of TensorFlow names the op that fills hash tables in its own way."""
        signature = self.graph.signatures.get(_INIT)
        named = [each.tensor for each in signature.outputs.values()] if signature else []
        for key in (_MAIN_OP, "legacy_init_op"):
            if key in self.meta.collection_def:
                named += self.meta.collection_def[key].node_list.value
        return [node_name(name) for name in named[:1]]

    def _roots(self) -> list[str]:
        assets = list(self.meta.asset_file_def)
        if _ASSETS in self.meta.collection_def:
            packed = self.meta.collection_def[_ASSETS].any_list.value
            kind = type(type(self.meta)().asset_file_def.add())
            assets += [kind.FromString(each.value) for each in packed]
        signature = self.graph.signatures[_SERVING]
        ends = (*signature.inputs.values(), *signature.outputs.values())
        tensors = [name for each in ends for name in each.components or [each.tensor]]
        tensors += [each.tensor_info.name for each in assets]
        return [*map(node_name, tensors), *self._initialisers()]

    def _is_call(self, node: Node) -> bool:
        return node.op.endswith("PartitionedCall") or node.op in self.graph.functions

    def _in_a_body(self, node: Node) -> bool:
        """Of an If or While, which keeps its functions."""
        caller = self.graph.nodes[node.caller] if node.caller else None
        return caller is not None and (not self._is_call(caller) or self._in_a_body(caller))

    def _copy(self, node: Node) -> Any:
        proto = type(node.proto)()
        proto.CopyFrom(node.proto)
        proto.name = node.name
        inputs = list(node.inputs) if node.caller else [i for i in proto.input if i[0] != "^"]
        if self._is_call(node):  # what is left of it hands on its results, after its side effects
            called = node.attr("f", node.op)
            library = self.meta.graph_def.library.function
            results = next(f.signature.output_arg for f in library if f.signature.name == called)
            inputs = [self.graph.resolve(f"{node.name}:{n}") for n in range(len(results))]
            proto.ClearField("attr")
            proto.op = "IdentityN" if results else "NoOp"
            for result in results:
                proto.attr["T"].list.type.append(result.type)
        proto.input[:] = [*inputs, *(f"^{name}" for name in dict.fromkeys(node.control_inputs))]
        for hint in _HINTS:
            proto.attr.pop(hint, None)
        return proto

    def _called_functions(self) -> list[Any]:
        library = {each.signature.name: each for each in self.meta.graph_def.library.function}

        def called(nodes: Any) -> list[str]:
            attrs = [value for node in nodes for value in node.attr.values()]
            names = [each.name for value in attrs for each in (value.func, *value.list.func)]
            return [name for name in (*names, *(node.op for node in nodes)) if name in library]

        needed = reach(called(self.nodes.values()), lambda name: called(library[name].node_def))
        return [library[name] for name in sorted(needed)]


def dtype(name: str) -> int:
    return _DTYPES[name]


def _named(reference: str) -> str:
    return node_name(reference.removeprefix("^"))
