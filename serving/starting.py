"""Starting a mode's servers, and waiting until they are ready."""

import contextlib
import re
import signal
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from recqual.core.config.modes import Mode
from recqual.core.errors import ProcessError
from recqual.core.results.entries import Runtime
from recqual.hosts.host import Host
from recqual.hosts.process import Launch, Process
from recqual.serving.instances.placing import place
from recqual.serving.modes import record_mode
from recqual.serving.servable import silent_fault
from recqual.serving.server import Server

_READY = r"is serving on port=(\d+)\."
_NOT_LOADED = r"load from SavedModel fail.*\n"
_PYTHON = r"recqual-server: Python (\S+)"
_TENSORFLOW = r"recqual-server: TensorFlow (\S+) from (.+)"
# A fresh server's first request may have to optimise and compile the graph.
_FIRST_REQUEST_S = 120.0
_ENDPOINT_REQUEST_S = 5.0


@contextlib.contextmanager
def serve(
    host: Host,
    model: str,
    saved_model: Callable[[], Path],
    mode: Mode,
    folder: Path,
    flags: Sequence[str] = (),
) -> Iterator[Server]:
    """A fresh server that is ready, and is gone after the block. `folder` takes its log."""
    own = place(host, mode)[0] if mode.address else mode
    with serve_each(host, model, saved_model, mode, {folder: own}, flags) as (server,):
        yield server


@contextlib.contextmanager
def serve_each(
    host: Host,
    model: str,
    saved_model: Callable[[], Path],
    mode: Mode,
    instances: Mapping[Path, Mode],
    flags: Sequence[str] = (),
) -> Iterator[list[Server]]:
    """One server for each folder, pinned as its copy of the mode says. They start together."""
    settings = host.settings
    if mode.address:
        record_mode(host, mode, None)
        host.note(
            f"The server is {str(settings.endpoint).replace(',', ' and ')}, whose machine, "
            "software and threads recqual cannot see. The machine shown is the load client's."
        )
        timeout_s = max(_ENDPOINT_REQUEST_S, settings.timeout_ms / 1000)
        name, version = settings.served_name or model, settings.served_version
        yield [
            Server(str(own.address), own, None, timeout_s, name, version)
            for own in instances.values()
        ]
        return
    model_path = f"--model_path={host.inside(mode.container, saved_model())}"
    ports = _free_ports(len(instances))
    with contextlib.ExitStack() as running:
        processes = []
        for number, (folder, own) in enumerate(instances.items(), 1):
            which = f", instance {number}" if len(instances) > 1 else ""
            launch = Launch(
                f"the {model} server ({mode.label}{which})",
                [*_program(host, mode, ports.pop()), model_path, *mode.flags, *flags],
                folder / "server.log",
                mode.environment,
                own.cpus,
                stop_signal=signal.SIGINT,
                container=mode.container,
                memory_nodes=own.memory_nodes,
            )
            processes.append(running.enter_context(host.launcher.start(launch)))
        addresses = [_await_ready(each, settings.step_timeout) for each in processes]
        runtime = _runtime(host, processes[0].output(), mode)
        record_mode(host, mode, runtime)
        # The embedded server, which alone states its runtime, has none of these faults.
        if mode.server and not runtime and (fault := silent_fault(saved_model())):
            raise ProcessError(f"{mode.server[0]} cannot serve {model}: {fault}")
        timeout_s = max(min(_FIRST_REQUEST_S, settings.step_timeout), settings.timeout_ms / 1000)
        yield [
            Server(address, own, process, timeout_s)
            for address, own, process in zip(addresses, instances.values(), processes, strict=True)
        ]


def _program(host: Host, mode: Mode, port: int) -> Sequence[str | Path]:
    if not mode.server:
        return host.worker(mode.python, "server", "--port=0", container=mode.container)
    # Without --listen_addr, predictor_server binds every interface.
    return [*runnable(host, mode, mode.server), f"--listen_addr=127.0.0.1:{port}"]


def runnable(host: Host, mode: Mode, command: Sequence[str]) -> list[str]:
    """A server's or client's command, as it must be written where the mode runs."""
    if program := host.find_program(mode.container, command[0]):
        return [program, *command[1:]]
    where = f" in the container {mode.container}" if mode.container else ""
    raise ProcessError(f"cannot run {command[0]}{where}. Check the path in recqual.toml")


def _await_ready(process: Process, timeout_s: float) -> str:
    found = process.wait_for_line(f"{_READY}|{_NOT_LOADED}", timeout_s)
    if found[1] is None:
        # predictor_server would go on, and answer "success" to everything.
        raise process.failure("did not load its model:", found[0])
    return f"127.0.0.1:{found[1]}"


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:  # all at once, so that they differ
        probes = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def _runtime(host: Host, log: str, mode: Mode) -> Runtime | None:
    tensorflow, python = re.search(_TENSORFLOW, log), re.search(_PYTHON, log)
    if tensorflow is None:
        return None
    return Runtime(
        python=mode.server[0] if mode.server else host.python(mode.python, mode.container),
        python_version=python[1] if python else "unknown",
        tensorflow=tensorflow[1],
        tensorflow_path=tensorflow[2],
    )
