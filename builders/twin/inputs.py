"""The reference's live inputs, each as a feature of a record or as a constant."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from recqual.analysis.graph import Graph, Node, Table, TensorInfo
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.graph.state import identity
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.following import Follower, as_text, parsed_fields
from recqual.builders.twin.refusal import refusal
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.core.config.declaration import fits_a_record
from recqual.worker.model.stored import marks

# Guesses, where the graph takes any number: the length of a history, of a sparse list; the ids.
HISTORY_SLOTS, SPARSE_SLOTS, _IDS = 50, 8, 100
_MOST_BUCKETS = 2**31 - 1
_DECODERS = re.compile(r"Decode(Raw|PaddedRaw|Base64|Proto.*|JSONExample|Compressed)|Parse.*")
_NEED_POSITIVE = {"Log", "Log1p", "Sqrt", "Rsqrt"}
_POSITIVE = [f"{1.25**power:.3g}" for power in range(-10, 11)]


@dataclass
class TwinInput:
    key: str
    info: TensorInfo
    # Its table in model.toml. A constant has none.
    declared: dict[str, Any] = field(default_factory=dict)
    constant: bool | float | str | None = None
    separator: str | None = None
    tables: list[Table] = field(default_factory=list)

    @property
    def varies_in_length(self) -> bool:
        return self.separator is not None or bool(self.info.components)

    @property
    def is_guessed(self) -> bool:
        """Whether the graph leaves open something that the twin has to settle."""
        shape = self.info.shape
        return self.varies_in_length or not shape or shape[0] != -1 or -1 in shape[1:]


@dataclass(frozen=True)
class Inputs:
    live: list[TwinInput]
    dead: list[str]
    # Inputs that held whole records, and their format. The fields in them are the twin's inputs.
    unpacked: dict[str, str]


def read_inputs(graph: Graph, vocabularies: dict[str, Vocabulary]) -> Inputs:
    follower = Follower(graph)
    found: list[tuple[FoundFeature, TensorInfo]] = []
    dead, unpacked = [], {}
    for feature in find_features(graph):
        if not feature.live:
            dead += [feature.name] * (feature.name in graph.inputs)
        elif feature.fields:
            unpacked[feature.name] = str(feature.encoding)
            infos = parsed_fields(graph, graph.nodes[node_name(feature.fields[0].tensor)])
            found += [(each, infos[each.name]) for each in feature.fields if each.live]
            dead += [each.name for each in feature.fields if not each.live]
        else:
            found.append((feature, graph.inputs[feature.name]))

    live: dict[str, TwinInput] = {}
    for feature, info in sorted(found, key=lambda each: _natural(each[0].name)):
        source = graph.nodes[node_name(info.tensor)]
        if source.op == "PlaceholderWithDefault" and not info.shape:
            continue  # a switch, such as is_training, stays at its default
        key = re.sub(r"[;=,{}\s]|[^ -~\w]", "_", feature.name.removesuffix(":0")) or "_"
        while key in live:
            key += "_"
        uses = follower.uses(graph.resolve(info.tensor))
        live[key] = TwinInput(key, info, separator=feature.separator, tables=feature.tables)
        if info.shape == () or (info.shape is None and _is_switch(graph, info, uses)):
            live[key].constant = _constant(graph, feature)
        else:
            live[key].declared = _declared(graph, feature, info, uses, vocabularies)
    features = [each for each in live.values() if each.declared]
    if not features:
        raise refusal(graph, "no input with a row a record reaches its outputs")
    _bound_plain_ids([each.declared for each in features])
    return Inputs(list(live.values()), dead, unpacked)


def _natural(name: str) -> list[Any]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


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
        raise refusal(graph, f"{feature.name} is one {feature.dtype}, not a row a record")
    # Dropout compares its rate with random numbers; a chance to keep is first taken from 1.
    direct = [node.op for node, _ in graph.consumers(feature.tensor)]
    return 0.0 if "GreaterEqual" in direct else 1.0


def _declared(
    graph: Graph,
    feature: FoundFeature,
    info: TensorInfo,
    uses: list[Node],
    vocabularies: dict[str, Vocabulary],
) -> dict[str, Any]:
    if feature.encoding == "records" or feature.name == "model_input":
        raise refusal(
            graph,
            f"it takes whole records apart itself, in {feature.name}, and their format cannot be "
            "told. Qualify it as it is, with --saved-model and --tsv",
        )
    if decoder := next((node for node in uses if _DECODERS.fullmatch(node.op)), None):
        raise refusal(
            graph,
            f"{feature.name} is decoded by {decoder.op}, so no records can be made up for it. "
            "Export the model with the decoded tensors as its inputs",
        )
    kind = _type(graph, feature, uses)
    declared = {"type": kind, **_layout(graph, feature, info)}
    if feature.buckets and kind != "float":
        declared["buckets"] = min(feature.buckets, _MOST_BUCKETS)
    if feature.dtype == "bool":
        declared["buckets"] = 2
    if words := _words(graph, feature, kind, uses, vocabularies):
        if kind == "id":
            declared["buckets"] = max(declared.get("buckets", 0), max(map(int, words)) + 1)
        declared["vocabulary"] = words
    return declared | {"branch": ", ".join(feature.consumers)}


def _type(graph: Graph, feature: FoundFeature, uses: list[Node]) -> str:
    dtype = feature.dtype
    if numbers := [node for node in uses if node.op == "StringToNumber"]:
        dtype = numbers[0].attr("out_type", "float32")
    if dtype == "string":
        return "string"
    if "float" in dtype:
        # Some graphs take ids as floats, and cast them.
        return "id" if feature.tables and feature.encoding in ("identity", "modulo") else "float"
    if "int" in dtype or dtype == "bool":
        return "id"
    raise refusal(graph, f"{feature.name} is of type {dtype}, which a record cannot hold")


def _layout(graph: Graph, feature: FoundFeature, info: TensorInfo) -> dict[str, Any]:
    sizes = (info.shape or ())[1:]
    if info.components:
        if len(info.components) != 3 or len(info.shape or (-1, -1)) != 2:
            raise refusal(graph, f"{feature.name} is ragged, or sparse and not of rank 2")
        return {"layout": "pooled", "slots": sizes[0] if sizes and sizes[0] > 0 else SPARSE_SLOTS}
    slots = math.prod(HISTORY_SLOTS if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or not slots or (feature.separator is not None and slots > 1):
        raise refusal(
            graph,
            f"{feature.name} has the shape {list(info.shape or ())}, which a list of values cannot "
            "fill. Export it with at most one open size besides the batch",
        )
    if feature.separator is not None:
        slots = HISTORY_SLOTS
    return {"layout": "sequence", "slots": slots} if slots > 1 else {}


def _words(
    graph: Graph,
    feature: FoundFeature,
    kind: str,
    uses: list[Node],
    vocabularies: dict[str, Vocabulary],
) -> list[str]:
    """The values to generate, where any others would miss most of a table or give NaN."""
    if kind != "string" and feature.encoding == "boundaries":
        first = next(node for node in uses if node.op == "Bucketize")
        if not any(node.op in _NEED_POSITIVE for node in uses[: uses.index(first)]):
            return _in_each_bucket(first.attr("boundaries") or [0.0], kind)
    if kind == "float":
        return _POSITIVE if any(node.op in _NEED_POSITIVE for node in uses) else []
    finds = (node for node in uses if node.op.startswith("LookupTableFind"))
    tables = (identity(graph.flow.sources(node)[0]) for node in finds)
    keys = next((vocabularies[table].keys for table in tables if table in vocabularies), [])
    words = [word for word in map(as_text, keys) if fits_a_record(word, kind)]
    if words and any(node.op.startswith("StringToHashBucket") for node in uses):
        # Unknown words are hashed into the rows after the known ones.
        spare = max((feature.buckets or 0) - len(keys), 0)
        start = max(map(int, words)) + 1 if kind == "id" else 0
        words += map(str, range(start, min(start + 4 * spare, _MOST_BUCKETS)))
    return list(dict.fromkeys(words))


def _in_each_bucket(edges: list[float], kind: str) -> list[str]:
    if kind == "id":
        words = [str(math.ceil(edges[0]) - 1), *(str(math.ceil(edge)) for edge in edges)]
    else:
        step = (edges[-1] - edges[0]) / len(edges) or 1.0
        bounds = [edges[0] - step, *edges, edges[-1] + step]
        words = [f"{(low + high) / 2:.6g}" for low, high in pairwise(bounds)]
    return [word for word in dict.fromkeys(words) if fits_a_record(word, kind)]


def _bound_plain_ids(features: list[dict[str, Any]]) -> None:
    """A number that indexes nothing may be the length of a history, so it stays within one."""
    lengths = [each["slots"] for each in features if "slots" in each and each["type"] != "float"]
    for each in features:
        if each["type"] == "id" and "buckets" not in each:
            each["buckets"] = min(lengths) + 1 if lengths else _IDS
            if lengths and "slots" not in each:
                each["vocabulary"] = list(map(str, range(1, each["buckets"])))
