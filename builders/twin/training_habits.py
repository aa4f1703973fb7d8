"""What exports often keep from training: dropout, batch statistics in batch norm, and BiasAdd."""

from typing import Any

from recqual.analysis.graph import Graph, Node
from recqual.worker.model.stored import marks

# Above any dropout rate; and with any chance to keep added, its floor is 1.
_KEEPS_ALL = 0.999
_FLOAT = 1


def batch_statistics(graph: Graph) -> list[Node]:
    """The live nodes that take a variance over the batch."""
    return [node for node in graph.live() if _is_batch_variance(graph, node)]


def _is_batch_variance(graph: Graph, node: Node) -> bool:
    if node.op.startswith("FusedBatchNorm"):
        return bool(node.attr("is_training", True))
    if node.op not in ("Mean", "Sum") or 0 not in (graph.flow.integers(node, 1) or []):
        return False
    squares = graph.flow.sources(node)[0]
    if squares.op in ("Add", "AddV2"):  # Dice adds its epsilon first
        squares = graph.flow.sources(squares)[0]
    return squares.op == "SquaredDifference" or (
        squares.op == "Square" and graph.flow.sources(squares)[0].op == "Sub"
    )


def switch_dropout_off(graph_def: Any) -> int:
    """Put a constant in the place of each draw, since random scores cannot be compared."""
    draws = [
        n for n in graph_def.node if n.op == "RandomUniform" and n.attr["dtype"].type == _FLOAT
    ]
    for node in draws:
        # It waits for the shape, so as to run in the same branch or loop.
        shape = node.input[0].partition(":")[0]
        constant = graph_def.node.add(
            name=f"{node.name}/keeps_all", op="Const", input=[f"^{shape}"]
        )
        constant.attr["dtype"].type = constant.attr["value"].tensor.dtype = _FLOAT
        constant.attr["value"].tensor.float_val.append(_KEEPS_ALL)
        index_type = node.attr["T"].type
        node.op = "Fill"
        node.input.insert(1, constant.name)
        node.ClearField("attr")
        node.attr["T"].type, node.attr["index_type"].type = _FLOAT, index_type
    return len(draws)


def replace_bias_adds(graph_def: Any) -> int:
    """Make each BiasAdd an AddV2, as production graphs have, in place. It counts the nodes."""
    count = len(_replace_bias_adds_in(graph_def.node))
    for function in graph_def.library.function:
        names = _replace_bias_adds_in(function.node_def)
        marks.rename_results(function, names, "output", "z")
        count += len(names)
    return count


def _replace_bias_adds_in(nodes: Any) -> list[str]:
    names = []
    for node in nodes:
        # With channels first, the bias does not lie along the last axis.
        is_last = "data_format" not in node.attr or node.attr["data_format"].s == b"NHWC"
        if node.op in ("BiasAdd", "BiasAddV1") and is_last:
            node.op = "AddV2"
            node.attr.pop("data_format", None)
            node.attr[marks.BIAS_ADD].b = True
            names.append(node.name)
    return names
