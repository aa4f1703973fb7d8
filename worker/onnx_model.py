"""A model under ONNX Runtime, which needs no TensorFlow."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Mapping, Sequence

import numpy as np

from recqual.worker.models import Model, ModelError, Request, one_line
from recqual.worker.named_inputs import Arrays, TensorInfo, Unfit, folded_name, plain_name
from recqual.worker.runtime import ONNX_OPTIONS, OP_LIBRARIES, describe_python
from recqual.worker.tfserving.messages import message

try:
    import onnxruntime as ort
except ImportError as error:
    raise ModelError(
        f"{sys.executable} cannot import onnxruntime ({error}). Install `recqual[onnx]`, or name "
        "a Python that has it in the mode's `python`"
    ) from None

_TYPES = {"float": "float32", "double": "float64"}
_LEVELS = {"disable": "DISABLE_ALL", "none": "DISABLE_ALL"}
_WARM_UP = 3


class OnnxModel(Model):
    takes_text = True

    def __init__(self, path: str) -> None:
        super().__init__()
        errors = vars(ort.capi.onnxruntime_pybind11_state).values()
        own = [each for each in errors if isinstance(each, type) and issubclass(each, Exception)]
        self.refusals = (*own, Unfit, UnicodeDecodeError)
        self._path, self._session = path, _session(path)
        self._inputs, self._outputs = _infos(self._session.get_inputs()), _outputs(self._session)
        if self.named:  # the keys of the run's model, whichever runtime that is for
            keys = [each.key for each in self.named.inputs]
            lacking = f"{path} takes `{{}}`, but the requests have only {{}}"
            self._inputs = {_match(k, keys, lacking): info for k, info in self._inputs.items()}
            lacking = f"the run's model gives `{{}}`, but {path} gives only {{}}"
            own_keys, wanted = list(self._outputs), self.named.outputs
            is_single = len(own_keys) == len(wanted) == 1
            self._outputs = {
                key: self._outputs[own_keys[0] if is_single else _match(key, own_keys, lacking)]
                for key in wanted
            }
        self._fetched = [info.name for info in self._outputs.values()]
        self._wanted = [
            (key, info.name, np.dtype(info.dtype.replace("string", "object")), info.shape or [])
            for key, info in self._inputs.items()
        ]

    def predict(self, request: Request) -> Arrays:
        return self._run(self._session, request)

    def predict_traced(self, request: Request) -> tuple[Arrays, bytes]:
        """The profiler gives its events only once, so each trace has a session of its own."""
        with tempfile.TemporaryDirectory() as folder:
            session = _session(self._path, os.path.join(folder, "trace"))
            for _ in range(1 + _WARM_UP):
                outputs = self._run(session, request)
            events = json.loads(Path(session.end_profiling()).read_bytes())
        return outputs, _run_metadata(events)

    def signature(self) -> tuple[dict[str, TensorInfo], dict[str, TensorInfo]]:
        return self._inputs, self._outputs

    def runtime(self) -> dict[str, Any]:
        return {**_runtime(), "providers": self._session.get_providers()}

    def _run(self, session: Any, request: Request) -> Arrays:
        given, feed = self.prepare(request), {}
        for key, name, dtype, shape in self._wanted:
            if key not in given:
                raise Unfit(f"the model takes `{key}`. Give it its traffic with --requests")
            array = given[key]
            if array.dtype != dtype or array.ndim != len(shape):
                array = _converted(key, array, dtype, shape)
            # ONNX Runtime would take the text "b'word'" for bytes.
            is_raw = dtype.hasobject and array.size and type(array.flat[0]) is bytes
            feed[name] = np.frompyfunc(bytes.decode, 1, 1)(array) if is_raw else array
        values = session.run(self._fetched, feed)
        return {key: _as_tensorflow_gives(each) for key, each in zip(self._outputs, values)}


def describe(job: Mapping[str, Any]) -> dict[str, Any]:
    """The job that proves that this runtime starts, and gives a model's inputs and outputs."""
    if not job.get("model"):
        return {"runtime": _runtime()}
    session = _session(job["model"])
    return {"inputs": _infos(session.get_inputs()), "outputs": list(_outputs(session))}


def _runtime() -> dict[str, Any]:
    return {**describe_python(), "onnxruntime": ort.__version__}


def _session(path: str, profile: str = "") -> Any:
    asked = json.loads(os.environ.get(ONNX_OPTIONS, "{}"))
    providers = asked.pop("providers", ["CPUExecutionProvider"])
    providers = [providers] if isinstance(providers, str) else providers
    options = ort.SessionOptions()
    # Left to itself, it takes every core of the machine, whichever ones this process may use.
    intra = int(os.environ.get("TF_NUM_INTRAOP_THREADS", 0)) or len(os.sched_getaffinity(0))
    options.intra_op_num_threads = intra
    inter = int(os.environ.get("TF_NUM_INTEROP_THREADS", 0))
    if inter > 1:  # which it would otherwise ignore
        options.execution_mode, options.inter_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, inter
    for key, value in asked.items():
        _set(options, key, value)
    options.enable_profiling, options.profile_file_prefix = bool(profile), profile
    try:
        for library in filter(None, os.environ.get(OP_LIBRARIES, "").split(os.pathsep)):
            options.register_custom_ops_library(library)
        session = ort.InferenceSession(path, options, providers, enable_fallback=0)
    except Exception as error:  # it has a class for each status, and no common base
        reason, op = one_line(str(error)), re.search(r"No Op registered for (\w+)", str(error))
        if op:  # it says so last, where a long message is cut
            reason = f"it has no op {op[1]}. Replace that op, or add `op_libraries` that have it"
        raise ModelError(
            f"{path}: ONNX Runtime {ort.__version__} cannot load it: {reason}"
        ) from None
    # It only warns, and goes on with another.
    for name in set(providers) - set(session.get_providers()):
        raise ModelError(
            f"this ONNX Runtime has no {name}. In `onnx_options.providers`, name some of "
            f"{', '.join(ort.get_available_providers())}"
        )
    session.disable_fallback()
    return session


def _set(options: Any, key: str, value: Any) -> None:
    if "." in key:
        options.add_session_config_entry(key, str(int(value) if type(value) is bool else value))
        return
    choices = getattr(type(getattr(options, key, None)), "__members__", {})
    word = _LEVELS.get(str(value).lower(), str(value).upper())
    chosen = [
        choices[name] for name in (word, f"ORT_{word}", f"ORT_ENABLE_{word}") if name in choices
    ]
    try:
        setattr(options, key, chosen[0] if chosen else value)
    except (AttributeError, TypeError):
        names = [name for name, each in vars(type(options)).items() if isinstance(each, property)]
        known = choices or get_close_matches(key, [*names, "providers"], cutoff=0)
        raise ModelError(
            f"`onnx_options`: ONNX Runtime takes no {key} = {value!r}. Try {', '.join(known)}"
        ) from None


def _infos(described: Sequence[Any]) -> dict[str, TensorInfo]:
    infos = {}
    for each in described:
        dtype = re.sub(r"^tensor\((\w+)\)$", r"\1", each.type)
        shape = [size if isinstance(size, int) else None for size in each.shape]
        infos[plain_name(each.name)] = TensorInfo(each.name, _TYPES.get(dtype, dtype), shape)
    return infos


def _outputs(session: Any) -> dict[str, TensorInfo]:
    outputs = _infos(session.get_outputs())
    for key in (key for key, info in outputs.items() if "(" in info.dtype):
        raise ModelError(f"its output `{key}` is {outputs[key].dtype}. Export only tensors")
    return outputs


def _match(key: str, others: Sequence[str], lacking: str) -> str:
    for fold in (plain_name, folded_name):
        found = [other for other in others if fold(other) == fold(key)]
        if len(found) == 1:
            return found[0]
    raise ModelError(f"{lacking.format(key, ', '.join(others))}. Export it with the same names")


def _converted(key: str, array: Any, dtype: Any, shape: Sequence[int | None]) -> Any:
    """A converter may narrow a type, or add or drop a last size of 1."""
    if array.dtype.hasobject != dtype.hasobject:
        raise Unfit(f"the model takes `{key}` as {dtype}, and the request has {array.dtype}")
    if shape and array.ndim != len(shape):
        array = array.reshape(len(array), *(size or -1 for size in shape[1:]))
    return array.astype(dtype, copy=False)


def _as_tensorflow_gives(array: Any) -> Any:
    array = np.atleast_1d(array)
    return np.frompyfunc(str.encode, 1, 1)(array) if array.dtype.hasobject else array


def _run_metadata(events: Sequence[Mapping[str, Any]]) -> bytes:
    """The kernels of the last run, as a trace of TensorFlow has them."""
    began = max(each["ts"] for each in events if each["name"] == "model_run")
    trace = message("RunMetadata", "tensorflow")()
    device = trace.step_stats.dev_stats.add(device="ONNX Runtime")
    for each in events:
        node, is_kernel, _ = each["name"].rpartition("_kernel_time")
        if is_kernel and each["ts"] >= began:
            device.node_stats.add(
                node_name=node,
                timeline_label=f"{node} = {each['args']['op_name']}()",
                all_start_micros=each["ts"],
                all_end_rel_micros=each["dur"],
                thread_id=each["tid"],
            )
    return bytes(trace.SerializeToString())
