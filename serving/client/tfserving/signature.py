"""What a served model takes and gives, from its status and its metadata."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from recqual.serving.client.replies import Reply, RequestError
from recqual.serving.client.result import Outcome, Outputs
from recqual.serving.client.target import Target
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import SIGNATURE, dtype_name

# How long the status and the metadata may take, however short the load's timeout is.
LEAST_PATIENCE_S = 5.0
_NOT_FOUND = ("[HTTP 404]", "[NOT_FOUND]")
_NOT_OFFERED = ("[HTTP 501]", "[UNIMPLEMENTED]")
_EXPORT = "Serve an export whose only input is a vector of strings, one for each record"


@dataclass(frozen=True)
class Signature:
    input_key: str
    is_column: bool  # the input's shape is [batch, 1]
    outputs: dict[str, int]  # TensorFlow's number for each one's type

    def reply(self, outputs: Outputs, rows: int, scores: bool) -> Reply:
        """Every reply must have each output, with a row for each record."""
        for key in self.outputs:
            if key not in outputs:
                return unreadable(f"it lacks the output `{key}`")
            if outputs[key].shape[:1] != (rows,):
                cause = f"the rows of `{key}` in the reply do not match the records of the request"
                return Reply(Outcome.INFERENCE_FAILED, cause)
        return Reply(Outcome.SUCCESS, "", outputs if scores else None)


class Prepared(NamedTuple):
    """A request, with what its reply is read by."""

    body: bytes
    rows: int
    scores: bool


class Describing(Protocol):
    """Both calls raise RequestError."""

    def status(self) -> Any: ...

    def signatures(self) -> Any: ...


def unreadable(reason: object) -> Reply:
    return Reply(Outcome.RPC_ERROR, f"unreadable reply: {str(reason)[:200]}")


def read_signature(server: Describing, target: Target) -> Signature:
    """Raises RequestError, with the remedy, unless records can be sent to the model."""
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
    if len(inputs) != 1:
        raise RequestError(f"{where} has the inputs {sorted(inputs)}. {_EXPORT}")
    ((key, info),) = inputs.items()
    shape = [dim.size for dim in info.tensor_shape.dim]
    takes_rows = info.tensor_shape.unknown_rank or (shape and shape[1:] in ([], [1]))
    if info.dtype != tensors.STRING or not takes_rows:
        raise RequestError(f"{where} takes `{key}` as {dtype_name(info.dtype)} {shape}. {_EXPORT}")
    if not outputs:
        raise RequestError(f"{where} has no outputs in {SIGNATURE}. Export it with its scores")
    for name, output in outputs.items():
        try:
            tensors.numpy_type(output.dtype)
        except ValueError as error:
            raise RequestError(
                f"{where} gives `{name}`, but {error}. Export dense numbers or strings"
            ) from None
    return Signature(key, len(shape) == 2, {name: outputs[name].dtype for name in sorted(outputs)})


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
            + (f" ({each.status.error_message[:300]})" if each.status.error_message else "")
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
