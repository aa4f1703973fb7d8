"""Telling what only training needs from the outputs, which a graph need not declare."""

import re
from collections.abc import Iterable

from recqual.analysis.graph.flow import Flow, is_alias, reach
from recqual.analysis.graph.nodes import SHAPE_QUERIES, SOURCE_OPS, VARIABLE_OPS, Node, node_name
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


_CHORE = re.compile(
    r"Assign.*|Save.*|Restore.*|ShardedFilename|MergeV2Checkpoints|.*Summary(V2)?"
    r"|(Var)?Is(Variable)?Initialized(Op)?|InitializeTable.*|LookupTable(Import|Insert).*"
)
_NO_RESULT = {"Assert", "NoOp", "Switch", "Exit", *SHAPE_QUERIES, *SOURCE_OPS}
_SCORES = {"Sigmoid", "Softmax"}
# What a head without a sigmoid ends in. Beside scores, other loose ends are left-overs.
_HEADS = {"Identity", "BiasAdd", "Squeeze", "PartitionedCall", "StatefulPartitionedCall"}
_DECISION = re.compile(r"Round|Rint|ArgMax|Greater(Equal)?|Less(Equal)?")
_LOSS_OP = re.compile(r".*CrossEntropy.*|.*Loss")
# TensorFlow's own losses and metrics are ordinary ops, under these scopes.
_LOSS_SCOPE = re.compile(
    r"(^|/)(\w*loss(es)?|\w*cross_?entropy|auc|accuracy|metrics)(_\d+)?(/|$)", re.IGNORECASE
)


def likely_outputs(nodes: dict[str, Node]) -> list[str]:
    """The last values computed from an input, other than savers, summaries, losses and updates."""
    walk = _Walk(nodes)
    fed = walk.values_after(name for name, node in nodes.items() if node.op in SOURCE_OPS)
    results = fed - walk.after(
        name for name, node in nodes.items() if _CHORE.fullmatch(node.op) or is_training_op(node)
    )
    # A gate or an attention weight is no score: something learnt still follows it.
    inner = walk.before(walk.learned & results)
    scores = {name for name in results - inner if nodes[name].op in _SCORES}
    scored = walk.after(scores)
    decisions = walk.after(name for name in scored if _DECISION.fullmatch(nodes[name].op))
    last = _last(walk, results - decisions - _losses(walk, results)) or _last(walk, results)
    # What only a loss, a summary or an update reads is a result only if nothing else is.
    ends = [name for name in last if not walk.users[name]]
    if not scores:
        return ends or last
    chosen = {name for name in ends if name in scored or nodes[name].op in _HEADS}
    chosen |= {name for name in scores - walk.before(chosen) if not nodes[name].caller}
    return [name for name in nodes if name in chosen] or ends or last


class _Walk:
    def __init__(self, nodes: dict[str, Node]) -> None:
        self.nodes = nodes
        self.users: dict[str, list[str]] = {name: [] for name in nodes}
        for name in nodes:
            for source in self.sources(name):
                self.users[source].append(name)
        parameters = (
            name
            for name, node in nodes.items()
            if node.op in VARIABLE_OPS
            or (node.op == "Const" and len(node.declared_shape or ()) > 1)
        )
        held = reach(parameters, lambda name: [u for u in self.users[name] if is_alias(nodes[u])])
        # The nodes that work with what was learnt.
        self.learned = {user for name in held for user in self.users[name]}

    def sources(self, name: str) -> list[str]:
        return list(map(node_name, self.nodes[name].inputs))

    def after(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, self._next)

    def values_after(self, starts: Iterable[str]) -> set[str]:
        """Not what follows from a shape alone, such as a batch of zeros."""
        return reach(starts, lambda n: [] if self.nodes[n].op in SHAPE_QUERIES else self._next(n))

    def _next(self, name: str) -> list[str]:
        caller = self.nodes[name].caller
        return [*self.users[name], caller] if caller else self.users[name]

    def before(self, starts: Iterable[str]) -> set[str]:
        return reach(starts, self.sources)


def _losses(walk: _Walk, results: set[str]) -> set[str]:
    """Losses and metrics, their labels, and all that is computed from either."""
    nodes = walk.nodes
    model = walk.before(n for n in results if n in walk.learned or nodes[n].op in _SCORES)
    tail = results - model
    losses = {name for name in tail if _is_loss(nodes[name], nodes)}
    labels = {name for name in walk.before(losses) & tail if nodes[name].op in SOURCE_OPS}
    return walk.after(losses | labels)


def _is_loss(node: Node, nodes: dict[str, Node]) -> bool:
    if _LOSS_OP.fullmatch(node.op) or _LOSS_SCOPE.search(node.name):
        return True
    if node.op not in ("Mean", "Sum") or len(node.inputs) != 2 or node.attr("keep_dims"):
        return False
    # No score is summed over the batch. Axis 0 of a stack is not the batch.
    values, axes = (nodes[node_name(tensor)] for tensor in node.inputs)
    return values.op != "Pack" and (axes.op == "Range" or 0 in (axes.constant() or []))


def _last(walk: _Walk, results: set[str]) -> list[str]:
    nodes = walk.nodes
    awaited = {name for node in nodes.values() for name in node.control_inputs}
    read_calls = {
        source.caller
        for node in nodes.values()
        for source in (nodes[name] for name in walk.sources(node.name))
        if source.caller != node.caller
    }
    # Inputs that meet nothing learnt, such as a parsed label, end nowhere of interest.
    computed = walk.after(walk.learned) if walk.learned & results else results
    return [
        name
        for name, node in nodes.items()
        if name in results and name in computed and not node.caller and node.op not in _NO_RESULT
        if name not in awaited and name not in read_calls and results.isdisjoint(walk.users[name])
    ]
