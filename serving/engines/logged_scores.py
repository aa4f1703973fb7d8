"""Scores from a predictor_server, which returns none, but logs each output under --debug."""

import collections
import os
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from google.protobuf import text_format

from recqual.analysis import protos
from recqual.serving.client.result import Outputs

_MOST_BYTES = 16 << 20
_TENSOR = re.compile(rb"######## (\S+) ########\n(.*)\n")
_FIELDS = {"float32": "float_val", "float64": "double_val", "int64": "int64_val"}
_FIELDS |= {"bool": "bool_val", "string": "string_val", "float16": "half_val"}


class CutLog(Exception):
    """The logger cut a long line, so some of a request's scores are lost."""


class LoggedScores:
    """A logged tensor names no request. So no two that are open have the same size."""

    def __init__(self, log: Path, outputs: Mapping[str, str]) -> None:
        """`outputs` has the tensor of each key of the signature."""
        self._log, self._outputs = log, outputs
        self._read = self._start_up = log.stat().st_size
        self._tensors: list[tuple[bytes, int, np.ndarray | None]] = []  # name, rows, values
        self._lock = threading.Lock()
        self._of_size: dict[int, threading.Lock] = collections.defaultdict(threading.Lock)
        self._open: set[int] = set()
        self._cut_at = _MOST_BYTES  # the length of the shortest line that was cut

    def of(self, size: int, send: Callable[[], object]) -> Outputs | None:
        """What the server logged for the request that `send` makes. None if it logged nothing."""
        with self._lock:
            own = self._of_size[size]
        with own:
            with self._lock:
                self._open.add(size)
            try:
                send()
                with self._lock:
                    return self._take(size)
            finally:
                self._open.discard(size)

    def _take(self, size: int) -> Outputs | None:
        self._read_on()
        if self._open == {size} and self._read > _MOST_BYTES:  # it logs each record three times
            os.truncate(self._log, self._start_up)
            self._read = self._start_up
        # A tensor of a size that nobody asked for is a wrong answer, and must not go unseen.
        is_own = [rows == size or rows not in self._open for _, rows, _ in self._tensors]
        taken = [each for each, mine in zip(self._tensors, is_own, strict=True) if mine]
        self._tensors = [each for each, mine in zip(self._tensors, is_own, strict=True) if not mine]
        found = {name: values for name, _, values in sorted(taken, key=lambda t: t[1] != size)}
        if any(values is None for values in found.values()):
            raise CutLog
        outputs = {key: found.get(name.encode()) for key, name in self._outputs.items()}
        return {k: v for k, v in outputs.items() if v is not None} if found else None

    def _read_on(self) -> None:
        with self._log.open("rb") as log:
            log.seek(self._read)
            text = log.read()
        text = text[: text.rfind(b"\n") + 1]
        if text.endswith(b" ########\n"):  # another request's values are still being written
            text = text[: text.rfind(b"\n", 0, -1) + 1]
        self._read += len(text)
        found = [(name, len(line), *_parsed(line)) for name, line in _TENSOR.findall(text)]
        self._cut_at = min([self._cut_at, *(n for _, n, _, values in found if values is None)])
        # A line that is cut within its last value still reads as a tensor.
        self._tensors += [
            (name, rows, values if length < self._cut_at else None)
            for name, length, rows, values in found
        ]


def _parsed(line: bytes) -> tuple[int, np.ndarray | None]:
    """Its rows, and its values unless the line is cut."""
    rows = int(found[1]) if (found := re.search(rb"size: (\d+)", line)) else 0
    try:
        tensor = text_format.Parse(line[max(0, line.find(b"dtype:")) :], protos.TensorProto())
    except (text_format.ParseError, UnicodeDecodeError):
        return rows, None
    dtype, shape = protos.dtype_name(tensor.dtype), protos.shape_of(tensor.tensor_shape) or ()
    values = list(getattr(tensor, _FIELDS.get(dtype, "int_val")))
    if len(values) != np.prod(shape):
        return rows, None
    if dtype == "float16":  # which is written as its bits
        return rows, np.array(values, np.uint16).view(np.float16).reshape(shape)
    return rows, np.array(values, object if dtype == "string" else dtype).reshape(shape)
