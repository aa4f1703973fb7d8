"""What a served model takes and gives, from its status and its metadata."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from recqual.analysis import protos
from recqual.analysis.quoting import shortened
from recqual.analysis.tsv import Records
from recqual.serving.client.replies import Reply, RequestError, tensors_of
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.serving.client.tensor_file import TensorFile
from recqual.worker.brpc.tensors import STRING, Tensor, array_of
from recqual.worker.named_inputs import Arrays, NamedInputs, TensorInfo
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import SIGNATURE

# How long the status and the metadata may take, however short the load's timeout is.
LEAST_PATIENCE_S = 5.0
_NOT_FOUND = ("[HTTP 404]", "[NOT_FOUND]")
_NOT_OFFERED = ("[HTTP 501]", "[UNIMPLEMENTED]")
_EXPORT = "Serve an export whose only input is a vector of strings, or give --requests"


@dataclass(frozen=True)
class Signature:
    inputs: dict[str, TensorInfo]
    outputs: dict[str, int]  # TensorFlow's number for each one's type

    def of_records(self, records: Sequence[bytes], named: NamedInputs | None) -> Arrays:
        """A request's inputs, by key."""
        if named:
            return self._of_tensors(tensors_of(named, records))
        ((key, info),) = self.inputs.items()
        array = np.array(records, object)
        return {key: array[:, None] if len(info.shape or ()) == 2 else array}

    def of_rows(self, source: Records | TensorFile, first_row: int, size: int) -> Arrays:
        if isinstance(source, Records):
            return self.of_records(source.batch(first_row, size), None)
        return self._of_tensors(source.tensors(first_row, size))

    def _of_tensors(self, given: Mapping[str, Tensor]) -> Arrays:
        return {key: array_of(given[key]) for key in self.inputs}

    def reply(self, outputs: Outputs, rows: int, scores: bool) -> Reply:
        """Every reply must have each output, with a row for each record."""
        for key in self.outputs:
            if key not in outputs:
                return unreadable(f"it lacks the output `{key}`")
            outputs[key] = np.atleast_1d(outputs[key]) if len(self.inputs) > 1 else outputs[key]
            if outputs[key].shape[:1] != (rows,):
                cause = f"the rows of `{key}` in the reply do not match the records of the request"
                return Reply(Outcome.INFERENCE_FAILED, cause)
        return Reply(Outcome.SUCCESS, "", outputs if scores else None)


class Prepared(NamedTuple):
    """A request, with what its reply is read by."""

    body: bytes
    rows: int
    scores: bool = True


class Describing(Protocol):
    """Both calls raise RequestError."""

    def status(self) -> Any: ...

    def signatures(self) -> Any: ...


def unreadable(reason: object) -> Reply:
    return Reply(Outcome.RPC_ERROR, f"unreadable reply: {shortened(str(reason), 200)}")


def read_signature(server: Describing, target: Target) -> Signature:
    """Raises RequestError, with the remedy, unless the target's requests fit the model."""
    found, where = served_signature(server, target), f"the {_model(target)} at {target.url}"
    if target.inputs:
        sent = {each.key: each.dtype for each in target.inputs.inputs}
        for key, info in found.inputs.items():
            if sent.get(key) != info.dtype:
                raise RequestError(
                    f"{where} takes `{key}` as {info.dtype}, but the run's model does not. Name "
                    "the export that it serves with --saved-model"
                )
        return found
    if len(found.inputs) != 1:
        raise RequestError(f"{where} has the inputs {sorted(found.inputs)}. {_EXPORT}")
    ((key, info),) = found.inputs.items()
    takes_rows = info.shape is None or (info.shape and info.shape[1:] in ([], [1]))
    if info.dtype != STRING or not takes_rows:
        raise RequestError(f"{where} takes `{key}` as {info.dtype} {info.shape}. {_EXPORT}")
    return found


def served_signature(server: Describing, target: Target) -> Signature:
    """Raises RequestError, with the remedy, unless the model is there and gives scores."""
    try:
        _require_available(server, target)
        known = server.signatures().signature_def
    except RequestError as error:
        if not str(error).startswith(_NOT_FOUND):
            raise
        raise RequestError(
            f"{target.url} has no {_model(target)}. Check {target.options}.\nIt says: {error}"
        ) from None
    where = f"the {_model(target)} at {target.url}"
    if SIGNATURE not in known:
        found = sorted(set(known) - {"__saved_model_init_op"})
        raise RequestError(f"{where} has no signature {SIGNATURE}, only {found}. Export one")
    inputs, outputs = known[SIGNATURE].inputs, known[SIGNATURE].outputs
    if not outputs:
        raise RequestError(f"{where} has no outputs in {SIGNATURE}. Export it with its scores")
    for name, output in outputs.items():
        try:
            tensors.numpy_type(output.dtype)
        except ValueError as error:
            raise RequestError(
                f"{where} gives `{name}`, but {error}. Export dense numbers or strings"
            ) from None
    given = {name: outputs[name].dtype for name in sorted(outputs)}
    return Signature({key: _info(inputs[key]) for key in sorted(inputs)}, given)


def _info(proto: Any) -> TensorInfo:
    shape = protos.shape_of(proto.tensor_shape)
    sizes = None if shape is None else [None if size < 0 else size for size in shape]
    return TensorInfo(proto.name, protos.dtype_name(proto.dtype), sizes)


def _require_available(server: Describing, target: Target) -> None:
    try:
        versions = server.status().model_version_status
    except RequestError as error:
        if str(error).startswith(_NOT_OFFERED):
            return  # a dispatcher may pass on PredictionService alone
        raise
    if not any(_state(each) == "AVAILABLE" for each in versions):
        states = "; ".join(
            f"version {each.version} is {_state(each)}"
            + (
                f" ({shortened(each.status.error_message, 300)})"
                if each.status.error_message
                else ""
            )
            for each in versions
        )
        raise RequestError(
            f"the {_model(target)} at {target.url} is not AVAILABLE: {states or 'no version'}. "
            "Wait until it has loaded, or read the server's log"
        )


def _state(version: Any) -> str:
    known = version.DESCRIPTOR.fields_by_name["state"].enum_type.values_by_number
    return str(known[version.state].name if version.state in known else version.state)


def _model(target: Target) -> str:
    return f"model `{target.name}`" + (
        "" if target.version is None else f", version {target.version}"
    )
