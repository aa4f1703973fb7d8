"""The export's outside: what predictor_server needs in order to feed it."""

import pytest

from recqual.analysis.graph import Graph
from recqual.analysis.wording import some
from recqual.core.family import Family
from recqual.qualification.wording import shape

pytestmark = pytest.mark.contract


def test_the_only_tag_is_serve(graph: Graph) -> None:
    """The export has one graph, tagged `serve`."""
    assert graph.tags == [["serve"]], f"the tags are {graph.tags}. Export one graph, tagged `serve`"


@pytest.mark.text_records
def test_the_only_signature_is_serving_default(graph: Graph) -> None:
    """predictor_server runs every signature on every request, so there is just one."""
    assert list(graph.signatures) == ["serving_default"], (
        f"the signatures are {some(graph.signatures)}, and predictor_server would run each of them "
        "on every request\nExport `serving_default` alone, with tf.compat.v1's SavedModel Builder"
    )


@pytest.mark.text_records
def test_the_only_input_key_is_model_input(graph: Graph) -> None:
    """predictor_server feeds the records to `model_input`, and filler to any other input."""
    assert list(graph.inputs) == ["model_input"], (
        f"the input keys are {some(graph.inputs)}; predictor_server feeds only `model_input`, "
        "and silently gives filler values to the rest"
    )


@pytest.mark.text_records
def test_the_input_is_a_batch_of_strings(graph: Graph, family: Family) -> None:
    """The input is a string tensor of shape [-1], which a contract also names `model_input:0`."""
    inputs = graph.inputs.values()
    found = [f"{each.tensor} {each.dtype} {shape(each.shape)}" for each in inputs]
    # A server goes by the key, so without a contract the tensor may have any name.
    names = ["model_input:0"] if family.is_declared else [each.tensor for each in inputs][:1]
    wanted = [f"{name} string [-1]" for name in names]
    assert found == wanted, f"the input is {some(found)}, not {some(wanted)}"


@pytest.mark.declared
def test_outputs_are_as_declared(graph: Graph, family: Family) -> None:
    """The signature has the contract's outputs, each with its shape."""
    declared = family.declaration
    wanted = {f"{key} {shape(declared.shape(s))}" for key, s in declared.contract.outputs.items()}
    found = {f"{key} {shape(output.shape)}" for key, output in graph.outputs.items()}
    assert found == wanted, (
        f"the outputs are {some(sorted(found))}, the contract asks for {some(sorted(wanted))} "
        f"({family.place('contract.outputs')})"
    )
