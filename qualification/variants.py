"""Judging a variant's files. Each function gives what is wrong, a line for each thing."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from recqual.analysis.graph import Graph
from recqual.analysis.graph.nodes import heavy_kind
from recqual.analysis.pruning import prunable
from recqual.analysis.variables import read_index, read_weights
from recqual.analysis.wording import some
from recqual.builders.compression.rewriting import STORED_AS
from recqual.builders.variant_label import Label
from recqual.core.family import Family
from recqual.qualification.wording import shape, shape_differences


def signature_changes(variant: Graph, original: Graph) -> Iterator[str]:
    if variant.tags != [["serve"]]:
        yield f"the tags are {variant.tags}, not `serve` alone"
    if list(variant.signatures) != ["serving_default"]:
        yield f"the signatures are {some(variant.signatures)}, not serving_default alone"
    for what in ("inputs", "outputs"):
        found, wanted = (
            sorted(f"{key} {t.dtype} {shape(t.shape)}" for key, t in getattr(graph, what).items())
            for graph in (variant, original)
        )
        if found != wanted:
            yield f"the {what} are {some(found)}, the original's are {some(wanted)}"


def op_changes(variant: Graph, original: Graph, family: Family) -> Iterator[str]:
    """Against the contract. Heavy ops that it does not name are held to the original's."""
    declared = family.declaration
    found = Counter(node.op for node in variant.live() if node not in variant.decoding)
    heavy = {op: original.op_counts[op] for op in (*original.op_counts, *found) if heavy_kind(op)}
    for op, count in (heavy | declared.contract.ops).items():
        if found[op] != count:
            whose = "the contract asks for" if op in declared.contract.ops else "the original has"
            yield f"{found[op]} live {op}, {whose} {count}"
    for op, shapes in declared.contract.weights.items():
        if differences := shape_differences(variant.weight_shapes(op), map(declared.shape, shapes)):
            yield f"the weights of {op} differ from the contract: {differences}"


def whole_reads(variant: Graph, original: Graph) -> Iterator[str]:
    if tables := variant.tables_read_whole():
        also = " So does the original." if original.tables_read_whole() else ""
        yield f"every request reads all of {some(tables)}.{also}"
    # A table that is decoded by ops that we cannot see through is no longer looked up as one.
    rows = {table.rows for table in variant.tables}
    if lost := [table.name for table in original.tables if table.rows not in rows]:
        for source in _computed_tables(variant):
            yield f"{some(lost)} is not looked up as it is stored, but in what {source} computes."
            break


def _computed_tables(graph: Graph) -> Iterator[str]:
    for node in graph.live("Gather", "GatherV2"):
        source = graph.flow.sources(node)[0]
        if source.inputs and graph.is_fixed(source) and node not in graph.lookups:
            yield f"{source.name} ({source.op})"


def untruths(variant: Graph, label: Label) -> Iterator[str]:
    """Where a built variant is not what its label says."""
    if label.name != "pruned":
        wanted, index = STORED_AS[label.name], read_index(variant.path)
        tables = [table for table in variant.tables if table.name not in label.left]
        keys = {node: each.stored_as or "" for each in variant.variables for node in each.nodes}
        if not tables:
            yield f"it has no table in {wanted}"
        for table in tables:
            on_disk = {index[k].dtype for n in table.nodes if (k := keys.get(n, "")) in index}
            if others := {table.dtype, *on_disk} - {wanted}:
                yield f"{table.name} is {min(others)}, not {wanted}"
        return
    weights, percent = read_weights(variant.path), label.prune_pct or 0
    if not (variables := prunable(variant)):
        yield "it has no weight matrix"
    for variable in variables:
        values = weights[str(variable.stored_as)]
        zeros = values.size - np.count_nonzero(values)
        if zeros < values.size * percent / 100 - len(variable.nodes):  # each part rounds its share
            yield f"{variable.name} is {zeros / values.size:.1%} zeros, not {percent:g}%"
