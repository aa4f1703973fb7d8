"""An editable copy of a model's serving graph, with calls inlined, nothing dead and a new saver."""

from dataclasses import dataclass
from typing import Any

from recqual.analysis import protos
from recqual.analysis.graph import Graph, Node
from recqual.analysis.graph.files import read_meta_graphs
from recqual.analysis.graph.flow import Flow, called_functions, reach
from recqual.analysis.graph.lookup_tables import ASSETS, MAIN_OP, asset_files, init_ops
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.graph.state import identity, stored_parts
from recqual.analysis.protos import DTYPES, set_shape

_SERVING = "serving_default"
# They name nodes that may be gone, or types that may change. TensorFlow 1.15 refuses the last.
_HINTS = ("_class", "_handle_dtypes", "_handle_shapes", "debug_name")


class CannotRewrite(Exception):
    """The message is the reason, as a clause."""


class Draft:
    def __init__(self, graph: Graph) -> None:
        if _SERVING not in graph.signatures or ["serve"] not in graph.tags:
            raise CannotRewrite(f"it has no signature {_SERVING} under the tag `serve`")
        self.graph = graph
        self.meta = read_meta_graphs(graph.path)[1][graph.tags.index(["serve"])]
        every = {n.name: self._copy(n) for n in graph.nodes.values() if graph.is_inlined(n)}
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
        proto = self.add(name, "Const", dtype=DTYPES["string"])
        tensor = proto.attr["value"].tensor
        tensor.dtype = DTYPES["string"]
        set_shape(tensor.tensor_shape, [len(values)] if isinstance(values, list) else [])
        tensor.string_val.extend(map(str.encode, values if isinstance(values, list) else [values]))
        return str(proto.name)

    def serialised(self) -> bytes:
        saved = protos.SavedModel(saved_model_schema_version=1)
        meta = saved.meta_graphs.add()
        meta.meta_info_def.CopyFrom(self.meta.meta_info_def)
        meta.meta_info_def.stripped_default_attrs = True
        meta.graph_def.versions.CopyFrom(self.meta.graph_def.versions)
        meta.graph_def.node.extend(self.nodes.values())
        called = called_functions(self.meta.graph_def, self.nodes.values())
        meta.graph_def.library.function.extend(called)
        meta.saver_def.CopyFrom(self.meta.saver_def)
        meta.signature_def[_SERVING].CopyFrom(self.meta.signature_def[_SERVING])
        meta.asset_file_def.extend(self.meta.asset_file_def)
        if ASSETS in self.meta.collection_def:
            meta.collection_def[ASSETS].CopyFrom(self.meta.collection_def[ASSETS])
        for name in init_ops(self.meta)[:1]:
            meta.collection_def[MAIN_OP].node_list.value.append(name)
        return bytes(saved.SerializeToString(deterministic=True))

    def _roots(self) -> list[str]:
        signature = self.graph.signatures[_SERVING]
        ends = (*signature.inputs.values(), *signature.outputs.values())
        tensors = [name for each in ends for name in each.components or [each.tensor]]
        tensors += [each.tensor_info.name for each in asset_files(self.meta)]
        return [*map(node_name, tensors), *init_ops(self.meta)[:1]]

    def _copy(self, node: Node) -> Any:
        proto = type(node.proto)()
        proto.CopyFrom(node.proto)
        proto.name = node.name
        inputs = list(node.inputs) if node.caller else [i for i in proto.input if i[0] != "^"]
        if self.graph.is_call(node):  # what is left hands on its results, after its side effects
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


def _named(reference: str) -> str:
    return node_name(reference.removeprefix("^"))


_CHECKPOINT_V2 = 2


@dataclass
class Step:
    """One tensor of the checkpoint, and what the worker does to it."""

    node: str
    key: str
    part: str  # a partition's place in the whole, or empty
    dtype: str  # in the original
    encoding: str | None = None
    prune_pct: float | None = None
    scale_key: str | None = None  # also the name of its node
    scale_each_row: bool = False


def plain_steps(draft: Draft) -> list[Step]:
    """Each variable as it is."""
    graph = draft.graph
    others = graph.restored_keys - {variable.stored_as for variable in graph.variables}
    if others := others - {"_CHECKPOINTABLE_OBJECT_GRAPH"}:
        raise CannotRewrite(f"its checkpoint holds {min(others)}, which is not a variable")
    parts = stored_parts(graph.flow)
    steps: dict[str, Step] = {}
    for variable in draft.variables:
        for node in (graph.nodes[name] for name in variable.nodes if name in draft.nodes):
            if variable.stored_as:
                step = Step(node.name, variable.stored_as, parts[identity(node)], variable.dtype)
                steps.setdefault(identity(node), step)
    return list(steps.values())


def add_saver(draft: Draft, steps: list[Step]) -> None:
    saved = [(step.node, step.key, step.part) for step in steps]
    saved += [(step.scale_key, step.scale_key, "") for step in steps if step.scale_key]
    variables = [draft.nodes[node] for node, _, _ in saved]
    dtypes = [each.attr["dtype"].type for each in variables]
    file = draft.add_strings("save/Const", "model")
    keys = draft.add_strings("save/tensor_names", [key for _, key, _ in saved])
    parts = draft.add_strings("save/shape_and_slices", [part for _, _, part in saved])
    restore = draft.add("save/RestoreV2", "RestoreV2", file, keys, parts)
    assigned, values = [], []
    for number, (variable, dtype) in enumerate(zip(variables, dtypes, strict=True)):
        name, value = f"save/Assign_{number}", f"{restore.name}:{number}"
        if variable.op == "VarHandleOp":
            assign = draft.add(name, "AssignVariableOp", variable.name, value, dtype=dtype)
            read = draft.add(f"save/Read_{number}", "ReadVariableOp", variable.name, dtype=dtype)
        else:
            assign, read = draft.add(name, "Assign", variable.name, value, T=dtype), variable
        assigned.append(f"^{assign.name}")
        values.append(read.name)
    save = draft.add("save/SaveV2", "SaveV2", file, keys, parts, *values)
    for node in (restore, save):
        node.attr["dtypes"].list.type.extend(dtypes)
    string = draft.nodes[file].attr["dtype"].type
    done = draft.add("save/control_dependency", "Identity", file, f"^{save.name}", T=string)
    saver = draft.meta.saver_def
    saver.Clear()
    saver.filename_tensor_name, saver.save_tensor_name = f"{file}:0", f"{done.name}:0"
    saver.restore_op_name = draft.add("save/restore_all", "NoOp", *assigned).name
    saver.version = _CHECKPOINT_V2
