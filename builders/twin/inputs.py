"""The reference's live inputs, each as a feature, a description of one, or a constant."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.nodes import VARIABLE_OPS, node_name
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.fields import Field, loop_around, parsed_fields
from recqual.analysis.inspection.following import Follower
from recqual.builders.twin import NoTwin, values
from recqual.builders.twin.companions import Companions, with_sparse_parts_joined
from recqual.builders.twin.values import TwinInput
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.worker.model.stored import marks
from recqual.worker.named_inputs import Column

# The most values that any record of the user's traffic has in each of these columns.
Longest = Callable[[list[Column]], dict[str, int]]


@dataclass(frozen=True)
class Inputs:
    live: list[TwinInput]
    dead: list[str]
    # Inputs that held whole records. The fields in them are the twin's inputs.
    unpacked: dict[str, FoundFeature]

    @property
    def features(self) -> list[TwinInput]:
        return [each for each in self.live if each.declared]

    @property
    def example_fields(self) -> dict[str, str]:
        """Each feature's key in the tf.Example, if the reference takes that in the usual way."""
        fields = {each.key: each for each in self.live if isinstance(each.info, Field)}
        is_usual = [each.encoding for each in self.unpacked.values()] == ["tf.Example"]
        names = {key: e.info.key for key, e in fields.items() if isinstance(e.info, Field)}
        for each in fields.values():
            is_usual &= bool(each.declared) and not getattr(each.info, "is_from_loop", False)
        # A mask or a length that is made of a field would be an input of its own.
        for each in self.live:
            is_usual &= not any(each.derived.get(kind) in fields for kind in ("mask", "length"))
        return names if is_usual and len(set(names.values())) == len(names) else {}


def read_inputs(
    graph: Graph, vocabularies: dict[str, Vocabulary], longest: Longest | None = None
) -> Inputs:
    found: list[tuple[FoundFeature, TensorInfo]] = []
    dead, unpacked = [], {}
    for feature in find_features(graph):
        if not feature.live:
            dead += [feature.name] if feature.name in graph.inputs else []
        elif feature.fields:
            unpacked[feature.name] = feature
            infos = {i.tensor: i for parser in feature.parsers for i in _fields(graph, parser)}
            found += [(each, infos[each.tensor]) for each in feature.fields if each.live]
            dead += [each.name for each in feature.fields if not each.live]
        else:
            found.append((feature, graph.inputs[feature.name]))

    live: dict[str, TwinInput] = {}
    for feature, info in sorted(with_sparse_parts_joined(graph, found), key=_natural):
        source = graph.nodes[node_name(info.tensor)]
        if source.op == "PlaceholderWithDefault" and not info.shape:
            continue  # a switch, such as is_training, stays at its default
        key = feature_key(feature.name)
        while key in live:
            key += "_"
        live[key] = TwinInput(key, info, feature)
    inputs = Inputs([part for each in live.values() for part in _parts(each)], dead, unpacked)

    follower = Follower(graph)
    companions = Companions(graph, follower)
    companions.find_row_splits(inputs.live)
    for each in inputs.live:
        if each.derived.keys() <= {"values"}:
            _declare(graph, follower, each, vocabularies)
    companions.find_masks_and_lengths(inputs.features)
    if not inputs.features:
        raise NoTwin(graph, "no input with one row per record reaches its outputs")
    companions.tie_lengths(inputs.live)
    for each in inputs.features:
        if each.info.components and (rows := companions.sparse_rows(each)) > 1:
            guessed = [key for key in each.declared.get("guessed", ()) if key != "slots"]
            each.declared |= {
                "layout": "sequence",
                "slots": rows,
                "least": rows,
                "guessed": guessed,
            }
            each.sparse_rows, each.varies_in_length = rows, False
    if longest:
        _take_lengths(inputs, longest)
    values.bound_plain_ids([each.declared for each in inputs.features])
    return inputs


def _take_lengths(inputs: Inputs, longest: Longest) -> None:
    """In place of those that were guessed. Lists that are tied get the same."""
    open_lists = [each for each in inputs.features if "slots" in each.declared.get("guessed", ())]
    names, columns = inputs.example_fields, []
    for each in open_lists:
        column = Column(each.key, names.get(each.key, each.key), each.info.dtype, None, False)
        example = marks.EXAMPLES if names else None
        columns.append(replace(column, separator=each.found.separator, example=example))
    found, slots = longest(columns) if columns else {}, dict[str, int]()
    for each in open_lists:
        leader, step = (
            each.declared.get("length_of", each.key),
            marks.step_size(each.info.shape or ()),
        )
        slots[leader] = max(slots.get(leader, step), -(-found[each.key] // step) * step)
    for each in open_lists:
        each.declared["slots"] = slots[each.declared.get("length_of", each.key)]
        each.declared["guessed"] = [key for key in each.declared["guessed"] if key != "slots"]


def feature_key(name: str) -> str:
    return re.sub(r"[;=,{}\s]|[^ -~\w]", "_", name.removesuffix(":0")) or "_"


def _fields(graph: Graph, parser: Node) -> list[Field]:
    if any(node.op in VARIABLE_OPS for node in loop_around(graph, parser)):
        raise NoTwin(
            graph,
            f"the loop around {parser.name} both parses records and uses weights",
            "Export it with the parsing in a loop of its own",
        )
    return list(parsed_fields(graph, parser).values())


def _natural(found: tuple[FoundFeature, TensorInfo]) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", found[0].name)]


def _parts(whole: TwinInput) -> list[TwinInput]:
    """A ragged input is its values and its splits, and a dense feature list has its lengths."""
    info, key = whole.info, whole.key
    more = []
    if info.splits_dtype:
        whole.info = replace(info, shape=(-1,), components=(), splits_dtype=None)
        whole.derived = {"values": key}
        more = [
            ("value_splits" if n else "row_splits", t) for n, t in enumerate(info.components[1:])
        ]
    elif isinstance(info, Field) and info.lengths:
        more = [("length", info.lengths)]
    dtype = info.splits_dtype or "int64"
    return [whole] + [
        TwinInput(f"{key}/{kind}", TensorInfo(t, dtype, (-1,)), whole.found, derived={kind: key})
        for kind, t in more
    ]


def _declare(
    graph: Graph, follower: Follower, each: TwinInput, vocabularies: dict[str, Vocabulary]
) -> None:
    info, uses = each.info, follower.uses(graph.resolve(each.info.tensor))
    if info.shape == () or (info.shape is None and _is_switch(graph, info, uses)):
        each.constant = _constant(graph, each.found)
        return
    if rates := _rates(graph, info):
        each.constant = rates
        return
    each.declared = values.declaration(graph, each.found, info, uses, vocabularies)
    if each.derived:
        each.declared |= values.POOLED
    each.varies_in_length = bool(
        each.derived or info.components or each.found.separator is not None
    )
    each.is_unused = not follower.ahead([info.tensor])


def _is_switch(graph: Graph, info: TensorInfo, uses: list[Node]) -> bool:
    """For a placeholder without a shape: is it a training flag or a dropout rate?"""
    sources = (source for node in uses[:8] for source in graph.flow.sources(node))
    drawn = (s for node in sources for s in (node, *graph.flow.sources(node)))
    near = (s for node in drawn for s in (node, *graph.flow.sources(node)))
    return info.dtype == "bool" or any(node.op == "RandomUniform" for node in near)


def _constant(graph: Graph, feature: FoundFeature) -> bool | float | str:
    if feature.dtype == "bool":
        return False
    if "int" in feature.dtype:
        return marks.BATCH_SIZE
    if "float" not in feature.dtype:
        raise NoTwin(graph, f"{feature.name} is one {feature.dtype}, not one row per record")
    return _no_dropout(graph, feature.tensor)


def _no_dropout(graph: Graph, tensor: str) -> float:
    """Dropout compares its rate with random numbers; a chance to keep is first taken from 1."""
    return 0.0 if "GreaterEqual" in (node.op for node, _ in graph.consumers(tensor)) else 1.0


def _rates(graph: Graph, info: TensorInfo) -> list[float]:
    """For a vector of which only single values are read, which cannot be a row for each record."""
    if "float" not in info.dtype or info.components or len(info.shape or ()) > 1:
        return []
    found: dict[int, float] = {}
    for node, _ in graph.consumers(info.tensor):
        place = graph.flow.integers(node, 1) or []
        if node.op == "Unpack" and not node.attr("axis"):
            found |= {n: _no_dropout(graph, f"{node.name}:{n}") for n in range(node.attr("num"))}
        elif node.op == "StridedSlice" and node.attr("shrink_axis_mask") and len(place) == 1:
            found[place[0]] = _no_dropout(graph, node.name)
        else:
            return []
    count = max([*(info.shape or ()), *(at + 1 if at >= 0 else -at for at in found)])
    return [found.get(at, found.get(at - count, 1.0)) for at in range(count)]
