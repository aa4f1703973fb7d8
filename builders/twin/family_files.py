"""What a twin's model.toml declares of its reference, and the text of that and of network.py."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from recqual.analysis.graph import Graph, Table
from recqual.analysis.graph.nodes import heavy_kind
from recqual.builders.twin import some
from recqual.builders.twin.values import TwinInput
from recqual.core.config.toml_files import toml_key, toml_pairs, toml_value
from recqual.core.family import GRAPH_FILE

# Counted besides the heavy ops. The parser in front of the graph has none of either.
_ALSO_COUNTED = ("Softmax", "StringToHashBucketFast", "FusedBatchNormV3", "ResourceGather")
_WEIGHTED = ("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "SparseTensorDenseMatMul")


def assign_tables(inputs: list[TwinInput], tables: list[Table]) -> list[Table]:
    """Declare each table with a feature that indexes all its rows. Return those that are left."""
    own = [
        (each.declared, found)
        for each in inputs
        if (found := [t for t in each.found.tables if t.rows == each.declared.get("buckets")])
    ]
    users = Counter(found[0] for _, found in own)
    left = [table for table in tables if table not in users]
    for declared, (widest, *others) in own:
        declared["dim"] = widest.dim
        if users[widest] > 1:
            declared["table"] = widest.name
        elif more := [table for table in others if table in left]:
            declared["more_dims"] = [table.dim for table in more]
            left = [table for table in left if table not in more]
    return left


def op_clauses(stored: Graph) -> dict[str, Any]:
    counts = stored.op_counts
    ops = {op: count for op, count in counts.items() if heavy_kind(op) or op in _ALSO_COUNTED}
    weights = {op: list(map(list, stored.weight_shapes(op))) for op in _WEIGHTED}
    return {
        "ops": ops | {"BiasAdd": counts["BiasAdd"]},
        "weights": {op: shapes for op, shapes in weights.items() if shapes},
    }


def inherited_faults(graph: Graph) -> list[str]:
    """The general rules that the reference breaks, and so its twin too."""
    faults = {
        "reads all of {} on every request": graph.tables_read_whole(),
        "does not store {} in float32": [
            t.name for t in graph.tables if t.holds_weights and t.dtype != "float32"
        ],
    }
    return [
        f"The reference {fault.format(some(names))}. So does the twin: its contract will fail."
        for fault, names in faults.items()
        if names
    ]


_FEATURE_KEYS = (
    *("type", "layout", "slots", "least", "length_of", "buckets"),
    *("dim", "more_dims", "table", "branch", "vocabulary"),
)

NETWORK = f'''\
"""A twin: the live computation of its reference, from {GRAPH_FILE}."""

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
#
# For an op that holds its own table. Give its feature the same `buckets` and `dim`.
#
# def lookup(inputs, attrs):
#     return tf.gather(tf.get_variable("table", [100000, 16]), inputs[0])


def build(inputs, settings, training):
    return import_graph(Path(__file__).with_name("{GRAPH_FILE}"), inputs, settings, globals())
'''

_NETWORK_NOTES = {
    "lean_parser": "The parser's cheaper ops. Runs with and without them are not comparable.",
    "calibrate_on_short_lists": "Weights are scaled so that short lists saturate no score.",
    "fill_lists": "The graph needs lists of one length, so shorter ones are padded.",
    "separators": "The graph splits these strings itself. A record lists their values with commas.",
    "derived": "Inputs that describe a list, and are computed from it.",
    "escaped": "A record writes these characters of a word as %XX.",
    "constants": "Inputs that are the same for all records.",
    "sparse_rows": "The rows that each record has in a sparse input. They share its `slots`.",
    "any_integer": "As tensors, these take any integer. `buckets` only bounds generated records.",
    "example": "Without recqual's parser, it takes these from a tf.Example, by these keys.",
}


def model_toml(declared: Mapping[str, Any], unmapped: Mapping[str, str]) -> str:
    """`unmapped` has, for each custom op that nothing stands in for, its nodes."""
    return "\n".join(_lines(declared, unmapped)) + "\n"


def _lines(declared: Mapping[str, Any], unmapped: Mapping[str, str]) -> Iterator[str]:
    yield "format = 1"
    yield from toml_pairs({key: declared[key] for key in ("description", "seed")})
    yield "\n# How this model differs from its reference. The report lists these and [custom_ops]."
    yield from (
        "deviations = [",
        *(f"    {toml_value(each)}," for each in declared["deviations"]),
        "]",
    )

    yield '\n# For each op that TensorFlow lacks: CustomOp = "StockOp" or "function_in_network_py".'
    yield "[custom_ops]"
    yield from toml_pairs(declared["custom_ops"])
    for op, nodes in unmapped.items():
        yield f'# {toml_key(op)} = ""  # not mapped yet; nodes: {toml_value(nodes)}'

    yield f"\n# The reference's live inputs. Its tables are in {GRAPH_FILE}: `buckets` and `dim`"
    yield "# describe them and cannot resize them. `slots` is free where the graph leaves it open."
    for key, feature in _folded(declared["features"]):
        yield f"[features.{toml_key(key)}]"
        for name in filter(feature.get, _FEATURE_KEYS):
            remark = "  # a guess" if name in feature.get("guessed", ()) else ""
            yield from (line + remark for line in toml_pairs({name: feature[name]}))
        yield ""

    yield "[network]"
    for key, value in sorted(declared["network"].items(), key=lambda e: isinstance(e[1], dict)):
        yield f"# {_NETWORK_NOTES[key]}"
        if isinstance(value, dict):
            yield from (f"[network.{key}]", *toml_pairs(value))
        else:
            yield from toml_pairs({key: value})
        yield ""

    yield "# Ids and strings are drawn evenly over each table, or with a few frequent ones."
    for name, case in declared["cases"].items():
        yield from (f"[cases.{name}]", *toml_pairs(case), "")

    if declared["parity"]:
        yield "# An output crosses 0, where only an absolute tolerance means anything."
        yield from ("[parity]", *toml_pairs(declared["parity"]), "")

    contract = declared["contract"]
    yield "[contract]"
    yield from toml_pairs({key: contract[key] for key in ("batch", "outputs")})
    if contract["unused_features"]:
        yield "# Only their shapes reach an output."
        yield from toml_pairs({"unused_features": contract["unused_features"]})
    if contract["batch_statistics"]:
        yield "# Like the reference, it computes over the batch, so records affect each other."
        yield "batch_statistics = true"
    if contract["more_tables"]:
        yield "# Rows and dimension of the tables that no feature's `buckets` and `dim` give."
        yield from toml_pairs({"more_tables": contract["more_tables"]})
    yield "\n# The reference's live ops. Add those of any custom op that you map later."
    yield from ("[contract.ops]", *toml_pairs(contract["ops"]))
    yield "\n# Each layer's [inputs, outputs]."
    yield from ("[contract.weights]", *toml_pairs(contract["weights"]))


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
