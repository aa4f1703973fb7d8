"""With --reference: the model does the heavy work of the graph that it stands in for."""

from dataclasses import asdict

import pytest

from recqual.analysis.graph import Graph, read_graph
from recqual.analysis.inspection.comparison import Row, compare
from recqual.core.family import Family
from recqual.core.results.entries import ReferenceCompared, ReferenceRow
from recqual.hosts.host import Host

pytestmark = [pytest.mark.contract, pytest.mark.needs("reference")]
_MOST_LINES = 8


@pytest.fixture(scope="session")
def side_by_side(recqual_host: Host, family: Family, graph: Graph) -> list[Row]:
    settings = recqual_host.settings
    reference = read_graph(str(settings.reference), settings.reference_outputs)
    rows = compare(reference, graph, family.declaration.custom_ops)
    recqual_host.record(
        ReferenceCompared(
            host=recqual_host.name,
            model=family.name,
            path=str(reference.path),
            outputs=list(reference.outputs),
            outputs_proposed=reference.outputs_are_proposed,
            rows=[ReferenceRow(**asdict(row)) for row in rows],
        )
    )
    return rows


def _assert_same(rows: list[Row], section: str, remark: str, advice: str) -> None:
    lines = [
        f"{row.item}: {row.model} here, {row.reference} in the reference"
        + (f" ({row.note})" if row.note else "")
        for row in rows
        if row.section == section and row.status == "differs"
    ]
    more = [f"and {len(lines) - _MOST_LINES} more"] if lines[_MOST_LINES:] else []
    assert not lines, "\n".join([f"{remark}: {lines[0]}", *lines[1:_MOST_LINES], *more, advice])


_OP_ADVICE = "Only ops that reach an output count; `recqual inspect` lists those of either graph"


def test_matmuls_equal_the_reference(side_by_side: list[Row]) -> None:
    """Each kind of matmul is live as often as in the reference."""
    _assert_same(side_by_side, "matmuls", "the matmuls differ", _OP_ADVICE)


def test_segment_reductions_equal_the_reference(side_by_side: list[Row]) -> None:
    """Embeddings are pooled as often, and by the same ops, as in the reference."""
    _assert_same(side_by_side, "segment reductions", "the pooling differs", _OP_ADVICE)


def test_sparse_ops_equal_the_reference(side_by_side: list[Row]) -> None:
    """Each sparse op is live as often as in the reference, apart from the parser's."""
    _assert_same(side_by_side, "sparse ops", "the sparse ops differ", _OP_ADVICE)


def test_convolutions_equal_the_reference(side_by_side: list[Row]) -> None:
    """Each kind of convolution is live as often as in the reference."""
    _assert_same(side_by_side, "convolutions", "the convolutions differ", _OP_ADVICE)


def test_custom_ops_of_the_reference_are_kept_or_mapped(side_by_side: list[Row]) -> None:
    """No custom op of the reference is left out without the family saying what replaces it."""
    advice = "Say under [custom_ops] in model.toml which stock op or function takes its place"
    _assert_same(side_by_side, "custom ops", "a custom op is unaccounted for", advice)


def test_weight_shapes_equal_the_reference(side_by_side: list[Row]) -> None:
    """The layers multiply by weights of the reference's shapes."""
    advice = "Shapes are [in, out]; a first layer is as wide as all its features together"
    _assert_same(side_by_side, "weights", "the layers differ", advice)


def test_table_shapes_equal_the_reference(side_by_side: list[Row]) -> None:
    """The embedding tables have the reference's rows and dimensions."""
    advice = "Shapes are [rows, dimension], with the parts of a partitioned table added up"
    _assert_same(side_by_side, "tables", "the tables differ", advice)


def test_outputs_equal_the_reference(side_by_side: list[Row]) -> None:
    """The model has the reference's outputs, with their types and shapes."""
    advice = "If it stands in for only some of the reference's, name them with --reference-outputs"
    _assert_same(side_by_side, "outputs", "the outputs differ", advice)
