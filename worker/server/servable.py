"""The model as TensorFlow Serving's APIs show it, whichever of the two carries the call."""

from __future__ import annotations

from typing import Any

from recqual.worker.brpc import echo
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.predictor import MAX_LINES, CallError, Predictor
from recqual.worker.tfserving.messages import SIGNATURE, message

INPUT_KEY = "model_input"


def invalid(text: str) -> CallError:
    return CallError("INVALID_ARGUMENT", text)


def refusal(code: int, text: str) -> CallError:
    """The pool's refusal. TensorFlow Serving too calls a full queue UNAVAILABLE."""
    return CallError("INTERNAL" if code == echo.INTERNAL else "UNAVAILABLE", text)


class Servable:
    def __init__(self, predictor: Predictor, flags: ServerFlags) -> None:
        self._predictor = predictor
        self.name, self.version = flags.served_name(), flags.served_version()

    def require(self, spec: Any) -> None:
        """Raises CallError unless this ModelSpec means the model."""
        if not spec.name:
            raise invalid("Missing ModelSpec name")
        if spec.version_label:
            raise invalid(f"Unrecognized servable version label: {spec.version_label[:200]}")
        if not self._matches(spec):
            name, is_specific = spec.name[:200], spec.HasField("version")
            which = f"Specific({name}, {spec.version.value})" if is_specific else f"Latest({name})"
            raise self._not_found(f"Servable not found for request: {which}")

    def status(self, spec: Any) -> Any:
        if not self._matches(spec):
            which = f"version {spec.version.value}" if spec.HasField("version") else "any versions"
            raise self._not_found(f"Could not find {which} of model {spec.name[:200]}")
        reply = message("GetModelStatusResponse")()
        reply.model_version_status.add(version=self.version, state="AVAILABLE").status.SetInParent()
        return reply

    def fill_spec(self, spec: Any) -> None:
        spec.name, spec.version.value = self.name, self.version

    def signatures(self) -> Any:
        signatures = message("SignatureDefMap")()
        signature = signatures.signature_def[SIGNATURE]
        signature.method_name = "tensorflow/serving/predict"
        fed, outputs = self._predictor.tensors()
        for infos, tensors in ((signature.inputs, {INPUT_KEY: fed}), (signature.outputs, outputs)):
            for key, tensor in tensors.items():
                info = infos[key]
                info.name, info.dtype = tensor.name, tensor.dtype
                info.tensor_shape.unknown_rank = tensor.shape is None
                for size in tensor.shape or ():
                    info.tensor_shape.dim.add(size=-1 if size is None else size)
        return signatures

    def predict(self, records: list[bytes]) -> dict[str, Any]:
        if len(records) > MAX_LINES:
            raise invalid(f"the request has more than {MAX_LINES} records")
        return self._predictor.predict(records)

    def _matches(self, spec: Any) -> bool:
        any_version = not spec.HasField("version")
        return spec.name == self.name and (any_version or spec.version.value == self.version)

    def _not_found(self, text: str) -> CallError:
        served = f"This server has only {self.name}, version {self.version}"
        return CallError("NOT_FOUND", f"{text}. {served}")
