"""How to give a twin's records to the export that it was made of."""

import math
from typing import Any

from recqual.analysis.graph import Graph, TensorInfo, read_graph
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.fields import Field, parsed_fields
from recqual.analysis.storage import storage
from recqual.builders.twin import some
from recqual.builders.twin.inputs import feature_key
from recqual.builders.twin.making import output_keys
from recqual.core.errors import InputError, Unavailable
from recqual.core.family import Family


def feeding_plan(family: Family, twin: Graph, reference: Graph) -> dict[str, Any]:
    """For the worker. `parsers` is None where the original's own cannot be run by themselves."""
    if not family.is_twin:
        raise Unavailable("only a family that `recqual twin` wrote can be timed against an export")
    if not (reference.path.is_dir() and reference.signature) or storage(reference).problems:
        raise Unavailable("the reference is no SavedModel with weights, so it cannot be timed")
    names = output_keys(reference.outputs)
    outputs = [names.get(key, key) for key in family.declaration.contract.outputs]
    if unknown := [
        each for each in outputs if not (each in reference.outputs or reference.has(each))
    ]:
        raise InputError(
            f"--reference has no output {some(unknown)}. Name {family.name}'s original."
        )
    original = read_graph(reference.path, outputs)
    inputs, parsers = [], []
    for feature in find_features(original):
        info = original.inputs[feature.name]
        if feature.fields:
            inputs.append(_whole_records(family, original, feature))
            parsers += feature.parsers
        elif not feature.live:
            inputs += _unused(original, info)
        elif original.nodes[node_name(info.tensor)].op != "PlaceholderWithDefault" or info.shape:
            inputs += [
                {"kind": "shared", "tensor": each} for each in info.components or [info.tensor]
            ]
    if lacking := [
        e["tensor"] for e in inputs if e["kind"] == "shared" and not twin.has(e["tensor"])
    ]:
        raise InputError(f"{family.name} lacks {some(lacking)} of --reference. Name its original.")
    return {
        "inputs": inputs,
        "outputs": [each.tensor for each in original.outputs.values()],
        "parsers": None
        if any(each.caller for each in parsers)
        else [each.name for each in parsers],
    }


def _unused(graph: Graph, info: TensorInfo) -> list[dict[str, Any]]:
    """A function takes all its arguments, needed or not."""
    nodes = (graph.nodes[node_name(each)] for each in info.components or [info.tensor])
    return [
        {
            "kind": "unused",
            "tensor": f"{n.name}:0",
            "dtype": n.declared_dtype,
            "shape": n.declared_shape or (),
        }
        for n in nodes
        if n.op == "Placeholder" and graph.functions
    ]


def _whole_records(family: Family, graph: Graph, records: FoundFeature) -> dict[str, Any]:
    fields = [pair for parser in records.parsers for pair in parsed_fields(graph, parser).items()]
    if any(field.is_from_loop for _, field in fields):
        raise Unavailable(
            "the reference parses one record at a time, in a layout that is not known"
        )
    return {
        "kind": records.encoding,
        "tensor": records.tensor,
        "delimiter": records.parsers[0].attr("field_delim", b",").decode(),
        "fields": [_field(family, feature_key(name), field) for name, field in fields],
    }


def _field(family: Family, key: str, field: Field) -> dict[str, Any]:
    network, sizes = family.declaration.network, (field.shape or ())[1:]
    return {
        "key": field.key,
        "feature": key if key in family.declaration.features else None,
        "dtype": field.dtype,
        "is_feature_list": field.is_feature_list,
        # Its values come in steps of this many. One that is not open has exactly one step.
        "step": math.prod(size for size in sizes if size > 0),
        "is_open": -1 in sizes,
        "is_escaped": key in network.get("escaped", {}),
        "separator": network.get("separators", {}).get(key),
    }
