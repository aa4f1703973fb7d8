"""A model's graph beside the reference graph that it stands in for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.flow import reach
from recqual.analysis.graph.nodes import VARIABLE_OPS, heavy_kind, is_stock, node_name

Shape = tuple[int, ...]
# Only `differs` fails. `by rule` is what the rules of a stand-in make different, `deviation` what
# follows from a mapped custom op, and `not judged` a difference in a light op.
Status = Literal["same", "differs", "by rule", "deviation", "not judged"]
_MAPPED = "a mapped custom op accounts for it"


@dataclass(frozen=True)
class Row:
    # inputs, outputs, a kind of heavy op, custom ops, other ops, weights or tables.
    section: str
    item: str
    reference: str
    model: str
    status: Status
    note: str = ""


def compare(reference: Graph, model: Graph, mapped: Mapping[str, str]) -> list[Row]:
    """`mapped` gives, for a custom op of the reference, the stock op or function in its place."""
    mapped = {op: mapped[op] for op in mapped if reference.op_counts[op] > model.op_counts[op]}
    replaced = reference.live(*mapped) if mapped else []
    # What a replacement does with its operands cannot be told from the reference.
    operands = [shape for node in replaced for shape in reference.fixed_shapes(node)]
    looked_up = {table for node in replaced for table in reference.lookups.get(node, ())}
    spare = Counter(tuple(sorted(shape)) for shape in operands)
    spare |= Counter(tuple(sorted((table.rows, table.dim))) for table in looked_up)
    graphs = reference, model
    return [
        _inputs(reference, model),
        *_outputs(reference, model),
        *_ops(reference, model, mapped),
        *_shapes("weights", [[layer.shape for layer in g.layers] for g in graphs], spare),
        *_shapes("tables", [[(t.rows, t.dim) for t in g.tables] for g in graphs], spare),
    ]


def _inputs(reference: Graph, model: Graph) -> Row:
    def described(graph: Graph) -> str:
        if len(graph.inputs) == 1:
            return next(f"{key}: {_type(info)}" for key, info in graph.inputs.items())
        types = Counter(map(_type, graph.inputs.values()))
        return ", ".join(f"{count} {kind}" for kind, count in types.items()) or "none"

    theirs, ours = described(reference), described(model)
    if theirs == ours and reference.inputs.keys() == model.inputs.keys():
        return Row("inputs", "inputs", theirs, ours, "same")
    if list(model.inputs) == ["model_input"]:
        return Row("inputs", "inputs", theirs, ours, "by rule", "a stand-in parses one string")
    return Row("inputs", "inputs", theirs, ours, "not judged")


def _outputs(reference: Graph, model: Graph) -> Iterator[Row]:
    """Outputs are paired by key. A tensor that no signature names takes any that fits."""
    keys = reference.signature.outputs if reference.signature else {}
    left = {key: info for key, info in model.outputs.items() if key not in reference.outputs}
    for key, theirs in sorted(reference.outputs.items(), key=lambda pair: pair[1].shape is None):
        ours, note = model.outputs.get(key), ""
        if ours is None and key not in keys and left:
            partner = max(left, key=lambda each: _fits(theirs, left[each]))
            ours, note = left.pop(partner), f"paired with {partner}"
        status: Status = "same" if ours and _fits(theirs, ours) else "differs"
        yield Row("outputs", key, _type(theirs), _type(ours), status, note)
    for key, extra in left.items():
        yield Row("outputs", key, _type(None), _type(extra), "differs")


def _fits(theirs: TensorInfo, ours: TensorInfo) -> bool:
    """As far as the reference states it. The batch size is no part of a model."""
    if theirs.dtype not in ("unknown", ours.dtype):
        return False
    if theirs.shape is None:
        return True
    if ours.shape is None or len(ours.shape) != len(theirs.shape):
        return False
    return all(a in (-1, b) for a, b in zip(theirs.shape[1:], ours.shape[1:], strict=True))


def _type(info: TensorInfo | None) -> str:
    if info is None:
        return "none"
    shape = "" if info.shape is None else str(list(info.shape))
    return f"{info.dtype.replace('unknown', '')} {shape}".strip() or "not stated"


def _ops(reference: Graph, model: Graph, mapped: Mapping[str, str]) -> Iterator[Row]:
    theirs, ours = reference.op_counts, model.op_counts
    any_op_may_be_added = not all(map(is_stock, mapped.values()))
    # Each heavy op as counts on either side of the first table or layer.
    wanted = _by_side(reference, mapped)
    found = _by_side(model, {})
    for op in sorted({*theirs, *ours, *filter(heavy_kind, mapped.values())}):
        kind = heavy_kind(op)
        status: Status = "same" if theirs[op] == ours[op] else "differs"
        note = ""
        if op in mapped:
            status, note = "deviation", f"mapped to {mapped[op]}"
        elif kind:
            inner, outer = (found[op, side] - wanted[op, side] for side in (True, False))
            if inner < 0 or outer < 0 or (inner and not any_op_may_be_added):
                status, note = "differs", _heavy_note(op, theirs[op], wanted, found)
            elif inner or op in mapped.values():
                status, note = "deviation", _MAPPED
            elif outer:
                status, note = "by rule", f"the parser adds {outer}"
        elif is_stock(op) and status == "differs":
            status = "not judged"
            if op in ("BiasAdd", "AddV2") and theirs["BiasAdd"] > ours["BiasAdd"]:
                status, note = "by rule", "a stand-in adds biases with AddV2"
        section = kind or ("other ops" if is_stock(op) else "custom ops")
        yield Row(section, op, str(theirs[op]), str(ours[op]), status, note)


def _heavy_note(
    op: str, listed: int, wanted: Counter[tuple[str, bool]], found: Counter[tuple[str, bool]]
) -> str:
    if extra := wanted[op, True] + wanted[op, False] - listed:
        return f"mapped custom ops need {extra} more than the reference has"
    if wanted[op, False] == found[op, False] or not (wanted[op, True] or found[op, True]):
        return ""
    return (
        f"on the inputs alone {wanted[op, False]} in the reference and {found[op, False]} here; "
        f"with tables or weights {wanted[op, True]} and {found[op, True]}"
    )


def _by_side(graph: Graph, mapped: Mapping[str, str]) -> Counter[tuple[str, bool]]:
    """Live ops by whether they work with anything learnt. A parser's ops never do."""
    users: dict[str, list[Node]] = {node.name: [] for node in graph.live()}
    for node in graph.live():
        for tensor in node.inputs:
            users[node_name(tensor)].append(node)
    starts: Iterable[Node] = (
        node
        for node in graph.live()
        if node.op in VARIABLE_OPS
        or node in graph.lookups
        or heavy_kind(mapped.get(node.op, node.op)) in ("matmuls", "convolutions")
    )
    learnt = reach(starts, lambda node: users[node.name])
    return Counter((mapped.get(node.op, node.op), node in learnt) for node in graph.live())


def _shapes(section: str, sides: list[list[Shape]], spare: Counter[Shape]) -> Iterator[Row]:
    theirs, ours = map(Counter, sides)
    for shape in dict.fromkeys([*theirs, *ours]):
        gap = abs(theirs[shape] - ours[shape])
        status: Status = "differs" if gap else "same"
        if 0 < gap <= spare[tuple(sorted(shape))]:
            status = "deviation"
        note = _MAPPED if status == "deviation" else ""
        yield Row(section, str(list(shape)), str(theirs[shape]), str(ours[shape]), status, note)
