"""Each variant is a stand-in for the original, and is what it says."""

import pytest

from recqual.analysis.graph import Graph
from recqual.builders.variant_label import read_label
from recqual.core.family import Family
from recqual.qualification import variants

pytestmark = pytest.mark.compression


def test_the_variant_keeps_the_signature(variant_graph: Graph, graph: Graph) -> None:
    """A variant has one signature, with the original's inputs and outputs."""
    changes = list(variants.signature_changes(variant_graph, graph))
    assert not changes, "\n".join(changes)


def test_the_variant_keeps_the_op_contract(
    variant_graph: Graph, graph: Graph, family: Family
) -> None:
    """A variant has the contract's ops and weight shapes, and the original's other heavy ops."""
    changes = list(variants.op_changes(variant_graph, graph, family))
    assert not changes, "\n".join(changes)


def test_the_variant_reads_no_whole_table(variant_graph: Graph, graph: Graph) -> None:
    """A request touches only the rows that it looks up."""
    reads = list(variants.whole_reads(variant_graph, graph))
    assert not reads, "\n".join([*reads, "Look the rows up first, and dequantise those"])


def test_the_variant_is_what_it_says(variant_graph: Graph) -> None:
    """A variant's tables have its declared type, or its weights its declared share of zeros."""
    if (label := read_label(variant_graph.path)) is None:
        pytest.skip("recqual did not build this variant, and does not know what it should be")
    untruths = list(variants.untruths(variant_graph, label))
    assert not untruths, "\n".join([f"this is not a valid {label.name} variant", *untruths[:4]])
