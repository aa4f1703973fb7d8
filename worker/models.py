"""What any runtime's model is to a server or a worker. A runtime is imported when it is used."""

from __future__ import annotations

import os
import sys
import textwrap
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Mapping, Sequence, Union

import numpy as np

from recqual.worker.named_inputs import INPUT_KEY, Arrays, NamedInputs, TensorInfo
from recqual.worker.runtime import NAMED_INPUTS, import_tensorflow, is_onnx

Request = Union[Sequence[bytes], Mapping[str, Any]]  # records, or arrays by the input's key


class ModelError(Exception):
    """The model cannot be served. The message says why and needs no traceback."""


class Model(ABC):
    """It can run from any thread."""

    takes_text = False  # its strings are `str`, not `bytes`
    refusals: tuple[type[Exception], ...] = ()  # what it raises for a request that it cannot score

    def __init__(self) -> None:
        file = os.environ.get(NAMED_INPUTS)
        self.named = NamedInputs.from_json(Path(file).read_text()) if file else None

    def require_records(self) -> None:
        """Raises ModelError if it is known that records cannot become its inputs."""
        return

    def prepare(self, request: Request) -> Arrays:
        """Whoever times a call does this first."""
        if isinstance(request, dict):
            return request
        assert not isinstance(request, Mapping)
        # An object array: NumPy's own string type drops trailing NULs.
        return self.named.arrays(request) if self.named else {INPUT_KEY: np.array(request, object)}

    @abstractmethod
    def predict(self, request: Request) -> Arrays: ...

    def predict_in_this_thread(self, request: Request) -> Arrays:
        return self.predict(request)

    @abstractmethod
    def predict_traced(self, request: Request) -> tuple[Arrays, bytes]:
        """Also a serialised RunMetadata."""

    @abstractmethod
    def signature(self) -> tuple[dict[str, TensorInfo], dict[str, TensorInfo]]:
        """Its inputs and its outputs, by key."""

    @abstractmethod
    def runtime(self) -> dict[str, Any]:
        """The fields of a `Runtime`."""

    def explain(self, error: Exception) -> str:
        return one_line(str(error)) or type(error).__name__


def load_model(path: str, session_config: str = "", is_direct: bool = False) -> Model:
    """Raises ModelError."""
    if is_onnx(path):
        from recqual.worker.onnx_model import OnnxModel

        return OnnxModel(path)
    try:
        import_tensorflow()
    except (ImportError, OSError) as error:
        raise ModelError(f"{sys.executable} cannot import TensorFlow: {error}") from None
    from recqual.worker.loading import DirectModel, LoadedModel

    return (DirectModel if is_direct else LoadedModel)(path, session_config)


def one_line(message: str) -> str:
    """It is cut between words."""
    return textwrap.shorten(message[:4000], 1000, placeholder=" …", break_on_hyphens=False)
