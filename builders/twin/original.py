"""How to give a twin's records to the export that it was made of."""

import math
from dataclasses import replace
from typing import Any

from recqual.analysis.graph import Graph, TensorInfo, read_graph
from recqual.analysis.graph.nodes import node_name
from recqual.analysis.graph.tensors import read_tensor
from recqual.analysis.inspection.features import FoundFeature, find_features
from recqual.analysis.inspection.fields import Field, parsed_fields
from recqual.analysis.inspection.following import Follower
from recqual.analysis.storage import storage
from recqual.builders.twin import some
from recqual.builders.twin.draft import output_keys
from recqual.builders.twin.inputs import feature_key
from recqual.builders.twin.values import in_each_bucket, known_keys
from recqual.builders.twin.vocabularies import find_vocabularies
from recqual.core.errors import InputError, Unavailable
from recqual.core.family import Family
from recqual.worker.model.stored import marks


def feeding_plan(family: Family, twin: Graph, reference: Graph) -> dict[str, Any]:
    """For the worker. `parsers` is None where the original's own cannot be run by themselves."""
    if not family.is_twin:
        raise Unavailable("only a family that `recqual twin` wrote can be timed against an export")
    if not (reference.path.is_dir() and reference.signature) or storage(reference).problems:
        raise Unavailable("the reference is not a SavedModel with weights, so it cannot be timed")
    names = output_keys(reference.outputs)
    outputs = [names.get(key, key) for key in family.declaration.contract.outputs]
    if unknown := [
        each for each in outputs if not (each in reference.outputs or reference.has(each))
    ]:
        raise InputError(
            f"--reference has no output {some(unknown)}. Name {family.name}'s original."
        )
    original = read_graph(reference.path, outputs)
    inputs, parsers, words = [], [], _Words(twin, original)
    for feature in find_features(original):
        info = original.inputs[feature.name]
        if feature.fields:
            inputs.append(_whole_records(family, original, feature, words))
            parsers += feature.parsers
        elif not feature.live:
            inputs += _unused(original, info)
        elif original.nodes[node_name(info.tensor)].op != "PlaceholderWithDefault" or info.shape:
            values, *others = info.components or [info.tensor]
            own = {"words": words.of(feature, values), "separator": feature.separator}
            inputs.append({"kind": "shared", "tensor": values, **own})
            inputs += [{"kind": "shared", "tensor": each, "words": {}} for each in others]
    if lacking := [
        e["tensor"] for e in inputs if e["kind"] == "shared" and not twin.has(e["tensor"])
    ]:
        raise InputError(f"{family.name} lacks {some(lacking)} of --reference. Name its original.")
    return {
        "inputs": inputs,
        "is_whole": bool(
            family.inputs and (not parsers or marks.EXAMPLE in family.declaration.network)
        ),
        "outputs": [each.tensor for each in original.outputs.values()],
        "parsers": None
        if any(each.caller for each in parsers)
        else [each.name for each in parsers],
    }


class _Words:
    """A twin holds each stand-in where its original holds the word, so no mapping is stored."""

    def __init__(self, twin: Graph, original: Graph) -> None:
        self._twin, self._original, self._follower = twin, original, Follower(original)
        self._theirs = find_vocabularies(original)
        self._ours = {
            key: replace(each, keys=_stored_keys(twin, each.table.name))
            for key, each in self._theirs.items()
            if each.table.name in twin.nodes
        }

    def of(self, feature: FoundFeature, tensor: str) -> dict[str, str]:
        """The original's value for each of the twin's, with a character for each byte."""
        uses = self._follower.uses(self._original.resolve(tensor))
        sides = [known_keys(self._original, uses, each) for each in (self._ours, self._theirs)]
        if feature.encoding == "boundaries":
            node = next(node for node in uses if node.op == "Bucketize")
            kind = "id" if "int" in feature.dtype else "float"
            nodes = self._twin.nodes.get(node.name, node), node
            sides = [in_each_bucket(each.attr("boundaries") or [0.0], kind) for each in nodes]
        texts = ([k.decode("latin-1") if type(k) is bytes else str(k) for k in s] for s in sides)
        return {ours: theirs for ours, theirs in zip(*texts, strict=False) if ours != theirs}


def _stored_keys(twin: Graph, table: str) -> list[Any]:
    filler = twin.lookup_tables.filler(twin.nodes[table])
    source = twin.flow.source(filler, 1) if filler else None
    is_listed = source and source.op == "Const"
    return read_tensor(source.attr("value")).ravel().tolist() if source and is_listed else []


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


def _whole_records(
    family: Family, graph: Graph, records: FoundFeature, words: _Words
) -> dict[str, Any]:
    own = {each.tensor: words.of(each, each.tensor) for each in records.fields if each.live}
    fields = [pair for parser in records.parsers for pair in parsed_fields(graph, parser).items()]
    if any(field.is_from_loop for _, field in fields):
        raise Unavailable(
            "the reference parses one record at a time, in a layout that is not known"
        )
    return {
        "kind": records.encoding,
        "tensor": records.tensor,
        "delimiter": records.parsers[0].attr("field_delim", b",").decode(),
        "fields": [
            _field(family, feature_key(name), field) | {"words": own.get(field.tensor, {})}
            for name, field in fields
        ],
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
