"""The one place where processes start, so that none can outlive the run."""

import contextlib
import dataclasses
import functools
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recqual.core.config.secrets import TOKEN_VARIABLE
from recqual.core.config.values import cpu_set
from recqual.core.config.workspace import use_scratch
from recqual.core.errors import ProcessError
from recqual.hosts import signals
from recqual.hosts.containers.finding import Containers
from recqual.hosts.containers.process import ContainerProcess, plan
from recqual.hosts.pinning import Pinning
from recqual.hosts.process import Launch, Process
from recqual.hosts.process_tree import adopt_orphans
from recqual.worker.runtime import OP_LIBRARIES, SESSION_CONFIG


class LocalLauncher:
    """It starts processes on this machine, and in this machine's containers."""

    def __init__(
        self,
        tmp: Path,
        on_stop: Callable[[Process], None],
        note: Callable[[str], None] = warnings.warn,
        containers: Containers | None = None,
    ) -> None:
        self._tmp = tmp
        self._on_stop = on_stop
        self._containers = containers
        self._pinning = functools.cache(lambda container: Pinning(container, note))
        self._running: list[Process] = []
        self._watchdog: subprocess.Popen[bytes] | None = None

    def start(self, launch: Launch) -> Process:
        start = self._starter(launch)
        with signals.held():
            return self._watched(start())

    def start_all(self, launches: Sequence[Launch]) -> list[Process]:
        """All at once, or none. In a container, each start takes a few tenths of a second."""
        starters = list(map(self._starter, launches))
        with signals.held(), contextlib.ExitStack() as undo:
            with ThreadPoolExecutor(len(starters)) as pool:
                starts = [pool.submit(each) for each in starters]
            for start in starts:
                if not start.exception():
                    undo.enter_context(self._watched(start.result()))
            processes = [start.result() for start in starts]
            undo.pop_all()
        return processes

    def _starter(self, launch: Launch) -> Callable[[], Process]:
        use_scratch(self._tmp)
        launch.log.parent.mkdir(parents=True, exist_ok=True)
        if not launch.container:
            return functools.partial(self._start_here, launch)
        assert self._containers
        container = self._containers.get(launch.container)
        shown, order = plan(launch, container, self._pinning(container))
        return functools.partial(ContainerProcess, shown, order, self._stopped)

    def _watched(self, process: Process) -> Process:
        self._running.append(process)
        self._tell_watchdog(f"{'~' if process.launch.container else '+'}{process.pid}")
        return process

    def _start_here(self, launch: Launch) -> Process:
        environment, program = self._environment(launch), str(launch.argv[0])
        # Behind numactl, a missing program would look like one that ran and failed.
        path = Path(launch.cwd or "", program).absolute() if "/" in program else program
        can_run = shutil.which(path, path=environment.get("PATH"))
        with launch.open_log() as log, _pinned(launch.cpus):
            pin = self._pinning(None).numactl(launch) if can_run else []
            try:
                popen = subprocess.Popen(
                    [*pin, *launch.argv],
                    executable=shutil.which(pin[0]) if pin else None,  # on our PATH, not its own
                    cwd=launch.cwd,
                    env=environment,
                    stdin=subprocess.PIPE if launch.pipes else subprocess.DEVNULL,
                    stdout=subprocess.PIPE if launch.pipes else log,
                    stderr=log,
                    start_new_session=True,
                    preexec_fn=adopt_orphans if launch.is_server else None,
                )
            except OSError as error:
                raise ProcessError(
                    f"{launch.purpose} could not start: {program}: {error.strerror}"
                ) from None
        return Process(dataclasses.replace(launch, before=pin or None), popen, self._stopped)

    def stop_all(self) -> None:
        with signals.held(), contextlib.ExitStack() as stack:
            for process in self._running:
                stack.callback(process.stop)

    def _environment(self, launch: Launch) -> dict[str, str]:
        # Our import path would shadow the TensorFlow under test, and a log could show the token.
        withheld = ("PYTHONPATH", "PYTHONHOME", TOKEN_VARIABLE, OP_LIBRARIES, SESSION_CONFIG)
        inherited = {k: v for k, v in os.environ.items() if k not in withheld}
        return inherited | {"TMPDIR": str(self._tmp)} | dict(launch.env)

    def _stopped(self, process: Process) -> None:
        self._running.remove(process)
        self._tell_watchdog(f"-{process.pid}")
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
