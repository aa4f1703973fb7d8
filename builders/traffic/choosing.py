"""Whether a model gets its requests as tensors or as text, and the user's traffic in that form."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from recqual.analysis.graph import Graph, read_graph
from recqual.builders.traffic import signature
from recqual.builders.traffic.converting import WHOLE_RECORDS, convert
from recqual.core.config.modes import Mode
from recqual.core.config.selection import Selection
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import InputError, ProcessError
from recqual.core.family import Family
from recqual.hosts.host import Host
from recqual.worker.model.stored import marks
from recqual.worker.named_inputs import INPUT_KEY, NamedInputs
from recqual.worker.runtime import is_onnx

# An endpoint's inputs, or None if it takes whole records. Raises InputError.
AskEndpoint = Callable[[str], NamedInputs | None]


def choose_inputs(host: Host, selection: Selection, contract_alone: bool, ask: AskEndpoint) -> None:
    """It sets each family's `inputs` and `converted`. Raises InputError for unfit traffic."""
    settings = host.settings
    for family in selection.families:
        if (
            family.is_twin
            and not contract_alone
            and _may_take_tensors(host, selection, family, ask)
        ):
            serve_twin_as_tensors(family)
        if family.requests and family.is_declared:
            features = family.features_of_traffic if family.inputs else family.features
            if settings.saved_model or settings.endpoint:
                features = []  # a model that was brought may take more than its family does
            columns = signature.of_family(family)
            family.converted = convert(host.workspace, family.requests, columns, features)
        elif family.requests:
            family.columns = _inputs_of_model(host, selection, family, ask)
            family.converted = convert(host.workspace, family.requests, family.columns)
            if family.columns is not WHOLE_RECORDS:
                _serve_as_tensors(host, family, family.converted.inputs)


def serve_twin_as_tensors(family: Family) -> None:
    """Its biases are then added as in its reference."""
    try:
        family.inputs, stored = signature.of_twin(family), read_graph(family.graph_file)
    except (InputError, KeyError, ValueError):  # its build, behind the parser, says what is wrong
        return
    declared = family.declaration
    count = sum(marks.BIAS_ADD in node.proto.attr for node in stored.live("AddV2"))
    ops = declared.contract.ops | {"BiasAdd": declared.contract.ops.get("BiasAdd", 0) + count}
    gone = ["A parser in front", *["AddV2 stands in"] * bool(count)]
    if marks.EXAMPLE in declared.network:
        gone.append("It replaces the tf.Example parsing")
    family.declaration = declared.model_copy(
        update={
            "network": declared.network | {marks.NAMED_INPUTS: True},
            "contract": declared.contract.model_copy(update={"ops": ops}),
            "deviations": [
                each for each in declared.deviations if not each.startswith(tuple(gone))
            ],
        }
    )


def _may_take_tensors(host: Host, selection: Selection, family: Family, ask: AskEndpoint) -> bool:
    """Not if any program of the run needs `model_input`, or any export takes it."""
    settings, modes = host.settings, selection.modes
    is_legacy = settings.legacy_python or settings.legacy_container
    if is_legacy or settings.client or settings.fetch or any(mode.server for mode in modes):
        return False
    exports = [settings.saved_model, *settings.own_variants.values(), *(m.export for m in modes)]
    with contextlib.suppress(InputError):  # the run's checks say what is wrong with it
        graphs = (read_graph(each) for each in exports if each and not is_onnx(each))
        return not any(map(_takes_records, graphs)) and bool(
            not settings.endpoint or ask(family.name)
        )
    return False


def _takes_records(graph: Graph) -> bool:
    return [(key, each.dtype) for key, each in graph.inputs.items()] == [(INPUT_KEY, "string")]


def _inputs_of_model(
    host: Host, selection: Selection, family: Family, ask: AskEndpoint
) -> NamedInputs:
    if (model := host.settings.saved_model) is None:
        return ask(family.name) or WHOLE_RECORDS
    if is_onnx(model):
        return _of_onnx(host, model, selection.modes)
    graph = read_graph(model)
    if graph.signature is None:
        raise InputError(f"{graph.path} has no signature. Export it with `serving_default`.")
    is_text = _takes_records(graph) and not graph.live("ParseExample", "ParseExampleV2")
    return WHOLE_RECORDS if is_text else signature.of_export(graph)


def _of_onnx(host: Host, model: Path, modes: list[Mode]) -> NamedInputs:
    mode = next((each for each in modes if each.onnx), None)
    use_scratch(host.workspace.tmp)
    try:
        found = host.run_job(
            "onnx",
            {"model": model},
            purpose=f"reading {model.name}",
            folder=host.new_folder("onnx"),
            python=mode.python if mode else None,
            env=host.environment_of(mode.plainly, "") if mode else {},
            container=mode.container if mode else None,
        )
    except ProcessError as error:
        raise InputError(str(error)) from None
    return signature.of_dense_inputs(model, found["inputs"], found["outputs"])


def _serve_as_tensors(host: Host, family: Family, inputs: NamedInputs) -> None:
    settings, place = host.settings, host.configuration.place
    if settings.client and not settings.endpoint:
        raise InputError(f"{place('client')}: brpc_client cannot send named inputs. Drop it.")
    family.inputs, family.features = inputs, signature.features_of(inputs)
    if inputs.batch is None:
        return
    if settings.is_given("batch") and settings.batches.sizes != [inputs.batch]:
        raise InputError(
            f"{place('batch')}: the model takes only batches of {inputs.batch}. Give that size, "
            "or export it with a dynamic batch size."
        )
    # No record can be scored alone, so the reference gets the same requests.
    whole = {"batch": inputs.batch, "batch_statistics": True}
    contract = family.declaration.contract.model_copy(update=whole)
    family.declaration = family.declaration.model_copy(update={"contract": contract})
