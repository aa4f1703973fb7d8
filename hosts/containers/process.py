"""A process in a container. `popen` is its relay, and `pid` is the process itself."""

import contextlib
import dataclasses
import json
import os
import signal
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recqual.core.config.values import cpu_list, cpu_set
from recqual.core.errors import InputError, ProcessError
from recqual.hosts.containers.container import Container
from recqual.hosts.pinning import Pinning
from recqual.hosts.process import Launch, Process
from recqual.hosts.process_tree import MARK, ProcessTree


class ContainerProcess(Process):
    def __init__(self, launch: Launch, order: dict[str, Any], on_stop: Callable[[Process], None]):
        self._control, theirs = socket.socketpair()
        with theirs, launch.open_log() as log:
            popen = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("relay.py"), str(theirs.fileno())],
                stdin=subprocess.PIPE if launch.pipes else subprocess.DEVNULL,
                stdout=subprocess.PIPE if launch.pipes else log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        super().__init__(launch, popen, on_stop)
        answer = {"error": "the engine gave no answer"}
        with contextlib.suppress(OSError, ValueError), self._control.makefile() as lines:
            self._control.sendall(json.dumps(order).encode() + b"\n")
            answer = json.loads(lines.readline())
        if "error" in answer:
            self._control.close()
            popen.communicate()
            raise ProcessError(
                f"{launch.purpose} could not start in container {launch.container}: "
                f"{answer['error']}"
            )
        self.pid = int(answer["pid"])
        self.tree = ProcessTree(self.pid, order["env"][MARK])

    @property
    def exit_code(self) -> int | None:
        """The engine reports a signal as a shell does, and this as Python does."""
        code = self.popen.poll()
        return 128 - code if code and code - 128 in set(signal.Signals) else code

    def _signal_group(self, number: signal.Signals) -> None:
        with contextlib.suppress(OSError):
            self._control.sendall(f"{number:d}\n".encode())
        if number == signal.SIGKILL:
            self._control.close()
            if self.popen.wait() < 0:  # The relay was itself killed, and has ended nothing.
                with contextlib.suppress(OSError):
                    os.killpg(self.pid, number)


def plan(launch: Launch, container: Container, pinning: Pinning) -> tuple[Launch, dict[str, Any]]:
    """The launch as the record shows it, and the relay's order."""
    tmp, program = container.tmp, container.find_program(str(launch.argv[0]))
    if program is None:
        raise ProcessError(
            f"{launch.purpose} could not start: container {container.name} cannot run "
            f"{launch.argv[0]}. Check the path, and the container's mounts."
        )
    if launch.cpus and not cpu_set(launch.cpus) <= container.cpus:
        raise InputError(
            f"{launch.purpose}: CPUs {launch.cpus} are not among those of container "
            f"{container.name}. Choose from {cpu_list(container.cpus)}."
        )
    pin = pinning.numactl(launch)
    if launch.cpus and not pin and container.find_program("taskset"):
        pin = ["taskset", "-c", launch.cpus]
    env = {"TMPDIR": tmp} | dict(launch.env)
    if not container.declared.user and not container.user.startswith("0:"):
        # The image knows nothing of our user, and tools such as Bazel insist on these two.
        env = {"HOME": tmp, "USER": os.environ.get("USER", "recqual")} | env
    cwd = container.inside(launch.cwd) if launch.cwd else None
    argv = [program, *map(str, launch.argv[1:])]
    before = ["docker", "exec", *["-i"] * launch.pipes, "-u", container.user]
    before += ["-w", cwd] if cwd else []
    before += [word for name, value in env.items() for word in ("-e", f"{name}={value}")]
    shown = dataclasses.replace(launch, argv=argv, before=[*before, container.engine_name, *pin])
    return shown, {
        "container": container.id,
        "argv": [*pin, *argv],
        "env": env | {MARK: uuid.uuid4().hex},
        "cwd": cwd,
        "user": container.user,
        # What another user writes must stay ours to read, move and remove.
        "umask": "000" if container.declared.user else "022",
        "pipes": launch.pipes,
        "affinity": sorted(cpu_set(launch.cpus)) if launch.cpus and not pin else None,
    }
