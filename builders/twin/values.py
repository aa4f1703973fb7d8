"""What an input is as a feature of a record: its type, its layout and the values to draw for it."""

import math
import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from recqual.analysis.graph import Graph, Node, TensorInfo
from recqual.analysis.graph.nodes import is_stock
from recqual.analysis.graph.state import identity
from recqual.analysis.inspection.features import FoundFeature, separator_of
from recqual.analysis.inspection.following import as_text
from recqual.analysis.storage import storage
from recqual.builders.twin import NoTwin
from recqual.builders.twin.vocabularies import Vocabulary
from recqual.core.config.declaration import fits_a_record
from recqual.worker.model.stored import marks

# Guesses, where the graph takes any number: the length of a history; the ids; a sparse list.
HISTORY_SLOTS, _IDS = 50, 100
POOLED = {"layout": "pooled", "slots": 8, "guessed": ("slots",)}
_IDS_OF_A_CUSTOM_OP = 100_000
_KEYS, _MOST_PAIRS = 20, 10_000  # of a list of key:value pairs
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
    constant: bool | float | str | list[float] | None = None
    varies_in_length: bool = False
    sparse_rows: int = 1  # that each record has
    is_unused: bool = False  # only its shape reaches an output


def declaration(
    graph: Graph,
    feature: FoundFeature,
    info: TensorInfo,
    uses: list[Node],
    vocabularies: dict[str, Vocabulary],
) -> dict[str, Any]:
    """Its table in model.toml. `escaped` has the characters that its words must escape, and
    `guessed` the keys that the graph leaves open."""
    if feature.encoding == "records" or feature.name == "model_input":
        raise NoTwin(
            graph,
            f"it parses whole records itself, in {feature.name}, and their format is unknown",
            _as_it_is(graph),
        )
    if decoder := next((node for node in uses if _DECODERS.fullmatch(node.op)), None):
        raise NoTwin(
            graph,
            f"{feature.name} is decoded by {decoder.op}, so no records can be generated for it",
            _as_it_is(graph),
        )
    kind, keys = _type(graph, feature, uses), known_keys(graph, uses, vocabularies)
    if pairs := _pairs(graph, feature, uses):
        kind, keys = "string", pairs
    elif kind == "string" and not feature.encoding and _is_compared(graph, uses):
        keys = list(map(str, range(1, _KEYS + 1)))
    # -1 marks a missing value. Other integers that no id can be are written as words.
    if kind == "id" and any(type(key) is int and not -1 <= key < _MOST_BUCKETS for key in keys):
        kind = "string"
    declared = {
        "type": kind,
        **_layout(graph, feature, info, None if pairs else _parts(graph, uses)),
    }
    if feature.buckets and kind != "float":
        declared["buckets"] = min(feature.buckets, _MOST_BUCKETS)
    if feature.dtype == "bool":
        declared["buckets"] = 2
    elif kind == "id" and feature.encoding == "hash":
        declared["buckets"] = max(declared.get("buckets", 0), _LEAST_HASHED_IDS)
    elif kind == "id" and not feature.buckets and not all(is_stock(node.op) for node in uses):
        declared["buckets"] = _IDS_OF_A_CUSTOM_OP
        declared["guessed"] = [*declared.get("guessed", ()), "buckets"]
    known = list(map(as_text, keys))
    if kind == "string" and (escaped := _to_escape(known)):
        escapes = {ord(each): marks.escape(each) for each in escaped}
        declared["escaped"], known = escaped, [word.translate(escapes) for word in known]
    if words := known if pairs else _words(feature, kind, uses, known):
        if kind == "id":
            # A real id is below the same power of two as its stand-in, so real records still fit.
            most = max(map(int, words))
            if most >= declared.get("buckets", 0):
                declared["buckets"] = min(2 ** most.bit_length(), _MOST_BUCKETS)
        declared["vocabulary"] = words
    return declared | {"branch": ", ".join(feature.consumers)}


def _as_it_is(graph: Graph) -> str:
    if graph.path.is_dir() and graph.signature and not storage(graph).problems:
        return "Qualify it as it is, with --saved-model and --requests"
    return (
        "This copy has no weights or no signature, so it cannot be served as it is either. Export "
        "a SavedModel with both, and qualify that with --saved-model and --requests"
    )


def _parts(graph: Graph, uses: list[Node]) -> int | None:
    """Into how many its last split must cut each string, if a Reshape says so."""
    splits = [node for node in uses if separator_of(graph, node) is not None]
    for node, position in graph.consumers(f"{splits[-1].name}:1") if splits else ():
        shape = graph.flow.integers(node, 1) if (node.op, position) == ("Reshape", 0) else None
        if shape and shape[-1] > 1:
            return shape[-1]
    return None


def _pairs(graph: Graph, feature: FoundFeature, uses: list[Node]) -> list[str]:
    """The values of a list that the graph splits again, such as `id:weight`. Each is a number."""
    inner = {separator_of(graph, node) for node in uses} - {None, feature.separator}
    if not inner:
        return []
    count = (feature.buckets or _IDS) * (4 if feature.hashed else 1)
    keys, others = _KEYS if _is_compared(graph, uses) else count, (_parts(graph, uses) or 2) - 1
    numbers = range(1, min(count, _MOST_PAIRS))
    return [
        str(min(inner, key=str)).join([str((n - 1) % keys + 1), *[str(n)] * others])
        for n in numbers
    ]


def _is_compared(graph: Graph, uses: list[Node]) -> bool:
    """With another input, as a key is with those of a list of pairs."""
    tests = (node for node in uses if node.op == "Equal")
    return any(not any(map(graph.is_fixed, graph.flow.sources(node))) for node in tests)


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


def _layout(
    graph: Graph, feature: FoundFeature, info: TensorInfo, parts: int | None
) -> dict[str, Any]:
    sizes = (info.shape or ())[1:]
    if info.components:
        return {"layout": "pooled", "slots": sizes[0]} if sizes and sizes[0] > 0 else dict(POOLED)
    slots = math.prod(HISTORY_SLOTS if size == -1 else size for size in sizes)
    if sizes.count(-1) > 1 or not slots or (feature.separator is not None and slots > 1):
        raise NoTwin(
            graph,
            f"{feature.name} has the shape {list(info.shape or ())}, which a list of values cannot "
            "fill",
            "Export it with at most one dynamic size besides the batch",
        )
    if feature.separator is not None:
        slots = parts or HISTORY_SLOTS
    guessed = ["slots"] if -1 in sizes or (feature.separator is not None and not parts) else []
    return {"layout": "sequence", "slots": slots, "guessed": guessed} if slots > 1 else {}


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
            each["guessed"] = [*each.get("guessed", ()), "buckets"]
            if lengths and "slots" not in each:
                each["vocabulary"] = list(map(str, range(1, each["buckets"])))
