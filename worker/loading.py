"""Load a SavedModel into a Session and feed it records."""

from __future__ import annotations

import os
import re
import threading
from typing import Any, Sequence

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.config_pb2 import CallableOptions, ConfigProto

from recqual.worker.runtime import NAME_ITS_LIBRARY, OP_LIBRARIES, SESSION_CONFIG

INPUT_KEY = "model_input"
SIGNATURE = "serving_default"


class ModelError(Exception):
    """The SavedModel cannot be served. The message says why and needs no traceback."""


class LoadedModel:
    """The `serving_default` signature of a SavedModel, ready to run from any thread."""

    def __init__(self, path: str, session_config: str = "") -> None:
        self.session, meta_graph = load_session(path, session_config)
        try:
            self.input_tensor, self.outputs = served_tensors(meta_graph, path)
        except ModelError:
            self.session.close()
            raise

    def predict(self, records: Sequence[bytes]) -> dict[str, np.ndarray[Any, Any]]:
        """Run one batch. A record that the graph refuses raises `tf.errors.OpError`."""
        return self.run(records)

    def predict_traced(
        self, records: Sequence[bytes]
    ) -> tuple[dict[str, np.ndarray[Any, Any]], bytes]:
        """Run one batch under a full trace; also return the serialised RunMetadata."""
        options = tf.compat.v1.RunOptions(trace_level=tf.compat.v1.RunOptions.FULL_TRACE)
        metadata = tf.compat.v1.RunMetadata()
        outputs = self.run(records, options=options, run_metadata=metadata)
        return outputs, metadata.SerializeToString()

    def fetch(self, tensors: list[str], records: Sequence[bytes], **tracing: Any) -> list[Any]:
        """The values that these tensors take for one batch."""
        # Object arrays on both sides: NumPy's own string type drops trailing NULs.
        feed = {self.input_tensor: np.array(records, dtype=object)}
        try:
            return list(self.session.run(tensors, feed, **tracing))
        except ValueError as error:
            # TensorFlow takes what follows `[[` in a refusal for a node's name, and trips over a
            # quoted record with a colon in it.
            cause = error.__context__
            while cause and not isinstance(cause, tf.errors.OpError):
                cause = cause.__context__
            raise cause or error from None

    def run(self, records: Sequence[bytes], **tracing: Any) -> dict[str, np.ndarray[Any, Any]]:
        return self._by_key(self.fetch(list(self.outputs.values()), records, **tracing))

    def _by_key(self, values: Sequence[Any]) -> dict[str, np.ndarray[Any, Any]]:
        return {
            key: np.asarray(value, dtype=object if isinstance(value, bytes) else None)
            for key, value in zip(self.outputs, values)
        }


class DirectModel(LoadedModel):
    """Predicts without the Python of `Session.run`, which a C++ server does not pay for.

    It runs the same graph, but in kernels of its own: a traced batch would meet cold ones.
    """

    def __init__(self, path: str, session_config: str = "") -> None:
        super().__init__(path, session_config)
        fetched = list(self.outputs.values())
        # Only `Session.run` checks the input's shape, and can return one tensor twice.
        self._is_direct = (
            hasattr(self.session, "_make_callable_from_options")
            and self._takes_any_batch()
            and len({self.input_tensor, *fetched}) == 1 + len(fetched)
        )
        self._options = CallableOptions(feed=[self.input_tensor], fetch=fetched)
        self._call: Any = None
        self._lock = threading.Lock()

    def predict(self, records: Sequence[bytes]) -> dict[str, np.ndarray[Any, Any]]:
        if not self._is_direct:
            return super().predict(records)
        if self._call is None:
            with self._lock:  # made late, so that a graph which cannot run fails each request
                self._call = self._call or self.session._make_callable_from_options(self._options)
        return self._by_key(self._call(np.array(records, dtype=object)))

    def _takes_any_batch(self) -> bool:
        try:
            shape = self.session.graph.get_tensor_by_name(self.input_tensor).shape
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


def served_tensors(meta_graph: Any, path: str) -> tuple[str, dict[str, str]]:
    """The names of the signature's input, and of its outputs by key."""
    if SIGNATURE not in meta_graph.signature_def:
        found = sorted(set(meta_graph.signature_def) - {"__saved_model_init_op"})
        raise ModelError(f"{path}: no signature {SIGNATURE} (found {found}); export one")
    signature = meta_graph.signature_def[SIGNATURE]
    if INPUT_KEY not in signature.inputs:
        raise ModelError(
            f"{path}: {SIGNATURE} has no input under the key {INPUT_KEY} "
            f"(found {sorted(signature.inputs)}); export the string input under that key"
        )
    info = signature.inputs[INPUT_KEY]
    if info.dtype != tf.string.as_datatype_enum or not info.name:
        raise ModelError(f"{path}: {INPUT_KEY} must be a dense string tensor, one record a row")
    outputs = {key: signature.outputs[key].name for key in sorted(signature.outputs)}
    if not outputs or not all(outputs.values()):
        raise ModelError(f"{path}: {SIGNATURE} must have at least one output, and only dense ones")
    return str(info.name), outputs
