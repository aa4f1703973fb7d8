"""A SavedModel loaded and run through TensorFlow's C API, as a C++ server does it.

The Python loader forgives what this one refuses, such as an attribute from a later version.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import json
import os
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef

from recqual.worker.brpc.scores import pack_outputs
from recqual.worker.loading import error_text, served_tensors
from recqual.worker.models import ModelError
from recqual.worker.named_inputs import INPUT_KEY
from recqual.worker.runtime import describe_runtime
from recqual.worker.server import main as server

_P = c_void_p
# Each function's result, then its arguments, as in tensorflow/c/c_api.h.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "TF_NewStatus": (_P,),
    "TF_DeleteStatus": (None, _P),
    "TF_GetCode": (c_int, _P),
    "TF_Message": (c_char_p, _P),
    "TF_NewGraph": (_P,),
    "TF_DeleteGraph": (None, _P),
    "TF_NewBuffer": (_P,),
    "TF_DeleteBuffer": (None, _P),
    "TF_NewSessionOptions": (_P,),
    "TF_DeleteSessionOptions": (None, _P),
    "TF_LoadSessionFromSavedModel": (_P, _P, _P, c_char_p, _P, c_int, _P, _P, _P),
    "TF_DeleteSession": (None, _P, _P),
    "TF_GraphOperationByName": (_P, _P, c_char_p),
    "TF_SessionRun": (None, _P, _P, _P, _P, c_int, _P, _P, c_int, _P, c_int, _P, _P),
    "TF_AllocateTensor": (_P, c_int, _P, c_int, c_size_t),
    "TF_DeleteTensor": (None, _P),
    "TF_TensorData": (_P, _P),
    "TF_TensorType": (c_int, _P),
    "TF_TensorByteSize": (c_size_t, _P),
    "TF_NumDims": (c_int, _P),
    "TF_Dim": (c_int64, _P, c_int),
    # Up to 2.3, a string tensor is a table of offsets and then the encoded strings.
    "TF_StringEncodedSize": (c_size_t, c_size_t),
    "TF_StringEncode": (c_size_t, c_char_p, c_size_t, _P, c_size_t, _P),
    "TF_StringDecode": (c_size_t, _P, c_size_t, _P, _P, _P),
    # From 2.4, it is an array of TF_TString.
    "TF_StringInit": (None, _P),
    "TF_StringCopy": (None, _P, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (_P, _P),
    "TF_StringGetSize": (c_size_t, _P),
}
_OFFSET_BYTES, _TSTRING_BYTES = 8, 24


class _Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t))


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class CModel:
    """The `serving_default` signature. Whatever TensorFlow refuses raises ModelError."""

    def __init__(self, path: str) -> None:
        c = self._c = _library()
        self._has_offsets = hasattr(c, "TF_StringEncode")
        self._graph, options, loaded = c.TF_NewGraph(), c.TF_NewSessionOptions(), c.TF_NewBuffer()
        tags = (c_char_p * 1)(b"serve")
        try:
            with self._status() as status:
                self._session = c.TF_LoadSessionFromSavedModel(
                    options, None, os.fsencode(path), tags, 1, self._graph, loaded, status
                )
            buffer = _Buffer.from_address(loaded)
            meta_graph = MetaGraphDef.FromString(ctypes.string_at(buffer.data, buffer.length))
        finally:
            c.TF_DeleteSessionOptions(options)
            c.TF_DeleteBuffer(loaded)
        inputs, self._outputs = served_tensors(meta_graph, path)
        if INPUT_KEY not in inputs:
            raise ModelError(f"{path} has no input under the key {INPUT_KEY}")
        self._input = inputs[INPUT_KEY]

    def predict(self, records: Sequence[bytes]) -> dict[str, np.ndarray[Any, Any]]:
        c, count = self._c, len(self._outputs)
        feed, wanted = self._find([self._input]), self._find(list(self._outputs.values()))
        fed, got = (c_void_p * 1)(self._string_tensor(records)), (c_void_p * count)()
        try:
            with self._status() as status:
                c.TF_SessionRun(
                    self._session, None, feed, fed, 1, wanted, got, count, None, 0, None, status
                )
            return dict(zip(self._outputs, map(self._array, got)))
        finally:
            for tensor in filter(None, [*fed, *got]):
                c.TF_DeleteTensor(tensor)

    def close(self) -> None:
        with self._status() as status:
            self._c.TF_DeleteSession(self._session, status)
        self._c.TF_DeleteGraph(self._graph)

    @contextlib.contextmanager
    def _status(self) -> Iterator[int]:
        status = self._c.TF_NewStatus()
        try:
            yield status
            if self._c.TF_GetCode(status):
                raise ModelError(self._c.TF_Message(status).decode(errors="replace"))
        finally:
            self._c.TF_DeleteStatus(status)

    def _find(self, tensors: list[str]) -> Any:
        found = (_Output * len(tensors))()
        for output, tensor in zip(found, tensors):
            node, _, index = tensor.partition(":")
            output.operation = self._c.TF_GraphOperationByName(self._graph, node.encode())
            output.index = int(index or 0)
            if not output.operation:
                raise ModelError(f"the signature names {tensor}, which the graph lacks")
        return found

    def _string_tensor(self, strings: Sequence[bytes]) -> int:
        c, count = self._c, len(strings)
        sizes = [c.TF_StringEncodedSize(len(s)) for s in strings] if self._has_offsets else []
        total = count * _OFFSET_BYTES + sum(sizes) if self._has_offsets else count * _TSTRING_BYTES
        tensor = c.TF_AllocateTensor(tf.string.as_datatype_enum, byref(c_int64(count)), 1, total)
        data, offset = c.TF_TensorData(tensor), 0
        for n, string in enumerate(strings):
            if self._has_offsets:
                ctypes.cast(data, POINTER(c_int64))[n] = offset
                with self._status() as status:
                    place = data + count * _OFFSET_BYTES + offset
                    offset += c.TF_StringEncode(string, len(string), place, sizes[n], status)
            else:
                c.TF_StringInit(data + n * _TSTRING_BYTES)
                c.TF_StringCopy(data + n * _TSTRING_BYTES, string, len(string))
        return int(tensor)

    def _array(self, tensor: int) -> np.ndarray[Any, Any]:
        c = self._c
        shape = [c.TF_Dim(tensor, axis) for axis in range(c.TF_NumDims(tensor))]
        dtype = tf.as_dtype(c.TF_TensorType(tensor))
        data, size = c.TF_TensorData(tensor), c.TF_TensorByteSize(tensor)
        if dtype != tf.string:
            return np.frombuffer(ctypes.string_at(data, size), dtype.as_numpy_dtype).reshape(shape)
        count = int(np.prod(shape))
        strings = [self._string(data, size, count, n) for n in range(count)]
        return np.array(strings, dtype=object).reshape(shape)

    def _string(self, data: int, size: int, count: int, n: int) -> bytes:
        c = self._c
        if not self._has_offsets:
            place = data + n * _TSTRING_BYTES
            return ctypes.string_at(c.TF_StringGetDataPointer(place), c.TF_StringGetSize(place))
        start = count * _OFFSET_BYTES + ctypes.cast(data, POINTER(c_int64))[n]
        text, length = c_void_p(), c_size_t()
        with self._status() as status:
            c.TF_StringDecode(data + start, size - start, byref(text), byref(length), status)
        return ctypes.string_at(text, length.value)


def _library() -> Any:
    """The imported TensorFlow's own library. Its dependencies are searched with it."""
    name = next(name for name in sys.modules if name.endswith("_pywrap_tensorflow_internal"))
    library = ctypes.CDLL(sys.modules[name].__file__)
    for name, (result, *arguments) in _FUNCTIONS.items():
        if hasattr(library, name):
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    return library


def main(argv: list[str]) -> int:
    """`legacy QUESTION.json ANSWER.json FLAGS` tries the C loader, then becomes the server.

    One process does both, so that TensorFlow is imported once.
    """
    question_file, answer_file, *flags = argv
    question = json.loads(Path(question_file).read_text(encoding="utf-8"))
    requests = [list(map(base64.b64decode, request)) for request in question["requests"]]
    answer = dict(try_c_loader(question["model"], requests), runtime=describe_runtime())
    Path(answer_file + ".partial").write_text(json.dumps(answer), encoding="utf-8")
    os.replace(answer_file + ".partial", answer_file)
    return server.main(flags)


def try_c_loader(path: str, requests: Sequence[Sequence[bytes]]) -> dict[str, Any]:
    try:
        model = CModel(path)
    except ModelError as error:
        return {"unloadable": error_text(error)}
    with contextlib.closing(model):
        try:
            packed = [pack_outputs(model.predict(records)) for records in requests]
        except ModelError as error:
            return {"refused": error_text(error)}
    return {"outputs": [base64.b64encode(each).decode() for each in packed]}
