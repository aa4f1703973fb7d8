"""The ways to run a model. To add one, write its `Engine` in a file here, and list it below."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from recqual.core.config.modes import Mode
from recqual.hosts.host import Host
from recqual.serving.engines.base import Engine
from recqual.serving.engines.binary import Binary
from recqual.serving.engines.embedded import Embedded
from recqual.serving.engines.endpoint import Endpoint
from recqual.serving.engines.onnx import Onnx
from recqual.serving.engines.server import Server

ENGINES: list[type[Engine]] = [Endpoint, Binary, Onnx, Embedded]


def engine_of(host: Host, mode: Mode) -> Engine:
    return next(engine for engine in ENGINES if engine.runs(mode))(host, mode)


def instances_of(host: Host, mode: Mode) -> list[Mode]:
    return engine_of(host, mode).instances()


@contextlib.contextmanager
def serve(
    host: Host, model: str, saved_model: Callable[[], Path], mode: Mode, folder: Path
) -> Iterator[Server]:
    """One server, whatever `--instances` says. `folder` takes its log."""
    engine = engine_of(host, mode)
    own = mode if engine.is_started else engine.instances()[0]
    with engine.launch(model, saved_model, {folder: own}) as ready:
        yield ready()[0]
