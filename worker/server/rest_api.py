"""TensorFlow Serving's REST API: status, metadata and predict."""

from __future__ import annotations

import re
from typing import Any, Callable
from urllib.parse import unquote

from recqual.worker.server.pool import Job
from recqual.worker.server.predictor import CallError, Servable, call_job, invalid
from recqual.worker.tfserving import tensors
from recqual.worker.tfserving.messages import SIGNATURE, SIGNATURE_FIELD, as_json, message

Respond = Callable[[int, bytes], bytes]  # from an HTTP status and a JSON body

_PATH = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?(?:/versions/(?P<version>[0-9]+)|/labels/(?P<label>[^/:]+))?"
    r"(?P<call>/metadata|:predict|:classify|:regress)?",
    re.IGNORECASE,
)
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "OUT_OF_RANGE": 400,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "UNIMPLEMENTED": 501,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def route(servable: Servable, method: str, path: str, body: bytes, respond: Respond) -> Job | bytes:
    def fail(error: CallError) -> bytes:
        return respond(_STATUSES.get(error.code, 500), tensors.dump_json({"error": str(error)}))

    def succeed(value: dict[str, Any]) -> bytes:
        return respond(200, tensors.dump_json(value))

    try:
        spec, call = _read_path(method, path)
        if not call:
            return succeed(as_json(servable.status(spec)))
        servable.require(spec)
        if call == "/metadata":
            return succeed(_metadata(servable))
        if call != ":predict":
            raise CallError("UNIMPLEMENTED", f"This server offers :predict, and not {call}")
    except CallError as error:
        return fail(error)
    return call_job(len(body), lambda: succeed(_predict(servable, body)), fail)


def _read_path(method: str, path: str) -> tuple[Any, str]:
    found = _PATH.fullmatch(path)
    call = (found["call"] or "").lower() if found else ""
    if not found or method != ("POST" if call.startswith(":") else "GET"):
        raise invalid(f"Malformed request: {method} {path[:200]}")
    if not found["name"]:
        raise invalid("Missing model name in request.")
    spec = message("ModelSpec")(name=unquote(found["name"]))
    if found["label"]:
        spec.version_label = unquote(found["label"])
    if found["version"]:
        try:
            spec.version.value = int(found["version"])
        except ValueError:
            shown = found["version"][:200]
            raise invalid(f"Failed to convert version: {shown} to numeric.") from None
    return spec, call


def _metadata(servable: Servable) -> dict[str, Any]:
    spec = {"name": servable.name, "signature_name": "", "version": str(servable.version)}
    return {"model_spec": spec, "metadata": {SIGNATURE_FIELD: as_json(servable.signatures())}}


def _predict(servable: Servable, body: bytes) -> dict[str, Any]:
    try:
        request = tensors.load_json(body)
    except ValueError as error:
        raise invalid(f"JSON Parse error: {error if body else 'The document is empty'}") from None
    if not isinstance(request, dict):
        raise invalid("JSON Value: Is not object")
    if request.get("signature_name", "") not in ("", SIGNATURE):
        name = str(request["signature_name"])[:200]
        raise invalid(f'Serving signature name: "{name}" not found in signature def')
    if "instances" in request and "inputs" in request:
        raise invalid("Not formatted correctly expecting only one of 'inputs' or 'instances' keys")
    if "instances" in request:
        columns = _columns(request["instances"], list(servable.inputs()))
        return {"predictions": _rows(servable.predict(_arrays(servable, columns)))}
    if "inputs" not in request:
        raise invalid("Missing 'inputs' or 'instances' key")
    outputs = servable.predict(_arrays(servable, request["inputs"]))
    return {"outputs": _unnamed({key: tensors.to_json(key, outputs[key]) for key in outputs})}


def _columns(instances: Any, keys: list[str]) -> dict[str, list[Any]]:
    if not isinstance(instances, list):
        raise invalid("Expecting 'instances' to be a list/array")
    if not instances:
        raise invalid("No values in 'instances' array")
    rows = [_named(each, keys) for each in instances]
    for number, row in enumerate(rows):
        if row.keys() != set(keys):
            raise invalid(
                f"Failed to process element: {number} of 'instances' list. "
                f"Error: JSON object: keys must be equal to: {','.join(keys)}"
            )
    return {key: [row[key] for row in rows] for key in keys}


def _arrays(servable: Servable, inputs: Any) -> dict[str, Any]:
    named, arrays = _named(inputs, list(servable.inputs())), {}
    for key, info in servable.inputs().items():
        if key not in named:
            raise invalid(f"Missing named input: {key} in 'inputs' object.")
        try:
            array = tensors.from_json(named[key], tensors.type_number(info.dtype))
        except ValueError as error:
            raise invalid(f"{key}: {error}") from None
        # JSON has no shape for what is empty, such as the indices of a sparse input.
        sizes = [size or 0 for size in (info.shape or ())[1:]]
        arrays[key] = array if array.size or array.ndim > 1 else array.reshape(0, *sizes)
    return arrays


def _named(values: Any, keys: list[str]) -> dict[str, Any]:
    """A model's only input may go without its name."""
    is_named = isinstance(values, dict) and not tensors.is_b64(values)
    return values if is_named else {keys[0]: values}


def _rows(outputs: dict[str, Any]) -> list[Any]:
    rows = None
    for key, array in outputs.items():
        if not array.ndim:
            raise invalid(f"Tensor name: {key} has no shape information")
        if rows not in (None, len(array)):
            raise invalid(
                f"Tensor name: {key} has inconsistent batch size: {len(array)} expecting: {rows}"
            )
        rows = len(array)
    columns = [tensors.to_json(key, array) for key, array in outputs.items()]
    return [_unnamed(dict(zip(outputs, row))) for row in zip(*columns)]


def _unnamed(values: dict[str, Any]) -> Any:
    """A model's only output goes without its name."""
    return next(iter(values.values())) if len(values) == 1 else values
