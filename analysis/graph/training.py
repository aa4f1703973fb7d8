"""What only training needs: optimisers, gradients and slot variables."""

import re

from recqual.analysis.graph.flow import Flow
from recqual.analysis.graph.nodes import VARIABLE_OPS, Node, node_name
from recqual.analysis.graph.state import Variable

_OPTIMISER = re.compile(r"(Kv)?(Resource)?(Sparse)?Apply[A-Z]\w*")
_GRADIENT = re.compile(
    r"\w*(Grad(V\d|WithArgmax)?|Backprop\w*)|BroadcastGradientArgs|SymbolicGradient"
)
# The names below are TensorFlow's own, and all that marks a gradient made of ordinary ops, or a
# slot whose optimiser is gone.
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_SLOT_NAME = re.compile(r"(Ada(m|max|grad|gradDA|delta)|Proximal\w+|Ftrl|Momentum|RMSProp)(_\d+)?")
_SLOT_KEY = re.compile(r"\.OPTIMIZER_SLOT/|(^|/)optimizer/")


def is_training_op(node: Node) -> bool:
    return bool(
        _OPTIMISER.fullmatch(node.op)
        or _GRADIENT.fullmatch(node.op)
        or _GRADIENT_SCOPE.search(node.name)
    )


def training_nodes(flow: Flow, variables: list[Variable]) -> list[Node]:
    nodes = flow.nodes
    # An optimiser takes the variable first and its slots next, by reference.
    slots = {
        node_name(tensor)
        for node in nodes.values()
        if _OPTIMISER.fullmatch(node.op)
        for tensor in node.inputs[1:]
    }
    for variable in variables:
        for name in variable.nodes:
            owner, _, last = name.rpartition("/")
            if _SLOT_KEY.search(variable.stored_as or "") or (
                owner in nodes and nodes[owner].op in VARIABLE_OPS and _SLOT_NAME.fullmatch(last)
            ):
                slots.add(name)
    return [
        node
        for node in nodes.values()
        if is_training_op(node) or (node.op in VARIABLE_OPS and node.name in slots)
    ]
