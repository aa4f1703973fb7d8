"""The op mix, which decides what a CPU is being measured on."""

import difflib

import pytest

from recqual.analysis import protos
from recqual.analysis.graph import Graph
from recqual.analysis.wording import some
from recqual.core.family import Family
from recqual.core.results.entries import ModelUsed
from recqual.qualification.wording import shape_differences

pytestmark = pytest.mark.contract


@pytest.mark.each(op=lambda family: family.declaration.contract.ops)
def test_op_count(graph: Graph, family: Family, model_used: ModelUsed, op: str) -> None:
    """The number of these ops that reach an output matches the contract."""
    live, dead = graph.live(op), graph.dead(op)
    if model_used.variant:
        live = [node for node in live if node not in graph.decoding]
    wanted = family.declaration.contract.ops[op]
    if not (live or dead or op in (stock := protos.stock_ops())):
        # A count of 0 for a mistyped op could never fail.
        nearest = difflib.get_close_matches(op, stock, n=1, cutoff=0.85)
        place = family.place("contract.ops")
        assert not nearest, f"TensorFlow has no op {op} ({place}). Did you mean {nearest[0]}?"
    if len(live) > wanted or not dead:
        hint = f"live: {some((node.name for node in live), most=8)}"
    else:
        are, do = ("is", "does") if len(dead) == 1 else ("are", "do")
        outputs = some(f"`{key}`" for key in graph.outputs)
        hint = (
            f"{len(dead)} more {are} in the file but {do} not reach {outputs}: "
            f"{some(node.name for node in dead)}"
        )
    assert len(live) == wanted, (
        f"{len(live)} live {op}, the contract asks for {wanted} ({family.place('contract.ops')})\n"
        f"{hint}"
    )


@pytest.mark.each(op=lambda family: family.declaration.contract.weights)
def test_weight_shapes(graph: Graph, family: Family, op: str) -> None:
    """These ops multiply by weights of the contract's shapes."""
    declared = family.declaration
    wanted = map(declared.shape, declared.contract.weights[op])
    differences = shape_differences(graph.weight_shapes(op), wanted)
    assert not differences, (
        f"the weights of {op} differ from the contract ({family.place('contract.weights')})\n"
        f"{differences}"
    )


@pytest.mark.text_records
def test_biases_are_added_with_addv2(graph: Graph, family: Family) -> None:
    """Production graphs have no BiasAdd, which TensorFlow fuses differently."""
    if family.declaration.contract.ops.get("BiasAdd"):
        pytest.skip("the contract asks for BiasAdd")
    names = [node.name for node in graph.live("BiasAdd", "BiasAddV1")]
    assert not names, f"BiasAdd is live in {some(names)}. Write `x + bias`, which gives AddV2"


def test_no_training_node_is_exported(graph: Graph) -> None:
    """The export holds no gradient, optimiser or optimiser state."""
    nodes = [f"{node.name} ({node.op})" for node in graph.training_nodes()]
    assert not nodes, (
        f"training nodes are exported: {some(nodes)}\n"
        "Build a new inference graph, and restore the checkpoint into it"
    )
