"""The tensors of a variant's checkpoint, and the saver that restores them."""

from dataclasses import dataclass

from recqual.analysis.graph.state import identity, stored_parts
from recqual.builders.compression.draft import CannotRewrite, Draft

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
