"""A small process that stands for one in a container: it has that one's streams and exit code.

Its argument is a socket. An order comes in first, and the process's id on this machine goes back.
Each later line is a signal to pass on. When the socket closes, which it does however recqual dies,
all that was started inside is killed. The engine itself has no call for that.
"""

import contextlib
import json
import os
import re
import signal
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any, TextIO

import docker
import psutil
from docker.errors import DockerException
from docker.utils.socket import frames_iter

# The process waits here until its id is known, so that it can never run unwatched.
_GATE = 'read -r _ && exec "$@"'
_LAST_WORDS_S = 3.0


class Inside:
    def __init__(self, order: dict[str, Any]) -> None:
        self._order = order
        self._engine = engine = docker.from_env(version="auto").api
        gate = f"umask {order['umask']}; {_GATE}{'' if order['pipes'] else ' </dev/null'}"
        self._job = engine.exec_create(
            order["container"],
            ["sh", "-c", gate, "sh", *order["argv"]],
            stdin=True,
            user=order["user"],
            environment=order["env"],
            workdir=order["cwd"],
        )["Id"]
        self._stream: Any = engine.exec_start(self._job, socket=True)
        self._socket: Any = getattr(self._stream, "_sock", self._stream)
        self._socket.settimeout(None)
        while not (state := engine.exec_inspect(self._job))["Pid"]:
            if state["ExitCode"] is not None:
                raise OSError(b"".join(data for _, data in self._frames()).decode().strip())
            time.sleep(0.005)
        self.pid: int = state["Pid"]  # it leads a process group
        self._pid_inside = _pid_inside(self.pid)
        self._leader = psutil.Process(self.pid)
        self._descendants: set[psutil.Process] = set()
        if order["affinity"]:
            os.sched_setaffinity(self.pid, order["affinity"])
        self._socket.sendall(b"\n")

    def pass_input(self) -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, 1 << 16):
                self._socket.sendall(data)
            self._socket.shutdown(socket.SHUT_WR)

    def pass_output(self) -> int:
        """The exit code, once there is one."""
        for number, data in self._frames():
            stream = sys.stdout.buffer if number == 1 else sys.stderr.buffer
            stream.write(data)
            stream.flush()
        while (state := self._engine.exec_inspect(self._job))["Running"]:
            time.sleep(0.05)
        return int(state["ExitCode"])

    def send(self, number: int) -> None:
        # Taken first: a descendant that left the group is lost once its parent is gone.
        with contextlib.suppress(psutil.Error):
            self._descendants.update(self._leader.children(recursive=True))
        self._kill(-self.pid, number)

    def kill_all(self) -> None:
        self.send(signal.SIGKILL)
        for process in list(self._descendants):
            if process.is_running():
                self._kill(process.pid, signal.SIGKILL)

    def _kill(self, target: int, number: int) -> None:
        with contextlib.suppress(OSError, DockerException):
            try:
                os.kill(target, number)
            except PermissionError:  # It is another user's, and so is a `kill` beside it.
                inside = -self._pid_inside if target < 0 else _pid_inside(target)
                argv = ["sh", "-c", f"kill -{number:d} {inside}"]
                container, user = self._order["container"], self._order["user"]
                self._engine.exec_start(self._engine.exec_create(container, argv, user=user)["Id"])

    def _frames(self) -> Any:
        return frames_iter(self._stream, tty=False)  # type: ignore[no-untyped-call]


def _pid_inside(pid: int) -> int:
    found = re.search(r"^NSpid:.*\b(\d+)$", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return int(found[1]) if found else pid


def _obey(control: TextIO, inside: Inside) -> None:
    with contextlib.suppress(OSError):
        for line in control:
            inside.send(int(line))
    inside.kill_all()
    time.sleep(_LAST_WORDS_S)
    os._exit(128 + signal.SIGKILL)  # Nobody reads its output any more.


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    lines = control.makefile()
    order = json.loads(lines.readline())
    try:
        inside = Inside(order)
    except (DockerException, OSError, psutil.Error) as error:
        reason = str(getattr(error, "explanation", None) or error)
        control.sendall(json.dumps({"error": reason}).encode() + b"\n")
        sys.exit(1)
    code = 1
    try:
        control.sendall(json.dumps({"pid": inside.pid}).encode() + b"\n")
        threading.Thread(target=_obey, args=(lines, inside), daemon=True).start()
        if order["pipes"]:
            threading.Thread(target=inside.pass_input, daemon=True).start()
        code = inside.pass_output()
    except (DockerException, OSError) as error:
        print(f"recqual: the container was lost: {error}", file=sys.stderr, flush=True)
    finally:
        inside.kill_all()
        os._exit(code)


if __name__ == "__main__":
    main()
