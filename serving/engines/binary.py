"""The users' own predictor_server, or a program with its flags."""

import contextlib
import socket
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from recqual.analysis.graph import read_graph
from recqual.core.config.modes import KDNN_FLAG, KDNN_SWITCH, Mode, is_on
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Runtime
from recqual.hosts.host import Host
from recqual.serving.engines.base import ServerProcess, stated_runtime
from recqual.worker.named_inputs import INPUT_KEY

_INIT_OP = "__saved_model_init_op"


class Binary(ServerProcess):
    name, run_by = "binary", "a real server binary"
    flags_for_scores = ("--debug=true",)

    @staticmethod
    def runs(mode: Mode) -> bool:
        return bool(mode.server)

    def commands(self, count: int) -> list[Sequence[str | Path]]:
        program = runnable(self.host, self.mode, self.mode.server)
        # Without --listen_addr, predictor_server binds every interface.
        return [[*program, f"--listen_addr=127.0.0.1:{port}"] for port in _free_ports(count)]

    def optional_flags(self) -> list[str]:
        """predictor_server runs KDNN unless a flag says not to. A stock build lacks that flag."""
        wanted = is_on(self.mode.env.get(KDNN_SWITCH))
        if wanted is None or self.mode.flag(KDNN_FLAG) is not None:
            return []
        return [f"--{KDNN_FLAG}={str(wanted).lower()}"]

    def identify(self, log: str, model: str, saved_model: Path) -> Runtime | None:
        runtime = stated_runtime(log, self.mode.server[0])
        # recqual-server, which alone states its runtime, has none of these faults.
        if not runtime and (fault := silent_fault(saved_model)):
            raise ProcessError(f"{self.mode.server[0]} cannot serve {model}: {fault}")
        if not runtime and self.mode.op_libraries:
            raise ProcessError(
                f"{self.mode.server[0]} cannot be told to load `op_libraries`. "
                "Name them in the mode's `env.LD_PRELOAD`"
            )
        return runtime


def runnable(host: Host, mode: Mode, command: Sequence[str]) -> list[str]:
    """A server's or client's command, as it must be written where the mode runs."""
    if program := host.find_program(mode.container, command[0]):
        return [program, *command[1:]]
    where = f" in the container {mode.container}" if mode.container else ""
    raise ProcessError(f"cannot run {command[0]}{where}. Check the path in recqual.toml")


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:  # all at once, so that they differ
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@cache
def silent_fault(saved_model: Path) -> str | None:
    """Why that server's replies to this export would mean nothing, with the remedy."""
    signatures = read_graph(saved_model).signatures
    if _INIT_OP in signatures:
        return (
            f"it runs every signature on every request, and this export has `{_INIT_OP}`, which "
            "cannot be fetched. Export it with tf.compat.v1's SavedModelBuilder and one signature"
        )
    if len(signatures) != 1:
        names = ", ".join(f"`{name}`" for name in signatures) or "none"
        return (
            f"it runs every signature on every request, and this export has {len(signatures)} "
            f"({names}). Export it with one"
        )
    (signature,) = signatures.values()
    if others := [f"`{key}`" for key in signature.inputs if key != INPUT_KEY]:
        return (
            f"it feeds records to `{INPUT_KEY}` alone, and would give {', '.join(others)} filler "
            f"values at batch 1. Export the model with `{INPUT_KEY}` as its only input"
        )
    return None
