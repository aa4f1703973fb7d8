"""The text of a twin's model.toml and network.py."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

GRAPH_FILE = "graph.pb"
_WIDTH = 100
_FEATURE_KEYS = ("type", "layout", "slots", "buckets", "dim", "more_dims", "table", "branch")

NETWORK = f'''\
"""A twin: the live computation of its reference, from {GRAPH_FILE}, behind recqual's parser."""

from __future__ import annotations

from pathlib import Path

import tensorflow.compat.v1 as tf  # noqa: F401

from recqual.worker.model.stored.importing import import_graph

# A function here can stand in for a custom op: name it under [custom_ops] in model.toml.
# It takes the node's input tensors and attributes, and returns its result, or a list of them.
#
# def fused_dense(inputs, attrs):
#     x, weights, bias = inputs
#     return tf.nn.relu(tf.matmul(x, weights) + bias)


def build(inputs, settings, training):
    return import_graph(Path(__file__).with_name("{GRAPH_FILE}"), inputs, settings, globals())
'''

_NETWORK_NOTES = {
    "fill_lists": "The graph needs lists of one length, so shorter ones are filled up.",
    "separators": "The graph splits these strings itself. A record lists their values with commas.",
    "constants": "Inputs that are the same for all records.",
}


def model_toml(declared: Mapping[str, Any], unmapped: Mapping[str, str]) -> str:
    """`unmapped` has, for each custom op that nothing stands in for, its nodes."""
    return "\n".join(_lines(declared, unmapped)) + "\n"


def _lines(declared: Mapping[str, Any], unmapped: Mapping[str, str]) -> Iterator[str]:
    yield "format = 1"
    yield from _pairs({key: declared[key] for key in ("description", "seed")})
    yield "\n# How this model differs from its reference. The report lists these and [custom_ops]."
    yield from ("deviations = [", *(f"    {_value(each)}," for each in declared["deviations"]), "]")

    yield '\n# For each op that TensorFlow lacks: CustomOp = "StockOp" or "function_in_network_py".'
    yield "[custom_ops]"
    yield from _pairs(declared["custom_ops"])
    for op, nodes in unmapped.items():
        yield f'# {_key(op)} = ""  # not mapped yet; nodes: {_value(nodes)}'

    yield f"\n# The reference's live inputs. Its tables are in {GRAPH_FILE}: `buckets` and `dim`"
    yield "# describe them and cannot resize them. `slots` is free where the graph leaves it open."
    for key, feature in _folded(declared["features"]):
        yield f"[features.{_key(key)}]"
        yield from _pairs({k: feature[k] for k in (*_FEATURE_KEYS, "vocabulary") if feature.get(k)})
        yield ""

    for key, value in declared["network"].items():
        yield f"# {_NETWORK_NOTES[key]}"
        is_table = isinstance(value, dict)
        yield f"[network.{key}]" if is_table else "[network]"
        yield from _pairs(value if is_table else {key: value})
        yield ""

    yield "# Ids and strings are drawn evenly over each table, or with a few frequent ones."
    for name, case in declared["cases"].items():
        yield from (f"[cases.{name}]", *_pairs(case), "")

    contract = declared["contract"]
    yield "[contract]"
    yield from _pairs({key: contract[key] for key in ("batch", "outputs")})
    if contract["batch_statistics"]:
        yield "# Like the reference, it normalises over the batch, so records affect each other."
        yield "batch_statistics = true"
    if contract["more_tables"]:
        yield "# Rows and dimension of the tables that no feature's `buckets` and `dim` give."
        yield from _pairs({"more_tables": contract["more_tables"]})
    yield "\n# The reference's live ops. Add those of any custom op that you map later."
    yield from ("[contract.ops]", *_pairs(contract["ops"]))
    yield "\n# Each layer's [inputs, outputs]."
    yield from ("[contract.weights]", *_pairs(contract["weights"]))


def _folded(features: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """C1, C2 and C3, if they are alike, as `C{1..3}`."""

    def run_of(item: tuple[int, str]) -> Any:
        position, key = item
        found = re.fullmatch(r"(.*?)([1-9]\d{0,3}|0)", key)
        return (found[1], int(found[2]) - position, features[key]) if found else key

    for run, items in groupby(enumerate(features), run_of):
        first, *rest = (key for _, key in items)
        stem = run[0]
        folded = f"{stem}{{{first[len(stem) :]}..{rest[-1][len(stem) :]}}}" if rest else first
        yield folded, features[first]


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        line = f"{_key(key)} = {_value(value)}"
        if len(line) > _WIDTH and isinstance(value, list):
            rows = [""]
            for item in map(_value, value):
                if rows[-1] and len(rows[-1]) + len(item) > _WIDTH - 6:
                    rows.append("")
                rows[-1] += f"{item}, "
            body = textwrap.indent("\n".join(row.rstrip() for row in rows), "    ")
            line = f"{_key(key)} = [\n{body}\n]"
        yield line


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(k)} = {_value(v)}' for k, v in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    # TOML takes JSON's scalars, but wants these escaped too.
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
    return re.sub("[\x7f\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
