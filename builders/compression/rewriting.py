"""One built-in variant of a graph."""

from dataclasses import dataclass

from recqual.analysis.graph import Graph
from recqual.analysis.pruning import prunable
from recqual.analysis.storage import storage
from recqual.builders.compression.draft import CannotRewrite, Draft, Step, add_saver, plain_steps
from recqual.builders.compression.tables import narrow, obstacle
from recqual.builders.variant_label import read_label
from recqual.core.errors import Unavailable


@dataclass(frozen=True)
class Rewritten:
    saved_model: bytes
    steps: list[Step]
    changed: list[str]
    left: dict[str, str]  # why, by table or weight


def rewrite(graph: Graph, name: str, prune_pct: float) -> Rewritten:
    if label := read_label(graph.path):
        raise CannotRewrite(f"that is the variant {label.name}, not an original")
    if name != "pruned" and not graph.tables:
        raise Unavailable("it has no embedding table")
    if problems := storage(graph).problems:
        raise CannotRewrite(problems[0])
    draft = Draft(graph)
    steps = plain_steps(draft)
    if name == "pruned":
        changed, left = _prune(graph, steps, prune_pct)
    else:
        left = {t.name: why for t in graph.tables if (why := obstacle(draft, t, steps))}
        changed = [table.name for table in graph.tables if table.name not in left]
        for table in graph.tables:
            if table.name not in left:
                narrow(draft, table, steps, name)
    if not changed and left:
        raise CannotRewrite("; ".join(f"{key}: {why}" for key, why in list(left.items())[:3]))
    if not changed:
        raise Unavailable("it has no weight matrix")
    add_saver(draft, steps)
    return Rewritten(draft.serialised(), steps, changed, left)


def _prune(graph: Graph, steps: list[Step], percent: float) -> tuple[list[str], dict[str, str]]:
    variables = prunable(graph)
    keys = {variable.stored_as for variable in variables}
    for step in steps:
        if step.key in keys:
            step.encoding, step.prune_pct = "pruned", percent
    held = [graph.nodes[table.nodes[0]] for table in graph.tables]
    held += [source for layer in graph.layers for source in graph.flow.sources(layer.node)]
    frozen = [n.name for n in held if n.op == "Const" and len(n.declared_shape or ()) > 1]
    return [each.name for each in variables], dict.fromkeys(frozen, "it is a constant of the graph")
