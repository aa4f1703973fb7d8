"""The server's command line."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from recqual.worker.brpc.flags import LOOPBACK, FlagError, flag, split_address
from recqual.worker.runtime import is_onnx

_PATCHED = ("enable_kdnn", "annc", "annc_fused_matmul", "annc_cf_matmul_batchnorm")
_VERSION = re.compile(r"[0-9]{1,18}")
_NO_EFFECT = "accepted with a warning; has no effect"


@dataclass(frozen=True)
class ServerFlags:
    """recqual-server: serve a SavedModel as predictor_server and TensorFlow Serving do."""

    model_path: str = flag("", "the folder that holds saved_model.pb, or a .onnx file")
    session_config_pbtxt: str = flag("", "a file with the session's ConfigProto, as text")
    port: int = flag(8000, "TCP port on loopback; 0 picks a free one", 0, 65535)
    listen_addr: str = flag("", "HOST:PORT to bind instead; 0.0.0.0 is every interface")
    grpc_port: int = flag(-1, "TensorFlow Serving's gRPC; -1 is off, 0 picks a port", -1, 65535)
    model_name: str = flag("", "in TensorFlow Serving's APIs; by default taken from the path")
    model_version: int = flag(
        -1, "in those APIs; by default the folder's number, or 1", -1, 2**63 - 1
    )
    thread_num: int = flag(0, "requests run at once; 0 is one for each usable CPU", 0, 4096)
    max_queue_requests: int = flag(4096, "most requests waiting or running", 1)
    max_queue_mb: float = flag(256.0, "most MiB of requests waiting or running", 0.001)
    max_buffer_mb: float = flag(256.0, "most MiB of partial requests and unread replies", 0.001)
    max_connections: int = flag(2048, "beyond this, the one idle for longest is closed", 1)
    idle_timeout_s: float = flag(-1.0, "close a connection idle for this long; -1 is never")
    stall_timeout_s: float = flag(60.0, "close one stuck in a request or reply this long", 0.001)
    echo_attachment: bool = flag(True, "return the request's attachment")
    enable_checksum: bool = flag(False, "put a CRC32C on replies")
    debug: bool = flag(False, "log each request's outputs")
    trace_timing: bool = flag(False, "log each request's inference time")
    enable_tf_timeline: bool = flag(False, "trace requests into .runmeta.pb files")
    tf_timeline_dir: str = flag(".", "where those files go")
    tf_timeline_every_n: int = flag(1, "trace every Nth request", 1)
    tf_timeline_max_dumps: int = flag(1, "most files to write", 0)
    tf_timeline_dump_warmup: bool = flag(False, "trace request 0 too")
    batch_size: int = flag(1, _NO_EFFECT)
    enable_kdnn: bool = flag(False, _NO_EFFECT)
    annc: bool = flag(False, _NO_EFFECT)
    annc_fused_matmul: bool = flag(False, _NO_EFFECT)
    annc_cf_matmul_batchnorm: int = flag(0, _NO_EFFECT)

    def __post_init__(self) -> None:
        if not self.model_path:
            raise FlagError("--model_path is required: give the folder that holds saved_model.pb")
        try:
            self.address()
        except ValueError as error:
            raise FlagError(f"--listen_addr: {error}") from None

    def address(self) -> tuple[str, int]:
        return split_address(self.listen_addr) if self.listen_addr else (LOOPBACK, self.port)

    def served_name(self) -> str:
        """That of the one TSV that `recqual build` left beside the model, or else the folder's."""
        if self.model_name:
            return self.model_name
        folder = Path(os.path.abspath(self.model_path))
        folder = folder.parent if _VERSION.fullmatch(folder.name) else folder
        if folder.name != "saved_model":
            return (folder.stem if is_onnx(folder) else folder.name) or "default"
        beside = list(folder.parent.glob("*.tsv"))
        return beside[0].stem if len(beside) == 1 else folder.parent.name or "default"

    def served_version(self) -> int:
        if self.model_version >= 0:
            return self.model_version
        folder = os.path.basename(os.path.abspath(self.model_path))
        return int(folder) if _VERSION.fullmatch(folder) else 1

    def threads(self) -> int:
        return self.thread_num or len(os.sched_getaffinity(0))

    def warnings(self, given: frozenset[str]) -> list[str]:
        """One line for each flag that asks for what this server cannot do."""
        lines = [
            f"--{name}={str(getattr(self, name)).lower()} cannot take effect: "
            "only a predictor_server built on the patched TensorFlow reads it"
            for name in _PATCHED
            if getattr(self, name)
        ]
        if "batch_size" in given:
            lines.append("--batch_size cannot take effect: a batch is the records of one request")
        if not self.enable_tf_timeline:
            lines += [
                f"--{name} cannot take effect without --enable_tf_timeline=true"
                for name in sorted(given)
                if name.startswith("tf_timeline_")
            ]
        return lines
