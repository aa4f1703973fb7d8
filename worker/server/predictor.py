"""From a request's message to the reply's text and its trace, whatever protocol carried it."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time
from typing import Any, Callable

import numpy as np

from recqual.worker.brpc import log
from recqual.worker.brpc.echo import FAILURE_SUFFIX, INTERNAL, SUCCESS_SUFFIX
from recqual.worker.brpc.scores import ASK_FOR_SCORES, pack_outputs
from recqual.worker.brpc.tensors import TENSORS_MARK, unpack_tensors
from recqual.worker.models import Model, Request
from recqual.worker.named_inputs import INPUT_KEY, Arrays, TensorInfo
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.pool import Job
from recqual.worker.tfserving.messages import SIGNATURE, message
from recqual.worker.tfserving.tensors import type_number

# A frame has room for millions of tiny records, and a model's memory grows with their number.
MAX_LINES = 65_536

# TensorFlow's classes of error, as gRPC names them.
_CODES = {
    "InvalidArgumentError": "INVALID_ARGUMENT",
    "FailedPreconditionError": "FAILED_PRECONDITION",
    "OutOfRangeError": "OUT_OF_RANGE",
    "ResourceExhaustedError": "RESOURCE_EXHAUSTED",
    "UnimplementedError": "UNIMPLEMENTED",
    **dict.fromkeys(["ValueError", "Unfit", "InvalidArgument"], "INVALID_ARGUMENT"),
}


class CallError(Exception):
    """`code` is the name of a gRPC status."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.code = code


def split_records(message: bytes) -> list[bytes]:
    lines = message.split(b"\n", MAX_LINES)
    if len(lines) > MAX_LINES and lines[-1]:
        raise ValueError(f"the request has more than {MAX_LINES} lines")
    if b"\r" in message:
        lines = [line[:-1] if line.endswith(b"\r") else line for line in lines]
    records = list(filter(None, lines))
    if not records:
        raise ValueError("the request has no records")
    return records


class Predictor:
    """Runs the model for any number of threads."""

    def __init__(self, model: Model, flags: ServerFlags) -> None:
        self.model, self._flags = model, flags
        self._timeline = Timeline(flags)
        self._numbers = itertools.count()

    def answer(self, message: bytes, attachment: bytes = b"") -> tuple[bytes, bytes]:
        """The reply's message and attachment."""
        number = next(self._numbers)
        wants_scores = attachment == ASK_FOR_SCORES
        echoed = attachment if self._flags.echo_attachment else b""
        has_tensors = message.startswith(TENSORS_MARK)
        repeated = b"" if has_tensors else message  # as predictor_server repeats its records
        try:
            as_text = has_tensors and self.model.takes_text
            request = unpack_tensors(message, as_text) if has_tensors else split_records(message)
            outputs = self._run(number, request)
        except Exception as error:  # whatever the model raises fails this request alone
            explained = self._logged(error).encode(errors="replace")
            return repeated + FAILURE_SUFFIX, explained if wants_scores else echoed
        return repeated + SUCCESS_SUFFIX, pack_outputs(outputs) if wants_scores else echoed

    def predict(self, inputs: Arrays) -> Arrays:
        try:
            return self._run(next(self._numbers), inputs)
        except Exception as error:
            code = _CODES.get(type(error).__name__, "INTERNAL")
            raise CallError(code, self._logged(error)) from None

    def _logged(self, error: Exception) -> str:
        reason = self.model.explain(error)
        log.error(f"Running model failed: {reason}")
        return reason

    def _run(self, number: int, request: Request) -> Arrays:
        started = time.perf_counter()
        if self._timeline.wants(number):
            outputs, run_metadata = self.model.predict_traced(request)
            self._timeline.dump(number, run_metadata)
        else:
            outputs = self.model.predict(request)
        if self._flags.trace_timing:
            spent_us = (time.perf_counter() - started) * 1e6
            rows = np.shape(next(iter(outputs.values()))) if isinstance(request, dict) else ()
            count = rows[0] if rows else len(request)
            log.info(f"request={number} records={count} inference_us={spent_us:.0f}")
        if self._flags.debug:
            for key, array in outputs.items():
                log.info(f"request={number} {key}{list(array.shape)}: {array.flat[:8].tolist()}")
        return outputs


class Timeline:
    def __init__(self, flags: ServerFlags) -> None:
        self._flags = flags
        self._limit = flags.tf_timeline_max_dumps if flags.enable_tf_timeline else 0
        self._dumps = 0
        self._lock = threading.Lock()

    def wants(self, request: int) -> bool:
        """Tracing ends with the last dump, so that it slows no later request."""
        return (
            self._dumps < self._limit
            and request % self._flags.tf_timeline_every_n == 0
            and (request > 0 or self._flags.tf_timeline_dump_warmup)
        )

    def dump(self, request: int, run_metadata: bytes) -> None:
        with self._lock:
            if self._dumps >= self._limit:
                return
            name = (
                f"tf_timeline_req_{request}_dump_{self._dumps}_sig_serving_default"
                f"_pid_{os.getpid()}_tid_{threading.get_ident()}_{time.time_ns() // 1000}"
                ".runmeta.pb"
            )
            self._dumps += 1
        path = os.path.join(self._flags.tf_timeline_dir, name)
        partial = os.path.join(self._flags.tf_timeline_dir, f".{os.getpid()}-{request}.partial")
        try:
            with open(partial, "wb") as file:
                file.write(run_metadata)
            os.replace(partial, path)
        except OSError as error:
            log.error(f"Cannot write the timeline {path}: {error.strerror}")
            with contextlib.suppress(OSError):
                os.remove(partial)
        else:
            log.info(f"Wrote the timeline {path}")


def invalid(text: str) -> CallError:
    return CallError("INVALID_ARGUMENT", text)


def call_job(size: int, call: Callable[[], bytes], fail: Callable[[CallError], Any]) -> Job:
    """`fail` makes the reply if the call raises CallError, or if the pool refuses it."""

    def run() -> Any:
        try:
            return call()
        except CallError as error:
            return fail(error)

    def refuse(code: int, text: str) -> Any:
        # TensorFlow Serving too calls a full queue UNAVAILABLE.
        return fail(CallError("INTERNAL" if code == INTERNAL else "UNAVAILABLE", text))

    return Job(size, run, refuse)


class Servable:
    """The model as TensorFlow Serving's APIs show it, whichever of the two carries the call."""

    def __init__(self, predictor: Predictor, flags: ServerFlags) -> None:
        self._predictor = predictor
        self.name, self.version = flags.served_name(), flags.served_version()
        self._inputs: dict[str, TensorInfo] = {}

    def inputs(self) -> dict[str, TensorInfo]:
        self._inputs = self._inputs or self._predictor.model.signature()[0]
        return self._inputs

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
        sides = zip((signature.inputs, signature.outputs), self._predictor.model.signature())
        for infos, tensors in sides:
            for key, tensor in tensors.items():
                info = infos[key]
                info.name, info.dtype = tensor.name, type_number(tensor.dtype)
                info.tensor_shape.unknown_rank = tensor.shape is None
                for size in tensor.shape or ():
                    info.tensor_shape.dim.add(size=-1 if size is None else size)
        return signatures

    def predict(self, inputs: Arrays) -> Arrays:
        for key, info in self.inputs().items():
            shape, wanted = inputs[key].shape, info.shape
            if wanted is not None and not (
                len(shape) == len(wanted) and all(w in (None, s) for s, w in zip(shape, wanted))
            ):
                raise invalid(f"{key} must have the shape {wanted}, not {list(shape)[:8]}")
        if np.size(inputs.get(INPUT_KEY, ())) > MAX_LINES:
            raise invalid(f"the request has more than {MAX_LINES} records")
        return self._predictor.predict(inputs)

    def _matches(self, spec: Any) -> bool:
        any_version = not spec.HasField("version")
        return spec.name == self.name and (any_version or spec.version.value == self.version)

    def _not_found(self, text: str) -> CallError:
        served = f"This server has only {self.name}, version {self.version}"
        return CallError("NOT_FOUND", f"{text}. {served}")
