"""BiasAdd as AddV2, which is what production graphs have."""

from typing import Any


def replace_bias_adds(graph_def: Any) -> int:
    """Change `graph_def` in place, and count the nodes."""
    count = len(_replace(graph_def.node))
    for function in graph_def.library.function:
        # In a function's body, a tensor is named after its op's output.
        renamed = {f"{name}:output:0": f"{name}:z:0" for name in _replace(function.node_def)}
        for node in function.node_def:
            node.input[:] = [renamed.get(tensor, tensor) for tensor in node.input]
        function.ret.update({key: renamed.get(each, each) for key, each in function.ret.items()})
        count += len(renamed)
    return count


def _replace(nodes: Any) -> list[str]:
    names = []
    for node in nodes:
        # With channels first, the bias does not lie along the last axis.
        is_last = "data_format" not in node.attr or node.attr["data_format"].s == b"NHWC"
        if node.op in ("BiasAdd", "BiasAddV1") and is_last:
            node.op = "AddV2"
            node.attr.pop("data_format", None)
            names.append(node.name)
    return names
