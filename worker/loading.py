"""A SavedModel in a Session of TensorFlow."""

from __future__ import annotations

import os
import re
import threading
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto

from recqual.worker.models import Model, ModelError, Request, one_line
from recqual.worker.named_inputs import INPUT_KEY, Arrays, TensorInfo, Unfit, parts_of
from recqual.worker.runtime import (
    NAME_ITS_LIBRARY,
    OP_LIBRARIES,
    SESSION_CONFIG,
    describe_runtime,
)

SIGNATURE = "serving_default"


class LoadedModel(Model):
    """The `serving_default` signature of a SavedModel."""

    # The second is a refusal that quotes bytes which are no text.
    refusals = (tf.errors.OpError, UnicodeDecodeError, Unfit)

    def __init__(self, path: str, session_config: str = "") -> None:
        super().__init__()
        self._path = path
        self.session, meta_graph = load_session(path, session_config)
        try:
            self.inputs, self.outputs = served_tensors(meta_graph, path, bool(self.named))
        except ModelError:
            self.session.close()
            raise
        self._takes_records = INPUT_KEY in self.inputs and (
            meta_graph.signature_def[SIGNATURE].inputs[INPUT_KEY].dtype
            == tf.string.as_datatype_enum
        )

    def require_records(self) -> None:
        if not (self.named or self._takes_records):
            raise ModelError(
                f"{self._path}: {SIGNATURE} has no string input under the key {INPUT_KEY} (found "
                f"{sorted(self.inputs)}); give its traffic with --requests, or export it with one"
            )

    def predict(self, request: Request) -> Arrays:
        return self.run(request)

    def predict_in_this_thread(self, request: Request) -> Arrays:
        return self.run(request, options=tf.compat.v1.RunOptions(inter_op_thread_pool=-1))

    def predict_traced(self, request: Request) -> tuple[Arrays, bytes]:
        options = tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.FULL_TRACE)
        metadata = tf.compat.v1.RunMetadata()
        outputs = self.run(request, options=options, run_metadata=metadata)
        return outputs, metadata.SerializeToString()

    def signature(self) -> tuple[dict[str, TensorInfo], dict[str, TensorInfo]]:
        def info(name: str) -> TensorInfo:
            tensor = self.session.graph.get_tensor_by_name(name)
            shape = None if tensor.shape.ndims is None else tensor.shape.as_list()
            return TensorInfo(name, tensor.dtype.base_dtype.name, shape)

        inputs = {key: info(name) for key, name in self.inputs.items()}
        return inputs, {key: info(name) for key, name in self.outputs.items()}

    def runtime(self) -> dict[str, Any]:
        return describe_runtime()

    def explain(self, error: Exception) -> str:
        if isinstance(error, UnicodeDecodeError):
            return one_line(error.object.decode(errors="replace"))
        return error_text(error)

    def feed(self, request: Request) -> Arrays:
        """By the tensor's name. A rewritten export may have dropped an input."""
        if not isinstance(request, dict):
            self.require_records()
        arrays = self.prepare(request)
        return {name: arrays[key] for key, name in self.inputs.items() if key in arrays}

    def fetch(self, tensors: list[str], request: Request, **tracing: Any) -> list[Any]:
        """The values that these tensors take for one batch."""
        try:
            return list(self.session.run(tensors, self.feed(request), **tracing))
        except ValueError as error:
            # TensorFlow takes what follows `[[` in a refusal for a node's name, and trips over a
            # quoted record with a colon in it.
            cause = error.__context__
            while cause and not isinstance(cause, tf.errors.OpError):
                cause = cause.__context__
            raise cause or error from None

    def run(self, request: Request, **tracing: Any) -> Arrays:
        return self._by_key(self.fetch(list(self.outputs.values()), request, **tracing))

    def _by_key(self, values: Sequence[Any]) -> Arrays:
        # Object arrays: NumPy's own string type drops trailing NULs.
        arrays = (np.asarray(v, dtype=object if isinstance(v, bytes) else None) for v in values)
        # A bare Squeeze makes a scalar of a batch of one.
        return dict(zip(self.outputs, map(np.atleast_1d, arrays) if self.named else arrays))


class DirectModel(LoadedModel):
    """Predicts without the Python of `Session.run`, which a C++ server does not pay for.

    It runs the same graph, but in kernels of its own: a traced batch would meet cold ones.
    """

    def __init__(self, path: str, session_config: str = "") -> None:
        super().__init__(path, session_config)
        tensors = [*self.inputs.values(), *self.outputs.values()]
        # Only `Session.run` checks the inputs' shapes, and can return one tensor twice.
        self._is_direct = (
            hasattr(self.session, "_make_callable_from_options")
            and (self.named or not self._takes_records or self._takes_any_batch())
            and len(set(tensors)) == len(tensors)
        )
        self._calls: dict[tuple[str, ...], Any] = {}
        self._lock = threading.Lock()

    def predict(self, request: Request) -> Arrays:
        if not self._is_direct:
            return super().predict(request)
        feed = self.feed(request)
        names = tuple(feed)
        if names not in self._calls:
            with self._lock:  # made late, so that a graph which cannot run fails each request
                if names not in self._calls:
                    options = CallableOptions(feed=names, fetch=list(self.outputs.values()))
                    self._calls[names] = self.session._make_callable_from_options(options)
        return self._by_key(self._calls[names](*feed.values()))

    def _takes_any_batch(self) -> bool:
        try:
            shape = self.session.graph.get_tensor_by_name(self.inputs[INPUT_KEY]).shape
        except (KeyError, ValueError):  # `Session.run` will say so
            return False
        return bool(shape.ndims is None or shape.as_list() == [None])


def load_session(path: str, session_config: str = "") -> tuple[Any, Any]:
    """A Session that holds the SavedModel, and its MetaGraphDef."""
    _require_saved_model(path)
    session = tf.compat.v1.Session(graph=tf.Graph(), config=set_up(session_config))
    try:
        return session, _load(session, path)
    except ModelError:
        session.close()
        raise


def set_up(session_config: str = "") -> Any:
    """Load the mode's libraries, and give its ConfigProto if it has one."""
    for library in filter(None, os.environ.get(OP_LIBRARIES, "").split(os.pathsep)):
        _load_library(library)
    return _read_config(session_config or os.environ.get(SESSION_CONFIG, ""))


def error_text(error: Exception, limit: int = 600) -> str:
    """TensorFlow's reason on one line, without the Python stack that it appends."""
    text = str(getattr(error, "message", error)).split("Original stack trace")[0]
    if text.startswith("Graph execution error") and "\nNode: " in text:
        text = text[text.rindex("\nNode: ") :]
    return " ".join(text.split())[:limit] or type(error).__name__


def _require_saved_model(path: str) -> None:
    if not os.path.isdir(path):
        raise ModelError(f"{path}: no such folder; give the folder that holds saved_model.pb")
    for folder in (path, os.path.join(path, "1"), os.path.join(path, "saved_model", "1")):
        if tf.compat.v1.saved_model.contains_saved_model(folder):
            if folder == path:
                return
            raise ModelError(f"{path}: no saved_model.pb here; did you mean {folder}?")
    raise ModelError(f"{path}: no saved_model.pb here; give the folder that holds it")


def _load_library(path: str) -> None:
    try:
        tf.load_op_library(path)
    except (tf.errors.OpError, RuntimeError) as error:
        raise ModelError(
            f"{path}: TensorFlow {tf.__version__} cannot load this library; build it against that "
            f"TensorFlow, with the flags of tf.sysconfig: {error_text(error)}"
        ) from error


def _read_config(path: str) -> Any:
    if not path:
        return None
    try:
        with open(path, encoding="utf-8-sig") as file:
            return text_format.Parse(file.read(), ConfigProto())
    except (OSError, UnicodeDecodeError, text_format.ParseError) as error:
        raise ModelError(
            f"{path}: cannot read this session config; give a ConfigProto as UTF-8 text: {error}"
        ) from None


def _load(session: Any, path: str) -> Any:
    try:
        with session.graph.as_default():
            return tf.compat.v1.saved_model.load(session, ["serve"], path)
    except Exception as error:  # A damaged export raises anything from DecodeError to KeyError.
        cause = error.__context__ if isinstance(error, tf.errors.OpError) else None
        reason = error_text(cause if isinstance(cause, tf.errors.OpError) else error)
        unknown = re.search(r"Op type not registered '(\w+)'", f"{reason} {error}")
        if unknown:
            raise ModelError(
                f"{path}: TensorFlow {tf.__version__} has no op {unknown[1]}. {NAME_ITS_LIBRARY}"
            ) from error
        raise ModelError(
            f"{path}: TensorFlow {tf.__version__} cannot load this SavedModel; "
            f"copy or export it again: {reason}"
        ) from error


def served_tensors(
    meta_graph: Any, path: str, may_be_another: bool = False
) -> tuple[dict[str, str], dict[str, str]]:
    """The names of the signature's inputs and of its outputs, by key."""
    found = sorted(set(meta_graph.signature_def) - {"__saved_model_init_op"})
    if SIGNATURE not in found and not (may_be_another and found):
        raise ModelError(f"{path}: no signature {SIGNATURE} (found {found}); export one")
    signature = meta_graph.signature_def[SIGNATURE if SIGNATURE in found else found[0]]
    inputs = {}
    for key in sorted(signature.inputs):
        inputs.update(parts_of(key, signature.inputs[key]))
    outputs = {key: signature.outputs[key].name for key in sorted(signature.outputs)}
    if not outputs or not all(outputs.values()):
        raise ModelError(f"{path}: {SIGNATURE} must have at least one output, and only dense ones")
    return inputs, outputs
