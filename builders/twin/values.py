"""What an input is as a feature of a record: its type, its layout and the values to draw for it."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.state import identity
from recqual.analysis.inspection.features import FoundFeature
from recqual.analysis.inspection.following import as_text
from recqual.builders.twin import NoTwin
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.core.config.declaration import fits_a_record
from recqual.worker.model.stored import marks

# Guesses, where the graph takes any number: the length of a history, of a sparse list; the ids.
HISTORY_SLOTS, SPARSE_SLOTS, _IDS = 50, 8, 100
_MOST_BUCKETS = 2**31 - 1
_LEAST_HASHED_IDS = 64  # fewer may all fall into one bucket
_DECODERS = re.compile(r"Decode(Raw|PaddedRaw|Base64|Proto.*|JSONExample|Compressed)|Parse.*")
_NEED_POSITIVE = {"Log", "Log1p", "Sqrt", "Rsqrt", "Reciprocal"}
POSITIVE = [f"{1.25**power:.3g}" for power in range(-10, 11)]
_UNWRITABLE = ",;\0\t\r\n"


@dataclass(eq=False)
class TwinInput:
    key: str
    info: TensorInfo
    found: FoundFeature
    # Its table in model.toml, if a record holds it.
    declared: dict[str, Any] = field(default_factory=dict)
    # Its entry in [network.derived], such as {"mask": "history"}.
    derived: dict[str, str] = field(default_factory=dict)
    constant: bool | float | str | None = None
    varies_in_length: bool = False
    is_unused: bool = False  # only its shape reaches an output


def declaration(
    graph: Graph,
    feature: FoundFeature,
    info: TensorInfo,
    uses: list[Node],
    vocabularies: dict[str, Vocabulary],
) -> dict[str, Any]:
    """Its table in model.toml, and under `escaped` the characters that its words must escape."""
    if feature.encoding == "records" or feature.name == "model_input":
        raise NoTwin(
            graph,
            f"it takes whole records apart itself, in {feature.name}, and their format cannot be "
            "told",
            "Qualify it as it is, with --saved-model and --tsv",
        )
    if decoder := next((node for node in uses if _DECODERS.fullmatch(node.op)), None):
        raise NoTwin(
            graph,
            f"{feature.name} is decoded by {decoder.op}, so no records can be made up for it",
            "Export the model with the decoded tensors as its inputs",
        )
    kind, keys = _type(graph, feature, uses), known_keys(graph, uses, vocabularies)
    # -1 marks a missing value. Other integers that no id can be are written as words.
    if kind == "id" and any(type(key) is int and not -1 <= key < _MOST_BUCKETS for key in keys):
        kind = "string"
    declared = {"type": kind, **_layout(graph, feature, info)}
    if feature.buckets and kind != "float":
        declared["buckets"] = min(feature.buckets, _MOST_BUCKETS)
    if feature.dtype == "bool":
        declared["buckets"] = 2
    elif kind == "id" and feature.encoding == "hash":
        declared["buckets"] = max(declared.get("buckets", 0), _LEAST_HASHED_IDS)
    known = list(map(as_text, keys))
    if kind == "string" and (escaped := _to_escape(known)):
        escapes = {ord(each): marks.escape(each) for each in escaped}
        declared["escaped"], known = escaped, [word.translate(escapes) for word in known]
    if words := _words(feature, kind, uses, known):
        if kind == "id":
            # A real id is below the same power of two as its stand-in, so real records still fit.
            most = max(map(int, words))
            if most >= declared.get("buckets", 0):
                declared["buckets"] = min(2 ** most.bit_length(), _MOST_BUCKETS)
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
    raise NoTwin(graph, f"{feature.name} is of type {dtype}, which a record cannot hold")


def _layout(graph: Graph, feature: FoundFeature, info: TensorInfo) -> dict[str, Any]:
    sizes = (info.shape or ())[1:]
    if info.components:
        return {"layout": "pooled", "slots": sizes[0] if sizes and sizes[0] > 0 else SPARSE_SLOTS}
    slots = math.prod(HISTORY_SLOTS if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or not slots or (feature.separator is not None and slots > 1):
        raise NoTwin(
            graph,
            f"{feature.name} has the shape {list(info.shape or ())}, which a list of values cannot "
            "fill",
            "Export it with at most one open size besides the batch",
        )
    if feature.separator is not None:
        slots = HISTORY_SLOTS
    return {"layout": "sequence", "slots": slots} if slots > 1 else {}


def known_keys(graph: Graph, uses: list[Node], vocabularies: dict[str, Vocabulary]) -> list[Any]:
    """Of all the vocabularies in which its values are looked up as they are."""
    finds = (node for node in uses if node.op.startswith("LookupTableFind"))
    tables = (identity(graph.flow.sources(node)[0]) for node in finds)
    keys = [key for table in tables if table in vocabularies for key in vocabularies[table].keys]
    return [key for key in dict.fromkeys(keys) if type(key) is type(keys[0])]


def _to_escape(words: list[str]) -> str:
    text = "".join(words)
    found = "".join(each for each in _UNWRITABLE if each in text)
    found += " " * any(word.endswith(" ") for word in words)  # which a TSV's reader trims
    return found + "%" * bool(found and "%" in text)


def _words(feature: FoundFeature, kind: str, uses: list[Node], keys: list[str]) -> list[str]:
    """The values to generate, where any others would miss most of a table or give NaN."""
    if kind != "string" and feature.encoding == "boundaries":
        first = next(node for node in uses if node.op == "Bucketize")
        if not any(node.op in _NEED_POSITIVE for node in uses[: uses.index(first)]):
            values = in_each_bucket(first.attr("boundaries") or [0.0], kind)
            return [word for word in dict.fromkeys(values) if fits_a_record(word, kind)]
    if kind == "float":
        return POSITIVE if any(node.op in _NEED_POSITIVE for node in uses) else []
    words = [word for word in keys if fits_a_record(word, kind)]
    if words and any(node.op.startswith("StringToHashBucket") for node in uses):
        # Unknown words are hashed into the rows after the known ones.
        spare = max((feature.buckets or 0) - len(keys), 0)
        start = max(map(int, words)) + 1 if kind == "id" else 0
        words += map(str, range(start, min(start + 4 * spare, _MOST_BUCKETS)))
    return list(dict.fromkeys(words))


def in_each_bucket(edges: list[float], kind: str) -> list[str]:
    if kind == "id":
        return [str(math.ceil(edges[0]) - 1), *(str(math.ceil(edge)) for edge in edges)]
    step = (edges[-1] - edges[0]) / len(edges) or 1.0
    bounds = [edges[0] - step, *edges, edges[-1] + step]
    return [f"{(low + high) / 2:.6g}" for low, high in pairwise(bounds)]


def bound_plain_ids(features: list[dict[str, Any]]) -> None:
    """A number that indexes nothing may be the length of a history, so it stays within one."""
    lengths = [each["slots"] for each in features if "slots" in each and each["type"] != "float"]
    for each in features:
        if each["type"] == "id" and "buckets" not in each:
            each["buckets"] = min(lengths) + 1 if lengths else _IDS
            if lengths and "slots" not in each:
                each["vocabulary"] = list(map(str, range(1, each["buckets"])))
