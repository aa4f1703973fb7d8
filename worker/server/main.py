"""Start-up and shut-down of `recqual-server`."""

from __future__ import annotations

import asyncio
import gc
import os
import signal
import socket
import sys
import tempfile
from typing import TYPE_CHECKING, Sequence

from recqual.worker.brpc import log
from recqual.worker.brpc.flags import FlagError, parse_flags
from recqual.worker.models import ModelError, load_model
from recqual.worker.runtime import is_onnx
from recqual.worker.server.flags import ServerFlags
from recqual.worker.server.listener import Listener, bind
from recqual.worker.server.predictor import Predictor

if TYPE_CHECKING:
    from recqual.worker.server.grpc_api import GrpcApi

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_LAST_REPLIES_S = 0.5
_LARGEST_BLOCK = 31 << 20  # just under what glibc still learns from


class _StartError(Exception):
    pass


def main(argv: Sequence[str] | None = None) -> int:
    try:
        flags, given = parse_flags(ServerFlags, sys.argv[1:] if argv is None else argv)
        for line in flags.warnings(given):
            log.warning(line)
        _check_folders(flags)
        try:
            with bind(flags) as sock:
                asyncio.run(serve(sock, _load(flags), flags))
        except OSError as error:
            host, port = flags.address()
            raise _StartError(
                f"cannot serve on {host}:{port}: {error.strerror or error}; "
                "choose another --port, or 0 for a free one"
            ) from None
    except (FlagError, _StartError) as error:
        log.write(f"ERROR: {error}\n")
        return 1
    return 0


async def serve(sock: socket.socket, predictor: Predictor, flags: ServerFlags) -> None:
    """Announce readiness and serve until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    listener = Listener(sock, predictor, flags)
    grpc_api = await _start_grpc(listener) if flags.grpc_port >= 0 else None
    await listener.start()
    _announce(listener, f"http://{listener.address}")
    # A full collection over TensorFlow's objects would stop every request for tenths of a second.
    gc.freeze()
    # glibc keeps freed memory in proportion to the largest block that was ever freed. Left to the
    # luck of each process, that moves its page faults a hundredfold, and its CPU time by 1%.
    bytes(_LARGEST_BLOCK)
    log.info(f"Server[example::EchoServiceImpl] is serving on port={listener.port}.")
    await stop.wait()
    log.info(f"Server[example::EchoServiceImpl] is going to quit on port={listener.port}.")
    finished = await listener.stop()
    if grpc_api:
        await grpc_api.stop(_LAST_REPLIES_S)
    if not finished:
        os._exit(0)  # an ordinary exit can crash under a running Session


async def _start_grpc(listener: Listener) -> GrpcApi:
    host, port = listener.address.rpartition(":")[0], listener.flags.grpc_port
    try:
        from recqual.worker.server.grpc_api import GrpcApi
    except ImportError as error:
        raise _StartError(f"--grpc_port needs grpcio in {sys.executable}: {error}") from None
    api = GrpcApi(listener.servable, listener.pool)
    try:
        _announce(listener, f"grpc://{await api.start(host, port)}")
    except RuntimeError:
        raise _StartError(
            f"cannot serve gRPC on {host}:{port}; choose another --grpc_port, or 0 for a free one"
        ) from None
    return api


def _announce(listener: Listener, url: str) -> None:
    model = listener.servable
    log.info(f"Model {model.name}, version {model.version}, is at {url}")


def _check_folders(flags: ServerFlags) -> None:
    """What can be refused before the seconds that TensorFlow takes to import."""
    if not (os.path.isdir(flags.model_path) or is_onnx(flags.model_path)):
        raise _StartError(
            f"load from SavedModel fail: {flags.model_path}: no such folder; "
            "give the folder that holds saved_model.pb"
        )
    if flags.enable_tf_timeline:
        try:
            os.makedirs(flags.tf_timeline_dir, exist_ok=True)
            tempfile.TemporaryFile(dir=flags.tf_timeline_dir).close()
        except OSError as error:
            raise _StartError(
                f"cannot write to --tf_timeline_dir={flags.tf_timeline_dir}: {error.strerror}"
            ) from None


def _load(flags: ServerFlags) -> Predictor:
    # There is nothing to tidy yet, and an exception could be swallowed by the import.
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    try:
        is_direct = not flags.enable_tf_timeline
        model = load_model(flags.model_path, flags.session_config_pbtxt, is_direct)
    except ModelError as error:
        raise _StartError(f"load from SavedModel fail: {error}") from None
    runtime = model.runtime()
    log.write(f"recqual-server: architecture {runtime['architecture']}\n")
    if "onnxruntime" in runtime:
        which = f"ONNX Runtime {runtime['onnxruntime']} with {','.join(runtime['providers'])}"
    else:
        which = f"TensorFlow {runtime['tensorflow']} from {runtime['tensorflow_path']}"
    log.write(f"recqual-server: {which}\n")
    return Predictor(model, flags)
