"""The one place where processes start, so that none can outlive the run."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from recqual.core.errors import ProcessError
from recqual.core.values import cpu_set
from recqual.hosts import signals
from recqual.hosts.process import Launch, Process


class LocalLauncher:
    def __init__(self, tmp: Path, on_stop: Callable[[Process], None]) -> None:
        self._tmp = tmp
        self._on_stop = on_stop
        self._running: list[Process] = []
        self._watchdog: subprocess.Popen[bytes] | None = None

    def start(self, launch: Launch) -> Process:
        self._tmp.mkdir(parents=True, exist_ok=True)
        launch.log.parent.mkdir(parents=True, exist_ok=True)
        with signals.held(), launch.log.open("wb") as log, _pinned(launch.cpus):
            try:
                popen = subprocess.Popen(
                    launch.argv,
                    cwd=launch.cwd,
                    env=self._environment(launch),
                    stdin=subprocess.PIPE if launch.pipes else subprocess.DEVNULL,
                    stdout=subprocess.PIPE if launch.pipes else log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                raise ProcessError(
                    f"{launch.purpose} could not start: {launch.argv[0]}: {error.strerror}"
                ) from None
            process = Process(launch, popen, self._stopped)
            self._running.append(process)
            self._tell_watchdog(f"+{popen.pid}")
        return process

    def stop_all(self) -> None:
        with signals.held(), contextlib.ExitStack() as stack:
            for process in self._running:
                stack.callback(process.stop)

    def _environment(self, launch: Launch) -> dict[str, str]:
        # Our own import path would shadow the TensorFlow under test.
        inherited = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONHOME")}
        return inherited | {"TMPDIR": str(self._tmp)} | dict(launch.env)

    def _stopped(self, process: Process) -> None:
        self._running.remove(process)
        self._tell_watchdog(f"-{process.popen.pid}")
        if self._watchdog and not self._running:
            self._watchdog.communicate()
            self._watchdog = None
        self._on_stop(process)

    def _tell_watchdog(self, line: str) -> None:
        if self._watchdog is None:
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("watchdog.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                bufsize=0,
                start_new_session=True,
            )
        assert self._watchdog.stdin
        with contextlib.suppress(BrokenPipeError):
            self._watchdog.stdin.write(f"{line}\n".encode())


@contextlib.contextmanager
def _pinned(cpus: str | None) -> Iterator[None]:
    """A child inherits this thread's affinity, and so has it from its first instruction."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpu_set(cpus) if cpus else before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
