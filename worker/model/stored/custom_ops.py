"""Putting a stock op, or a function of the family, in the place of each custom op."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Mapping

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

_NODES_SHOWN = 5


def replace_custom_ops(
    graph_def: tf.GraphDef, mapping: Mapping[str, str], functions: Mapping[str, Any]
) -> None:
    """Change `graph_def` in place. An op that this TensorFlow has needs no mapping."""
    _check(graph_def, mapping, functions)
    for function in graph_def.library.function:
        for node in (node for node in function.node_def if node.op in mapping):
            if callable(functions.get(mapping[node.op])):
                raise ValueError(
                    f"custom_ops.{node.op}: {node.name} is in the body of a functional If or "
                    "While, where only a stock op can take its place. Map it to one"
                )
            _to_stock_op(node, mapping[node.op])
            _rename_result(function, node)
    replacer = _Replacer(graph_def, mapping, functions)
    for node in list(graph_def.node):
        replacer.replace(node)


def _op_def(op: str) -> Any:
    if hasattr(op_def_registry, "get"):
        return op_def_registry.get(op)
    return op_def_registry.get_registered_ops().get(op)


def _check(
    graph_def: tf.GraphDef, mapping: Mapping[str, str], functions: Mapping[str, Any]
) -> None:
    library = graph_def.library.function
    own = {function.signature.name for function in library}
    nodes: dict[str, list[str]] = {}
    for node in [*graph_def.node, *(node for function in library for node in function.node_def)]:
        nodes.setdefault(node.op, []).append(node.name)
    for op, target in mapping.items():
        if op not in nodes:
            raise ValueError(f"custom_ops.{op}: the graph has no such op. Remove or correct it")
        if not callable(functions.get(target)) and not _op_def(target):
            raise ValueError(
                f"custom_ops.{op}: {target} is neither an op of TensorFlow {tf.__version__} nor a "
                "function in network.py. Correct the name, or write the function"
            )
    unmapped = [
        f"{op} (nodes: {', '.join(names[:_NODES_SHOWN])}{', ...' * (len(names) > _NODES_SHOWN)})"
        for op, names in nodes.items()
        if op not in mapping and op not in own and not _op_def(op)
    ]
    if unmapped:
        raise ValueError(
            f"TensorFlow {tf.__version__} lacks {'; '.join(unmapped)}. Under [custom_ops] in "
            "model.toml, map each to a stock op or to a function in network.py"
        )


def _to_stock_op(node: tf.NodeDef, op: str) -> None:
    node.op = op
    known = {attr.name for attr in _op_def(op).attr} | {"_output_shapes"}
    for name in set(node.attr) - known:
        del node.attr[name]


def _rename_result(function: Any, node: tf.NodeDef) -> None:
    """In a function's body, a tensor is named after its op's output: `node:output:0`."""
    outputs = _op_def(node.op).output_arg

    def renamed(tensor: str) -> str:
        parts = tensor.split(":")
        if len(parts) == 3 and parts[0] == node.name and len(outputs) == 1:
            return f"{node.name}:{outputs[0].name}:{parts[2]}"
        return tensor

    for reader in function.node_def:
        reader.input[:] = map(renamed, list(reader.input))
    function.ret.update({key: renamed(tensor) for key, tensor in function.ret.items()})


class _Replacer:
    """Replaces the custom nodes of the main graph, each after those whose results it takes."""

    def __init__(
        self, graph_def: tf.GraphDef, mapping: Mapping[str, str], functions: Mapping[str, Any]
    ) -> None:
        self._graph_def, self._mapping, self._functions = graph_def, mapping, functions
        self._nodes = {node.name: node for node in graph_def.node}
        self._waiting = {node.name for node in graph_def.node if node.op in mapping}

    def replace(self, node: tf.NodeDef) -> None:
        if node.name not in self._waiting:
            return
        self._waiting.remove(node.name)
        target = self._mapping[node.op]
        inputs = [self._described(tensor) for tensor in node.input if not tensor.startswith("^")]
        if callable(self._functions.get(target)):
            self._splice(node, self._functions[target], inputs)
            return
        wanted = _op_def(target).input_arg
        has_lists = any(arg.number_attr or arg.type_list_attr for arg in wanted)
        if len(wanted) != len(inputs) and not has_lists:
            raise ValueError(
                f"custom_ops.{node.op}: {node.name} has {len(inputs)} inputs, but {target} takes "
                f"{len(wanted)}. Map it to a function in network.py"
            )
        _to_stock_op(node, target)
        for arg, (dtype, _) in zip([] if has_lists else wanted, inputs):
            if arg.type_attr and arg.type_attr not in node.attr:
                node.attr[arg.type_attr].type = dtype

    def _described(self, tensor: str) -> tuple[int, tf.TensorShape]:
        """A tensor's type, and its shape as far as the reference noted it."""
        name, _, written = tensor.partition(":")
        source, number = self._nodes[name], int(written or 0)
        self.replace(source)
        shape = tf.TensorShape(None)
        if "_output_shapes" in source.attr:
            shape = tf.TensorShape(source.attr["_output_shapes"].list.shape[number])
        elif source.op == "Const":
            shape = tf.TensorShape(source.attr["value"].tensor.tensor_shape)
        elif source.op in ("Placeholder", "VariableV2") and "shape" in source.attr:
            shape = tf.TensorShape(source.attr["shape"].shape)
        types = list(_output_types(source))
        if number >= len(types):
            raise ValueError(f"what stands in for {name} gives {len(types)} results: give more")
        return types[number], shape

    def _splice(
        self,
        node: tf.NodeDef,
        function: Callable[..., Any],
        inputs: list[tuple[int, tf.TensorShape]],
    ) -> None:
        """Put the function's ops under the node's name, and make the node hand on its results."""
        attrs = {name: _value(attr) for name, attr in node.attr.items() if not name.startswith("_")}
        with tf.Graph().as_default() as scratch, tf.variable_scope(f"{node.name}/mapped"):
            arguments = [tf.placeholder(dtype, shape) for dtype, shape in inputs]
            results = function(list(arguments), attrs)
            results = results if isinstance(results, (list, tuple)) else [results]
            results = [tf.convert_to_tensor(result) for result in results]
        given = {argument.op.name: tensor for argument, tensor in zip(arguments, node.input)}
        for made in scratch.as_graph_def().node:
            if made.name in given:
                made.op = "Identity"
                made.input.append(given[made.name])
                made.attr["T"].type = made.attr["dtype"].type
                del made.attr["dtype"], made.attr["shape"]
            elif made.op == "Const" and arguments:
                # In a loop, a constant must run in the same frame as the rest.
                made.input.append(f"^{arguments[0].op.name}")
            self._graph_def.node.add().CopyFrom(made)
        controls = [name for name in node.input if name.startswith("^")]
        node.op = "IdentityN"
        node.input[:] = [*(result.name for result in results), *controls]
        for name in attrs:
            del node.attr[name]
        node.attr["T"].list.type.extend(each.dtype.base_dtype.as_datatype_enum for each in results)


def _output_types(node: tf.NodeDef) -> Iterator[int]:
    op_def = _op_def(node.op)
    attrs = {attr.name: attr.default_value for attr in op_def.attr}
    attrs.update(node.attr)
    for arg in op_def.output_arg:
        if arg.type_list_attr:
            yield from attrs[arg.type_list_attr].list.type
        else:
            count = attrs[arg.number_attr].i if arg.number_attr else 1
            yield from [arg.type or attrs[arg.type_attr].type] * count


def _value(attr: Any) -> Any:
    """An attribute as a Python value."""
    kinds = {"type": tf.as_dtype, "shape": tf.TensorShape, "tensor": tf.make_ndarray}
    kind = attr.WhichOneof("value") or "list"
    if kind != "list":
        return kinds[kind](getattr(attr, kind)) if kind in kinds else getattr(attr, kind)
    return [
        kinds[field.name](item) if field.name in kinds else item
        for field, items in attr.list.ListFields()
        for item in items
    ]
