"""Embedding tables and what the export takes on disk."""

import pytest

from recqual.analysis.graph import Graph
from recqual.analysis.storage import storage
from recqual.analysis.wording import some
from recqual.builders.variant_label import read_label
from recqual.core.family import Family
from recqual.core.results.entries import ModelUsed
from recqual.qualification.variants import untruths
from recqual.qualification.wording import shape_differences

pytestmark = pytest.mark.contract


@pytest.mark.declared
def test_tables_have_their_declared_size(graph: Graph, family: Family) -> None:
    """Each embedding table has its declared rows and dimension."""
    declared = family.declaration.table_shapes()
    differences = shape_differences([(t.rows, t.dim) for t in graph.tables], declared)
    assert not differences, (
        f"the tables that are looked up differ from those declared ({family.place('features')})\n"
        f"{differences}"
    )


def test_no_embedding_table_feeds_a_concat(graph: Graph) -> None:
    """Concatenating a table copies all of it on every request."""
    tables = graph.tables_feeding("Concat", "ConcatV2")
    assert not tables, (
        f"{some(tables)} feeds a concat, which copies the whole table on every request\n"
        "Look the rows up first, and concatenate those"
    )


def test_no_embedding_table_is_read_whole(graph: Graph) -> None:
    """A request touches only the rows that it looks up."""
    tables = graph.tables_read_whole()
    assert not tables, (
        f"every request reads all of {some(tables)}\nLook the rows up first, and compute on those"
    )


def test_storage_adds_up(graph: Graph) -> None:
    """The tables and the other variables add up to the size of the variable files."""
    problems = storage(graph).problems
    assert not problems, "\n".join(["the variable files do not add up", *problems[:4]])


@pytest.mark.declared
def test_parameters_take_four_bytes(graph: Graph, model_used: ModelUsed) -> None:
    """Tables are stored in float32, as in production. A variant's have its declared type."""
    if label := read_label(graph.path):
        untrue = list(untruths(graph, label))
        assert not untrue, "\n".join([f"this is not a valid {label.name} variant", *untrue[:4]])
        return
    if model_used.variant:
        pytest.skip(f"the variant {model_used.variant} may store its tables in any type")
    others = [
        f"{t.name} ({t.dtype})" for t in graph.tables if t.holds_weights and t.dtype != "float32"
    ]
    assert not others, f"not stored in float32: {some(others)}"
